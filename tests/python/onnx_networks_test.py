"""ONNX's network operators against ONNX Runtime, where its own cases are silent."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from oarlock import backend

CASES = []


def floats(*shape, scale=1):
    values = np.random.default_rng(shape).uniform(-scale, scale, shape)
    return values.astype("float32")


def cases(op, *inputs, opset=22, outputs=1, **choices):
    """One for each combination of the attributes' listed values."""
    for values in itertools.product(*choices.values()):
        attrs = dict(zip(choices, values, strict=True))
        name = f"{op}-{opset}{list(inputs[0].shape)}{attrs}"
        CASES.append(pytest.param(op, inputs, opset, outputs, attrs, id=name))


LINE, IMAGE, VOLUME = floats(2, 4, 9), floats(2, 4, 7, 6), floats(2, 4, 5, 6, 4)
SAME = ["SAME_UPPER", "SAME_LOWER"]

for x in LINE, IMAGE, VOLUME:
    axes = x.ndim - 2
    kernel = [3, 2, 2][:axes]
    window = {"strides": [[2, 1, 2][:axes]]}
    padded = {"pads": [[1, 0, 1][:axes] + [2, 1, 0][:axes]], **window}
    dilated = {"dilations": [[1] * axes, [2] * axes], **padded}
    cases("Conv", x, floats(6, 2, *kernel), floats(6), group=[2], **dilated)
    cases("Conv", x, floats(3, 4, *kernel), auto_pad=[*SAME, "VALID"], **window)
    cases("ConvTranspose", x, floats(4, 3, *kernel), floats(6), group=[2], **dilated)
    cases("ConvTranspose", x, floats(4, 3, *kernel), auto_pad=SAME, **window)
    size = [n * s - 1 for n, s in zip(x.shape[2:], window["strides"][0], strict=True)]
    cases(
        "ConvTranspose",
        x,
        floats(4, 3, *kernel),
        output_shape=[size],
        auto_pad=["NOTSET", "SAME_UPPER"],
        **window,
    )
    pooling = {"kernel_shape": [kernel], "ceil_mode": [0, 1], **dilated}
    cases("MaxPool", x, outputs=2, storage_order=[0, 1], **pooling)
    cases("AveragePool", x, count_include_pad=[0, 1], **pooling)
    cases("LpPool", x, p=[3], **pooling)
    for op in "GlobalAveragePool", "GlobalMaxPool":
        cases(op, x)
    cases("GlobalLpPool", x, opset=18, p=[3])
    cases("InstanceNormalization", x, floats(4), floats(4, scale=2))
    for op in "Softmax", "LogSoftmax":
        cases(op, x, opset=11, axis=[0, 1, -1])

cases("MaxPool", floats(1, 2, 1, 6), kernel_shape=[[2, 2]], strides=[[2, 2]])
cases("PRelu", IMAGE, floats(4, 1, 1))
cases("PRelu", IMAGE, floats(7, 1))
cases("LRN", IMAGE, size=[3], alpha=[0.5])
cases("LayerNormalization", IMAGE, floats(7, 6), floats(7, 6), outputs=3, axis=[2])
cases("LayerNormalization", IMAGE, floats(6), axis=[2])
cases("BatchNormalization", IMAGE, *[floats(4, 7, 6) + 2] * 4, opset=7, spatial=[0])

for op, gates, options in [
    ("RNN", 1, {"activations": [["Relu", "Softsign"]]}),
    ("GRU", 3, {"linear_before_reset": [0, 1]}),
    ("LSTM", 4, {"input_forget": [0, 1]}),
]:
    states = 2 if op == "LSTM" else 1
    for direction, count in ("reverse", 1), ("bidirectional", 2):
        inputs = [
            floats(5, 3, 4),
            floats(count, gates * 6, 4),
            floats(count, gates * 6, 6),
            floats(count, gates * 12),
            np.int32([5, 1, 3]),
            *[floats(count, 3, 6)] * states,
            *[floats(count, 18)] * (states - 1),
        ]
        common = {"outputs": 1 + states, "hidden_size": [6], "direction": [direction]}
        cases(op, *inputs, **common)
    cases(op, *inputs, clip=[0.7], **options, **common)
cases(
    "LSTM",
    floats(5, 3, 4),
    floats(1, 24, 4),
    floats(1, 24, 6),
    hidden_size=[6],
    activations=[["HardSigmoid", "LeakyRelu", "ScaledTanh"]],
    activation_alpha=[[0.3, 0.1, 0.9]],
    activation_beta=[[0.4, 0.8]],
)

MAPPINGS = {
    "coordinate_transformation_mode": [
        "half_pixel",
        "pytorch_half_pixel",
        "align_corners",
        "asymmetric",
    ]
}
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
cases(
    "Resize",
    IMAGE,
    None,
    None,
    np.int64([2, 4, 14, 3]),
    nearest_mode=ROUNDINGS,
    **MAPPINGS,
)
cases(
    "Resize",
    IMAGE,
    None,
    None,
    np.int64([2, 4, 11, 4]),
    mode=["linear", "cubic"],
    **MAPPINGS,
)
cases(
    "Resize",
    IMAGE,
    None,
    np.float32([1, 1, 1.6, 0.7]),
    mode=["nearest", "linear"],
    nearest_mode=["floor"],
    coordinate_transformation_mode=["asymmetric", "half_pixel_symmetric"],
)
cases("Resize", IMAGE, None, np.float32([1, 2, 1.5, 1]), mode=["nearest", "linear"])
cases(
    "Resize", VOLUME, None, np.float32([1, 1, 0.5, 2, 1.5]), mode=["nearest", "linear"]
)
cases(
    "Resize", IMAGE, np.float32([1, 1, 0.6, 2.5]), opset=10, mode=["nearest", "linear"]
)
cases(
    "Upsample",
    IMAGE,
    opset=7,
    scales=[[1.0, 1.0, 2.0, 1.5]],
    mode=["nearest", "linear"],
)

SAMPLING = {"padding_mode": ["zeros", "border", "reflection"], "align_corners": [0, 1]}
cases(
    "GridSample",
    IMAGE,
    floats(2, 5, 4, 2, scale=2),
    mode=["linear", "nearest", "cubic"],
    **SAMPLING,
)
cases(
    "GridSample",
    VOLUME,
    floats(2, 3, 2, 4, 3, scale=2),
    mode=["linear", "nearest"],
    **SAMPLING,
)


@pytest.mark.parametrize(("op", "inputs", "opset", "outputs", "attrs"), CASES)
def test_operator(op, inputs, opset, outputs, attrs):
    """The first input is fed, and the others are constants."""
    names = ["" if array is None else f"x{i}" for i, array in enumerate(inputs)]
    results = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attrs)],
        op,
        [helper.make_tensor_value_info("x0", 1, [None] * inputs[0].ndim)],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [
            numpy_helper.from_array(array, name)
            for name, array in zip(names[1:], inputs[1:], strict=True)
            if name
        ],
    )
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    expected = session.run(None, {"x0": inputs[0]})
    actual = backend.prepare(model).run([inputs[0]])
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, strict=True)
