"""Single quantisation operators, as the installed Paddle exports them."""

import numpy as np
import paddle
import pytest
from exporting import IS_PADDLE_3, assert_agrees, floats
from paddle.base.layer_helper import LayerHelper

import oarlock

X = floats(4, 5)


def one(value):
    return paddle.full([1], value, "float32")


def call(name, inputs, outputs, **attrs):
    """The inputs and attributes are in Paddle 3's order."""
    if IS_PADDLE_3:
        return getattr(paddle._C_ops, name)(*inputs.values(), *attrs.values())
    helper = LayerHelper(name)
    results = {
        slot: helper.create_variable_for_type_inference("float32")
        for slot in outputs.split()
    }
    helper.append_op(type=name, inputs=inputs, outputs=results, attrs=attrs)
    return list(results.values())


def moving_average(name, x, is_test):
    inputs = {"X": x, "InScale": one(1), "InAccum": one(2), "InState": one(3)}
    attrs = {"moving_rate": 0.8, "bit_length": 8, "is_test": is_test, "round_type": 1}
    return call(name, inputs, "Out OutScale OutState OutAccum", **attrs)


def abs_max(name, round_type, **attrs):
    attrs = {"bit_length": 5, "round_type": round_type} | attrs
    return lambda x: call(name, {"X": x}, "Out OutScale", **attrs), X


CASES = {
    "fake_quantize": abs_max("fake_quantize_abs_max", 0),
    "fake_quantize_dequantize": abs_max("fake_quantize_dequantize_abs_max", 1),
    "channel_wise": abs_max(
        "fake_channel_wise_quantize_abs_max", 1, quant_axis=1, is_test=False
    ),
    "channel_wise and back": abs_max(
        "fake_channel_wise_quantize_dequantize_abs_max", 0, quant_axis=0
    ),
    "fake_dequantize": (
        lambda x: call(
            "fake_dequantize_max_abs", {"X": x, "Scale": one(3)}, "Out", max_range=7.0
        ),
        X,
    ),
    "fake_channel_wise_dequantize": (
        lambda x, s: call(
            "fake_channel_wise_dequantize_max_abs",
            {"X": x, "Scales": [s, one(3)]},
            "Out",
            quant_bits=[4, 3],
            quant_axis=0,
            x_num_col_dims=1,
        ),
        X,
        floats(5, low=0.1),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    assert_agrees(*CASES[name], unknown_batch=False)


@pytest.mark.parametrize("kind", ["quantize", "quantize_dequantize"])
def test_moving_average(kind):
    name = f"fake_{kind}_moving_average_abs_max"
    assert_agrees(lambda x: moving_average(name, x, True)[0], X)

    # An export is always in test mode, so training is compared in a program.
    program = paddle.static.Program()
    with paddle.static.program_guard(program):
        results = moving_average(name, paddle.assign(X), False)
    # Paddle 3 gives the results a LoD, and then will not make arrays of them.
    executor = paddle.static.Executor(paddle.CPUPlace())
    expected = map(np.array, executor.run(program, {}, results, return_numpy=False))
    scale, accum, state = np.float32([[1], [2], [3]])
    actual = getattr(oarlock.ops, name)(
        X,
        scale,
        InAccum=accum,
        InState=state,
        moving_rate=0.8,
        outputs=["Out", "OutScale", "OutState", "OutAccum"],
    )
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs, 1e-6)
