"""Turns what a job says through `logging` into its updates."""

import logging

from queues.conf import Settings
from queues.core import strict_json
from queues.core.updates import Level
from queues.worker.announcing import FAILURE_LOG
from queues.worker.attempts import current_attempt

_LEVELS: tuple[tuple[int, Level], ...] = (
    (logging.ERROR, "error"),
    (logging.WARNING, "warning"),
    (logging.INFO, "info"),
    (logging.DEBUG, "debug"),
    (logging.NOTSET, "trace"),
)
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_FORMATTER = logging.Formatter()


class JobLogHandler(logging.Handler):
    def handle(self, record: logging.LogRecord) -> bool:
        # Without the handler's lock: each attempt has its own log.
        attempt = current_attempt.get()
        if attempt is None:
            return False
        try:
            status = _FORMATTER.format(record)
        except Exception:
            status = f"{strict_json.as_text(record.msg)} [its arguments do not fit]"
        level = next(name for number, name in _LEVELS if record.levelno >= number)
        extra = {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        attempt.add_update(level, status, extra or None)
        return True


def install(settings: Settings) -> None:
    """A project that has set up the root logger keeps its level."""
    root = logging.getLogger()
    if logging.lastResort:
        # The worker prints a line of its own for each job.
        logging.lastResort.addFilter(lambda entry: entry.name not in (FAILURE_LOG, "django.tasks"))
    if not root.handlers:
        root.setLevel(min(max(n, 1) for n, level in _LEVELS if level in settings.kept_levels))
        # Python prints warnings only while there is no handler at all.
        if logging.lastResort:
            root.addHandler(logging.lastResort)
    root.addHandler(JobLogHandler())
