"""Small networks that the installed Paddle quantises with its own tools."""

import os
import subprocess

import numpy as np
import paddle
import pytest
from exporting import IS_PADDLE_3, floats, only_paddle_2
from paddle import nn

import oarlock

SHAPE = (3, 8, 8)
# It goes beyond the range of the calibration, so some of it saturates.
X = floats(4, *SHAPE, low=-2.5, high=2.5, seed=9)
LAYERS = ["conv2d", "depthwise_conv2d", "matmul_v2"]


def network():
    paddle.seed(1)
    bias = nn.initializer.Uniform()
    return nn.Sequential(
        nn.Conv2D(3, 8, 3, padding=1, bias_attr=bias),
        nn.ReLU(),
        nn.Conv2D(8, 8, 3, stride=2, groups=8, bias_attr=bias),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(72, 5, bias_attr=bias),
    )


def save(layer, folder):
    layer.eval()
    # Paddle 3 cannot export quantize_linear with an unknown batch.
    spec = paddle.static.InputSpec([4 if IS_PADDLE_3 else None, *SHAPE], name="x")
    paddle.jit.save(layer, str(folder / "m"), [spec])


def executed(folder):
    paddle.enable_static()
    executor = paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, _, results = paddle.static.load_inference_model(
            str(folder / "m"), executor
        )
        return executor.run(program, {"x": X}, results)[0]


def assert_runs_in_integers(folder, expected):
    assert np.ptp(expected) > 0.1
    for optimize in (False, True):
        (actual,) = oarlock.load(folder, optimize=optimize).run({"x": X})
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)
    command = [os.environ["OARLOCK_BIN"], "inspect", "--kernels", folder]
    steps = subprocess.check_output(command, text=True)
    assert steps.count("= quantized_conv2d(") == 2, steps
    assert steps.count("= quantized_matmul(") == 1, steps
    if not IS_PADDLE_3:
        saved = folder / "saved"
        saved.mkdir()
        subprocess.check_call([command[0], "convert", folder, saved / "m.pdmodel"])
        np.testing.assert_allclose(executed(saved), expected, 1e-5, 1e-5)


def calibrate(folder, **options):
    from paddle.static.quantization import PostTrainingQuantization

    class Images(paddle.io.Dataset):
        def __len__(self):
            return 8

        def __getitem__(self, index):
            return {"x": floats(*SHAPE, seed=index)}

    paddle.disable_static()
    save(network(), folder / "float")
    paddle.enable_static()
    quantizer = PostTrainingQuantization(
        paddle.static.Executor(paddle.CPUPlace()),
        str(folder / "float"),
        model_filename="m.pdmodel",
        params_filename="m.pdiparams",
        data_loader=paddle.io.DataLoader(
            Images(), batch_size=4, places=paddle.CPUPlace()
        ),
        algo="abs_max",
        quantizable_op_type=LAYERS,
        **options,
    )
    quantizer.quantize()
    quantizer.save_quantized_model(str(folder / "int8"), "m.pdmodel", "m.pdiparams")
    return folder / "int8"


@only_paddle_2
@pytest.mark.parametrize("onnx_format", [False, True])
@pytest.mark.parametrize("weights", ["abs_max", "channel_wise_abs_max"])
@pytest.mark.parametrize("activations", ["range_abs_max", "moving_average_abs_max"])
def test_post_training_quantization(tmp_path, onnx_format, weights, activations):
    folder = calibrate(
        tmp_path,
        onnx_format=onnx_format,
        weight_quantize_type=weights,
        activation_quantize_type=activations,
    )
    assert_runs_in_integers(folder, executed(folder))


@only_paddle_2
@pytest.mark.parametrize("onnx_format", [False, True])
@pytest.mark.parametrize("weights", ["abs_max", "channel_wise_abs_max"])
def test_quantization_aware_training(tmp_path, monkeypatch, onnx_format, weights):
    from paddle.quantization import ImperativeQuantAware
    from paddle.quantization.imperative import utils

    # Paddle's own calls float() on an array, which this NumPy refuses.
    monkeypatch.setattr(
        utils, "fp_numpy_to_naive", lambda x: x.item() if x.size == 1 else x.tolist()
    )
    paddle.disable_static()
    layer = network()
    quantizer = ImperativeQuantAware(
        weight_quantize_type=weights, onnx_format=onnx_format
    )
    quantizer.quantize(layer)
    layer(paddle.to_tensor(floats(8, *SHAPE)))
    layer.eval()
    spec = paddle.static.InputSpec([None, *SHAPE], name="x")
    quantizer.save_quantized_model(layer, str(tmp_path / "m"), [spec])
    assert_runs_in_integers(tmp_path, executed(tmp_path))


@pytest.mark.parametrize("bits", [8, 4])
@pytest.mark.parametrize("converted", [False, True])
def test_quanters(tmp_path, monkeypatch, bits, converted):
    from paddle.quantization import QAT, QuantConfig
    from paddle.quantization.quanters import abs_max

    # Paddle 3 cannot convert its own quanter, which gives no zero point.
    kind = abs_max.FakeQuanterWithAbsMaxObserverLayer
    monkeypatch.setattr(kind, "zero_points", lambda _: 0.0)
    paddle.disable_static()
    quanter = abs_max.FakeQuanterWithAbsMaxObserver(bit_length=bits)
    config = QuantConfig(None, None)
    config.add_type_config([nn.Conv2D, nn.Linear], quanter, quanter)
    quantizer = QAT(config)
    layer = quantizer.quantize(network(), inplace=True)
    layer(paddle.to_tensor(floats(8, *SHAPE)))
    layer.eval()
    if converted:
        layer = quantizer.convert(layer, inplace=True)
    # Paddle 3's static executor runs dequantize_linear as quantize_linear.
    expected = layer(paddle.to_tensor(X)).numpy()
    save(layer, tmp_path)
    assert_runs_in_integers(tmp_path, expected)
