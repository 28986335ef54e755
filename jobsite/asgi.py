import os

from django.core.asgi import get_asgi_application

from jobsite.page_threads import with_page_threads
from queues.asgi import with_console, with_oada

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "jobsite.settings")

application = with_oada(with_console(with_page_threads(get_asgi_application())))
