"""The incident that the console is designed for, and its rules of behaviour."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from queues import enqueue_many, get_job
from queues.core.failures import make_error
from queues.core.services import Server
from queues.models import Action
from tests.oada.trees import Tree
from tests.support import tasks
from tests.support.browser import flaws, forgive, press
from tests.support.holding import Holder, change, counts
from tests.support.incident import DECLINED, TOKEN, charge, fail_charges
from tests.support.waiting import eventually


def search(page, text):
    page.keyboard.press("/")
    page.locator("#search").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_the_incident_within_its_clicks(store, console):
    declined = fail_charges(store, range(4700, 4720), DECLINED)
    fail_charges(store, range(12_000))
    later = tasks.echo.using(run_after=timedelta(hours=1)).enqueue()

    page = console("/")
    expect(page.locator(".findings")).to_contain_text("Failures are up in payments")
    page.get_by_role("link", name="See the causes").click()
    expect(page.locator("#causes tr").first).to_contain_text("GatewayTimeout no answer")
    expect(page.locator("#causes tr").first).to_contain_text("12,000")
    press(page, "Retry group")
    press(page, "Retry 12,000 jobs")
    expect(page.locator(".work")).to_contain_text("Retried 12,000 jobs")
    assert counts(store, "payments") == {"queued": 12_000, "failure": 20}

    # The search streams: the failure is older than the first stretch that is scanned.
    search(page, " Customer_ID:4711 ")
    expect(page.locator("#table-foot")).to_contain_text("2 found, after searching 12,021 jobs")
    page.locator("#rows tr", has_text="declined").get_by_role("link").click()
    expect(page.locator("#error")).to_contain_text("the card was declined")
    expect(page.locator("#log")).to_be_visible()
    press(page, "Edit and retry")
    editor = page.locator("textarea")
    typed = editor.input_value().replace("4711", "4712")
    editor.fill(typed.replace(",", ""))
    press(page, "Save and retry")
    expect(page.locator(".mistake")).to_contain_text("Line 3, column 3")
    expect(editor).to_have_value(typed.replace(",", ""))
    editor.fill(typed)
    press(page, "Save and retry")
    expect(page.locator("#state")).to_have_text("queued")
    assert get_job(declined[11].id).args == [4712, TOKEN]

    page.get_by_role("link", name="Scheduled").click()
    press(page, "Run now")
    eventually(lambda: get_job(later.id).state == "queued")

    page.goto("/")
    page.locator("#queue-payments").get_by_role("button").click()
    press(page, "Pause queue")
    expect(page.locator(".findings")).to_contain_text("payments is paused")

    page.goto(f"/jobs/{declined[0].id}/")
    press(page, "Delete")
    expect(page.locator("#state")).to_have_text("deleted")
    page.goto("/")
    search(page, f' "{declined[0].id.upper()}" ')
    expect(page.locator("main .banner:visible")).to_contain_text("Deleted by alice")
    press(page, "Restore")
    expect(page.locator("#state")).to_have_text("failure")


def test_updates_move_no_row_and_keep_selection_typing_and_panels(store, console):
    jobs = fail_charges(store, range(60))
    page = console("/jobs/?q=state:failure")
    rows = page.locator("#rows tr")
    order = rows.evaluate_all("rows => rows.map(row => row.dataset.id)")
    for key in "jxjx":
        page.keyboard.press(key)
    page.locator("#search").fill("half a sea")
    page.evaluate("scrollTo(0, 200)")

    fail_charges(store, range(37))
    change(store, "retry", get_job(order[0]))
    expect(page.get_by_role("button", name="37 new")).to_be_visible()
    expect(page.locator("#rows .changed .state")).to_have_text("queued")
    expect(page.locator('[data-count="failure"]')).to_have_text("96")
    assert rows.evaluate_all("rows => rows.map(row => row.dataset.id)") == order
    expect(page.locator("#selected")).to_have_text("2 selected")
    expect(page.locator("#search")).to_be_focused()
    expect(page.locator("#search")).to_have_value("half a sea")
    assert page.evaluate("scrollY") == 200

    page.locator("#search").blur()
    page.keyboard.press("r")
    press(page, "Retry 2 jobs")
    expect(page.locator("#toasts")).to_contain_text("Retried 1 job. Left alone: 1 now queued.")

    job = next(each for each in jobs if each.id not in order)
    page.goto(f"/jobs/{job.id}/")
    page.get_by_text("1 library frame").click()
    page.get_by_role("button", name="Retry", exact=True).dblclick(delay=300)
    expect(page.locator("#state")).to_have_text("queued")
    expect(page.get_by_text("raise GatewayTimeout")).to_be_visible()
    assert Action.objects.filter(target=job.id).count() == 1


def test_all_matching_spares_later_jobs_and_can_be_undone(store, console):
    fail_charges(store, range(70), note="batch-a")
    page = console("/jobs/?q=state:failure+note:batch-a")
    page.locator("#select-page").check()
    press(page, "Select all matching")
    press(page, "Delete")
    expect(page.locator("#dialog")).to_contain_text("state:failure note:batch-a")
    expect(page.locator("#dialog")).to_contain_text("Delete 70 jobs?")
    fail_charges(store, range(5), note="batch-a")
    press(page, "Delete 70 jobs")
    eventually(lambda: counts(store, "payments") == {"failure": 5, "deleted": 70})
    page.goto("/audit/?q=Alice")
    press(page, "Restore 70 jobs")
    eventually(lambda: counts(store, "payments") == {"failure": 75})
    expect(page.get_by_role("link", name="1 new")).to_be_visible()


def test_groups_keep_their_order_as_counts_change(store, console):
    fail_charges(store, range(3))
    fail_charges(store, range(2), DECLINED)
    page = console("/failure/")
    fail_charges(store, range(7), DECLINED)
    expect(page.locator("#causes .size")).to_have_text(["3", "9"])


def test_a_log_a_new_job_and_a_drain_with_a_real_worker(store, console, start_worker):
    job = tasks.flood.enqueue(60)
    page = console(f"/jobs/{job.id}/")
    start_worker()
    expect(page.locator("#log li")).to_have_count(60)
    assert page.locator("#log").evaluate("log => log.scrollTop") > 0
    page.locator("#log-filter").fill("no such words")
    expect(page.locator("#log li:visible")).to_have_count(0)

    page.goto("/jobs/new/?task=tests.support.tasks.echo")
    expect(page.locator("#signature")).to_contain_text("echo(value")
    page.locator("textarea").fill('{"valu": 1}')
    press(page, "Enqueue")
    expect(page.locator(".mistake")).to_contain_text("valu")
    page.locator("textarea").fill('{"value": "hi"}')
    press(page, "Enqueue")
    expect(page.locator("#result")).to_contain_text("hi")

    page.goto("/workers/")
    press(page, "Drain")
    press(page, "Drain worker")
    expect(page.get_by_text("No worker is running")).to_be_visible()


def test_it_polls_without_a_socket_and_says_when_data_is_old(store, console):
    page = console("/", lambda page: page.route_web_socket("**/live/", lambda socket: None))
    fail_charges(store, range(2))
    expect(page.locator(".findings")).to_contain_text("2 jobs have failed")
    expect(page.locator("#connection")).to_have_text("Polling")
    page.route("**/live/", lambda route: route.abort())
    expect(page.locator("#stale")).to_contain_text("s old")
    page.unroute("**/live/")
    expect(page.locator("#stale")).to_be_hidden()
    forgive(page, "ERR_FAILED")


def test_the_log_follows_only_while_the_reader_is_at_the_bottom(store, console, start_worker):
    job = tasks.chatter.enqueue()
    start_worker()
    page = console(f"/jobs/{job.id}/")
    log, lines = page.locator("#log"), page.locator("#log li")
    eventually(lambda: lines.count() > 60)
    assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 8
    log.evaluate("log => log.scrollTop = 40")
    expect(page.get_by_role("button", name="Jump to the latest")).to_be_visible()
    assert log.evaluate("log => log.scrollTop") == 40
    numbers = [int(text) for text in lines.locator("i").all_inner_texts()]
    assert numbers == list(range(len(numbers)))
    press(page, "Cancel")
    expect(page.locator("#state")).to_have_text("cancelled")


def test_pages_recover_by_themselves_when_the_store_does(store, redis_server, console):
    watching = console("/")
    expect(watching.locator("#connection")).to_have_text("Live")
    redis_server.kill()
    try:
        expect(watching.locator("#stale")).to_contain_text("The store is unreachable")
        opened = console("/failure/")
        expect(opened.get_by_role("heading", name="The store is unreachable")).to_be_visible()
    finally:
        redis_server.start()
    expect(watching.locator("#stale")).to_be_hidden()
    expect(opened.get_by_text("Nothing has failed")).to_be_visible()
    forgive(opened, "503")


def test_markup_in_a_job_stays_text(store, console):
    markup = '<img src=x id=bad><hx-partial hx-target="#main"><a id=bad hx-post="/x">"\'&'
    job = charge.enqueue(markup, note={markup: markup})
    pages = [console(path) for path in (f"/jobs/{job.id}/", "/failure/", "/failure/?by=kind", "/")]
    error = make_error(markup, markup, markup, location=markup, trace=markup)
    Holder(store, queue="payments").fail_all(error)
    pages.append(console("/jobs/"))
    for page in pages:
        expect(page.locator("main")).to_contain_text("<img src=x")
        expect(page.locator("#bad")).to_have_count(0)


def test_the_search_box_completes(store, console):
    fail_charges(store, [1])
    page = console("/")
    page.keyboard.press("/")
    page.keyboard.type("queue:pa")
    expect(page.get_by_role("option")).to_have_text(["queue:payments"])
    page.keyboard.press("Tab")
    expect(page.locator("#search")).to_have_value("queue:payments ")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1440), ("dark", 390)])
def test_axe_finds_nothing_and_no_page_overflows(store, console, start_worker, scheme, width):
    job = fail_charges(store, range(6))[0]
    fail_charges(store, [7], DECLINED)
    start_worker("default")
    enqueue_many([tasks.talk.prepare()])[0].wait(20)
    tree = Tree(Server())
    tree.post(), tree.finish(failed := tree.post(), "failure", {"JobError": "late"})
    page = console("/", color_scheme=scheme, viewport={"width": width, "height": 800})

    def check(where):
        assert not flaws(page), where

    page.locator("#queue-payments").get_by_role("button").click()
    expect(page.locator("#dialog")).to_be_visible()
    check("a dialog")
    press(page, "Pause queue")
    expect(page.locator(".findings")).to_contain_text("paused")
    check("the overview")
    paths = ["/queues/payments/", "/jobs/?size=5", "/jobs/new/", "/scheduled/", "/success/"]
    paths += ["/services/", "/services/mailer/", f"/jobs/{tree.job(failed, 'failure').id}/"]
    for path in [*paths, "/failure/", "/workers/", "/audit/", f"/jobs/{job.id}/", "/sign-in/"]:
        page.goto(path)
        check(path)
