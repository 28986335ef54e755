import contextlib

from tests.reporting.servers import Endpoint
from tests.support.waiting import eventually


def test_an_endpoint_is_set_by_an_admin_and_never_shown(api, client_with):
    admin = client_with("admin")
    with contextlib.closing(Endpoint()) as endpoint:
        body = {"type": "webhook", "url": endpoint.url, "secret": "T0PSECRET" * 2}
        api.ask("PUT", "/notifications/alerts", body, expect=403)
        answers = [admin.ask("PUT", "/notifications/alerts", body)]
        answers.append(admin.ask("PUT", "/notifications/alerts", {"type": "webhook", "window": 0}))
        api.ask("POST", "/notifications/alerts/test", expect=202)
        eventually(lambda: api.read("/notifications/alerts")["delivery"]["delivered"])
    assert endpoint.requests[0].path.endswith("T0PSECRET")
    assert "T0PSECRET" not in str([*answers, admin.read("/notifications"), admin.read("/audit")])


def test_a_report_from_saving_to_its_file(api):
    body = {"columns": {"N": "/args/0", "Outcome": "/outcome"}, "cron": "@yearly"}
    assert api.ask("PUT", "/reports/r", body | {"cron": "x"}, expect=422)["field"] == "cron"
    api.ask("PUT", "/reports/r", body)
    api.enqueue(7)
    api.finish(*api.claim(), result=1)
    api.ask("POST", "/reports/r/runs", expect=202)
    eventually(lambda: len(api.read("/reports/r")["runs"]) == 2)
    assert api.get("/reports/r/runs/1").content.decode("utf-8-sig") == "N,Outcome\r\n7,Success\r\n"
