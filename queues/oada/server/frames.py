"""The websocket's frames."""

import re
from typing import Annotated

import msgspec

from queues.core import limits, strict_json
from queues.oada.server.messages import HALF_A_PAIR, LARGEST_BODY, Refused, Reply, has_half_a_pair
from queues.oada.server.watching import Watch

LARGEST_FRAME = LARGEST_BODY + limits.MIB

_REQUEST_ID = re.compile(rb'"requestId":"([\w-]{1,200})"', re.ASCII)


class Frame(msgspec.Struct, rename={"request_id": "requestId"}):
    request_id: Annotated[str, msgspec.Meta(max_length=200)]
    method: str
    path: str
    headers: dict[str, str | int]
    data: msgspec.Raw = msgspec.Raw()


class Malformed(Refused):
    def __init__(self, problem: object, request_id: str = "error") -> None:
        super().__init__(400, f"The frame is not a request: {problem}")
        self.request_id = request_id


_decode = msgspec.json.Decoder(Frame).decode


def read_frame(text: bytes) -> Frame:
    try:
        return _decode(text)
    except RecursionError:
        problem = f"it is nested more than {limits.NESTING} levels deep."
    except (msgspec.DecodeError, ValueError) as error:
        if not has_half_a_pair(text):
            raise Malformed(error) from None
        problem = HALF_A_PAIR
    # Clients do write such JSON, and would wait for ever for an answer under another id.
    found = _REQUEST_ID.search(text)
    raise Malformed(problem, found[1].decode() if found else "error")


def reply_frame(request_id: str | list[str], reply: Reply) -> str:
    frame = {"requestId": request_id, "status": reply.status, "headers": reply.headers}
    if reply.status >= 400:
        frame["statusText"] = reply.data["message"]
    if reply.data is not None:
        frame["data"] = reply.data
    return strict_json.encode(frame).decode()


def change_frame(watch: Watch, change: str) -> str:
    name = strict_json.encode(watch.name).decode()
    return (
        f'{{"requestId":[{name}],"resourceId":"resources/{watch.key}",'
        f'"path_leftover":["{watch.leftover}"],"change":{change}}}'
    )
