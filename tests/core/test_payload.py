import enum
from collections import OrderedDict
from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

import pytest
from django.utils.safestring import mark_safe
from hypothesis import given
from hypothesis import strategies as st

from queues import InvalidArguments
from queues.core import limits
from queues.core.payload import PayloadEncoder, decode_payload, parameters_of, preview

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=15,
)


def charge(customer, amount=1, *rest, note=None): ...


def encode(*args, limit=10_000, **kwargs):
    return PayloadEncoder("charge", parameters_of(charge)).encode(args, kwargs, limit)


def nested(depth):
    value = 0
    for _ in range(depth):
        value = [value]
    return value


@given(json_values, json_values)
def test_arguments_come_back_as_they_went_in(first, second):
    payload = decode_payload(encode(first, note=second, limit=10**7))
    assert repr((payload.args, payload.kwargs)) == repr(([first], {"note": second}))


@pytest.mark.parametrize("number", [2**64, -(10**40), 1e308, 5e-324, -0.0])
def test_extreme_numbers_survive(number):
    assert repr(decode_payload(encode(number)).args) == repr([number])


def test_subclasses_of_json_types_and_tuples_arrive_plain():
    Colour = enum.StrEnum("Colour", ["RED"])
    value = [mark_safe("<b>"), Colour.RED, OrderedDict(a=1), (1, 2)]
    assert decode_payload(encode(value)).args == [["<b>", "red", {"a": 1}, [1, 2]]]


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (datetime.now(UTC), "isoformat"),
        (uuid4(), "UUID"),
        (Decimal(1), "Decimal"),
        (b"bytes", "bytes"),
        ({1, 2}, "set"),
        (object(), "object"),
        (float("nan"), "nan"),
        ({"rate": [1, float("inf")]}, r"\['rate'\]\[1\] is inf"),
        ({1: "one"}, "keys are strings"),
        ("\ud800", "surrogate"),
        ({"\ud800": 1}, "surrogate"),
        (nested(limits.NESTING + 1), "nested more than"),
        ([nested(limits.NESTING - 1), [nested(limits.NESTING)]], "nested more than"),
        ([{"when": datetime.now(UTC)}], "isoformat"),
        ([[{1: "one"}]], "keys are strings"),
        (nested(50_000), "nested more than"),
        ("x" * 10_001, "over the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_what_json_cannot_hold_is_refused_by_name(value, complaint):
    with pytest.raises(InvalidArguments, match=f"argument amount.*{complaint}"):
        encode(1, value)
    with pytest.raises(InvalidArguments, match=f"argument note.*{complaint}"):
        encode(1, note=value)


def test_nesting_up_to_the_limit_passes():
    assert decode_payload(encode(nested(limits.NESTING))).args == [nested(limits.NESTING)]


def test_arguments_that_do_not_fit_are_refused_with_the_signature():
    with pytest.raises(InvalidArguments, match=r"charge\(customer, amount = 1.*missing.*customer"):
        encode()
    with pytest.raises(InvalidArguments, match="colour"):
        encode(1, colour="red")
    with pytest.raises(InvalidArguments, match="unexpected keyword argument 'custmer'"):
        encode(custmer=1)


def test_positional_arguments_keep_their_names():
    assert decode_payload(encode(7, 2, 3, note="n")).named() == [
        ("customer", 7),
        ("amount", 2),
        ("", 3),
        ("note", "n"),
    ]


def test_a_preview_is_small_and_keeps_the_plain_values():
    rows = [{"text": "x" * 500}] * 1000
    short = preview(encode(4711, rows, limit=10**7))
    assert len(short) < 400
    assert decode_payload(short[1:]).named()[0] == ("customer", 4711)
