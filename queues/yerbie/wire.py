"""What clients send and get. Their JSON readers may refuse unknown fields, so none is added."""

from typing import Annotated

import msgspec

from queues.core import limits

_LONGEST_DELAY = int(limits.DELAY_YEARS * 365.25 * 86400)
LONGEST_NAME = limits.UNIQUE_KEY

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=LONGEST_NAME)]
# Lua holds whole numbers exactly down to this.
_Bounds = msgspec.Meta(ge=-(2**53), le=_LONGEST_DELAY)


class Refusal(Exception):
    def __init__(self, status: int, message: str, *headers: tuple[bytes, bytes]) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


class Job(msgspec.Struct, rename="camel", gc=False):
    delay_seconds: int | float = 0
    job_data: str | None = None
    queue: str | None = None
    job_token: str | None = None


NOTHING_DUE = Job()


class NewJob(msgspec.Struct, rename="camel", gc=False, kw_only=True):
    delay_seconds: Annotated[int, _Bounds] | Annotated[float, _Bounds] | None = 0
    job_data: str
    queue: _Name
    job_token: _Name


_decode = msgspec.json.Decoder(NewJob, strict=False).decode


def read_new_job(body: bytes) -> NewJob:
    try:
        job = _decode(body.removeprefix(b"\xef\xbb\xbf"))
    except msgspec.ValidationError as error:
        raise Refusal(400, f"The job was not scheduled: {error}.".replace("$.", "")) from None
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The body is not JSON in UTF-8: {error!s:.200}.") from None
    job.delay_seconds = job.delay_seconds or 0
    return job
