import secrets

import httpx
import pytest
from django.contrib.auth.models import User

from tests.support.programs import JOBSITE, environment

PROXIED = {"Host": "example.com", "X-Forwarded-Proto": "https"}


@pytest.fixture
def production(tmp_path, redis_server):
    return environment(
        JOBSITE_SECRET_KEY=secrets.token_urlsafe(50),
        JOBSITE_PUBLIC_URL=" HTTPS://Example.com/jobs ",
        JOBSITE_REDIS_URL=redis_server.url,
        DATABASE_URL=f"sqlite:///{tmp_path}/db",
    )


def test_the_production_settings_pass_the_deployment_checks(run, production):
    check = run(*JOBSITE, "check", "--deploy", "--fail-level", "WARNING", env=production)
    assert check.wait() == 0, check.output


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({}, "jobsite migrate"),
        ({"JOBSITE_SECRET_KEY": ""}, "JOBSITE_SECRET_KEY"),
        ({"JOBSITE_PUBLIC_URL": "example.com"}, "JOBSITE_PUBLIC_URL"),
    ],
)
def test_serve_says_what_is_missing(run, production, tmp_path, variables, advice):
    server = run(*JOBSITE, "serve", "--port", "0", env=production | variables, cwd=tmp_path)
    assert server.wait() == 1
    assert advice in server.output
    assert "Traceback" not in server.output


def test_serve_refuses_a_store_that_evicts(run, production, own_server):
    production["JOBSITE_REDIS_URL"] = own_server(maxmemory_policy="allkeys-lru").url
    server = run(*JOBSITE, "serve", "--port", "0", env=production)
    assert server.wait() == 1
    assert "noeviction" in server.output


@pytest.mark.parametrize(("arguments", "sent"), [([], "/jobs"), (["--stripped"], "")])
def test_signing_in_behind_a_proxy_under_a_path_is_rate_limited(start_serve, arguments, sent):
    User.objects.create_user("ada", password="right", is_staff=True)
    server = start_serve(*arguments, JOBSITE_PUBLIC_URL="https://example.com/jobs/")
    base = server.url + sent

    plain = httpx.get(f"{base}/admin/")
    assert plain.headers["Location"] == "https://example.com/jobs/admin/"
    form = httpx.get(f"{base}/admin/login/", headers=PROXIED)
    assert 'action="/jobs/admin/login/"' in form.text
    assert 'href="/jobs/static/admin/css/base.css"' in form.text
    assert httpx.get(f"{base}/static/admin/css/base.css", headers=PROXIED).status_code == 200

    def sign_in(password, address):
        csrf = form.cookies["csrftoken"]
        headers = {"Origin": "https://example.com", "Cookie": f"csrftoken={csrf}"}
        return httpx.post(
            f"{base}/admin/login/",
            data={"username": "ada", "password": password, "csrfmiddlewaretoken": csrf},
            headers=PROXIED | headers | {"X-Forwarded-For": address},
        )

    assert [sign_in("wrong", "192.0.2.1").status_code for _ in range(5)] == [200] * 4 + [429]
    assert sign_in("right", "192.0.2.1").status_code == 429
    signed_in = sign_in("right", "192.0.2.2")
    assert signed_in.headers["Location"] == "/jobs/"
    assert "Secure" in signed_in.headers["Set-Cookie"]
    assert server.stop() == 0
