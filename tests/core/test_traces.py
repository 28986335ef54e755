import random
import traceback

from queues.core.traces import trace_of


def stumble(chance, depth):
    way = chance.randrange(7) if depth else chance.randrange(2)
    if way == 0:
        return {"a": {}}["a"][chance.random()]
    if way == 1:
        error = ValueError(f"line\n{chance.random()}")
        error.add_note("a note")
        raise error
    if way == 2:
        return stumble(chance, depth - 1)
    if way == 3:
        raise ExceptionGroup("several", [caught(chance, depth - 1) for _ in range(2)])
    try:
        return stumble(chance, depth - 1)
    except Exception as error:
        if way == 4:
            raise KeyError(depth) from error
        if way == 5:
            raise KeyError(depth) from None
        raise KeyError(depth)  # noqa: B904


def caught(chance, depth):
    try:
        return stumble(chance, depth)
    except Exception as error:
        return error


def test_a_traceback_is_what_python_prints_however_often_its_place_comes_up():
    chance = random.Random(1)
    for _ in range(500):
        error = caught(chance, 4)
        assert trace_of(error)[2] == "".join(traceback.format_exception(error))


def test_the_same_code_in_two_files_is_told_apart():
    def location(file):
        try:
            exec(compile("1 / 0", file, "exec"))
        except ZeroDivisionError as error:
            return trace_of(error)[0]

    assert [location("a.py"), location("b.py")] == ["a.py:1 in <module>", "b.py:1 in <module>"]
