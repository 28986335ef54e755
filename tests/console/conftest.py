import pytest
from django.conf import settings

from tests.support.browser import browser, open_page  # noqa: F401
from tests.support.incident import signed_in


@pytest.fixture
def operator(store, transactional_db):
    return signed_in("operator", "alice")


@pytest.fixture
def server(start_serve):
    """A real server, with the `session` of the operator alice."""
    server = start_serve()
    server.client = signed_in("operator", "alice")
    server.session = server.client.cookies[settings.SESSION_COOKIE_NAME]
    return server


@pytest.fixture
def console(server, open_page):  # noqa: F811
    """Opens a path of `server` in a browser."""

    def visit(path, before=None, **options):
        page = open_page("about:blank", base_url=server.url, **options)
        cookie = {"name": server.session.key, "value": server.session.value, "url": server.url}
        page.context.add_cookies([cookie])
        if before:
            before(page)
        page.goto(path)
        return page

    return visit
