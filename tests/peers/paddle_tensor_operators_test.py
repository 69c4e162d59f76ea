"""Maths, reductions, indexing and shapes, as the installed Paddle exports them."""

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from exporting import assert_agrees, floats, ints, only_paddle_3

X = floats(3, 4, 5)
# Whole numbers from -2 to 2, and so full of ties.
TIED = ints(3, 4, 5, low=-2).astype("f")


def constant(values, dtype="int64"):
    return paddle.assign(np.array(values, dtype))


def one(x):
    """1, as a tensor that only a run can tell."""
    return (x.abs().sum() > 0).astype("int32")


def updated(x, index, value):
    return paddle.static.setitem(x * 1, index, value)


def each(module, names, *arguments):
    return [getattr(module, name)(*arguments) for name in names.split()]


OF_FLOATS = {
    "functions": lambda x: each(
        paddle,
        "abs sign floor ceil trunc square expm1 sin cos atan sinh cosh asinh erf "
        "exp tanh neg stanh isnan isinf isfinite",
        x,
    ),
    "of positives": lambda x: each(
        paddle, "log log2 log10 log1p sqrt rsqrt reciprocal acosh lgamma", x + 3.5
    ),
    "of fractions": lambda x: each(paddle, "asin acos atanh tan logit", x / 5 + 0.5),
    "activations": lambda x: each(
        F,
        "relu relu6 gelu silu mish elu selu celu softplus softsign log_sigmoid "
        "softshrink hardshrink tanhshrink thresholded_relu hardtanh hardswish "
        "hardsigmoid leaky_relu sigmoid swish",
        x * 4,
    ),
    "with parameters": lambda x: [
        F.gelu(x, True),
        F.elu(x, 0.3),
        F.celu(x, 2.0),
        F.selu(x, 1.5, 2.0),
        F.softplus(x, 2, 1),
        F.softshrink(x, 1.0),
        F.hardshrink(x, 1.0),
        F.hardtanh(x, -0.5, 0.25),
        F.leaky_relu(x, 0.3),
        F.thresholded_relu(x, 0.2),
        paddle.logit(x, 0.1),
    ],
    "round": lambda x: paddle.round(paddle.floor(x * 4) / 2),
    "powers": lambda x: [x**2, x**3, x.abs() ** 0.3, 2**x, x.abs() ** x],
    "arithmetic": lambda x: each(
        paddle,
        "add subtract multiply divide maximum minimum fmax fmin remainder heaviside",
        x,
        x[0] + 0.1,
    ),
    "atan2 and lerp": lambda x: [paddle.atan2(x, x * x - 1), paddle.lerp(x, x[0], 0.3)],
    "scalars": lambda x: [
        1 - x,
        x / 3,
        paddle.scale(x, 2, 1, False),
        paddle.add_n([x, x, x * x]),
    ],
    "increment": lambda x: paddle.static.nn.while_loop(
        lambda n, _: n < 5,
        lambda n, y: [paddle.increment(n * 1, 2.0), y * 2],
        [paddle.zeros([1]), x * 1],
    )[1],
    "inverse": lambda x: x[..., :4].inverse(),
    "crop": lambda x: paddle.crop(x[0], [2, -1], one(x).expand([2])),
    "clip": lambda x: [x.clip(-1, 1), x.clip(min=0), x.clip(max=x.mean())],
    "where": lambda x: [
        paddle.where(x > 0, x, x[0]),
        paddle.masked_fill(x, x[0] > 0, -9.0),
    ],
    "sum": lambda x: [
        x.sum(),
        x.sum(1),
        x.sum([0, 2], keepdim=True),
        x.sum(-1, "float64"),
        (x > 0).sum(0),
    ],
    "reductions": lambda x: each(
        paddle, "mean max min amax amin prod logsumexp std var", x, [0, -1]
    ),
    "of everything": lambda x: each(
        paddle, "mean max min logsumexp argmax argmin cumsum", x
    ),
    "truth": lambda x: [(x > 1).any(1), (x > -1).all(-1, True), (x > 9).any()],
    "norms": lambda x: (
        [paddle.norm(x, p, 1) for p in (0, 1, 2, 3, np.inf, -np.inf)]
        + [paddle.norm(x), paddle.norm(x, "fro", [1, 2]), F.normalize(x)]
    ),
    "running": lambda x: [x.cumsum(1), x.cumprod(-1)],
    "ranks": lambda x: [
        x.argsort(1),
        x.sort(0, True),
        x.topk(2),
        x.topk(3, 1, False),
        x.topk(one(x)),
        x.kthvalue(2, 1),
    ],
    "searchsorted": lambda x: [
        paddle.searchsorted(x.sort(), x, right=True),
        paddle.bucketize(x, x[0, 0].sort(), True),
    ],
    "slices": lambda x: [
        x[1],
        x[-1, 1:],
        x[..., :-1],
        x[:, None, 2],
        x[one(x)],
        x[:, one(x) :],
        x[0, 0, 0],
    ],
    "steps": lambda x: [
        x[::2],
        x[:, ::-1],
        x[..., -1:0:-2],
        x[1, 1::2, ::-3],
        x[:, 2::-1],
    ],
    "back to -1": lambda x: paddle.strided_slice(x, [1], [2], [-1], [-1]),
    "fancy indices": lambda x: [
        x[[0, 2]],
        x[:, [1, 3], [0, 4]],
        x[x > 0],
        x[constant([[0], [1]]), :, constant([1, 2])],
    ],
    "set numbers": lambda x: [
        updated(x, 1, 7.0),
        updated(x, np.s_[:, ::-2], 0.5),
        updated(x, np.s_[..., -1], np.float32([1, 2, 3, 4])),
    ],
    "set tensors": lambda x: [
        updated(x, np.s_[:, 1], x[:, 2]),
        updated(x, np.s_[:, None, 1:3], x[0, 0]),
        updated(x, np.s_[:, one(x)], x[:, 0]),
        updated(x, np.s_[:, ::-1], x),
    ],
    "set fancy": lambda x: [
        updated(x, x > 0, 0.0),
        updated(x, ([0, 2], [1, 1]), x[0, :2]),
    ],
    "gathers": lambda x: [
        x.gather(constant([3, 0]), 1),
        x.gather(constant([[1], [0]])),
        x.gather(constant(1), one(x)),
        x.index_select(constant([4, 4]), 2),
        x.gather_nd(constant([[0, 1], [2, 3]])),
        x[0].index_sample(constant(ints(4, 2))),
    ],
    "along an axis": lambda x: (
        [x[0].take_along_axis(constant(ints(4, 2)), 1)]
        + [
            x[0].put_along_axis(constant([[0, 1, 0, 3, 2]]), x[1, :1], 0, how)
            for how in ("assign", "add", "mul")
        ]
    ),
    "means along an axis": lambda x: [
        x[0].put_along_axis(constant(ints(4, 5)), x[1], 0, how, own)
        for how in ("mean", "amax", "amin", "add")
        for own in (True, False)
    ],
    "scatters": lambda x: (
        [x[0].scatter(constant([1, 3, 1]), x[1, :3], how) for how in (True, False)]
        + [
            x.scatter_nd_add(constant([[0, 1], [0, 1]]), x[0, :2]),
            x[0].index_add(constant([1, 1]), 0, x[1, :2]),
        ]
    ),
    "masks": lambda x: [
        (x > 1).nonzero(),
        x.masked_select(x < 0),
        F.one_hot(x.argmax(1), 4),
    ],
    "shapes": lambda x: [
        paddle.shape(x),
        x.numel(),
        x.reshape([0, -1]),
        x.reshape([paddle.shape(x)[0], 2, -1]),
        x.flatten(1),
        x.unsqueeze([0, -1]),
        x[:, :1].squeeze(1),
        x.squeeze(1),
        x.transpose([2, 0, 1]),
        paddle.is_empty(x),
    ],
    "lists": lambda x: [
        paddle.concat([x, x * 2], 1),
        paddle.stack([x, x * 2], -2),
        x.split(2, 1),
        x.split([1, -1, 2], 2),
        x.split([one(x), -1], 1),
        x.unbind(1),
        x.unstack(2),
    ],
    "spreads": lambda x: [
        x[:, :1].expand([-1, 3, -1]),
        x[0, 0].expand(paddle.shape(x)),
        x[0].expand_as(x[:2].reshape([2, 4, 5])),
        paddle.meshgrid(x[0, 0], x[0, :, 0]),
        paddle.broadcast_tensors([x[0, :1], x[0, :, :1]]),
    ],
    "repeats": lambda x: [
        x.tile([2, 1]),
        x.tile([2, 1, one(x), 2]),
        x.repeat_interleave(2, 1),
        x.repeat_interleave(constant([1, 0, 2, 3]), 1),
    ],
    "turns": lambda x: [
        x.flip([0, 2]),
        x.roll(7),
        x.roll([1, -2], [0, 2]),
        x.rot90(1, [1, 2]),
    ],
    "pads": lambda x: (
        [
            F.pad(x[None], [1, 2, 0, 3], mode, 0.5)
            for mode in ("constant", "reflect", "replicate", "circular")
        ]
        + [
            F.pad(x, [0, 1, 2, 0, 1, 1], value=2.0),
            F.pad(x, [1, 2], "reflect", data_format="NLC"),
        ]
    ),
    "matrices": lambda x: [
        x.tril(-1),
        x.triu(2),
        x.diagonal(1, 2, 1),
        paddle.diag(x[0], 1),
        paddle.diag(x[0, 0], -1, 3),
        paddle.linalg.det(x[..., :4]),
    ],
    "einsum": lambda x: (
        [
            paddle.einsum(equation, x, x)
            for equation in ("bij,bkj->bik", "...j,...j", "abc,dbe->ea")
        ]
        + [paddle.einsum("ijk->ki", x)]
    ),
    "fills": lambda x: [
        paddle.full_like(x, 2.5),
        paddle.ones_like(x, "int64"),
        paddle.zeros_like(x > 0),
        paddle.eye(2, 3),
        paddle.linspace(0, 1, 5),
        paddle.arange(paddle.shape(x)[0]),
        paddle.arange(0.5, 3, 0.75, "float32"),
    ],
    "random": lambda x: [
        paddle.shape(y)
        for y in (
            paddle.rand([2]),
            paddle.randn([3]),
            paddle.randint(0, 5, [4]),
            paddle.bernoulli(F.sigmoid(x)),
        )
    ],
}

OF_TIES = {
    "counts": lambda x: [
        *paddle.mode(x, 1),
        *paddle.mode(x, -1, keepdim=True),
        paddle.histogram(x, 4),
        paddle.histogram(x, 3, -1, 1),
        paddle.bincount((x + 2).flatten().astype("int64"), minlength=7),
        paddle.bincount((x + 2).flatten().astype("int32"), x.flatten()),
    ],
    "runs": lambda x: [
        *paddle.cummax(x, 1),
        *paddle.cummin(x),
        paddle.unique_consecutive(x),
        paddle.unique_consecutive(x[:1, :1], axis=2),
    ],
    "medians": lambda x: [x[0].median(), x.median(1), x.median(-1, keepdim=True)],
    "kron and rrelu": lambda x: [x.kron(x[0]), F.rrelu(x, training=False)],
    "comparisons": lambda x: each(
        paddle,
        "equal not_equal less_than less_equal greater_than greater_equal "
        "logical_and logical_or logical_xor",
        x,
        x[0],
    ),
    "bits": lambda x: [
        *each(
            paddle,
            "bitwise_and bitwise_or bitwise_xor",
            x.astype("int32"),
            x[0].astype("int32"),
        ),
        ~x.astype("int64"),
        ~(x > 0),
        x.logical_not(),
    ],
    "integers": lambda x: [
        (y := x.astype("int32")).sum(1),
        y.abs(),
        y**2,
        y * 3 + 1,
        y % 3,
        y.clip(-1, 1),
        y.cumsum(0),
        y.max(0),
        y / 2,
    ],
    "floor division": lambda x: (x.astype("int64") + 9) // constant([2]),
    "positions": lambda x: [x.argmax(1), x.argmin(-1, True, "int32")],
    "unique": lambda x: [
        x.unique(True, True, True),
        x[:, :, 0].unique(return_counts=True, axis=1),
    ],
}

NEWER = {
    "signs": lambda x: x.copysign(x[::-1]),
    "lower median": lambda x: list(x.median(1, mode="min")),
    "density": lambda x: paddle.histogram(x, 5, weight=x * x, density=True),
    "decimals": lambda x: paddle.round(x * 100, -1),
    "closeness": lambda x: [
        x.isclose(x[::-1], atol=1.0),
        x.allclose(x + 1e-9),
        x.equal_all(x),
        x.equal_all(x[:1]),
    ],
    "products": lambda x: [x[0].dot(x[1]), x.trace(1, 1, 2)],
    "cross": lambda x: paddle.cross(x[0, 1:], x[1, :3]),
    "swiglu": lambda x: [F.swiglu(x[..., :4]), F.swiglu(x, x + 1)],
    "multinomial": lambda x: paddle.multinomial(x[0].abs(), 5).sort(),
    "shifts": lambda x: [
        (y := (x * 9).astype("int32")) << constant([2], "int32"),
        y >> constant([1], "int32"),
    ],
    "integer functions": lambda x: each(
        paddle, "log exp floor round sqrt", (x + 4).astype("int64")
    ),
    "floor division": lambda x: (x * 9).astype("int64") // constant([-2]),
    "float64 scalars": lambda x: (
        ((x.astype("float64") + 0.1) - x.astype("float64") - 0.1) * 1e9
    ),
    "eye of a size": lambda x: paddle.eye(paddle.shape(x)[0]),
    "set back to -1": lambda x: updated(x, np.s_[:, 2:-1:-1], 7.0),
}


@pytest.mark.parametrize("name", OF_FLOATS)
def test_floats(name):
    assert_agrees(OF_FLOATS[name], X)


@pytest.mark.parametrize("name", OF_TIES)
def test_ties(name):
    assert_agrees(OF_TIES[name], TIED)


@only_paddle_3
@pytest.mark.parametrize("name", NEWER)
def test_newer(name):
    assert_agrees(NEWER[name], X)
