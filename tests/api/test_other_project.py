import pytest

from tests.support.projects import ASGI, URLS, Project
from tests.support.rest import Client
from tests.support.waiting import free_port

SETTINGS = """
DATABASES["default"]["ATOMIC_REQUESTS"] = True
USE_TZ = False
MIDDLEWARE += ["django.contrib.auth.middleware.LoginRequiredMiddleware", "shop.settings.marking"]

def marking(get_response):
    def mark(request):
        response = get_response(request)
        response["X-Middleware"] = "ran"
        return response
    return mark
"""


@pytest.mark.parametrize("asgi", [True, False], ids=["asgi", "wsgi"])
def test_the_api_works_under_another_projects_prefix_and_settings(tmp_path, store, run, asgi):
    project, port = Project(tmp_path, store), free_port()
    for module, source in (("urls", URLS), ("asgi", ASGI), ("settings", SETTINGS)):
        project.add(module, source)
    project.python("manage.py", "migrate")
    token = project.python("manage.py", "apitoken", "create", "ci", "--days=1").split()[0]
    server = project.serve(run, port, asgi=asgi)

    with Client(f"http://127.0.0.1:{port}/ops/work", token) as api:
        api.register()
        # Above Django's limit for forms.
        job_id = api.enqueue("x" * 3_000_000, delay=0.2)
        api.finish(*api.claim(wait=20), result=1)
        assert api.read(f"/jobs/{job_id}")["result"] == 1
        assert job_id in api.get("/jobs/export").text
        assert api.read("/audit")["items"][0]["at"].endswith("Z")
        assert "/ops/work/api/v1/jobs" in api.read("/openapi.json")["paths"]
        assert api.get("/docs/swagger-ui.css").is_success
        assert api.get(f"{api.url}/metrics").is_success
        api.ask("POST", "/jobs", {}, 422)
        assert ("X-Middleware" in api.get("/queues").headers) != asgi
    assert "Warning" not in server.output
