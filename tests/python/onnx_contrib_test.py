"""The operators that ONNX Runtime's tools write, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from oarlock import backend

CASES = []
RANDOM = np.random.default_rng(0)


def floats(*shape, scale=1):
    return RANDOM.uniform(-scale, scale, shape).astype("float32")


def ints(dtype, low, high, *shape):
    return RANDOM.integers(low, high, shape).astype(dtype)


def u8(*shape):
    return ints("uint8", 0, 256, *shape)


def weights(*shape):
    """Of 7 bits, with which ONNX Runtime's sums cannot saturate."""
    return ints("int8", -64, 64, *shape)


def grid(scale, zero, dtype="uint8"):
    return np.float32(scale), np.array(zero, dtype)


def case(op, *inputs, outputs="y", domain="com.microsoft", **attrs):
    CASES.append(
        pytest.param(
            op, inputs, outputs.split(","), domain, attrs, id=f"{op}-{len(CASES)}"
        )
    )


ROWS = floats(2, 5, 24)
LENGTHS = np.int32([5, 3])
PADDING = np.int32([[1, 1, 1, 1, 1], [1, 0, 1, 0, 0]])

case("Gelu", ROWS)
case("BiasGelu", ROWS, floats(24))
case("FastGelu", ROWS, floats(24))
case("QuickGelu", ROWS, alpha=1.5)
case("FusedMatMul", floats(2, 4, 3), floats(2, 5, 4), transA=1, transB=1, alpha=0.5)
case("FusedMatMul", floats(3, 2, 4), floats(4, 2, 5), transBatchA=1, transBatchB=1)
case("FusedGemm", floats(3, 4), floats(5, 4), floats(5), transB=1, activation="Tanh")
case(
    "FusedGemm",
    floats(3, 4),
    floats(4, 5),
    floats(5),
    activation="LeakyRelu",
    activation_alpha=0.2,
)
for name, parameters in ("Clip", [-0.2, 0.4]), ("HardSigmoid", [0.3, 0.4]):
    operands = floats(1, 3, 6, 5), floats(4, 3, 3, 3), floats(4), floats(1, 4, 4, 3)
    case("FusedConv", *operands, activation=name, activation_params=parameters)

NORM = floats(24), floats(24)
case(
    "SkipLayerNormalization",
    ROWS,
    floats(5, 24),
    *NORM,
    floats(24),
    outputs="y,,,sum",
    epsilon=1e-3,
)
case(
    "SkipSimplifiedLayerNormalization", ROWS, floats(2, 5, 24), *NORM, outputs="y,,,sum"
)
case("SimplifiedLayerNormalization", ROWS, floats(24), domain="", axis=-1, epsilon=1e-3)
IDS = ints("int32", 0, 9, 2, 5), ints("int32", 0, 2, 2, 5)
TABLES = floats(9, 24), floats(7, 24), floats(2, 24)
case("EmbedLayerNormalization", *IDS, *TABLES, *NORM, PADDING, outputs="y,mask,sum")
case("EmbedLayerNormalization", *IDS, *TABLES, *NORM, None, IDS[1], outputs="y,mask")
case(
    "QEmbedLayerNormalization",
    *IDS,
    u8(9, 24),
    u8(7, 24),
    u8(2, 24),
    u8(24),
    u8(24),
    PADDING,
    *np.float32([0.01, 0.02, 0.03, 0.01, 0.02]),
    *u8(5),
    outputs="y,mask",
)

PROJECTION = floats(24, 36, scale=0.4), floats(36)
for mask in (
    None,
    LENGTHS,
    np.int32([5, 4, 1, 2]),
    PADDING,
    ints("int32", 0, 2, 2, 5, 5) | np.eye(5, dtype="int32"),
):
    case("Attention", ROWS, *PROJECTION, mask, num_heads=3)
case(
    "Attention",
    ROWS,
    *PROJECTION,
    LENGTHS,
    None,
    floats(1, 2, 5, 5),
    num_heads=2,
    qkv_hidden_sizes=[8, 8, 20],
    scale=0.2,
)
case(
    "Attention",
    ROWS,
    *PROJECTION,
    None,
    floats(2, 2, 3, 4, 4),
    outputs="y,present",
    num_heads=3,
    unidirectional=1,
)
case(
    "QAttention",
    u8(2, 5, 24),
    weights(24, 36),
    floats(36),
    np.float32(0.01),
    floats(36, scale=0.002) + 0.003,
    LENGTHS,
    np.uint8(120),
    np.zeros(36, "int8"),
    num_heads=3,
)
KEYS = floats(2, 7, 24)
case(
    "MultiHeadAttention",
    ROWS,
    KEYS,
    floats(2, 7, 12),
    floats(60),
    np.int32([7, 2]),
    floats(2, 3, 5, 7),
    num_heads=3,
)
case("MultiHeadAttention", ROWS, floats(2, 3, 7, 8), floats(2, 3, 7, 8), num_heads=3)
case(
    "MultiHeadAttention",
    ROWS,
    ROWS * 2,
    -ROWS,
    None,
    None,
    None,
    *floats(2, 2, 3, 4, 8),
    outputs="y,keys,values",
    num_heads=3,
    unidirectional=1,
)
case("RotaryEmbedding", ROWS, np.int64([2]), *floats(2, 9, 4))
case(
    "RotaryEmbedding",
    floats(2, 3, 5, 8),
    ints("int64", 0, 9, 2, 5),
    *floats(2, 9, 2),
    interleaved=1,
    rotary_embedding_dim=4,
    num_heads=3,
)

IMAGE = u8(2, 6, 5, 7), *grid(0.031, 120)
for op in "QLinearAdd", "QLinearMul":
    case(op, *IMAGE, u8(6, 1, 1), *grid(0.017, 90), *grid(0.043, 131))
case("QLinearSigmoid", *IMAGE, *grid(1 / 256, 0))
case("QLinearLeakyRelu", *IMAGE, *grid(0.02, 40), alpha=0.2)
for last in 0, 1:
    case("QLinearGlobalAveragePool", *IMAGE, *grid(0.011, 100), channels_last=last)
    case(
        "QLinearAveragePool",
        *IMAGE,
        *grid(0.023, 100),
        channels_last=last,
        kernel_shape=[3, 2],
        pads=[1, 0, 1, 1],
    )
case("QLinearConcat", *grid(0.031, 120), *IMAGE, u8(2, 3, 5, 7), *grid(0.02, 7), axis=1)
case("QLinearSoftmax", *IMAGE, *grid(1 / 256, 0), axis=1, opset=13)
case("QLinearSoftmax", *IMAGE, *grid(1 / 256, 0), axis=2, opset=11)
case("QLinearWhere", u8(7) > 99, *IMAGE, u8(5, 1), *grid(0.02, 9), *grid(0.04, 99))
FILTER = weights(4, 7, 3, 3), floats(4, scale=0.001) + 0.002, np.zeros(4, "int8")
case(
    "QLinearConv",
    *IMAGE,
    *FILTER,
    *grid(0.02, 128),
    ints("int32", -999, 999, 4),
    channels_last=1,
)
MATRIX = weights(24, 19), floats(19, scale=0.001) + 0.002, ints("int8", -2, 2, 19)
GEMM = u8(24, 5), *grid(0.031, 120), *MATRIX, ints("int32", -999, 999, 19)
case("QGemm", *GEMM, transA=1, alpha=0.5)
case("QGemm", *GEMM, *grid(0.02, 128), transA=1)
case("DynamicQuantizeMatMul", ROWS, *MATRIX, floats(19))
case(
    "MatMulIntegerToFloat",
    u8(2, 5, 24),
    MATRIX[0],
    np.float32(0.03),
    MATRIX[1],
    np.uint8(7),
    MATRIX[2],
    floats(19),
)

for bits in 4, 8:
    PACKED = floats(2, 3, 70), u8(19, 3, 4 * bits), floats(19, 3, scale=2**-bits)
    for zeros in None, u8(19, (3 * bits + 7) // 8):
        case(
            "MatMulNBits",
            *PACKED,
            zeros,
            None,
            floats(19),
            K=70,
            N=19,
            bits=bits,
            block_size=32,
        )
    for zeros in None, u8(9, bits // 2):
        table = u8(9, 8 * bits), np.int64([[0, -1], [3, 8]]), floats(9, 4), zeros
        case("GatherBlockQuantized", *table, bits=bits, block_size=16)


def grouped_attention(new, old, lengths, *rest, packed=False, **attrs):
    """Six heads share two, of size 16."""
    rows = [floats(len(lengths), new, 16 * heads) for heads in (6, 2, 2)]
    rows = [np.concatenate(rows, 2), None, None] if packed else rows
    past = [floats(len(lengths), 2, old, 16) for _ in "kv"]
    case(
        "GroupQueryAttention",
        *rows,
        *past,
        np.int32(lengths) - 1,
        np.int32(max(lengths)),
        *rest,
        outputs="y,k,v",
        num_heads=6,
        kv_num_heads=2,
        **attrs,
    )


ANGLES = floats(40, 8), floats(40, 8)
grouped_attention(5, 0, [5, 5])
grouped_attention(1, 9, [10, 10], scale=0.4)
grouped_attention(1, 9, [10, 6], *ANGLES, do_rotary=1, packed=True)
grouped_attention(3, 9, [12], *ANGLES, do_rotary=1, rotary_interleaved=1)
grouped_attention(9, 0, [9], local_window_size=3)
grouped_attention(1, 4, [5], softcap=0.5)
grouped_attention(1, 4, [5], smooth_softmax=1)


def model_of(op, inputs, outputs, domain, attrs):
    """The first input is fed, and the others are constants."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    tensors = [
        numpy_helper.from_array(np.asarray(x), n)
        for n, x in zip(names, inputs, strict=True)
        if n
    ]
    fed = helper.make_tensor_value_info("x0", tensors[0].data_type, tensors[0].dims)
    node = helper.make_node(op, names, outputs, domain=domain, **attrs)
    results = [onnx.ValueInfoProto(name=name) for name in outputs if name]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], op, [fed], results, tensors[1:])
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def both_results(model, x):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    x = np.asarray(x)
    return backend.run_model(model, [x]), session.run(None, {"x0": x})


@pytest.mark.parametrize(("op", "inputs", "outputs", "domain", "attrs"), CASES)
def test_agrees_with_onnx_runtime(op, inputs, outputs, domain, attrs):
    model = model_of(op, inputs, outputs, domain, attrs)
    for ours, theirs in zip(*both_results(model, inputs[0]), strict=True):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        if ours.itemsize > 1:
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)
        else:
            # The two round a value that is nearly half-way differently.
            steps = np.abs(ours.astype(int) - theirs)
            assert steps.max() <= 1
            assert steps.mean() < 0.02


def test_a_quantised_lstm_is_that_of_its_dequantised_weights():
    x, w, r = floats(4, 2, 6), weights(2, 6, 20), weights(2, 5, 20)
    scales, zeros = floats(2, 20, scale=0.005) + 0.01, ints("int8", -2, 2, 2, 20)
    attrs = {"hidden_size": 5, "direction": "bidirectional"}
    rest = [floats(2, 40), None, None, None, None]
    outputs = ["y", "h", "c"]
    inputs = [x, w, r, *rest, scales, zeros, scales[:, 0], zeros[:, 0]]
    ours = backend.run_model(
        model_of("DynamicQuantizeLSTM", inputs, outputs, "com.microsoft", attrs), [x]
    )
    w = (w - zeros[:, None]) * scales[:, None]
    r = (r - zeros[:, :1, None]) * scales[:, :1, None]
    plain = model_of("LSTM", [x, w.mT, r.mT, rest[0]], outputs, "", attrs)
    for actual, expected in zip(ours, both_results(plain, x)[1], strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_a_quantised_mean_follows_its_definition():
    inputs = [*IMAGE, *grid(0.011, 100)]
    model = model_of(
        "QLinearReduceMean",
        inputs,
        ["y"],
        "com.microsoft",
        {"axes": [1, 3], "keepdims": 0},
    )
    mean = ((IMAGE[0] - 120.0) * 0.031).mean((1, 3))
    np.testing.assert_array_equal(
        backend.run_model(model, [IMAGE[0]])[0],
        np.clip(np.rint(mean / 0.011) + 100, 0, 255),
    )


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "message"),
    [
        ("QuantizeLinear", [ROWS, np.float32(0)], {}, "a scale is 0"),
        ("DequantizeLinear", [u8(3), np.float32("nan")], {}, "a scale is nan"),
        (
            "DequantizeLinear",
            [u8(2, 3), floats(4)],
            {},
            "4 scales or zero points for the 3",
        ),
        (
            "DequantizeLinear",
            [u8(2, 3), floats(2, 3)],
            {},
            "must be a number or a list",
        ),
        ("DequantizeLinear", [u8(2, 3), floats(3), u8(2)], {}, "zero point has shape"),
        ("DequantizeLinear", [u8(3), *grid(1, 0, "int8")], {}, "zero point is int8"),
        (
            "DequantizeLinear",
            [u8(2, 9), floats(2, 2)],
            {"block_size": -4},
            "block_size is -4",
        ),
        (
            "DequantizeLinear",
            [u8(2, 9), floats(2, 2)],
            {"block_size": 4},
            r"need a scale of shape \[2, 3\]",
        ),
        (
            "MatMulNBits",
            PACKED,
            {"K": 70, "N": 19, "block_size": 24},
            "must be a power of 2",
        ),
        (
            "MatMulNBits",
            PACKED,
            {"K": 70, "N": 19, "block_size": 32},
            "B must have shape",
        ),
    ],
)
def test_malformed_parameters_are_named(op, inputs, attrs, message):
    domain = "com.microsoft" if op == "MatMulNBits" else ""
    with pytest.raises(ValueError, match=message):
        backend.prepare(model_of(op, inputs, ["y"], domain, attrs))
