from datetime import datetime, timedelta
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from queues import Backoff, InvalidInput, JobError
from queues.core import failures, names
from queues.core.figures import Figures
from queues.core.masking import DEFAULT_SECRET_WORDS, MASK, masker_for, restore_masked
from queues.core.payload import Payload
from queues.core.times import check_run_after

masker = masker_for(DEFAULT_SECRET_WORDS)


@given(st.from_regex(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,99}", fullmatch=True))
def test_an_id_is_url_safe_and_finds_its_job_however_it_is_pasted(queue):
    (key,) = names.new_keys(1)
    job_id = names.job_id(names.check_queue_name(queue), key)
    assert quote(job_id, safe="") == job_id
    for pasted in (job_id, job_id.upper(), f' "{job_id}"\r\n'):
        assert names.split_id(pasted) == (queue, key)


@pytest.mark.parametrize("name", ["", "a b", "a/b", "{a}", "a*", "a\n", "..", "é", "x" * 101, 7])
def test_odd_queue_names_are_refused(name):
    with pytest.raises(InvalidInput, match="not a queue name"):
        names.check_queue_name(name)


def test_a_short_name_drops_the_module_and_keeps_a_yerbie_queue():
    assert names.short_name("shop.tasks.send") == "send"
    assert names.short_name("yerbie:orders.eu") == "yerbie:orders.eu"


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        (datetime.fromisoformat("2030-01-01T00:00"), "naive"),
        (60, "timedelta or an aware datetime"),
        (timedelta(days=40_000), "100 years"),
    ],
)
def test_a_bad_run_after_says_why(value, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        check_run_after(value)


@given(st.integers(1, 10**6))
def test_backoff_grows_to_its_limit_and_jitter_only_adds(retry):
    plain = min(2 * 3 ** min(retry - 1, 20), 100)
    assert (
        plain
        <= Backoff(delay=2, factor=3, limit=100, jitter=0.5).before_retry(retry)
        <= 1.5 * plain
    )
    assert Backoff.fixed(timedelta(seconds=7)).before_retry(retry) == 7


def error_of(function, *args):
    try:
        function(*args)
    except Exception as exception:
        return failures.from_exception(exception)


def look_up(key):
    return {}[key]


def look_elsewhere(key):
    return {}[key]


def refuse(kind):
    raise JobError("no", kind)


def test_errors_are_grouped_by_type_and_place_and_not_by_message():
    first, second = error_of(look_up, 1), error_of(look_up, 2)
    assert first.fingerprint == second.fingerprint != error_of(look_elsewhere, 1).fingerprint
    assert first.location.endswith("in look_up")


def test_the_place_is_in_the_users_code_and_not_in_a_library():
    import json

    assert error_of(lambda: json.loads("{")).location.startswith("test_rules.py")


def test_errors_with_a_kind_are_grouped_by_it():
    assert error_of(refuse, "a").fingerprint != error_of(refuse, "b").fingerprint
    assert error_of(refuse, " bad\naddress ").kind == "bad address"


def test_percentiles_come_from_the_buckets():
    figures = Figures({"run20": 90, "run40": 10, "run": 123})
    assert 0.001 < figures.percentile("run", 0.5) < 0.0015
    assert 1 < figures.percentile("run", 0.95) < 1.5
    assert figures.percentile("wait", 0.5) is None


def test_secrets_are_masked_by_name_at_any_depth_and_in_text():
    payload = Payload(["ann", "hunter2"], {"to": [{"X-Api-Key": {"a": 1}}]}, ["user", "password"])
    assert masker.payload(payload).named() == [
        ("user", "ann"),
        ("password", MASK),
        ("to", [{"X-Api-Key": MASK}]),
    ]
    text = 'https://u:hunter2@h/?token=hunter2&a=1 {"password": "x hunter2"} '
    text += "Authorization: Bearer hunter2"
    assert "hunter2" not in masker.text(text)
    assert "a=1" in masker.text(text)


def test_an_edit_keeps_the_values_behind_masks():
    stored = Payload(["ann", "hunter2"], {"to": {"token": "t", "n": 1}}, ["user", "password"])
    edited = restore_masked(Payload(["bob", MASK], {"to": {"token": MASK, "n": 2}}), stored, masker)
    assert (edited.args, edited.kwargs) == (["bob", "hunter2"], {"to": {"token": "t", "n": 2}})
    with pytest.raises(InvalidInput, match=r"kwargs\.other"):
        restore_masked(Payload(["ann", MASK], {"other": MASK}), stored, masker)
