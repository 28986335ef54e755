"""Live regions: parts of a page that are rendered again as their data changes.

A topic is a region with its parameters, written as `job?id=mail.0123`. A process renders a topic
once per tick for all the viewers who have the same permissions, over sockets and polls alike.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qsl

from django.urls import get_script_prefix, set_script_prefix
from django.utils.html import format_html

from queues.actions.actors import Actor, Forbidden, Permission
from queues.console import replies
from queues.console.scene import Scene
from queues.console.templating import render
from queues.core.errors import InvalidInput, JobNotFound, JobsiteError
from queues.store import Store

logger = logging.getLogger("queues")

TICK = 0.2
MOST_TOPICS = 16
_LONGEST_TOPIC = 100_000
_FORGET_AFTER = 30.0
# A topic that is slow to render gets at most about a fifth of the time.
_REST_PER_SECOND_OF_WORK = 4

Parameters = Mapping[str, str]
Reader = TypeVar("Reader", bound=Callable[[Actor, Scene, Parameters], dict[str, Any]])


@dataclass(frozen=True)
class Region:
    read: Callable[[Actor, Scene, Parameters], dict[str, Any]]
    needs: tuple[Permission, ...]
    every: float
    stamp: Callable[[Scene, Parameters], object] | None


class Topic(NamedTuple):
    address: str
    permissions: frozenset[Permission]
    script_prefix: str

    @property
    def name(self) -> str:
        return self.address.partition("?")[0]


class _Rendered(NamedTuple):
    html: str
    stamp: object
    good_until: float


class Snapshot(NamedTuple):
    html: dict[Topic, str]
    outage: str  # why the store gave no answer, if it did not

    def message(self, topics: Iterable[Topic]) -> str:
        parts = [replies.partial(f"live-{t.name}", self.html[t], "innerMorph") for t in topics]
        pulse = format_html('<data value="{}"></data>', self.outage)
        return "".join(parts) + replies.partial("pulse", pulse)


_regions: dict[str, Region] = {}
_rendered: dict[tuple[Store, Topic], _Rendered] = {}
_rendering = threading.Lock()


def region(
    name: str,
    *needs: Permission,
    every: float = TICK,
    stamp: Callable[[Scene, Parameters], object] | None = None,
) -> Callable[[Reader], Reader]:
    """The function gives the context of templates/queues/live/NAME.html.

    Its parameters come from the browser, and its actor has permissions but no name. While a
    cheap `stamp` stays the same, the region is not rendered again.
    """

    def register(read: Reader) -> Reader:
        _regions[name] = Region(read, needs, every, stamp)
        return read

    return register


def topics_for(actor: Actor, addresses: list[str], script_prefix: str) -> list[Topic]:
    topics = (Topic(each, actor.permissions, script_prefix) for each in addresses[:MOST_TOPICS])
    return [each for each in topics if each.name in _regions and len(each.address) < _LONGEST_TOPIC]


def render_for_page(address: str, actor: Actor, scene: Scene, *, lazy: bool) -> str:
    """A lazy region costs a page nothing: it is as last rendered, until the first update."""
    topic = Topic(address, actor.permissions, get_script_prefix())
    if not lazy:
        return _render(topic, scene)
    last = _rendered.get((scene.store, topic))
    return last.html if last and time.monotonic() < last.good_until + 5 else ""


def snapshot(topics: Iterable[Topic]) -> Snapshot:
    """Topics that cannot be rendered are left out, so that their last state stays on screen."""
    html: dict[Topic, str] = {}
    with _rendering:
        own_prefix, started = get_script_prefix(), time.monotonic()
        try:
            scene = Scene()
            for topic in topics:
                if (found := _refresh(topic, scene, started)) is not None:
                    html[topic] = found
        except JobsiteError as error:
            return Snapshot(html, str(error))
        finally:
            set_script_prefix(own_prefix)
            for key in [k for k, v in _rendered.items() if started > v.good_until + _FORGET_AFTER]:
                del _rendered[key]
    return Snapshot(html, "")


def _refresh(topic: Topic, scene: Scene, tick_started: float) -> str | None:
    key, spec, started = (scene.store, topic), _regions[topic.name], time.monotonic()
    last = _rendered.get(key)
    if last and tick_started < last.good_until:
        return last.html
    set_script_prefix(topic.script_prefix)
    try:
        stamp = spec.stamp(scene, _parameters(topic)) if spec.stamp else None
        html = last.html if last and stamp and stamp == last.stamp else _render(topic, scene)
    except (Forbidden, InvalidInput, JobNotFound):
        return None
    except JobsiteError:
        raise
    except Exception:
        logger.exception("The console's region %s could not be rendered.", topic.name)
        _rendered[key] = _Rendered(last.html if last else "", None, started + 5)
        return None
    rest = max(spec.every - TICK / 4, (time.monotonic() - started) * _REST_PER_SECOND_OF_WORK)
    _rendered[key] = _Rendered(html, stamp, tick_started + rest)
    return html


def _render(topic: Topic, scene: Scene) -> str:
    spec, actor = _regions[topic.name], Actor("", "console", topic.permissions)
    actor.require("view", *spec.needs)
    return render(f"live/{topic.name}", actor, **spec.read(actor, scene, _parameters(topic)))


def _parameters(topic: Topic) -> Parameters:
    return dict(parse_qsl(topic.address.partition("?")[2]))
