"""What the bearer of an API token may do and see."""

import functools
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from queues import conf
from queues.core import names
from queues.core.masking import Masker
from queues.oada.server.hiding import Viewer
from queues.oada.server.messages import Refused
from queues.store.resources.asking import Rights
from queues.store.resources.questions import quoted

if TYPE_CHECKING:
    from queues.actions.actors import Actor

# From an Authorization header to its bearer. It raises ConnectionError if it cannot tell now.
Authenticate = Callable[[str], Awaitable["Actor | None"]]


async def viewer_for(authenticate: Authenticate, authorization: str) -> Viewer:
    try:
        actor = await authenticate(authorization)
    except ConnectionError:
        raise Refused(503, "Tokens cannot be checked right now.", {"retry-after": "1"}) from None
    if actor is None:
        message = "This needs a valid API token, as `Authorization: Bearer TOKEN`."
        raise Refused(401, message, {"www-authenticate": "Bearer"})
    return _viewer(actor, conf.settings().masker)


@functools.lru_cache(maxsize=1024)
def _viewer(actor: "Actor", masker: Masker) -> Viewer:
    works, services = actor.can("work"), None
    if actor.queues is not None:
        ours = (queue for queue in actor.queues if queue.startswith(names.OADA))
        services = {quoted(queue.removeprefix(names.OADA)): True for queue in ours}
    rights = Rights(
        name=quoted(actor.name),
        administers=actor.can("administer"),
        reads=works or actor.can("view_payloads"),
        writes=works,
        deletes=works or actor.can("delete"),
        enqueues=actor.can("enqueue"),
        services=services,
    )
    return Viewer(rights, None if works else masker)
