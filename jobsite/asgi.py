import os

from django.core.asgi import get_asgi_application

from queues.asgi import with_console

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "jobsite.settings")

application = with_console(get_asgi_application())
