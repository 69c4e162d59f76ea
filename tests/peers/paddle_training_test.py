"""Losses, metrics and optimisers, as the installed Paddle exports them."""

import numpy as np
import paddle
import pytest
from exporting import IS_PADDLE_3, assert_agrees, floats, ints, only_paddle_3
from paddle.base.layer_helper import LayerHelper
from paddle.nn import functional

import oarlock

REDUCTIONS = ["none", "mean", "sum"]
X = floats(4, 5)
P = floats(4, 5, low=0.05, high=0.95, seed=1)
Q = floats(4, 5, low=0.05, high=0.95, seed=2)
CLASSES = ints(4, high=5)
WEIGHTS = floats(5, low=0.5, high=3)
CTC = [
    floats(6, 3, 4),
    np.int32([[1, 2, 2], [3, 1, 0], [1, 1, 1]]),
    np.int64([6, 4, 3]),
    np.int64([3, 2, 3]),
]


def legacy(op, inputs, outputs, **attrs):
    """Adds an operator that Paddle 2 has no static function for."""
    helper = LayerHelper(op)
    results = [helper.create_variable_for_type_inference("float32") for _ in outputs]
    helper.append_op(
        type=op,
        inputs=inputs,
        outputs=dict(zip(outputs, results, strict=True)),
        attrs=attrs,
    )
    return results


def sigmoid_loss(x, label, weight=None, normalize=False, ignore_index=-100):
    if paddle.base.framework.in_dynamic_or_pir_mode():
        return paddle._C_ops.sigmoid_cross_entropy_with_logits(
            x, label, weight, normalize, ignore_index
        )
    inputs = {"X": x, "Label": label}
    if weight is not None:
        inputs["pos_weight"] = weight
    attrs = {"normalize": normalize, "ignore_index": ignore_index}
    return legacy("sigmoid_cross_entropy_with_logits", inputs, ["Out"], **attrs)[0]


def fill_diagonal(x, offset, wrap):
    if paddle.base.framework.in_dynamic_or_pir_mode():
        return paddle._C_ops.fill_diagonal(x, 7.0, offset, wrap)
    attrs = {"value": 7.0, "offset": offset, "wrap": wrap}
    return legacy("fill_diagonal", {"X": x}, ["Out"], **attrs)[0]


def fill_diagonal_tensor(x, y):
    if paddle.base.framework.in_dynamic_or_pir_mode():
        return paddle._C_ops.fill_diagonal_tensor(x, y, 1, 2, 0)
    attrs = {"offset": 1, "dim1": 2, "dim2": 0}
    return legacy("fill_diagonal_tensor", {"X": x, "Y": y}, ["Out"], **attrs)[0]


def each(function, *choices):
    return lambda *xs: [function(*xs, choice) for choice in choices]


CASES = {
    "logits": (functional.binary_cross_entropy_with_logits, X, P),
    "weighted logits": (sigmoid_loss, X, P, Q * 3),
    "ignored logits": (
        lambda x, y: sigmoid_loss(x, y, None, True, 2),
        X,
        ints(4, 5).astype("f"),
    ),
    "bce": (
        each(
            lambda x, y, r: functional.binary_cross_entropy(x, y, None, r), *REDUCTIONS
        ),
        np.where(P < 0.2, 0, P),
        Q,
    ),
    "nll": (
        each(lambda x, y, w, r: functional.nll_loss(x, y, w, 2, r), *REDUCTIONS),
        X,
        CLASSES,
        WEIGHTS,
    ),
    "nll of images": (
        each(lambda x, y, r: functional.nll_loss(x, y, reduction=r), *REDUCTIONS),
        floats(2, 3, 4, 5),
        ints(2, 4, 5),
    ),
    "huber": (lambda x, y: functional.smooth_l1_loss(x, y, "none", 0.75), X, P),
    "kldiv": (each(functional.kl_div, *REDUCTIONS, "batchmean"), X, P - 0.2),
    "log_loss": (functional.log_loss, P[:, :1], Q[:, :1]),
    "label_smooth": (
        lambda x, prior: [functional.label_smooth(x, p, 0.2) for p in (None, prior)],
        P,
        Q[:1],
    ),
    "ctc": (lambda *xs: functional.ctc_loss(*xs, reduction="none"), *CTC),
    "accuracy": (
        each(paddle.static.accuracy, 1, 3),
        floats(9, 5),
        ints(9, 1, high=5),
    ),
    "probabilities": (
        lambda x, hard, soft: [
            functional.cross_entropy(x, hard, reduction="none", use_softmax=False),
            functional.cross_entropy(x, soft, soft_label=True, use_softmax=False),
            functional.cross_entropy(x, hard),
        ],
        P,
        CLASSES,
        Q,
    ),
    "clip_by_norm": (each(paddle.nn.clip.clip_by_norm, 1.0, 99.0), X),
    "squared_l2_norm": (paddle.nn.clip._squared_l2_norm, X),
    "fill_diagonal": (
        lambda x: [fill_diagonal(x, k, w) for k in (-1, 0, 2) for w in (False, True)],
        floats(8, 3),
    ),
    "fill_diagonal of a cube": (
        lambda x: [fill_diagonal(x, 0, wrap) for wrap in (False, True)],
        floats(3, 3, 3),
    ),
    "fill_diagonal_tensor": (fill_diagonal_tensor, floats(4, 2, 5), floats(2, 3)),
}


@pytest.mark.parametrize("name", CASES)
def test_export(name):
    assert_agrees(*CASES[name], unknown_batch=False)


@only_paddle_3
def test_divergence_from_logarithms():
    assert_agrees(lambda x, y: functional.kl_div(x, y, log_target=True), X, np.log(P))


STATE = {
    "adam": ["Param", "Moment1", "Moment2", "Beta1Pow", "Beta2Pow"],
    "adagrad": ["Param", "Moment"],
    "adadelta": ["Param", "AvgSquaredGrad", "AvgSquaredUpdate"],
}


def update(op, grad, rate, *state, amsgrad=False):
    if not IS_PADDLE_3:
        inputs = dict(zip(STATE[op], state, strict=True), Grad=grad, LearningRate=rate)
        return legacy(op, inputs, [f"{slot}Out" for slot in STATE[op]], epsilon=0.01)
    param, *rest = (x * 2 / 2 for x in state)
    if op == "adagrad":
        return paddle._C_ops.adagrad_(param, grad, *rest, rate, None, 0.01, False)[:2]
    if op == "adadelta":
        settings = (0.9, 0.01, False)
        return paddle._C_ops.adadelta_(param, grad, *rest, rate, None, *settings)[:3]
    moments = [*rest[:2], grad.abs() if amsgrad else None, *rest[2:], None, None]
    settings = (0.8, 0.9, 0.01, False, 1000, False, False, amsgrad)
    param, *_ = paddle._C_ops.adam_(param, grad, rate, *moments, *settings)
    results = param.get_defining_op().results()
    return [*results[: 4 if amsgrad else 3], *results[4:6]]


@pytest.mark.parametrize(
    ("op", "amsgrad"),
    [*((op, False) for op in STATE), pytest.param("adam", True, marks=only_paddle_3)],
)
def test_optimizer(op, amsgrad):
    state = [X, P, Q, np.float32([0.5]), np.float32([0.75])][: len(STATE[op])]
    assert_agrees(
        lambda *xs: update(op, *xs, amsgrad=amsgrad),
        floats(4, 5, seed=3),
        np.float32([0.1]),
        *state,
        unknown_batch=False,
    )


# Finite differences cannot check these, which are not derivatives.
GRADIENTS = {
    "warpctc": (
        lambda *xs: paddle._C_ops.warpctc(*xs, 0, True),
        lambda x, y, steps, count: oarlock.ops.warpctc(
            x, y, LogitsLength=steps, LabelLength=count, norm_by_times=True
        ),
        *CTC,
    ),
    "fake_quantize_dequantize_abs_max": (
        lambda x: paddle.nn.quant.quant_layers.FakeQuantAbsMax(quant_bits=4)(x),
        lambda x: oarlock.ops.fake_quantize_dequantize_abs_max(x, bit_length=4),
        X,
    ),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_surrogate_gradient(name):
    theirs, ours, x, *rest = GRADIENTS[name]
    paddle.disable_static()
    variable = paddle.to_tensor(x, stop_gradient=False)
    result = theirs(variable, *map(paddle.to_tensor, rest))
    (result * result).sum().backward()
    own = oarlock.to_tensor(x, stop_gradient=False)
    result = ours(own, *rest)
    oarlock.ops.reduce_sum(result * result, reduce_all=True).backward()
    np.testing.assert_allclose(own.grad.numpy(), variable.grad.numpy(), 1e-5, 1e-5)
