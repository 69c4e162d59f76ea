"""Networks that PaddlePaddle exports run here, and go back to it."""

import json
import os
import subprocess

import numpy as np
import paddle
import pytest
import safetensors.numpy
from exporting import only_paddle_2, only_paddle_3
from paddle.vision import models
from paddle_runs_saved_test import paddle_outputs

import oarlock as package

NETWORKS = {
    "mobilenet_v1": lambda: models.mobilenet_v1(scale=0.25),
    "mobilenet_v2": lambda: models.mobilenet_v2(scale=0.5),
    "mobilenet_v3": models.mobilenet_v3_small,
    "resnet": models.resnet18,
    "shufflenet": models.shufflenet_v2_x0_25,
    "squeezenet": models.squeezenet1_1,
}


def export(network, image, prefix):
    """Saves the network, and returns what it makes of the image."""
    # Running statistics that fit keep the signal alive through random weights.
    for layer in network.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0
    network(paddle.to_tensor(image))
    network.eval()
    spec = paddle.static.InputSpec([None, *image.shape[1:]], name="x")
    expected = network(paddle.to_tensor(image)).numpy()
    paddle.jit.save(network, str(prefix), [spec])
    return expected


@only_paddle_2
@pytest.mark.parametrize("name", NETWORKS)
def test_network(name, oarlock, oarlock_outputs, tmp_path):
    paddle.disable_static()
    paddle.seed(1)
    feeds = {"x": np.random.default_rng(1).standard_normal((4, 3, 96, 96), "float32")}
    expected = export(NETWORKS[name](), feeds["x"], tmp_path / "exported")
    # Rounding grows with depth, and with the size of the result.
    tolerance = 1e-3 * np.abs(expected).max()

    [actual] = oarlock_outputs("exported.pdmodel", feeds)
    np.testing.assert_allclose(actual, expected, atol=tolerance, strict=True)

    oarlock("convert", "exported.pdmodel", "text.oar")
    oarlock("convert", "text.oar", "saved.pdmodel")
    [returned] = paddle_outputs(tmp_path / "saved", feeds)
    np.testing.assert_allclose(returned, expected, atol=tolerance, strict=True)


@only_paddle_3
def test_gradients_of_an_export_are_paddles(tmp_path):
    class Tied(paddle.nn.Layer):
        def __init__(self):
            super().__init__()
            self.conv = paddle.nn.Conv1D(3, 3, 1)
            self.dense = paddle.nn.Linear(4, 2)

        def forward(self, x):
            code = self.dense(self.conv(self.conv(x).tanh()))
            return paddle.matmul(code * code.detach(), self.dense.weight.T)

    paddle.disable_static()
    network = Tied()
    x = np.random.default_rng(1).standard_normal((2, 3, 4), "float32")
    network(paddle.to_tensor(x)).sum().backward()
    expected = {p.name: p.grad.numpy() for p in network.parameters()}
    spec = paddle.static.InputSpec([None, 3, 4], name="x")
    paddle.jit.save(network, str(tmp_path / "m"), [spec])

    program = package.Program.load(tmp_path)
    pairs = package.append_backward(program, program.outputs[0])
    program.output(*(grad for _, grad in pairs))
    _, *grads = package.Executor().run(program, {"x": x})
    assert {p.name for p, _ in pairs} == expected.keys()
    for (parameter, _), grad in zip(pairs, grads, strict=True):
        np.testing.assert_allclose(grad, expected[parameter.name], 1e-4, 1e-5)


def test_the_safetensors_library_reads_saved_weights(oarlock, tmp_path):
    values = np.arange(101)
    dtypes = ["int8", "float16", "float64"]
    (tmp_path / "in.oar").write_text(
        "\n".join(f"const {t}: {t}[101] = {values.tolist()}" for t in dtypes)
    )
    oarlock("convert", "in.oar", "out.oar")
    weights = safetensors.numpy.load_file(tmp_path / "out.safetensors")
    for dtype in dtypes:
        np.testing.assert_array_equal(weights[dtype], values.astype(dtype), strict=True)


@only_paddle_2
def test_no_operator_is_older_than_paddles():
    listing = subprocess.check_output([os.environ["OARLOCK_BIN"], "ops", "--json"])
    theirs = paddle.base.core.get_op_version_map()
    shared = [op for op in json.loads(listing) if op["name"] in theirs]
    assert shared
    assert not [
        op["name"] for op in shared if op["version"] < theirs[op["name"]].version_id()
    ]
