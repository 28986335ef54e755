"""A backend for `django.tasks` (Django 6), on the same store and worker as every other job."""

from queues.backend.backend import Backend

__all__ = ["Backend"]
