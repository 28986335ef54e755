"""A project made by `startproject`, and the lines that the manual has one add."""

import subprocess
import sys

from tests.support.manual import file_of, samples
from tests.support.programs import ROOT, environment

URLS = """
from django.urls import include
urlpatterns += [path("ops/work/", include("queues.urls"))]
"""
(ASGI,) = (each for each in samples("docs/django.md") if file_of(each) == "shop/asgi.py")


class Project:
    def __init__(self, folder, store=None):
        self.folder = folder
        self.env = environment(
            PYTHONPATH=ROOT, PYTHONUNBUFFERED=1, DJANGO_SUPERUSER_PASSWORD="a password"
        )
        self.python("-m", "django", "startproject", "shop", ".")
        self.add("settings", "INSTALLED_APPS += ['queues']")
        if store:
            jobsite = {"REDIS_URL": store.settings.redis_url, "PREFIX": store.settings.prefix}
            self.add("settings", f"JOBSITE = {jobsite}")

    def add(self, module, source):
        with (self.folder / "shop" / f"{module}.py").open("a") as file:
            print(source, file=file)

    def python(self, *arguments):
        options = {"cwd": self.folder, "env": self.env, "capture_output": True, "text": True}
        done = subprocess.run([sys.executable, *arguments], check=False, **options)
        return done.stdout + done.stderr

    def serve(self, run, port, *, asgi):
        uvicorn = ("-m", "uvicorn", "--port", port, "shop.asgi:application")
        wsgi = ("manage.py", "runserver", "--noreload", port)
        server = run(sys.executable, *(uvicorn if asgi else wsgi), cwd=self.folder, env=self.env)
        server.expect("running on|Quit the server")
        return server
