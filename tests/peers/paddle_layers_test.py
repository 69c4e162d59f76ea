"""The operators of neural networks, as the installed Paddle exports them."""

import itertools
import tempfile

import numpy as np
import paddle
import paddle.nn.functional as F
import pytest
from exporting import IS_PADDLE_3, assert_agrees, floats, ints, only_paddle_2
from paddle import nn
from paddle.base.layer_helper import LayerHelper

import oarlock

LINE, IMAGE, VOLUME = floats(2, 4, 9), floats(2, 4, 7, 6), floats(2, 4, 5, 6, 4)
CASES = []


def cases(function, *arrays, **choices):
    """One for each combination of the keywords' listed values."""
    for values in itertools.product(*choices.values()):
        options = dict(zip(choices, values, strict=True))
        name = f"{function.__name__}{list(arrays[0].shape)}{options}"
        CASES.append(pytest.param(function, arrays, options, id=name))


def unexposed(name, *slots):
    """An operator without a function of its own in `paddle`."""

    def call(*inputs, **attrs):
        if IS_PADDLE_3:
            return getattr(paddle._C_ops, name)(*inputs, *attrs.values())
        helper = LayerHelper(name)
        proto = paddle.base.framework.OpProtoHolder.instance().get_op_proto(name)
        outputs = {
            slot.name: helper.create_variable_for_type_inference("float32")
            for slot in proto.outputs
        }
        named = dict(zip(slots, inputs, strict=True))
        helper.append_op(type=name, inputs=named, outputs=outputs, attrs=attrs)
        return outputs["Out" if "Out" in outputs else "Hidden"]

    call.__name__ = name
    return call


def fixed(function, *constants):
    """Gives `function` further arguments, which are constants of the program."""

    def call(*inputs, **options):
        return function(*inputs, *map(paddle.assign, constants), **options)

    call.__name__ = function.__name__
    return call


PADDINGS = [1, "SAME", "VALID"]
cases(fixed(F.conv1d, floats(6, 2, 3), floats(6)), LINE, groups=[2], stride=[2])
cases(fixed(F.conv2d, floats(8, 1, 3, 3), floats(8)), IMAGE, groups=[4], padding=[1])
cases(
    fixed(F.conv2d_transpose, floats(4, 3, 3, 2)),
    IMAGE,
    stride=[2],
    output_size=[None, [16, 13]],
)
cases(
    fixed(F.conv3d, floats(6, 2, 2, 3, 2), floats(6)),
    VOLUME,
    groups=[2],
    stride=[[2, 1, 2]],
    dilation=[2],
    padding=[*PADDINGS, [0, 1, 2, 0, 1, 1]],
)
cases(
    fixed(F.conv3d, floats(4, 1, 3, 3, 3)),
    VOLUME,
    groups=[4],
    data_format=["NCDHW", "NDHWC"],
)
cases(
    fixed(F.conv3d_transpose, floats(4, 3, 3, 2, 3)),
    VOLUME,
    groups=[2],
    stride=[[2, 1, 2]],
    padding=PADDINGS,
    data_format=["NCDHW", "NDHWC"],
)
cases(
    fixed(F.conv3d_transpose, floats(4, 3, 3, 2, 3)),
    VOLUME,
    stride=[2],
    dilation=[[2, 1, 1]],
    output_padding=[1],
)


def deform_conv2d(x, offset, mask=None):
    weight = paddle.assign(floats(6, 2, 3, 2))
    return paddle.vision.ops.deform_conv2d(x, offset, weight, None, 2, 1, 1, 2, 2, mask)


cases(deform_conv2d, IMAGE, floats(2, 24, 4, 4))
cases(deform_conv2d, IMAGE, floats(2, 24, 4, 4), floats(2, 12, 4, 4))

WINDOW = {"kernel_size": [3], "stride": [2], "ceil_mode": [False, True]}
cases(F.max_pool1d, LINE, padding=[1], **WINDOW)
cases(F.max_pool2d, IMAGE, padding=[0, 1], return_mask=[False, True], **WINDOW)
cases(F.max_pool3d, VOLUME, padding=[0, 1], return_mask=[False, True], **WINDOW)
cases(F.avg_pool2d, IMAGE, padding=[1, "SAME"], exclusive=[False, True], **WINDOW)
cases(F.avg_pool3d, VOLUME, padding=[1, "SAME"], exclusive=[False, True], **WINDOW)
cases(F.avg_pool3d, VOLUME, kernel_size=[2], data_format=["NDHWC"])
cases(F.adaptive_avg_pool2d, IMAGE, output_size=[1, [3, 4]])
cases(F.adaptive_avg_pool3d, VOLUME, output_size=[[2, 4, 3]])
cases(F.adaptive_max_pool2d, IMAGE, output_size=[[3, 4]], return_mask=[True])
cases(F.adaptive_max_pool3d, VOLUME, output_size=[[2, 4, 3]], return_mask=[True])


def enlarge_like(x, like):
    weights = paddle.assign(floats(4, 3, 3, 2))
    return F.conv2d_transpose(x, weights, stride=2, output_size=paddle.shape(like))


def gru_unit(x, state, **attrs):
    weights = map(paddle.assign, (floats(5, 15) / 2, floats(1, 15)))
    slots = ("Input", "HiddenPrev", "Weight", "Bias")
    return unexposed("gru_unit", *slots)(x, state, *weights, **attrs)


GATES = {"activation": [2, 3], "gate_activation": [1], "origin_mode": [False, True]}
cases(gru_unit, floats(3, 15), floats(3, 5), **GATES)
if IS_PADDLE_3:
    cases(enlarge_like, IMAGE, floats(15, 13))
    FRACTIONS = {"kernel_size": [None, 2], "random_u": [0.3, 0.9]}
    cases(F.fractional_max_pool2d, IMAGE, output_size=[[5, 4]], **FRACTIONS)
    cases(
        F.fractional_max_pool3d,
        VOLUME,
        output_size=[3],
        return_mask=[True],
        **FRACTIONS,
    )
    cases(F.lp_pool2d, IMAGE, norm_type=[1, 2], padding=[1], **WINDOW)


def pool_like(x, y):
    return paddle._C_ops.pool2d(
        x,
        paddle.shape(y),
        [1, 1],
        [0, 0],
        False,
        True,
        "NCHW",
        "avg",
        False,
        True,
        "EXPLICIT",
    )


if IS_PADDLE_3:
    cases(pool_like, IMAGE, floats(3, 4))


def unpool2d(x, **options):
    return F.max_unpool2d(*F.max_pool2d(x, 2, return_mask=True), 2, **options)


def unpool3d(x, **options):
    return F.max_unpool3d(*F.max_pool3d(x, 2, return_mask=True), 2, **options)


cases(unpool2d, IMAGE, output_size=[None, [7, 6]])
cases(unpool3d, VOLUME, output_size=[None, [5, 6, 4]])

BLOCKS = {"kernel_sizes": [[2, 3]], "strides": [[2, 1]], "dilations": [[2, 1]]}
cases(F.unfold, IMAGE, paddings=[1, [1, 0, 2, 1]], **BLOCKS)


def fold(x, **options):
    """Paddle wants to know the batch size."""
    return F.fold(x.reshape([2, 12, 24]), **options)


cases(fold, floats(2, 12, 24), output_sizes=[[7, 6]], paddings=[1], **BLOCKS)
FORMATS = {"data_format": ["NCHW", "NHWC"]}
cases(F.pixel_shuffle, floats(2, 8, 3, 4), upscale_factor=[2], **FORMATS)
cases(F.pixel_unshuffle, floats(2, 4, 6, 2), downscale_factor=[2], **FORMATS)
cases(F.channel_shuffle, IMAGE, groups=[2], **FORMATS)
cases(unexposed("shuffle_channel", "X"), floats(2, 6, 2, 2), group=[3])
cases(F.temporal_shift, floats(6, 7, 2, 9), seg_num=[3], **FORMATS)

if IS_PADDLE_3:
    cases(paddle.matmul, ints(2, 3, 4), ints(2, 5, 4), transpose_y=[True])
cases(paddle.bmm, floats(2, 3, 4), floats(2, 4, 5))
cases(paddle.dot, floats(2, 5), floats(2, 5, seed=1))
cases(fixed(paddle.mv, floats(4)), floats(3, 4))
cases(
    fixed(paddle.addmm, floats(4, 5)),
    floats(3, 5),
    floats(3, 4),
    beta=[0.5],
    alpha=[2.0],
)
cases(fixed(F.linear, floats(9, 5), floats(5)), LINE)
cases(fixed(F.embedding, floats(3, 4)), ints(2, 5), padding_idx=[None, 1])
cases(fixed(F.prelu, floats(4)), IMAGE)
cases(
    fixed(unexposed("spectral_norm", "Weight", "U", "V"), floats(4), floats(18)),
    LINE,
    dim=[1],
    power_iters=[2],
    eps=[1e-3],
)
cases(F.softmax, IMAGE, axis=[1])
cases(F.log_softmax, IMAGE, axis=[1, -1])
cases(F.maxout, IMAGE, groups=[2], axis=[1, -1])
cases(
    F.dropout,
    IMAGE,
    p=[0.2],
    training=[False],
    mode=["downscale_in_infer", "upscale_in_train"],
)
cases(
    unexposed("affine_channel", "X", "Scale", "Bias"),
    floats(4, 4, 3, 4),
    floats(4),
    floats(4, seed=1),
    data_layout=["NCHW", "NHWC", "AnyLayout"],
)
if not IS_PADDLE_3:
    cases(
        unexposed("lrn", "X"), IMAGE, n=[3], k=[1.5], alpha=[0.1], beta=[0.6], **FORMATS
    )

for array, modes, size in [
    (LINE, ["linear"], [14]),
    (IMAGE, ["bilinear", "bicubic"], [11, 4]),
    (VOLUME, ["trilinear"], [3, 9, 4]),
]:
    FIRST = {"mode": modes, "data_format": ["NC" + "DHW"[-len(size) :]]}
    cases(F.interpolate, array, size=[size], align_corners=[False, True], **FIRST)
    cases(F.interpolate, array, scale_factor=[1.7], align_mode=[0, 1], **FIRST)
cases(F.interpolate, floats(1, 1, 10, 90), scale_factor=[2, 0.7, 1.1, 2.3])
if IS_PADDLE_3:
    SMOOTH = {"mode": ["bilinear", "bicubic"], "antialias": [True]}
    cases(F.interpolate, IMAGE, size=[[3, 9]], **SMOOTH, **FORMATS)
    cases(F.interpolate, IMAGE, scale_factor=[0.5], **SMOOTH)
cases(F.interpolate, IMAGE, size=[[1, 1]], mode=["bilinear", "bicubic"])
cases(F.interpolate, IMAGE, size=[[9, 5]], mode=["bicubic"], data_format=["NHWC"])
cases(F.interpolate, VOLUME, size=[[7, 4, 9]], data_format=["NCDHW", "NDHWC"])


def resize_like(x, y):
    return F.interpolate(x, paddle.shape(y)[2:]), F.interpolate(
        x, [paddle.shape(y)[0], 5]
    )


cases(resize_like, IMAGE, floats(3, 1, 9, 4))

SAMPLING = {
    "mode": ["bilinear", "nearest"],
    "padding_mode": ["zeros", "border", "reflection"],
    "align_corners": [False, True],
}
cases(F.grid_sample, IMAGE, floats(2, 3, 5, 2), **SAMPLING)
if not IS_PADDLE_3:
    # In a volume it tests a point against the ends before it rounds, unlike its
    # own 2-D kernel and Paddle 3, so it drops the outer half of each end pixel.
    SAMPLING["padding_mode"] = ["border", "reflection"]
    cases(F.grid_sample, VOLUME, floats(2, 3, 2, 5, 3))
cases(F.grid_sample, VOLUME, floats(2, 3, 2, 5, 3), **SAMPLING)
# These points are halfway between pixels.
cases(
    F.grid_sample,
    floats(1, 1, 3, 3),
    np.float32([[[[-0.5, 0.5], [0.5, -0.5]]]]),
    mode=["nearest"],
)
cases(
    F.grid_sample,
    floats(1, 1, 3, 3, 3),
    np.float32([[[[[-0.5, 0.5, -0.5]]]]]),
    mode=["nearest"],
)
cases(
    F.affine_grid,
    floats(2, 2, 3),
    out_shape=[[2, 1, 4, 5]],
    align_corners=[False, True],
)
cases(
    F.affine_grid,
    floats(2, 3, 4),
    out_shape=[[2, 1, 3, 4, 5]],
    align_corners=[False, True],
)


@pytest.mark.parametrize(("function", "arrays", "options"), CASES)
def test_function(function, arrays, options):
    assert_agrees(lambda *inputs: function(*inputs, **options), *arrays, tolerance=2e-5)


def assert_layer_agrees(make, *arrays, tolerance=1e-5):
    """As `paddle.jit.save` exports it for inference."""
    paddle.disable_static()
    paddle.seed(1)
    layer = make()
    layer.eval()
    for seed, value in enumerate(layer.state_dict().values()):
        # Norms start as ones and zeros, which would hide a mix-up.
        if value.ndim == 1:
            value.set_value(value + floats(*value.shape, seed=seed) / 20)
    expected = paddle.utils.flatten(layer(*map(paddle.to_tensor, arrays)))
    specs = [
        paddle.static.InputSpec([None, *a.shape[1:]], a.dtype.name) for a in arrays
    ]
    with tempfile.TemporaryDirectory() as out:
        paddle.jit.save(layer, f"{out}/m", specs)
        model = oarlock.load(out)
    actual = model.run(
        {var.name: a for var, a in zip(model.inputs, arrays, strict=True)}
    )
    for ours, theirs in zip(actual, expected, strict=True):
        scale = max(1, np.abs(theirs.numpy()).max())
        np.testing.assert_allclose(
            ours, theirs.numpy(), 0, tolerance * scale, strict=True
        )


class WithLengths(nn.Layer):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, lengths):
        return self.layer(x, sequence_length=lengths)


LAYERS = {
    "BatchNorm1D": (lambda: nn.BatchNorm1D(9, data_format="NLC"), LINE),
    "BatchNorm3D": (lambda: nn.BatchNorm3D(4), VOLUME),
    "LayerNorm": (lambda: nn.LayerNorm([7, 6]), IMAGE),
    "LayerNorm, bare": (
        lambda: nn.LayerNorm(9, weight_attr=False, bias_attr=False),
        LINE,
    ),
    "GroupNorm": (lambda: nn.GroupNorm(2, 4), VOLUME),
    "GroupNorm, NHWC": (lambda: nn.GroupNorm(2, 6, data_format="NHWC"), IMAGE),
    "InstanceNorm2D": (lambda: nn.InstanceNorm2D(4), IMAGE),
    "LocalResponseNorm": (lambda: nn.LocalResponseNorm(3), IMAGE),
    "SpectralNorm": (lambda: nn.utils.spectral_norm(nn.Conv2D(4, 3, 2)), IMAGE),
    "Bilinear": (lambda: nn.Bilinear(3, 4, 5), floats(2, 3), floats(2, 4)),
    "LSTM": (lambda: nn.LSTM(9, 5, 3, "bidirect", dropout=0.5), LINE),
    "GRU": (lambda: nn.GRU(9, 5, 2, "bidirect"), LINE),
    "SimpleRNN": (lambda: nn.SimpleRNN(9, 5, 2, activation="relu"), LINE),
    "LSTM, lengths": (
        lambda: WithLengths(nn.LSTM(9, 5, 2, "bidirect")),
        LINE,
        np.int32([4, 2]),
    ),
    "GRU, lengths": (
        lambda: WithLengths(nn.GRU(9, 5, 1, "bidirect")),
        LINE,
        np.int32([1, 4]),
    ),
    "TransformerEncoder": (
        lambda: nn.TransformerEncoder(
            nn.TransformerEncoderLayer(9, 3, 16, activation="gelu"), 2
        ),
        LINE,
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name):
    assert_layer_agrees(*LAYERS[name])


@only_paddle_2
@pytest.mark.parametrize("is_reverse", [False, True])
@pytest.mark.parametrize(
    ("op", "gates", "biases", "attrs"),
    [
        ("lstm", 4, 7, {"cell_activation": "relu"}),
        ("lstm", 4, 4, {"use_peepholes": False, "candidate_activation": "relu"}),
        ("gru", 3, 3, {"activation": "relu"}),
        ("gru", 3, 3, {"origin_mode": True}),
    ],
)
def test_sequences(op, gates, biases, attrs, is_reverse, tmp_path):
    rows = floats(7, gates * 5)
    given = {
        "Weight": floats(5, gates * 5) / 2,
        "Bias": floats(1, biases * 5),
        "H0": floats(3, 5),
    }
    if op == "lstm":
        given["C0"] = floats(3, 5, seed=1)
    paddle.enable_static()
    with paddle.static.program_guard(paddle.static.Program(), paddle.static.Program()):
        x = paddle.static.data("x", [-1, gates * 5], lod_level=1)
        layer = unexposed(op, "Input", *given)
        y = layer(
            x, *map(paddle.assign, given.values()), is_reverse=is_reverse, **attrs
        )
        executor = paddle.static.Executor(paddle.CPUPlace())
        fed = paddle.base.create_lod_tensor(rows, [[2, 1, 4]], paddle.CPUPlace())
        [expected] = executor.run(feed={"x": fed}, fetch_list=[y], return_numpy=False)
        paddle.static.save_inference_model(f"{tmp_path}/m", [x], [y], executor)
    [actual] = oarlock.load(tmp_path).run({"x": rows}, lod={"x": [[0, 2, 3, 7]]})
    np.testing.assert_allclose(actual, np.array(expected), 1e-5, 1e-5, strict=True)
