"""What goes wrong with an OADA server. No message holds a token."""

from queues.core.errors import JobsiteError


class OadaError(JobsiteError):
    """An OADA server refused a request. `status` is 0 if it gave no answer."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class OadaUnavailable(OadaError, ConnectionError):
    """An OADA server cannot be reached, or cannot serve right now."""


def may_pass(status: int) -> bool:
    """Whether a refusal is of the server or the token as they are now, and not of one request."""
    return status >= 500 or status in (401, 408, 429)


def refusal(method: str, path: str, status: int, data: object) -> OadaError:
    said = data.get("message") if isinstance(data, dict) else None
    reason = "The token is not accepted." if status == 401 else str(said or "")
    kind = OadaUnavailable if may_pass(status) and status != 401 else OadaError
    return kind(f"{method.upper()} {path:.200} got {status}. {reason:.300}".strip(), status)
