"""PaddlePaddle loads what `oarlock convert` saves, and computes the same.

Each case is one operator. Its input slots get arrays: a tuple stands for random
float32 values of that shape.
"""

import itertools
import json

import numpy as np
import paddle
import pytest
from exporting import only_paddle_2

pytestmark = only_paddle_2


def grid(op, **choices):
    """A case for each combination of the arguments' listed values."""
    for values in itertools.product(*choices.values()):
        yield op, dict(zip(choices, values, strict=True))


def case(op, **arguments):
    return op, arguments


def ints(*values, dtype="int32"):
    return np.array(values, dtype)


def floats(*values):
    return np.array(values, "float32")


IMAGE = (2, 4, 7, 6)
ALGORITHMS = ["EXPLICIT", "SAME", "VALID"]
RESIZES = ["nearest_interp_v2", "bilinear_interp_v2"]
UNARY = [
    "exp",
    "hard_sigmoid",
    "hard_swish",
    "leaky_relu",
    "relu",
    "relu6",
    "sigmoid",
    "swish",
    "tanh",
]

CONVOLUTIONS = [
    *grid(
        "conv2d",
        Input=[IMAGE],
        Filter=[(5, 4, 3, 2)],
        strides=[[1, 1], [2, 3]],
        paddings=[[1, 0], [0, 1, 2, 3]],
        dilations=[[1, 1], [2, 1]],
        padding_algorithm=ALGORITHMS,
    ),
    case("conv2d", Input=IMAGE, Filter=(6, 2, 3, 3), groups=2),
    case("conv2d", Input=IMAGE, Filter=(3, 6, 2, 2), data_format="NHWC"),
    case("depthwise_conv2d", Input=IMAGE, Filter=(8, 1, 3, 3), groups=4),
    *grid(
        "conv2d_transpose",
        Input=[IMAGE],
        Filter=[(4, 3, 3, 2)],
        strides=[[1, 1], [2, 3]],
        paddings=[[0, 0], [0, 1, 2, 1]],
        dilations=[[1, 1], [2, 1]],
        groups=[1, 2],
    ),
    *grid(
        "conv2d_transpose",
        Input=[IMAGE],
        Filter=[(4, 3, 3, 3)],
        strides=[[2, 2]],
        padding_algorithm=ALGORITHMS,
        output_padding=[[], [1, 0]],
    ),
    case(
        "conv2d_transpose",
        Input=IMAGE,
        Filter=(4, 3, 3, 3),
        strides=[2, 2],
        output_size=[16, 13],
    ),
]

POOLS = [
    *grid(
        "pool2d",
        X=[IMAGE],
        pooling_type=["max", "avg"],
        ksize=[[3, 3]],
        strides=[[2, 2]],
        paddings=[[0, 0], [1, 1], [0, 1, 1, 0]],
        ceil_mode=[False, True],
        exclusive=[False, True],
        data_format=["NCHW", "NHWC"],
    ),
    *grid(
        "pool2d",
        X=[IMAGE],
        pooling_type=["max", "avg"],
        ksize=[[3, 4]],
        padding_algorithm=ALGORITHMS[1:],
        exclusive=[False, True],
    ),
    # Paddle's CPU kernel disregards `adaptive` when it takes the maximum.
    case("pool2d", X=IMAGE, pooling_type="avg", ksize=[3, 4], adaptive=True),
    case("pool2d", X=IMAGE, pooling_type="avg", global_pooling=True),
]

INTERPOLATIONS = [
    each
    for op in RESIZES
    for size in [
        {"out_h": [11], "out_w": [4]},
        {"scale": [[1.5, 2.0]]},
        {"OutSize": [ints(1, 9)]},
    ]
    for each in grid(
        op, X=[IMAGE], align_corners=[False, True], align_mode=[0, 1], **size
    )
]

LAYERS = [
    case(
        "fc",
        Input=IMAGE,
        W=(42, 3),
        Bias=(3,),
        in_num_col_dims=2,
        activation_type="relu",
    ),
    case("lookup_table", W=(5, 3), Ids=ints([4], [1], dtype="int64"), padding_idx=1),
    case("layer_norm", X=IMAGE, Scale=(42,), begin_norm_axis=2),
    case("pool3d", X=(1, 2, 3, 4, 5), pooling_type="avg", ksize=[2, 2, 2]),
    case("conv3d", Input=(1, 2, 3, 4, 5), Filter=(3, 2, 2, 2, 2)),
    *(
        each
        for op, shape in [
            ("linear_interp", (2, 3, 7)),
            ("bicubic_interp", IMAGE),
            ("trilinear_interp", (1, 2, 3, 4, 5)),
        ]
        for each in grid(
            op, X=[shape], scale=[1.7], align_corners=[False, True], align_mode=[0, 1]
        )
    ),
]

ARITHMETIC = [
    *(case(op, X=IMAGE) for op in UNARY),
    *(
        case(f"elementwise_{op}", X=IMAGE, Y=shape, axis=axis)
        for op in ["add", "sub", "mul", "div", "max", "min"]
        for shape, axis in [((6,), -1), ((4, 7), 1)]
    ),
    case("elementwise_mod", X=ints(-7, 7, -7), Y=ints(2, -2, -2)),
    case("elementwise_pow", X=floats(2, 9), Y=floats(-1, 0.5)),
    *grid("scale", X=[IMAGE], scale=[3], bias=[1], bias_after_scale=[False, True]),
    case("clip", X=IMAGE, min=-0.5, max=0.25),
    case("cast", X=floats(-2.7, 2.7), out_dtype="int64"),
    *grid("softmax", X=[IMAGE], axis=[-1, 1]),
    *grid("matmul_v2", X=[(2, 1, 3, 3), (3,)], Y=[(4, 3, 3)], trans_y=[False, True]),
    case("matmul", X=(3, 2), Y=(3, 4), transpose_X=True, alpha=0.5),
    case("mul", X=IMAGE, Y=(42, 3), x_num_col_dims=2),
    case("prelu", X=IMAGE, Alpha=(4,), mode="channel"),
    case("prelu", X=IMAGE, Alpha=(1, 4, 7, 6), mode="element"),
    case("dropout", X=IMAGE, is_test=True, dropout_prob=0.2),
    case(
        "batch_norm",
        X=IMAGE,
        Scale=(4,),
        Bias=(4,),
        Mean=(4,),
        Variance=floats(1, 2, 3, 0.5),
        is_test=True,
    ),
]

MOVEMENT = [
    case("reshape2", X=IMAGE, shape=[0, -1, 3]),
    case("transpose2", X=IMAGE, axis=[0, 2, 3, 1]),
    case("flatten_contiguous_range", X=IMAGE, start_axis=1, stop_axis=2),
    case("squeeze2", X=(1, 3, 1), axes=[-1]),
    case("unsqueeze2", X=(2, 3), axes=[0, 3]),
    case("slice", Input=IMAGE, axes=[1, 3], starts=[-3, 2], ends=[99, -1]),
    case("slice", Input=IMAGE, axes=[0], starts=[1], ends=[2], decrease_axis=[0]),
    case("concat", X=IMAGE, axis=-1),
    case("shape", Input=IMAGE),
]

CREATION = [
    case("fill_constant", shape=[2], dtype="int64", value=16777217),
    case("fill_constant", shape=[], dtype="float64", value=0.9),
    case("fill_any_like", X=ints(1, 2), value=2.7),
    case("fill_any_like", X=IMAGE, value=1, dtype="bool"),
    case("fill_zeros_like", X=IMAGE),
    case("fill_constant_batch_size_like", Input=IMAGE, shape=[-1, 3], value=2),
    case("linspace", Start=floats(-1), Stop=floats(1), Num=ints(6)),
    case("linspace", Start=ints(-5), Stop=ints(0), Num=ints(3), dtype="int32"),
    case("range", Start=ints(5), End=ints(-2), Step=ints(-3)),
    case("eye", num_rows=2, num_columns=3, dtype="int32"),
    case("assign_value", shape=[2], dtype="int64", values=[1, 9007199254740993]),
]


def one_operator(op, arguments):
    """The text of the program, and its feeds."""
    random = np.random.default_rng(1)
    feeds, lines, items = {}, [], []
    for name, value in arguments.items():
        if isinstance(value, tuple):
            value = random.standard_normal(value, "float32")
        if isinstance(value, np.ndarray):
            feeds[name] = value
            lines.append(f"input {name}: {value.dtype}{list(value.shape)}")
            items.append(f"{name}={name}")
        else:
            items.append(f"{name}={json.dumps(value)}")
    lines += [f"result = {op}({', '.join(items)})", "output result"]
    return "\n".join(lines), feeds


def paddle_outputs(prefix, feeds):
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, _, fetches = paddle.static.load_inference_model(str(prefix), executor)
        return executor.run(program, feed=feeds, fetch_list=fetches)


@pytest.mark.parametrize(
    ("op", "arguments"),
    CONVOLUTIONS + POOLS + INTERPOLATIONS + LAYERS + ARITHMETIC + MOVEMENT + CREATION,
    ids=str,
)
def test_operator(op, arguments, oarlock, oarlock_outputs, tmp_path):
    text, feeds = one_operator(op, arguments)
    (tmp_path / "p.oar").write_text(text)
    oarlock("convert", "p.oar", "p.pdmodel")
    [expected] = paddle_outputs(tmp_path / "p", feeds)
    [actual] = oarlock_outputs("p.oar", feeds)
    if expected.dtype == "float32":
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        case("conv2d", Input=IMAGE, Filter=(2, IMAGE[1], 1, 1), Bias=(2,)),
        case("round", X=floats(2.5), half_to_even=True),
        case("pool2d", X=IMAGE, pooling_type="max", padding_algorithm="SAME_LOWER"),
    ],
)
def test_paddle_refuses_what_it_would_ignore(
    op, arguments, oarlock, oarlock_outputs, tmp_path
):
    text, feeds = one_operator(op, arguments)
    (tmp_path / "in.oar").write_text(text)
    oarlock("convert", "in.oar", "m.pdmodel")
    np.testing.assert_array_equal(
        oarlock_outputs("m.pdmodel", feeds), oarlock_outputs("in.oar", feeds)
    )
    with pytest.raises((RuntimeError, ValueError), match=f"oarlock.{op}"):
        paddle_outputs(tmp_path / "m", feeds)
