"""The console in a browser, behind a reverse proxy."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.support.browser import browser, forgive, open_page  # noqa: F401
from tests.support.incident import fail_charges
from tests.support.topologies import self_signed_certificate
from tests.support.waiting import eventually
from tests.support.web_proxy import WebProxy


@pytest.fixture
def behind(start_serve, django_user_model, open_page):  # noqa: F811
    """Gives a proxy and a page that is signed in through it, at /a/b/failure/."""
    with contextlib.ExitStack() as started:

        def start(**options):
            proxy = started.enter_context(contextlib.closing(WebProxy(**options)))
            arguments = ["--port", proxy.target_port, *(["--stripped"] if proxy.strip else [])]
            proxy.serve = lambda: start_serve(*arguments, JOBSITE_PUBLIC_URL=f"{proxy.url}/a/b/")
            proxy.server = proxy.serve()
            django_user_model.objects.create_superuser("bo", password="a password")
            page = open_page("about:blank", ignore_https_errors=True)
            page.asked = []
            page.on("request", lambda request: page.asked.append(request.url))
            page.goto(f"{proxy.url}/a/b/failure/")
            page.get_by_label("User name").fill("bo")
            page.get_by_label("Password").fill("a password")
            page.keyboard.press("Enter")
            expect(page.get_by_text("Nothing has failed")).to_be_visible()
            page.wait_for_load_state()
            return proxy, page

        yield start


@pytest.mark.parametrize("strip", ["", "/a/b"], ids=["whole", "stripped"])
@pytest.mark.parametrize("is_secure", [False, True], ids=["http", "https"])
def test_everything_stays_under_the_sub_path(store, behind, tmp_path, strip, is_secure):
    proxy, page = behind(strip=strip, tls=is_secure and self_signed_certificate(tmp_path))
    home = f"{proxy.url}/a/b/"
    fail_charges(store, [1])
    page.get_by_role("link", name="Latest job").click()
    page.get_by_role("button", name="Retry", exact=True).click()
    expect(page.locator("#state")).to_have_text("queued")

    page.goto(f"{home}queues")  # redirected, to add the slash
    fail_charges(store, [2])
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("dialog").get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    links = page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("User name")).to_be_visible()

    assert [url for url in links + page.asked if not url.startswith(home)] == []
    assert proxy.upgrades


def test_it_polls_where_the_proxy_strips_upgrade(store, behind):
    proxy, page = behind(passes_upgrade=False)
    expect(page.locator("#connection")).to_have_text("Polling")
    fail_charges(store, [1])
    expect(page.get_by_role("button", name="Retry group")).to_be_visible()
    proxy.passes_upgrade = True
    expect(page.locator("#connection")).to_have_text("Live", timeout=40_000)
    forgive(page, "WebSocket", "htmx:ws:error")


def test_an_idle_socket_outlives_the_timeouts_of_the_proxy_and_the_store(
    store, redis_server, behind
):
    redis_server.client.config_set("timeout", 1)
    try:
        proxy, page = behind(idle_limit=5)
        eventually(lambda: proxy.upgrades)
        page.wait_for_timeout(2.2 * store.settings.store_timeout * 1000)
    finally:
        redis_server.client.config_set("timeout", 0)
    page.asked.clear()
    fail_charges(store, [1])
    expect(page.get_by_role("button", name="Retry group")).to_be_visible()
    assert (proxy.upgrades, page.asked) == (1, [])
    assert "Traceback" not in proxy.server.output


def test_a_page_catches_up_after_a_restart_of_the_web_process(store, behind):
    proxy, page = behind()
    page.get_by_role("combobox").fill("half a thou")
    loads = len(page.loads)
    proxy.server.process.kill()
    expect(page.locator("#stale")).to_contain_text("The server is not answering")
    fail_charges(store, range(3))
    # So that only the new socket can bring the news.
    page.route("**/live/", lambda route: route.abort())
    proxy.serve()
    expect(page.locator("#connection")).to_have_text("Live", timeout=40_000)
    expect(page.get_by_role("button", name="Retry group")).to_be_visible()
    expect(page.locator("#stale")).to_be_hidden()
    expect(page.get_by_role("combobox")).to_have_value("half a thou")
    assert len(page.loads) == loads
    # The last is a poll that was under way when the server was killed.
    forgive(page, "WebSocket", "htmx:ws:error", "502", "ERR_FAILED", "ERR_EMPTY_RESPONSE")
