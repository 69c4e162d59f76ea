"""Training steps and eager calls, against PyTorch."""

import sys
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import ROOT, Comparison, in_turns, median_ms
from pytorch_network import TorchTrainer

import oarlock

sys.path.append(str(ROOT / "examples"))
import fashion_mnist


def step(_: Path) -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    weights = fashion_mnist.first_weights(rng)
    images = rng.random((fashion_mnist.BATCH, 1, 28, 28), np.float32)
    labels = rng.integers(0, 10, fashion_mnist.BATCH)

    def ours(threads: int) -> float:
        trainer = fashion_mnist.make_trainer(weights, threads)
        return median_ms(lambda: trainer.step({"images": images, "labels": labels}))

    def theirs(channels_last: bool) -> float:
        trainer = TorchTrainer(weights, fashion_mnist.LEARNING_RATE, channels_last)
        return median_ms(lambda: trainer.step(images, labels))

    for threads in (1, 2):
        torch.set_num_threads(threads)
        times = in_turns(
            partial(ours, threads), lambda: min(theirs(False), theirs(True))
        )
        what = f"A Fashion-MNIST training step, {threads} thread{'s' * (threads > 1)}"
        yield Comparison(what, "ms", *times, "PyTorch")


def microseconds(statement: str, names: dict[str, object]) -> float:
    calls = 20_000
    return min(timeit.repeat(statement, globals=names, number=calls)) / calls * 1e6


def eager(_: Path) -> Iterator[Comparison]:
    values = np.ones((2, 2), np.float32)
    ours = {
        "x": oarlock.to_tensor(values),
        "w": oarlock.to_tensor(values, stop_gradient=False),
        "ops": oarlock.ops,
    }
    theirs = {
        "x": torch.tensor(values),
        "w": torch.tensor(values, requires_grad=True),
        "torch": torch,
    }
    for statement, peers, note in [
        ("x + x", "x + x", ""),
        ("ops.relu(x)", "torch.relu(x)", ""),
        ("ops.softmax(x, axis=0)", "torch.softmax(x, dim=0)", ""),
        ("x * w", "x * w", ", on the tape"),
    ]:
        times = in_turns(
            partial(microseconds, statement, ours), partial(microseconds, peers, theirs)
        )
        yield Comparison(f"Eager `{statement}` of 2x2{note}", "µs", *times, "PyTorch")
