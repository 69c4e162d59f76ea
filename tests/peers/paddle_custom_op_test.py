"""Paddle and Oarlock both build examples/paddle_op, and must agree."""

import shutil
from pathlib import Path

import numpy as np
import paddle
import pytest
from exporting import assert_agrees, floats
from paddle.utils import cpp_extension

import oarlock

SOURCE = Path(__file__).parents[2] / "examples/paddle_op/leaky_ops.cc"


@pytest.fixture(scope="module")
def theirs(tmp_path_factory):
    oarlock.load_op_library(SOURCE)
    folder = tmp_path_factory.mktemp("leaky")
    return cpp_extension.load(
        "leaky",
        [str(shutil.copy(SOURCE, folder))],
        extra_cxx_cflags=["-O0", "-g0"],
        build_directory=str(folder),
    )


def test_exported_lists_optional_inputs_and_attributes(theirs):
    assert_agrees(
        lambda x, y, mask: [
            theirs.leaky_sum([x, y, x], mask, 0.1),
            theirs.leaky_sum([y], None, 0.3),
        ],
        floats(4, 3),
        floats(4, 3, seed=1),
        floats(4, 3, seed=2) > 0,
    )


@pytest.mark.parametrize("reads_the_input", [False, True])
def test_exported_in_place_map(theirs, reads_the_input):
    def function(x, y):
        average = y * 2
        gap, updated = theirs.leaky_average(x, average, 0.25)
        return [gap, (average if reads_the_input else updated) + 1]

    assert_agrees(function, floats(4, 3), floats(4, 3, seed=1))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_gradients(theirs, dtype):
    paddle.disable_static()
    arrays = [floats(4, 3, seed=seed).astype(dtype) for seed in range(3)]

    def differentiate(library, leaky_sum):
        xs = [library.to_tensor(x, stop_gradient=False) for x in arrays[:2]]
        out = leaky_sum(xs, library.to_tensor(arrays[2] > -1))
        (out * library.to_tensor(arrays[2])).backward()
        return [out.numpy(), *(x.grad.numpy() for x in xs)]

    expected = differentiate(paddle, lambda xs, mask: theirs.leaky_sum(xs, mask, 0.1))
    actual = differentiate(
        oarlock, lambda xs, mask: oarlock.ops.leaky_sum(xs, mask, slope=0.1)
    )
    for ours, reference in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, reference, rtol=1e-6, strict=True)
