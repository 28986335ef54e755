"""A module for each page, with its live regions and its actions."""
