"""Trains a small convolutional network on Fashion-MNIST, and saves it.

The data is Zalando Research's, and Debian has it as dataset-fashion-mnist.
"""

import argparse
import gzip
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import oarlock
from oarlock import ops

Array = NDArray[Any]
# A Var or a Tensor: the same code builds a program, or runs at once.
Value = Any

BATCH = 64
LEARNING_RATE = 3e-3


def first_weights(rng: np.random.Generator) -> dict[str, Array]:
    shapes = {
        "conv1": (16, 1, 3, 3),
        "conv2": (32, 16, 3, 3),
        "hidden": (128, 32 * 7 * 7),
        "classes": (10, 128),
    }
    weights = {}
    for name, shape in shapes.items():
        deviation = np.sqrt(2 / np.prod(shape[1:]))
        weights[name] = rng.normal(0, deviation, shape).astype(np.float32)
        weights[f"{name}_bias"] = np.zeros(shape[0], np.float32)
    return weights


def logits_of(images: Value, weights: Mapping[str, Value]) -> Value:
    def dense(x: Value, name: str) -> Value:
        return ops.matmul_v2(x, weights[name], trans_y=True) + weights[f"{name}_bias"]

    x = images
    for name in ("conv1", "conv2"):
        x = ops.conv2d(x, weights[name], weights[f"{name}_bias"], paddings=[1, 1])
        x = ops.pool2d(ops.relu(x), pooling_type="max", ksize=[2, 2], strides=[2, 2])
    x = ops.flatten_contiguous_range(x, start_axis=1, stop_axis=3)
    return dense(ops.relu(dense(x, "hidden")), "classes")


def loss_of(logits: Value, labels: Value) -> Value:
    return ops.mean(ops.softmax_with_cross_entropy(logits, labels))


def make_trainer(
    weights: Mapping[str, Array], threads: int | None = None
) -> oarlock.Trainer:
    program = oarlock.Program()
    images = program.input("images", "float32", ["batch", 1, 28, 28])
    labels = program.input("labels", "int64", ["batch"])
    logits = logits_of(
        images, {name: program.parameter(name, w) for name, w in weights.items()}
    )
    program.output(ops.arg_max(logits, axis=1))
    loss = loss_of(logits, labels)
    return oarlock.Trainer(
        program,
        loss,
        "adamw",
        LEARNING_RATE,
        executor=oarlock.Executor(threads=threads),
    )


def read(folder: Path, part: str) -> tuple[Array, Array]:
    """The images and labels of "train" or "t10k"."""

    def after_header(name: str, size: int) -> Array:
        packed = (folder / f"{part}-{name}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=size)

    images = after_header("images-idx3", 16).reshape(-1, 1, 28, 28)
    return images / np.float32(255), after_header("labels-idx1", 8).astype(np.int64)


def train(
    trainer: oarlock.Trainer, images: Array, labels: Array, batches: Sequence[Array]
) -> Iterator[float]:
    """Yields each step's loss. The learning rate falls to zero along a line."""
    for step, rows in enumerate(batches):
        trainer.learning_rate = LEARNING_RATE * (1 - step / len(batches))
        loss, _ = trainer.step({"images": images[rows], "labels": labels[rows]})
        yield loss.item()


def show_progress(losses: Iterator[float], steps: int) -> None:
    recent = []
    for step, loss in enumerate(losses, 1):
        recent.append(loss)
        if step % 25 == 0 or step == steps:
            bar = "#" * (40 * step // steps)
            line = f"\r[{bar:40}] step {step}/{steps}, loss {np.mean(recent):.3f}"
            print(line, end="\n" * (step == steps), file=sys.stderr, flush=True)
            recent.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="a folder for the model")
    parser.add_argument(
        "--data", type=Path, default="/usr/share/datasets/fashion-mnist"
    )
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.epochs < 1:
        parser.error("--epochs must be at least 1")
    try:
        images, labels = read(arguments.data, "train")
        test_images, test_labels = read(arguments.data, "t10k")
    except FileNotFoundError as error:
        sys.exit(
            f"{error}\nInstall dataset-fashion-mnist, or name a folder with --data."
        )
    folder = arguments.output
    folder.mkdir(parents=True, exist_ok=True)

    rng = np.random.default_rng(0)
    trainer = make_trainer(first_weights(rng))
    order = np.concatenate(
        [rng.permutation(len(images)) for _ in range(arguments.epochs)]
    )
    batches = np.array_split(order, range(BATCH, len(order), BATCH))
    show_progress(train(trainer, images, labels, batches), len(batches))

    trained = trainer.export()
    [predictions] = oarlock.Executor().run(trained, {"images": test_images})
    print(f"test accuracy: {np.mean(predictions == test_labels):.2%}")
    trained.save(folder / "model.oar")
    np.save(folder / "images.npy", test_images)
    np.save(folder / "predictions.npy", predictions)
    print(
        f"Predict again: oarlock run {folder}/model.oar -i images={folder}/images.npy"
    )


if __name__ == "__main__":
    main()
