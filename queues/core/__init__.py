"""Values and rules. Nothing here does I/O or knows Django."""
