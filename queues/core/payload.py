"""A job's arguments: checked against the task, encoded once, and previewed when large."""

import hashlib
import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import msgspec

from queues.core import limits, strict_json
from queues.core.errors import InvalidArguments
from queues.core.strict_json import NotJSON

# Starts a stored payload that is only a preview. JSON never starts with it.
PREVIEW_MARK = "~"

ParameterKind = Literal[
    "POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL", "KEYWORD_ONLY", "VAR_KEYWORD"
]


class Payload(msgspec.Struct, array_like=True, gc=False, omit_defaults=True):
    args: list[Any]
    kwargs: dict[str, Any]
    # The parameters that `args` were given for, so that they can be shown, searched and
    # masked by name without the task's code.
    names: list[str] = []
    # Those that an edit has replaced. Earlier errors and logs may repeat them.
    former_secrets: list[str] = []

    def named(self) -> list[tuple[str, Any]]:
        """Every argument with its name, which is empty for those that went to `*args`."""
        names = itertools.chain(self.names, itertools.repeat(""))
        return [*zip(names, self.args, strict=False), *self.kwargs.items()]


decode_payload = msgspec.json.Decoder(Payload).decode


class Parameter(msgspec.Struct, frozen=True, omit_defaults=True):
    name: str
    kind: ParameterKind = "POSITIONAL_OR_KEYWORD"
    annotation: str = ""
    default: str | None = None  # as source text; None when the parameter is required

    def __str__(self) -> str:
        stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(self.kind, "")
        annotation = f": {self.annotation}" if self.annotation else ""
        default = f" = {self.default}" if self.default is not None else ""
        return f"{stars}{self.name}{annotation}{default}"


ANY_ARGUMENTS = (Parameter("any_args", "VAR_POSITIONAL"), Parameter("any_kwargs", "VAR_KEYWORD"))


def parameters_of(function: Callable[..., object]) -> tuple[Parameter, ...]:
    def describe(parameter: inspect.Parameter) -> Parameter:
        annotation, default = parameter.annotation, parameter.default
        if annotation is parameter.empty:
            annotation = ""
        elif not isinstance(annotation, str):
            annotation = inspect.formatannotation(annotation)
        # Other defaults stay out of the store: a string may well be a secret from settings.
        shown = repr(default) if isinstance(default, int | float | None) else "..."
        kind: Any = parameter.kind.name
        return Parameter(
            parameter.name, kind, annotation, None if default is parameter.empty else shown
        )

    return tuple(map(describe, inspect.signature(function).parameters.values()))


class PayloadEncoder:
    """Turns the arguments of calls to one task into stored payloads."""

    def __init__(self, task: str, parameters: Sequence[Parameter]) -> None:
        self._task = task
        self._parameters = parameters
        self._positional = [each.name for each in parameters if each.kind.startswith("POSITIONAL")]
        # Whether a call fits depends on its shape alone, and binding is slow.
        self._names_by_shape: dict[object, list[str]] = {}

    def encode(self, args: Sequence[Any], kwargs: Mapping[str, Any], limit: int) -> str:
        shape = (len(args), *kwargs) if kwargs else len(args)
        names = self._names_by_shape.get(shape)
        if names is None:
            names = self._bind(args, kwargs)
            if len(self._names_by_shape) < 1000:
                self._names_by_shape[shape] = names
        try:
            encoded = strict_json.encode_plain((args, kwargs, names))
            if len(encoded) <= limit:
                values = (*args, *kwargs.values()) if kwargs else args
                if not (
                    strict_json.ALWAYS_FINE.issuperset(map(type, values))
                    or strict_json.comes_back([list(args), kwargs, names], encoded)
                ):
                    for value in values:
                        strict_json.check(value)
                return encoded.decode()
        except (NotJSON, *strict_json.ENCODER_ERRORS):
            pass
        raise self._refusal(Payload(list(args), dict(kwargs), names), limit)

    def _bind(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[str]:
        signature = inspect.Signature(
            [
                inspect.Parameter(
                    each.name,
                    getattr(inspect.Parameter, each.kind),
                    default=inspect.Parameter.empty if each.default is None else None,
                )
                for each in self._parameters
            ]
        )
        try:
            # First, or a misspelt name would be reported as the one that it leaves missing.
            signature.bind_partial(*args, **kwargs)
            signature.bind(*args, **kwargs)
        except TypeError as error:
            expected = ", ".join(map(str, self._parameters))
            raise InvalidArguments(
                f"The arguments do not fit {self._task}({expected}): {error!s:.200}."
            ) from None
        return self._positional[: len(args)]

    def _refusal(self, payload: Payload, limit: int) -> InvalidArguments:
        for position, (name, value) in enumerate(payload.named(), 1):
            try:
                strict_json.encode_checked(value, limit)
            except NotJSON as refusal:
                subject = f"argument {strict_json.storable(name, 80) or position}"
                return InvalidArguments(f"Cannot enqueue {self._task}: {refusal.describe(subject)}")
        return InvalidArguments(
            f"Cannot enqueue {self._task}: together, its arguments are over the limit of "
            f"{limits.describe_size(limit)} as JSON, or one of their names is not valid Unicode."
        )


def digest_arguments(payload: str) -> str:
    """The same for the same arguments, whether they were given by position or by name."""
    named = sorted(decode_payload(payload).named(), key=lambda argument: argument[0])
    return hashlib.blake2b(msgspec.json.encode(named, order="sorted"), digest_size=16).hexdigest()


def set_apart(payload: str) -> tuple[str, str | None]:
    """What lists read of a payload, and the whole of it if that is only a preview."""
    return (payload, None) if len(payload) <= limits.INLINE_PAYLOAD else (preview(payload), payload)


def preview(payload: str) -> str:
    """A small payload of the same shape, to stand in lists for a large one."""
    whole = decode_payload(payload)
    args = [_shorten(value, 2) for value in whole.args[:8]]
    kwargs = {
        name: _shorten(value, 2)
        for name, value in itertools.islice(whole.kwargs.items(), 8)
        if len(name) <= 80
    }
    former = [_shorten(secret, 0) for secret in whole.former_secrets[:8]]
    short = Payload(args, kwargs, whole.names[:8], former)
    return PREVIEW_MARK + strict_json.encode(short).decode()


def _shorten(value: Any, depth: int) -> Any:
    if isinstance(value, str):
        return value if len(value) <= 48 else value[:47] + "…"
    if not isinstance(value, dict | list) or not value:
        return value
    if not depth:
        return "…"
    if isinstance(value, list):
        return [_shorten(item, depth - 1) for item in value[:3]] + ["…"] * (len(value) > 3)
    # Keys are never cut, since masking goes by them.
    kept = itertools.islice(((key, item) for key, item in value.items() if len(key) <= 80), 4)
    shortened = {key: _shorten(item, depth - 1) for key, item in kept}
    return shortened if len(shortened) == len(value) else {**shortened, "…": "…"}
