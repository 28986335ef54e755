"""Fixed limits. Those that can be configured are in `queues.conf`."""

KIB = 1024
MIB = 1024 * KIB

QUEUE_NAME = 100
TASK_NAME = 200
KIND = 100
NESTING = 100
PRIORITY = 100
BATCH = 1_000_000
BATCH_CALL = 10_000
DELAY_YEARS = 100
QUERY = 2000
UNIQUE_KEY = 1000
DEPENDENCIES = 10_000

ERROR_MESSAGE = 8 * KIB
ERROR_LINE = 200
TRACEBACK = 64 * KIB
ATTEMPTS_KEPT = 25

UPDATE = 64 * KIB
ATTEMPT_LOG = 2 * MIB
JOB_LOG = 16 * MIB

# Larger arguments are stored apart, with a preview in their place for lists.
INLINE_PAYLOAD = KIB


def describe_size(size: float) -> str:
    for unit, name in ((MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size / unit:,.1f} {name}".replace(".0 ", " ")
    return f"{size:.0f} bytes"
