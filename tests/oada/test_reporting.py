import base64

from queues.oada import Abalonemail, JobError
from tests.oada.trees import Tree, today
from tests.support.waiting import eventually


def test_finish_reporters_and_reports(tree):
    service, notices = tree.service(), []

    @service.on("email")
    def email(job, context):
        if job.config["to"] == "nobody":
            raise JobError("no such mailbox", "bad-address")
        return {"message": "sent"}

    service.add_finish_reporter(notices.append, on="failure")
    service.add_report(
        "Sent mail",
        columns={"To": "/config/to", "Type": "/type", "Said": "/result/message"}
        | {"Key": "/config/password", "Outcome": "errorMappings"},
        kind_texts={"bad-address": "Wrong address"},
        cron="* * * * * *",
        to=Abalonemail("Ops <ops@example.com>", "jobs@example.com"),
    )
    mail = Tree(tree.server, "abalonemail")
    earlier = mail.pending()

    def mailed():
        configs = [mail.document(key)["config"] for key in mail.pending() - earlier]
        assert all(config["to"] == ["ops@example.com"] for config in configs)
        return b"".join(base64.b64decode(c["attachments"][0]["content"]) for c in configs).decode()

    with service:
        good, bad = tree.post(to="ada", password="hush"), tree.post(to="nobody")
        day = tree.layout.report_day("Sent mail", today())
        rows = eventually(lambda: {good, bad} <= set(found := tree.read(day) or ()) and found)
        eventually(lambda: "ada,email,sent" in mailed() and "Wrong address" in mailed())
        eventually(lambda: notices)
    assert "hush" not in mailed() + str(rows)
    assert (rows[good]["To"], rows[good]["Outcome"]) == ("ada", "Success")
    assert (rows[bad]["Said"], rows[bad]["Outcome"]) == ("no such mailbox", "Wrong address")
    assert [group.kind for notice in notices for group in notice.groups] == ["bad-address"]
