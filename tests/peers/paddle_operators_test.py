"""Constants and control flow, as the installed Paddle exports them."""

import numpy as np
import paddle
import pytest
from exporting import assert_agrees, floats
from paddle.static.nn import cond, while_loop

import oarlock


def double_until_large(x):
    def step(count, x):
        return count + 1, x * 2

    return while_loop(lambda _, x: x.abs().sum() < 99, step, [paddle.full([], 0), x])


def grow(x):
    def step(count, rows):
        more = cond(count % 2 == 0, lambda: x + 1, lambda: x[:1] * 3)
        return count + 1, paddle.concat([rows, more])

    return while_loop(lambda n, _: n < 3, step, [paddle.full([], 0, "int64"), x * 1])


def collect(x):
    def step(i, rows):
        paddle.tensor.array_write(x * i.astype("float32"), i, rows)
        return i + 1, rows

    start = [paddle.full([1], 0, "int64"), paddle.tensor.create_array("float32")]
    _, rows = while_loop(lambda i, _: i < 2, step, start)
    last = paddle.tensor.array_read(rows, paddle.tensor.array_length(rows) - 1)
    return last, paddle.tensor.manipulation.tensor_array_to_tensor(rows, axis=0)[0]


def count_in_place(x):
    def step(x):
        paddle.increment(count)
        return [x * count]

    count = paddle.full([1], 0, "float32")
    return while_loop(lambda _: count < 3, step, [x * 1]), count + 1


def pool_to_computed_size(x):
    size = paddle.shape(x)
    image = paddle.tile(x.unsqueeze([0, 1]), [1, 1, 3, 3])
    return paddle.nn.functional.adaptive_avg_pool2d(image, [size[0], size[1]])


CASES = {
    "in place in a loop": count_in_place,
    "an attribute from variables": pool_to_computed_size,
    "tensor array": collect,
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


class Lists(paddle.nn.Layer):
    def forward(self, x):
        rows = []
        for i in range(paddle.shape(x)[0]):
            row = x[i] * 2
            if row.sum() > 0:
                row = row + 1
            rows.append(row)
        return paddle.stack(rows, 1), paddle.concat(rows), rows[0]


def test_python_control_flow(tmp_path):
    paddle.disable_static()
    x = floats(4, 3)
    expected = Lists()(paddle.to_tensor(x))
    spec = paddle.static.InputSpec([None, 3], name="x")
    paddle.jit.save(Lists(), str(tmp_path / "m"), [spec])
    for ours, theirs in zip(
        oarlock.load(tmp_path).run({"x": x}), expected, strict=True
    ):
        np.testing.assert_allclose(ours, theirs.numpy(), 1e-6, strict=True)
