"""Queue names, task names and job ids.

A job id is `<queue>.<key>`, so that the id alone finds its job. It is all lower case and
URL-safe: any other character of the queue's name is written as `~` and two hex digits.
"""

import functools
import hashlib
import os
import re

from queues.core import limits
from queues.core.errors import InvalidInput

# 70 random bits. Redis keeps a key of this length in 16 bytes, and a longer one in 32.
KEY_LENGTH = 14
KEY_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
# These queues belong to a protocol. A worker serves them only when it has a task for them.
YERBIE, OADA = "yerbie:", "oada:"

_QUEUE_NAME = re.compile(rf"[A-Za-z0-9_][A-Za-z0-9_.:-]{{0,{limits.QUEUE_NAME - 1}}}")
_JOB_ID = re.compile(rf"((?:[a-z0-9_.-]|~[0-9a-f]{{2}})+)\.([{KEY_ALPHABET}]{{{KEY_LENGTH}}})")
_TO_KEY_ALPHABET = KEY_ALPHABET.encode() * 8
_PASTED_WITH = " \t\r\n\u00a0\u200b\"'`\u201c\u201d\u2018\u2019"


def check_queue_name(name: object) -> str:
    if isinstance(name, str) and _QUEUE_NAME.fullmatch(name):
        return name
    raise InvalidInput(
        f"{name!r:.120} is not a queue name. Use 1 to {limits.QUEUE_NAME} ASCII letters, digits "
        "and the marks _ . : - and start with a letter, a digit or _."
    )


def check_task_name(name: object) -> str:
    if (
        isinstance(name, str)
        and 0 < len(name) <= limits.TASK_NAME
        and name.isprintable()
        and " " not in name
    ):
        return name
    raise InvalidInput(
        f"{name!r:.120} is not a task name. Use 1 to {limits.TASK_NAME} printable characters "
        "without spaces."
    )


def short_name(task: str) -> str:
    # A Yerbie job's task is named after its queue, in which a dot ends no module.
    return task if task.startswith(YERBIE) else task.rpartition(".")[2] or task


def new_keys(count: int) -> list[str]:
    """Unguessable keys in ascending order, which is how jobs of one instant keep theirs."""
    text = os.urandom(KEY_LENGTH * count).translate(_TO_KEY_ALPHABET).decode()
    if count == 1:
        return [text]
    return sorted([text[at : at + KEY_LENGTH] for at in range(0, len(text), KEY_LENGTH)])


def key_from(text: str) -> str:
    """The same key for the same text, so that enqueueing twice stores one job."""
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=KEY_LENGTH).digest()
    return digest.translate(_TO_KEY_ALPHABET).decode()


@functools.lru_cache(maxsize=4096)
def id_prefix(queue: str) -> str:
    return re.sub(r"[^a-z0-9_.-]", lambda found: f"~{ord(found[0]):02x}", queue) + "."


def job_id(queue: str, key: str) -> str:
    return id_prefix(queue) + key


def split_id(text: str) -> tuple[str, str] | None:
    """The queue and key of a job id, however it was pasted; None if it is not one."""
    found = _JOB_ID.fullmatch(text.strip(_PASTED_WITH).lower())
    if not found:
        return None
    queue = re.sub(r"~(..)", lambda code: chr(int(code[1], 16)), found[1])
    return (queue, found[2]) if _QUEUE_NAME.fullmatch(queue) else None
