"""oarlock.testing passes what is right, and fails what is wrong."""

import re
import subprocess
import sys

import numpy as np
import pytest

from oarlock.testing import check_op, kernel_dtypes

X = np.random.default_rng(1).uniform(-100, 100, (3, 4))


@pytest.mark.parametrize("dtype", kernel_dtypes("elementwise_mul"))
def test_one_dtype_at_a_time(dtype):
    check_op("elementwise_mul", np.multiply, X, X[0], dtypes=[dtype])


def test_every_dtype_is_tried():
    largest = set()

    def reference(x):
        largest.add(float(x.max()))
        return np.maximum(x, 0)

    check_op("relu", reference, [-1, 1 / 3])
    assert {0.333984375, 0.333251953125, float(np.float32(1 / 3)), 1 / 3} <= largest


def test_lists_and_attributes():
    check_op("concat", np.hstack, [X, X[:, :1]], attrs={"axis": 1})
    check_op("split", lambda x: np.split(x, 3), X, attrs={"num": 3})
    check_op("fill_any_like", lambda x: np.full(x.shape, 2.5), X, attrs={"value": 2.5})


def test_a_plugin(plugins):
    check_op("fit_length", lambda x, length: x[:, :length], X, 2)


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (lambda x: np.abs(x), r"(?s)float16: result 0 is 0.0 at \[0\].*float64"),
        (lambda x: np.maximum(x, 0) * (1 + 1e-9), "^relu, cpu/float64"),
        (lambda x: x[:1], r"shape \(2,\), but should have \(1,\)"),
        (lambda x: (x, x), "1 results, but the reference 2"),
    ],
)
def test_a_difference_fails(reference, message):
    with pytest.raises(AssertionError, match=message):
        check_op("relu", reference, [-1, 2])


def test_an_unwritten_output_fails(plugins):
    with pytest.raises(AssertionError, match="writ"):
        check_op("writes_nothing", lambda x: 0, X, dtypes=["float32"])


def test_nothing_to_check_is_no_pass():
    with pytest.raises(ValueError, match="has kernels for"):
        check_op("softmax", np.exp, X, dtypes=["int8"])
    with pytest.raises(ValueError, match="has kernels for"):
        check_op("softmax", np.exp, X, dtypes=[])


def test_a_crash_names_the_inputs():
    script = """
import os, oarlock
f = oarlock.custom_op(lambda x: x if x.ndim else os.abort(), name="f")
oarlock.testing.check_op(f)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert re.search(r"an abort crashed f\(x=float\d+\[\]\)", done.stderr)
