"""Networks that the installed Paddle exports give what it does, at two shapes."""

import numpy as np
import paddle
import pytest
from paddle import nn
from paddle.vision import models

import oarlock

IMAGES = [(4, 3, 224, 224), (1, 3, 224, 224)]
ANY_IMAGES = [(4, 3, 96, 96), (1, 3, 128, 160)]
SEQUENCES = [(3, 7, 16), (1, 12, 16)]


class Loop(nn.Layer):
    """Steps through the sequence, with a branch in each step."""

    def __init__(self):
        super().__init__()
        self.step = nn.Linear(16, 16)

    def forward(self, x):
        state = x[:, 0]
        for i in range(paddle.shape(x)[1]):
            state = paddle.tanh(self.step(state) + x[:, i])
            if state.mean() > 0:
                state = state - 0.5
        return state


NETWORKS = {
    "alexnet": (models.alexnet, IMAGES),
    "densenet": (models.densenet121, ANY_IMAGES),
    "googlenet": (models.googlenet, IMAGES),
    "inception": (models.inception_v3, [(4, 3, 139, 139), (1, 3, 171, 203)]),
    "lenet": (models.LeNet, [(4, 1, 28, 28), (1, 1, 28, 28)]),
    "mobilenet_v1": (models.mobilenet_v1, ANY_IMAGES),
    "mobilenet_v2": (models.mobilenet_v2, ANY_IMAGES),
    "mobilenet_v3": (models.mobilenet_v3_large, ANY_IMAGES),
    "resnet": (models.resnet18, ANY_IMAGES),
    "resnext": (models.resnext50_32x4d, ANY_IMAGES),
    "shufflenet": (models.shufflenet_v2_swish, [(4, 3, 96, 96), (1, 3, 96, 96)]),
    "squeezenet": (models.squeezenet1_0, ANY_IMAGES),
    "vgg": (lambda: models.vgg11(batch_norm=True), ANY_IMAGES),
    "wide_resnet": (models.wide_resnet50_2, ANY_IMAGES),
    "transformer": (
        lambda: nn.TransformerEncoder(
            nn.TransformerEncoderLayer(16, 4, 32, activation="gelu"), 2
        ),
        SEQUENCES,
    ),
    "lstm": (lambda: nn.LSTM(16, 24, 2, direction="bidirect"), SEQUENCES),
    "gru": (lambda: nn.GRU(16, 24, 2), SEQUENCES),
    "loop": (Loop, SEQUENCES),
}


def outputs_of(network, x):
    with paddle.no_grad():
        return [y.numpy() for y in paddle.utils.flatten(network(paddle.to_tensor(x)))]


@pytest.mark.parametrize("name", NETWORKS)
def test_network(name, tmp_path):
    make, shapes = NETWORKS[name]
    paddle.seed(1)
    network = make()
    inputs = [np.random.default_rng(1).standard_normal(shape, "f") for shape in shapes]
    # Running statistics that fit keep the signal alive through random weights.
    for layer in network.sublayers():
        if hasattr(layer, "_momentum"):
            layer._momentum = 0.0
    outputs_of(network, inputs[0])
    network.eval()
    expected = [outputs_of(network, x) for x in inputs]
    of_other_input = outputs_of(network, -inputs[1])

    sizes = [a if a == b else None for a, b in zip(*shapes, strict=True)]
    paddle.jit.save(
        network, str(tmp_path / "m"), [paddle.static.InputSpec(sizes, name="x")]
    )
    model = oarlock.load(tmp_path)
    for x, wanted in zip(inputs, expected, strict=True):
        for ours, theirs in zip(model.run({"x": x}), wanted, strict=True):
            # Rounding grows with depth, and with the size of the result.
            np.testing.assert_allclose(
                ours, theirs, 0, 1e-3 * np.abs(theirs).max(), strict=True
            )
    # Or agreeing would prove nothing.
    change = np.abs(of_other_input[0] - expected[1][0]).max()
    assert change > 1e-2 * np.abs(expected[1][0]).max()
