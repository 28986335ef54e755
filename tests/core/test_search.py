from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from queues.core.query import JobQuery
from queues.core.search import SearchError, parse_search, term
from queues.core.times import HOUR, to_instant


def test_keywords_arguments_and_words():
    assert parse_search(
        'state:failure queue:mail task:charge kind:timeout customer_id:4711 "no such"'
    ) == JobQuery(
        states=("failure",),
        queues=("mail",),
        tasks=("charge",),
        kinds=("timeout",),
        arguments=(("customer_id", "4711"),),
        words=("no such",),
    )


@pytest.mark.parametrize(
    "text", ["  STATE:Failure  N:1 ", "state: failed n=1", "state:'failure'\tn : \u201c1\u201d\r\n"]
)
def test_case_spaces_and_quotes_do_not_matter(text):
    assert parse_search(text) == parse_search("state:failure n:1")


def test_a_pasted_id_and_a_pasted_url():
    assert parse_search(' "MAIL.0123456789ABCD" ').ids == ("mail.0123456789abcd",)
    assert parse_search("https://example.com/a").words == ("https://example.com/a",)


def test_a_day_is_that_of_the_zone_even_when_its_clock_changes():
    zone = ZoneInfo("America/New_York")
    query = parse_search("day:2027-3-14", zone)
    assert query.since == to_instant(datetime(2027, 3, 14, tzinfo=zone))
    assert query.until - query.since == 23 * HOUR


@pytest.mark.parametrize(
    ("text", "position", "complaint"),
    [
        ("a state:broken", 8, "not a state"),
        ('task:x "open', 7, "never closed"),
        ("queue:", 6, "needs a value"),
        ("day:01/02/2027", 4, "year first"),
        ("day:2027-02-30", 4, "no such day"),
        ("x" * 2001, 2000, "at most"),
    ],
)
def test_a_mistake_is_pointed_out(text, position, complaint):
    with pytest.raises(SearchError, match=complaint) as refused:
        parse_search(text)
    assert refused.value.position == position


@given(st.text(min_size=1, max_size=40))
def test_any_value_can_be_written_as_a_term(value):
    assert parse_search(f"{term('kind', value)} {term('', value)}") == JobQuery(
        kinds=(value,), words=(value,)
    )


@given(
    st.text("ab:= \"'\\,-/1" + "\u201c", max_size=12),
    st.sampled_from(["", "day:", "since:", "state:"]),
)
def test_any_text_is_understood_or_refused_with_a_position(text, start):
    try:
        understood = isinstance(parse_search(start + text), JobQuery)
    except SearchError as error:
        understood = 0 <= error.position <= len(start + text)
    assert understood
