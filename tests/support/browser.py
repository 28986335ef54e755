"""Fixtures for tests in a real Chromium."""

import contextlib
import os

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.install_browser import ADVICE, system_chromium

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    """For a module at a time: while it is open, Playwright has an event loop in this thread."""
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as started:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        try:
            # Where a library is missing, Playwright itself fails, and with a plain Exception.
            playwright = started.enter_context(sync_playwright())
            chromium = playwright.chromium.launch(executable_path=system_chromium())
        except Exception as error:
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up(f"No browser starts. {ADVICE} ({str(error).splitlines()[0]})")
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


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def forgive(page, *words):
    """Errors in the browser's console that the test has caused."""
    page.errors[:] = [each for each in page.errors if not any(word in each for word in words)]


def flaws(page):
    """What axe finds, and whether the page is wider than its window."""
    found = [
        (each["id"], node["html"], node["failureSummary"])
        for each in Axe().run(page).response["violations"]
        for node in each["nodes"][:2]
    ]
    overflows = page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]
    return [*found, "overflows"] if overflows else found
