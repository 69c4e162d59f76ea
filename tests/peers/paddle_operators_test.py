"""Constants and control flow, as the installed Paddle exports them."""

import numpy as np
import paddle
import pytest
from exporting import assert_agrees, floats
from paddle.static.nn import cond, while_loop


def double_until_large(x):
    def step(count, x):
        return count + 1, x * 2

    return while_loop(lambda _, x: x.abs().sum() < 99, step, [paddle.full([], 0), x])


def grow(x):
    def step(count, rows):
        more = cond(count % 2 == 0, lambda: x + 1, lambda: x[:1] * 3)
        return count + 1, paddle.concat([rows, more])

    return while_loop(lambda n, _: n < 3, step, [paddle.full([], 0, "int64"), x * 1])


CASES = {
    "full": lambda x: (x * 2, paddle.full([2, 3], -1.5, "float64")),
    "full of a shape": lambda x: paddle.full(paddle.shape(x), 7, "int32"),
    "values": lambda x: (x * 2, paddle.assign(np.int64([[1, 2], [3, 4]]))),
    "then": lambda x: cond(x.sum() < 99, lambda: (x + 1, x), lambda: (x - 1, x * 2)),
    "else": lambda x: cond(x.sum() > 99, lambda: x + 1, lambda: x[:1] - 1),
    "while": double_until_large,
    "while, never": lambda x: double_until_large(x * 999),
    "if in while": grow,
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    assert_agrees(CASES[name], floats(2, 3))
