"""From the same weights and batches, training follows PyTorch's."""

import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numpy.testing import assert_allclose

import oarlock
from oarlock import ops

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "examples"), str(ROOT / "benchmarks")]
import fashion_mnist  # noqa: E402
from pytorch_network import TorchTrainer  # noqa: E402

STEPS = 50
RATE = 1e-3


def as_program(loss_of, weights, batches):
    program = oarlock.Program()
    x, labels = (
        program.input(name, array.dtype, ["batch", *array.shape[1:]])
        for name, array in zip(("x", "labels"), batches[0], strict=True)
    )
    parameters = {name: program.parameter(name, w) for name, w in weights.items()}
    trainer = oarlock.Trainer(program, loss_of(x, labels, parameters), "adamw", RATE)
    return [trainer.step({"x": x, "labels": y})[0].item() for x, y in batches]


def eagerly(loss_of, weights, batches):
    parameters = {
        k: oarlock.to_tensor(w, stop_gradient=False) for k, w in weights.items()
    }
    states = {
        name: [w * 0, w * 0, np.array([0.9], w.dtype), np.array([0.999], w.dtype)]
        for name, w in weights.items()
    }
    losses = []
    for x, labels in batches:
        loss = loss_of(oarlock.to_tensor(x), oarlock.to_tensor(labels), parameters)
        loss.backward()
        losses.append(loss.item())
        for name, w in parameters.items():
            updated, *states[name] = ops.adamw(
                w, w.grad, np.float64([RATE]), *states[name]
            )
            w.set_value(updated)
            w.clear_grad()
    return losses


modes = pytest.mark.parametrize("train", [as_program, eagerly])


# Adam divides by the root of a gradient's square, so where that is near zero, and at
# the kinks of relu, float32's rounding grows. float64 shows that nothing else differs.
@modes
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float32", 1e-3), ("float64", 1e-10)]
)
def test_fashion_mnist(train, dtype, tolerance):
    images, labels = fashion_mnist.read(
        Path("/usr/share/datasets/fashion-mnist"), "t10k"
    )
    rows = np.arange(STEPS * 64).reshape(STEPS, 64)
    batches = list(zip(images[rows].astype(dtype), labels[rows], strict=True))
    first = fashion_mnist.first_weights(np.random.default_rng(0))
    weights = {name: w.astype(dtype) for name, w in first.items()}

    def loss_of(x, labels, w):
        return fashion_mnist.loss_of(fashion_mnist.logits_of(x, w), labels)

    peer = TorchTrainer(weights, RATE)
    expected = [peer.step(*batch) for batch in batches]
    assert_allclose(train(loss_of, weights, batches), expected, rtol=tolerance)


def attention_loss(tokens, labels, w):
    x = ops.layer_norm(
        ops.lookup_table_v2(w["table"], tokens),
        w["gain"],
        w["shift"],
        begin_norm_axis=2,
    )
    shares = ops.softmax(ops.matmul_v2(x @ w["query"], x, trans_y=True) / 4)
    x = ops.reduce_mean(ops.gelu(x + shares @ x), dim=[1])
    x = ops.batch_norm(
        x, w["gain"], w["shift"], np.zeros(16), np.ones(16), is_test=False
    )
    return ops.mean(ops.softmax_with_cross_entropy(x, labels))


def attention_loss_in_torch(tokens, labels, w):
    x = F.layer_norm(
        w["table"][tokens], [16], w["gain"], w["shift"], eps=np.float32(1e-5)
    )
    x = F.gelu(x + (x @ w["query"] @ x.mT / 4).softmax(-1) @ x).mean(1)
    x = F.batch_norm(
        x, None, None, w["gain"], w["shift"], training=True, eps=np.float32(1e-5)
    )
    return F.cross_entropy(x, labels)


@modes
def test_embedding_attention_and_norms(train):
    rng = np.random.default_rng(0)
    shapes = {"table": (30, 16), "query": (16, 16), "gain": 16, "shift": 16}
    weights = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    batches = [
        (rng.integers(0, 30, (8, 5)), rng.integers(0, 16, 8)) for _ in range(STEPS)
    ]
    peers = {name: torch.tensor(w, requires_grad=True) for name, w in weights.items()}
    optimizer = torch.optim.AdamW(peers.values(), RATE)
    expected = []
    for batch in batches:
        optimizer.zero_grad()
        loss = attention_loss_in_torch(*map(torch.tensor, batch), peers)
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    assert_allclose(train(attention_loss, weights, batches), expected, rtol=1e-10)
