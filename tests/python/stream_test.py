"""State that stays in a model's stream, and inputs and outputs that are containers."""

import numpy as np
import pytest

import oarlock


def compiled(text):
    return oarlock.Executor().compile(oarlock.Program.parse(text))


GROWING = """
    input past: float32[2, ?]
    input x: float32[2, 1]
    present = concat(X=[past, x], axis=1)
    total = reduce_sum(X=present, reduce_all=true)
    output present, total"""
ONES = np.ones((2, 1), "float32")


def test_streams_of_one_model_keep_their_own_state():
    model = compiled(GROWING)
    first, second = (model.stream({"present": "past"}) for _ in range(2))
    start = np.float32([[1], [2]])
    assert first.run({"past": start, "x": ONES}) == [5]
    assert second.run({"past": ONES, "x": ONES}) == [4]
    start[:] = 100
    first.state("past")[:] = 100
    assert first.run({"x": 2 * ONES}) == [9]
    assert first.state("past").tolist() == [[1, 1, 2], [2, 1, 2]]
    assert first.run({"past": ONES, "x": ONES}) == [4]


def test_the_first_run_needs_the_state():
    stream = compiled(GROWING).stream({"present": "past"})
    with pytest.raises(Exception, match=r"'past'.* not fed"):
        stream.run({"x": ONES})


def test_arrays_are_lists_and_optionals_may_be_none():
    model = compiled("""
        input a: array(float32)[?, ?]
        input o: optional(int64)[?]
        output a, o""")
    assert [var.dtype for var in model.inputs] == ["array(float32)", "optional(int64)"]
    items = [np.float32([1, 2]), np.float32([3])]
    array, optional = model.run({"a": items, "o": 7})
    items[0][:] = 0
    assert ([item.tolist() for item in array], optional) == ([[1, 2], [3]], 7)
    assert model.run({"a": []}) == model.run({"a": [], "o": None}) == [[], None]
    with pytest.raises(TypeError, match="must be a list of arrays"):
        model.run({"a": ONES})
    with pytest.raises(ValueError, match="an item of shape"):
        model.run({"a": [ONES]})
