import shutil
import sys

from playwright.sync_api import expect

from tests.support.programs import ROOT, environment


def test_a_first_job_runs_logs_fails_and_succeeds_without_a_reload(
    start_up, open_page, run, tmp_path
):
    shutil.copy(ROOT / "examples" / "first_job.py", tmp_path)
    up = start_up("--import", "first_job")
    up.expect("is ready")
    page = open_page(up.link)
    expect(page.get_by_text("Nothing needs attention")).to_be_visible()

    script = run(sys.executable, "first_job.py", cwd=tmp_path, env=environment())
    job_id = script.expect(r"Enqueued (\S+)\n")[1]
    page.goto(f"{up.url}/jobs/{job_id}/")
    loads = len(page.loads)

    expect(page.locator("#state")).to_have_text("running")
    expect(page.locator("#log li")).to_have_count(5)
    expect(page.locator("#state")).to_have_text("failure")
    expect(page.locator("#error")).to_contain_text("Too shy")
    page.get_by_role("button", name="Retry", exact=True).click()
    expect(page.locator("#state")).to_have_text("success")
    expect(page.locator("#result")).to_contain_text("Hello, world!")
    expect(page.locator("#log li")).to_have_count(10)
    expect(page.locator("#history")).to_contain_text("Retried by owner")
    expect(page.locator("#connection")).to_have_text("Live")
    assert len(page.loads) == loads

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in to Jobsite")).to_be_visible()
    page.goto(up.link)
    expect(page.get_by_text("That link has been used")).to_be_visible()
