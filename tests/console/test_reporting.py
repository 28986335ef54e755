"""Schedules, limits, dependencies, notifications and reports, in a browser."""

import pytest
from django.contrib.auth.models import Permission
from playwright.sync_api import expect

from queues import set_limits
from queues.console import diagnosis
from queues.store import schedules
from tests.support import tasks
from tests.support.browser import flaws, press
from tests.support.holding import Holder
from tests.support.waiting import eventually, free_port


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_each_form_works_and_axe_finds_nothing(store, server, console, start_worker, scheme, width):
    server.client.user.user_permissions.add(Permission.objects.get(codename="administer"))
    start_worker()
    page = console("/reports/", color_scheme=scheme, viewport={"width": width, "height": 900})
    main, mistake, faults = page.locator("main"), page.locator(".mistake"), []

    def check(name):
        faults.extend((name, each) for each in flaws(page))

    def fill(**values):
        for name, value in values.items():
            page.locator(f"form.form [name={name}]").fill(value)

    press(page, "New report")
    fill(name="Daily", columns="Job = /id\nWhy = /eror/message", cron="0 6 * * mon")
    expect(page.locator("#upcoming li")).to_contain_text(["Mon"] * 5)
    press(page, "Save report")
    expect(mistake).to_contain_text("Did you mean error?")
    check("report-form")
    fill(columns="Job = /id\nWhy = /error/message")
    press(page, "Save report")
    page.wait_for_url("**/reports/Daily/")

    page.goto("/notifications/")
    press(page, "New notification")
    fill(name="Chat", url=f"http://127.0.0.1:{free_port()}/T0PSECRET")
    check("notification-form")
    press(page, "Save notification")
    expect(main).to_contain_text("Nothing sent yet")
    failed = tasks.fail.enqueue()
    blocked = tasks.echo.using(depends_on=[failed]).enqueue()
    expect(main).to_contain_text("connection refused")
    press(page, "Edit")
    expect(page.locator("#dialog")).to_be_visible()
    assert "T0PSECRET" not in page.content()
    press(page, "Close")
    check("notifications")

    page.goto("/reports/Daily/")
    press(page, "Run now")
    expect(main).to_contain_text("Run 2")
    check("report")
    page.goto("/reports/Daily/1/")
    expect(page.locator(".sheet td")).to_have_text([failed.id, "it broke"])
    check("run")
    page.goto("/reports/")
    check("reports")

    page.goto("/scheduled/recurring/edit/")
    page.locator("[name=task]").select_option(tasks.echo.name)
    fill(name="a/b", arguments='{"value": {"token": "T0PSECRET"}}', cron="61 * * * *")
    expect(page.locator("#upcoming")).to_contain_text("is wrong")
    fill(cron="@daily")
    expect(page.locator("#upcoming li")).to_have_count(5)
    check("schedule-form")
    press(page, "Save schedule")
    page.get_by_role("link", name="Edit").click()
    expect(page.locator("[name=arguments]")).to_be_visible()
    assert "T0PSECRET" not in page.content()
    page.locator("[name=timing]").select_option("every")
    press(page, "Save schedule")
    expect(main).to_contain_text("Every 5 min")
    assert "T0PSECRET" in store.run(schedules.find_schedule("a/b")).schedule.payload
    press(page, "Run now")
    expect(page.locator(".outcomes .success").first).to_be_visible()
    press(page, "Pause")
    expect(main).to_contain_text("paused")
    page.goto("/scheduled/")
    expect(page.locator("#rows")).to_contain_text(f"By {failed.id}")
    check("scheduled")

    page.goto(f"/jobs/{blocked.id}/")
    expect(main).to_contain_text("Blocked by fail, which failed")
    expect(page.get_by_label("Waits for")).to_contain_text(failed.id)
    check("job")
    page.goto("/queues/default/")
    press(page, "Limits")
    fill(concurrency="2", rate="300", per="60")
    press(page, "Set limits")
    expect(main).to_contain_text("2 jobs at once and 300 starts in 60 s")
    check("queue")
    page.goto("/")
    expect(main.locator(".tag", has_text="limited")).to_be_visible()
    expect(main).to_contain_text("blocked by a dependency")
    expect(main).to_contain_text("Chat is not getting through")
    assert not faults


def test_a_wait_that_a_limit_causes_is_no_fault(store, operator, start_worker, folder, monkeypatch):
    monkeypatch.setattr(diagnosis, "_LONG_WAIT", 0)
    set_limits("default", concurrency=1)
    start_worker()
    tasks.hold.enqueue(folder), tasks.hold.enqueue(folder)
    eventually(lambda: "default is held to a limit of 1 job at once" in operator.get("/").text)
    assert "falling behind" not in operator.get("/").text


def test_a_retry_that_a_unique_key_refuses_says_so(store, operator):
    first = tasks.echo.using(unique="order-7").enqueue()
    Holder(store).fail_all()
    tasks.echo.using(unique="order-7").enqueue()
    assert "same unique key" in operator.post("/actions/", {"verb": "retry", "ids": first.id}).text
    assert "order-7" in operator.get(f"/jobs/{first.id}/").text
