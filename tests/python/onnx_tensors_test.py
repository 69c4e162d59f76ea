"""ONNX's tensor operators against ONNX Runtime, where its own cases are silent.

Each runs with its arguments as constants and as inputs, on named sizes.
"""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from oarlock import backend

CASES = []
MOST = np.iinfo("int64").max


def case(op, x, *arguments, opset=22, outputs=1, **choices):
    """One for each combination of the attributes' listed values."""
    inputs = [np.asarray(value) for value in (x, *arguments)]
    for values in itertools.product(*choices.values()):
        attrs = dict(zip(choices, values, strict=True))
        name = f"{op}-{opset}-{inputs[0].dtype}-{len(CASES)}{attrs}"
        CASES.append(pytest.param(op, inputs, opset, outputs, attrs, id=name))


RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-3, 3, (3, 4, 5)).astype("f")
WHOLE = RANDOM.integers(-4, 5, (3, 4, 5))
NO_AXES = np.int64([])

for op, y in itertools.product(["Div", "Mod"], [2, -2]):
    case(op, np.int32([-7, 7, -8]), np.int32([y]))
case("Mod", [-7, 7, -7], [2, -2, -2], fmod=[1])
case("Pow", WHOLE, np.float32(2))
case("Pow", X, np.int32([[3]]))
case("Pow", np.float32(2), np.float32([[3]]))
case("Clip", X, opset=7, min=[0.0, -1.0], max=[2.0])
case("Clip", X, np.float32(1), np.float32(-1))
case("Clip", WHOLE, -1, 2**60 + 1)
case("Softplus", X * 30)
case("Shrink", X, bias=[0.25], lambd=[1.0])

for start, end, step in [
    (-1, -MOST, -1),
    (MOST, -1, -1),
    (-99, -99, -2),
    (1, MOST, MOST),
    (3, 0, -MOST),
    (9, 1, -2),
    (-2, 99, 1),
    (3, 1, 1),
]:
    case("Slice", X, [start], [end], [-1], [step])
case("Slice", X, opset=9, starts=[[1, -3]], ends=[[99, -1]])
case("Slice", X[:0], [-1], [-MOST], [0], [-1])

for pads in [0, 1, 2, 0, 3, 1], [0, -1, 2, 1, 2, -1]:
    case("Pad", X, pads, mode=["constant", "edge", "reflect"])
case("Pad", X, [0, 1, 2, 0, 3, 1], mode=["wrap"])
case("Pad", X, opset=10, pads=[[0, 1, 0, 1, 0, 2]], value=[1.5])
case("Pad", WHOLE, [1, 2], 2**60 + 1, [-2])

for name in "Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp":
    case(f"Reduce{name}", X, opset=11, axes=[[0, -1]], keepdims=[0, 1])
    case(f"Reduce{name}", X, NO_AXES, noop_with_empty_axes=[0, 1])
    if name != "LogSumExp":
        case(f"Reduce{name}", WHOLE.astype("int32"), [1], keepdims=[0])
for name in "Sum", "Prod", "Max":
    case(f"Reduce{name}", X[:2, :0, 0], [-1], keepdims=[0])
case("ReduceMax", WHOLE.astype("int8"), [0])
case("ArgMin", WHOLE.astype("f"), axis=[1], select_last_index=[0, 1])
case("Hardmax", X, opset=11, axis=[0, 1, 2])
case("TopK", WHOLE, [3], outputs=2, axis=[1], largest=[0, 1])
case("TopK", X, opset=9, outputs=2, k=[2])
case("Unique", WHOLE[:, :, :1].clip(0, 1), outputs=4, axis=[1], sorted=[0, 1])
case("CumSum", WHOLE, -2, exclusive=[0, 1], reverse=[0, 1])

case("Gather", X, [[-1], [0]], axis=[1])
case("Gather", X, NO_AXES, axis=[2])
case("GatherElements", X, WHOLE[:2, :, :3].clip(-4, 3), axis=[1])
case("GatherND", X, WHOLE[:, :2, :1].clip(-4, 3), batch_dims=[1])
case("ScatterND", X, [[1, 2], [1, -2]], X[0, :2], reduction=["add", "mul", "min"])
case("OneHot", WHOLE[0], [3], np.float32([2, 7]), axis=[0, 1, -1])
case("Compress", X, [True, False, True], axis=[1, -1])
case("NonZero", WHOLE)
case("ReverseSequence", X, [1, 4, 2], batch_axis=[0], time_axis=[1])
case("Trilu", X, -MOST // 2, upper=[0, 1])

case("Unsqueeze", X, [4, 0, -3])
case("Squeeze", X[:1, :, :1], opset=11, axes=[[0], [-1, 0]])
case("Flatten", X, axis=[0, -1, 3])
case("Split", X, outputs=3, axis=[2], num_outputs=[3])
case("Split", X, opset=11, outputs=2, axis=[-1], split=[[0, 5]])
case("Expand", X[:, :1], [2, 1, 4, 1])
case("Expand", X, [1])
case("Tile", X, [2, 0, 1])
case("DepthToSpace", X.reshape(1, 4, 3, 5), blocksize=[2], mode=["DCR", "CRD"])
case("Einsum", X, X, equation=["bij,bkj->bki", "...a,...a->...", "aBc,dBe"])


@pytest.mark.parametrize("fed", [False, True], ids=["constant", "fed"])
@pytest.mark.parametrize(("op", "inputs", "opset", "outputs", "attrs"), CASES)
def test_case(op, inputs, opset, outputs, attrs, fed):
    arrays = {f"x{i}": array for i, array in enumerate(inputs)}
    feeds = arrays if fed else {"x0": inputs[0]}
    results = [f"y{i}" for i in range(outputs)]
    shapes = {name: array.shape for name, array in feeds.items()}
    shapes["x0"] = list("abcd"[: inputs[0].ndim])
    graph = helper.make_graph(
        [helper.make_node(op, list(arrays), results, **attrs)],
        op,
        [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(array.dtype), shapes[name]
            )
            for name, array in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(name) for name in results],
        [numpy_helper.from_array(arrays[name], name) for name in arrays.keys() - feeds],
    )
    opsets = [helper.make_opsetid("", opset)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    actual = backend.prepare(model).run(list(feeds.values()))
    for ours, theirs in zip(actual, expected, strict=True):
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
