"""Fixtures for tests in a real Chromium."""

import os

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.support.install_browser import system_chromium

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    """For a module at a time: while it is open, Playwright has an event loop in this thread."""
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        try:
            chromium = playwright.chromium.launch(executable_path=system_chromium())
        except Error as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No Chromium: {error}")
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Opens a URL in a new profile. The test fails if `page.errors` has any left at its end."""
    pages = []

    def open_page(url, **options):
        page = browser.new_context(
            **{"viewport": {"width": 1440, "height": 900}, **options}
        ).new_page()
        page.set_default_timeout(15_000)
        page.errors, page.loads = [], []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.on("load", lambda _: page.loads.append(page.url))
        pages.append(page)
        page.goto(url)
        return page

    yield open_page
    errors = [error for page in pages for error in page.errors]
    for page in pages:
        page.context.close()
    assert not errors, errors
