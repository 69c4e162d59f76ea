"""A network in each form that ONNX Runtime's tools give it."""

import subprocess
import sys
from functools import partial

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import oarlock

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.normal(size=(9, 2, 3, 20, 20)).astype("float32")
NETWORK = """
    <ir_version: 10, opset_import: ["": 21]>
    g (float[n, 3, 20, 20] x) => (float[n, 10] y) {
      a = Conv<pads = [1, 1, 1, 1]>(x, wa, ba)
      b = Relu(a)
      c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
      d = Conv<pads = [1, 1, 1, 1], group = 24>(c, wd, bd)
      e = Sigmoid(d)
      f = Mul(d, e)
      g = GlobalAveragePool(f)
      h = Conv(g, wh)
      i = Sigmoid(h)
      j = Mul(f, i)
      k = Conv(j, wk, bk)
      l = Add(k, c)
      m = Concat<axis = 1>(l, j)
      o = AveragePool<kernel_shape = [5, 5], strides = [5, 5]>(m)
      p = Flatten(o)
      q = Gemm<transB = 1>(p, wq, bq)
      r = Relu(q)
      y = MatMul(r, wy)
    }"""
WEIGHTS = {
    "wa": (24, 3, 3, 3),
    "wd": (24, 1, 3, 3),
    "wh": (24, 24, 1, 1),
    "wk": (24, 24, 1, 1),
    "wq": (32, 192),
    "wy": (32, 10),
    "ba": (24,),
    "bd": (24,),
    "bk": (24,),
    "bq": (32,),
}


class Images(quantization.CalibrationDataReader):
    def __init__(self):
        self.rest = ({"x": x} for x in IMAGES[1:])

    def get_next(self):
        return next(self.rest, None)


def static(source, target, **options):
    quantization.quantize_static(source, target, Images(), **options)


def run_as_written(path):
    """Its integer kernels would saturate on some processors."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = (
        onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    )
    return onnxruntime.InferenceSession(path, options).run(None, {"x": IMAGES[0]})[0]


def steps_of(path):
    command = [sys.executable, "-m", "oarlock", "inspect", "--kernels", path]
    text = subprocess.check_output(command, text=True)
    return text[text.index("# Step") :]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    model = onnx.parser.parse_model(NETWORK)
    for name, shape in WEIGHTS.items():
        values = RANDOM.normal(0, np.prod(shape[1:] or 25) ** -0.5, shape)
        model.graph.initializer.append(
            numpy_helper.from_array(values.astype("float32"), name)
        )
    path = tmp_path_factory.mktemp("quantized") / "float.onnx"
    onnx.save(model, path)
    return path


UNSIGNED = {"activation_type": QuantType.QUInt8}


@pytest.mark.parametrize(
    "tool",
    [
        static,
        partial(static, per_channel=True),
        partial(static, weight_type=QuantType.QUInt8, **UNSIGNED),
        partial(static, extra_options={"ActivationSymmetric": True}),
        partial(
            static, quant_format=QuantFormat.QOperator, reduce_range=True, **UNSIGNED
        ),
        partial(quantization.quantize_dynamic, weight_type=QuantType.QUInt8),
    ],
)
def test_every_layer_runs_in_integers(original, tmp_path, tool):
    path = tmp_path / "model.onnx"
    tool(original, path)
    steps = steps_of(path)
    assert (steps.count("= quantized_conv2d("), steps.count("= quantized_matmul(")) == (
        4,
        2,
    )
    exact = run_as_written(original)
    theirs = run_as_written(path)
    for optimize in True, False:
        (ours,) = oarlock.load(path, optimize=optimize).run({"x": IMAGES[0]})
        assert np.linalg.norm(ours - theirs) <= 0.25 * np.linalg.norm(theirs - exact)


def test_a_static_network_stays_in_bytes_from_end_to_end(original, tmp_path):
    static(original, tmp_path / "model.onnx")
    steps = steps_of(tmp_path / "model.onnx")
    assert (steps.count("affine_quantize("), steps.count("affine_dequantize(")) == (
        1,
        1,
    )
    assert "elementwise_chain" not in steps


def test_a_layer_that_stays_float_says_why(original, tmp_path):
    path = tmp_path / "model.onnx"
    static(original, path, activation_type=QuantType.QUInt16)
    assert "not in integers, as its input is not 8-bit" in steps_of(path)
    (ours,) = oarlock.load(path).run({"x": IMAGES[0]})
    np.testing.assert_allclose(ours, run_as_written(path), atol=1e-3)


@pytest.mark.parametrize(
    "dtype", [onnx.TensorProto.INT4, onnx.TensorProto.UINT4, onnx.TensorProto.INT8]
)
@pytest.mark.parametrize("block", [0, 16])
def test_the_weights_of_a_matmul_stay_quantised(tmp_path, dtype, block):
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21]>
        g (float[n, 40] x) => (float[n, 21] y) {{
          w = DequantizeLinear<axis = {int(block == 0)}, block_size = {block}>(q, s, z)
          y = MatMul(x, w) }}""")
    least = 0 if dtype == onnx.TensorProto.UINT4 else -8
    shape = (3, 21) if block else (21,)
    codes, zeros = (
        RANDOM.integers(least, least + 16, (40, 21)),
        RANDOM.integers(least, least + 16, shape),
    )
    scales = RANDOM.normal(size=shape).astype("float32")
    stored = onnx.helper.tensor_dtype_to_np_dtype(dtype)
    for name, values in (
        ("q", codes.astype(stored)),
        ("s", scales),
        ("z", zeros.astype(stored)),
    ):
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    onnx.save(model, tmp_path / "m.onnx")
    assert "= block_matmul(" in steps_of(tmp_path / "m.onnx")
    rows = np.arange(40) // block if block else np.newaxis
    x = RANDOM.normal(size=(5, 40)).astype("float32")
    (y,) = oarlock.load(tmp_path / "m.onnx").run({"x": x})
    np.testing.assert_allclose(y, x @ ((codes - zeros[rows]) * scales[rows]), atol=1e-4)


def test_a_float16_network_is_fused_as_the_float32_one_is(original, tmp_path):
    model = onnx.load(original)
    for tensor in model.graph.initializer:
        tensor.CopyFrom(
            numpy_helper.from_array(
                numpy_helper.to_array(tensor).astype("float16"), tensor.name
            )
        )
    for value in *model.graph.input, *model.graph.output:
        value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    onnx.save(model, tmp_path / "half.onnx")

    def operators(path):
        calls = [line.split(" = ")[1] for line in steps_of(path).splitlines()[1:]]
        return [
            call.split("(")[0] for call in calls if not call.startswith(("cast(", "@"))
        ]

    assert operators(tmp_path / "half.onnx") == operators(original)
    (y,) = oarlock.load(tmp_path / "half.onnx").run({"x": IMAGES[0].astype("float16")})
    np.testing.assert_allclose(y, run_as_written(original), atol=2e-3)
