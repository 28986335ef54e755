"""A Django project with django-rq's pages."""
