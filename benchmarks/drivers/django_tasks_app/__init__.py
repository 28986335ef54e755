"""A Django app with one task of `django.tasks`, for whichever backend the settings name."""
