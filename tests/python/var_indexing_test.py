"""A Var's indexing and arithmetic, and sizes that are Vars, against NumPy."""

import numpy as np
import pytest

import oarlock
from oarlock import ops

X = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
AT = np.s_


def run(function, shape=X.shape):
    with oarlock.Program() as program:
        program.output(function(program.input("x", "float32", shape)))
    return oarlock.Executor().run(program, {"x": X})[0]


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("shape", [X.shape, [None] * 4])
@pytest.mark.parametrize(
    "index",
    [
        AT[0],
        AT[-1, -2],
        AT[1, 2, 3, 4],
        AT[..., 1:],
        AT[:, None, ..., -1, None],
        AT[::-1, ::2, 3:0:-2, -9:9],
        AT[:, -9::-1],
        AT[:, 2:-1:-1],
        AT[:, 5:],
        AT[()],
        AT[[1, 0, -1]],
        AT[:, np.array([[0], [2]])],
        AT[:, []],
        AT[:, [0, 2], [[1], [-1]]],
        AT[0, :, [1, 2]],
        AT[[0], ..., [1]],
        AT[:, 1, None, [2]],
        AT[X[..., 0] > 50],
        AT[..., [True, False, True, False, False]],
    ],
    ids=str,
)
def test_indexing_is_numpys(index, shape):
    assert_same(run(lambda x: x[index], shape), X[index])


def test_positions_masks_and_ends_may_be_vars():
    def batch(x):
        return ops.shape(x)[0]

    shape = ["n", 3, 4, 5]
    assert_same(run(lambda x: x[:, batch(x)], shape), X[:, 2])
    assert_same(run(lambda x: x[..., 1 : batch(x) * 2], shape), X[..., 1:4])
    assert_same(run(lambda x: x[x > 100], shape), X[X > 100])
    assert_same(run(lambda x: x[(x == 3) | ~(x != 7) & (x > 1)]), np.float32([3, 7]))


@pytest.mark.parametrize(
    "index", [2, AT[0, 0, 0, 0, 0], 1.5, AT[..., ...], [True]], ids=str
)
def test_a_bad_index_is_refused(index):
    with pytest.raises(IndexError):
        run(lambda x: x[index])


def test_sizes_may_mix_numbers_names_and_vars():
    def filled(x):
        n, _, _, width = ops.shape(x)
        result = oarlock.full([n, 2, "h", width // 2], 1.5)
        assert result.shape[:3] == ("n", 2, "h")
        return result

    shape = ["n", 3, "h", None]
    assert_same(run(filled, shape), np.full((2, 2, 4, 2), 1.5, np.float32))
    assert_same(
        run(lambda x: oarlock.constant_of_shape(ops.shape(x), 1.0), shape),
        np.ones_like(X),
    )
    assert_same(
        run(lambda x: ops.reshape2(x, shape=[ops.shape(x)[0], -1]), shape),
        X.reshape(2, -1),
    )


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_remainders_and_floor_division_are_pythons(dtype):
    values = (X - 60).astype(dtype)
    for function in (
        lambda x: x % 7,
        lambda x: x // -7,
        lambda x: 50 // (x * 2 + 1),
        lambda x: 50 % (x * 2 + 1),
    ):
        assert_same(function(oarlock.to_tensor(values)).numpy(), function(values))
        assert_same(
            run(lambda x, f=function: f(ops.cast(x - 60, out_dtype=dtype))),
            function(values),
        )


def test_a_comparison_is_no_python_condition():
    with pytest.raises(TypeError, match="where"):
        run(lambda x: x if x > 0 else -x)


def test_a_tensor_has_dlpack():
    tensor = oarlock.to_tensor(X)
    assert_same(np.from_dlpack(tensor), X)
    assert np.shares_memory(np.from_dlpack(tensor), np.from_dlpack(tensor))
    assert not np.shares_memory(
        np.from_dlpack(tensor, copy=True), np.from_dlpack(tensor)
    )
