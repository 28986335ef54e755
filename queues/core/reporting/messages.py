"""What is delivered, and how it reads. A job's text in here has been masked."""

from datetime import datetime
from typing import Any

import msgspec

from queues.core.records import State

_VERBS = {"success": "succeeded", "failure": "failed", "cancelled": "cancelled"}
_LINES = 10


class Group(msgspec.Struct):
    """Like jobs: those of one queue and task that ended in the same way, for the same cause."""

    state: State
    queue_name: str  # this and `task` are empty for the group of all the jobs that fit no other
    task: str
    count: int
    first_at: datetime
    last_at: datetime
    job_id: str  # this and what follows are of the latest one
    kind: str | None
    error: str | None
    url: str | None
    job: dict[str, Any] | None = None  # as REST gives it; None if it is gone

    @property
    def headline(self) -> str:
        verb = _VERBS[self.state]
        if not self.task:
            return f"{self.count:,} other {'job' if self.count == 1 else 'jobs'} {verb}"
        what = self.task if self.count == 1 else f"{self.count:,} jobs of {self.task}"
        return f"{what} {verb} in {self.queue_name}"

    @property
    def cause(self) -> str:
        return f"[{self.kind}] {self.error}" if self.kind else self.error or ""


class Notice(msgspec.Struct, tag="notice"):
    """One message of a notification. When it is sent again, its id is the same."""

    id: str
    notification: str
    groups: list[Group]  # none in a test

    @property
    def is_test(self) -> bool:
        return not self.groups

    @property
    def subject(self) -> str:
        if self.is_test:
            return f"A test of the notification {self.notification}"
        others = sum(group.count for group in self.groups[1:])
        return self.groups[0].headline + (f", and {others:,} more" if others else "")

    @property
    def text(self) -> str:
        parts = [
            "\n".join(filter(None, (group.headline, group.cause, group.url or group.job_id)))
            for group in self.groups
        ]
        return "\n\n".join([*parts, f"Sent by the Jobsite notification {self.notification}.\n"])

    def for_slack(self) -> dict[str, Any]:
        """Slack reads no markup and no mention in `plain_text`, so all of a job's text is that."""
        blocks: list[dict[str, Any]] = []
        for group in self.groups[:_LINES]:
            blocks.append(_section(f"{group.headline}\n{group.cause}".strip()))
            link = f"<{_escaped(group.url)}|Open the job>" if group.url else ""
            target = {"type": "mrkdwn", "text": link, "verbatim": True}
            blocks.append(
                {"type": "context", "elements": [(link and target) or _plain(group.job_id)]}
            )
        if rest := sum(group.count for group in self.groups[_LINES:]):
            blocks.append(_section(f"And {rest:,} more."))
        return {
            "text": _escaped(self.subject),
            "mrkdwn": False,
            "blocks": blocks or [_section(self.subject)],
            "unfurl_links": False,
        }


class ReportRow(msgspec.Struct, array_like=True):
    job_id: str
    finished_at: datetime
    values: dict[str, Any]  # by heading


class Rows(msgspec.Struct, tag="rows"):
    rows: list[ReportRow]


class RunIsReady(msgspec.Struct, tag="run"):
    number: int


class ReportFile(msgspec.Struct):
    """One run of a report. When it is sent again, its id is the same."""

    id: str
    report: str
    since: datetime
    until: datetime
    rows: int
    filename: str
    csv: bytes
    url: str | None

    @property
    def subject(self) -> str:
        return f"{self.report}: {self.rows:,} {'job' if self.rows == 1 else 'jobs'}"

    @property
    def text(self) -> str:
        since, until = (f"{moment:%Y-%m-%d %H:%M:%S %Z}" for moment in (self.since, self.until))
        return f"The jobs that finished from {since} to {until}.\n{self.url or ''}".strip() + "\n"


Message = Notice | Rows | RunIsReady


def _escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _plain(text: str) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text), "emoji": False}


def _section(text: str) -> dict[str, Any]:
    return {"type": "section", "text": _plain(text)}
