"""The ready-made Django project around the `queues` app."""
