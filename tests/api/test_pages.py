import httpx
from playwright.sync_api import expect

from tests.support.browser import browser, open_page  # noqa: F401
from tests.support.rest import Client


def test_a_token_is_made_in_the_console_used_and_revoked(start_up, open_page):  # noqa: F811
    up = start_up("--no-worker")
    page = open_page(up.link)
    page.get_by_role("link", name="API tokens").click()
    page.get_by_role("button", name="New token").click()
    page.get_by_label("Who or what").fill("<b>billing</b>")
    page.get_by_label("Queues").last.fill("images, mail")
    page.get_by_role("button", name="Create token").click()
    expect(page.get_by_role("heading", name="Copy the token")).to_be_visible()
    token = page.locator("dialog .command").inner_text()
    page.get_by_role("button", name="Done").click()
    expect(page.get_by_role("row", name="<b>billing</b>")).to_contain_text("images, mail")

    with Client(up.url, token) as api:
        api.register()
        api.enqueue()
        api.claim()
    page.goto(f"{up.url}/workers/")
    expect(page.get_by_role("row", name="w1")).to_contain_text("Over REST")

    loaded = []
    page.on("request", lambda request: loaded.append(request.url))
    page.goto(f"{up.url}/api/v1/docs")
    page.get_by_text("Enqueue job", exact=True).click()
    expect(page.get_by_text("shop.tasks.send_receipt").first).to_be_visible()
    assert all(url.startswith(up.url) for url in loaded)

    page.goto(f"{up.url}/tokens/")
    assert token not in page.content()
    page.get_by_role("button", name="Revoke").click()
    page.get_by_role("button", name="Revoke token").click()
    expect(page.get_by_text("There are no tokens")).to_be_visible()
    refused = httpx.get(f"{up.url}/api/v1/jobs", headers={"Authorization": f"Bearer {token}"})
    assert refused.status_code == 401
