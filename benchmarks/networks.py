"""The networks of the comparison, each as ONNX and as a Paddle model.

The image classifiers have random weights, on which their speed does not depend.
"""

import os
import subprocess
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from harness import ROOT
from numpy.typing import NDArray

EXPORTS = ROOT / "build/exports/benchmarks"
MINILM = "all-MiniLM-L6-v2"
ELEMENTWISE = "Eight elementwise operators"
OCR_SIZES = {
    "ppocr_mobile_v2_cls": (48, 192),
    "ppocr_v3_det": (640, 640),
    "ppocr_mobile_v2_rec_en": (32, 320),
}
# By their names in both torchvision and paddle.vision.
CLASSIFIERS = {
    "MobileNetV2": "mobilenet_v2",
    "MobileNetV3-Small": "mobilenet_v3_small",
    "ResNet-18": "resnet18",
    "ResNet-50": "resnet50",
}

Feeds = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Network:
    name: str
    # An image's height and width, or a number of tokens or elements.
    size: tuple[int, ...]
    onnx: Path
    paddle: Path | None
    saved_feeds: Path | None = None

    @property
    def title(self) -> str:
        if self.name == ELEMENTWISE:
            return f"{self.name}, {self.size[0] >> 20}M floats"
        if self.name == MINILM:
            return f"{self.name}, {self.size[0]} tokens"
        return f"{self.name}, {'x'.join(map(str, self.size))}"

    @property
    def original(self) -> Path:
        """In the format in which it is published."""
        return self.paddle if self.paddle and self.name in OCR_SIZES else self.onnx

    def feeds(self, size: tuple[int, ...] = ()) -> Feeds:
        if self.saved_feeds:
            return dict(np.load(self.saved_feeds))
        random = np.random.default_rng(1)
        size = size or self.size
        if self.name == ELEMENTWISE:
            return {"x": random.uniform(-1, 1, size).astype(np.float32)}
        if self.name != MINILM:
            return {"x": random.uniform(-1, 1, (1, 3, *size)).astype(np.float32)}
        return {
            "input_ids": random.integers(1000, 20000, (1, *size)),
            "attention_mask": np.ones((1, *size), np.int64),
            "token_type_ids": np.zeros((1, *size), np.int64),
        }


def ocr_networks() -> list[Network]:
    if "OARLOCK_MODELS" not in os.environ:
        print("Skipping PaddleOCR: OARLOCK_MODELS is not set.", file=sys.stderr)
        return []
    folder = Path(os.environ["OARLOCK_MODELS"])
    return [
        Network(
            name,
            size,
            folder / f"onnx-twins/{name}.onnx",
            folder / name / "inference.pdmodel",
        )
        for name, size in OCR_SIZES.items()
    ]


def run_script(name: str, *arguments: str | Path) -> None:
    """In a process of its own, since PyTorch's and Paddle's libraries clash."""
    command = [sys.executable, Path(__file__).with_name(name), *arguments]
    subprocess.run(command, check=True, stdout=sys.stderr)


def exported(name: str, with_paddle: bool = True) -> Network:
    stem = EXPORTS / name
    files = {"onnx": stem / "model.onnx"}
    if with_paddle:
        files["paddle"] = stem / "inference.json"
    for step, made in files.items():
        if not made.exists():
            run_script(f"export_{step}.py", name, stem)
    size = (128,) if name == MINILM else (224, 224)
    return Network(name, size, files["onnx"], files.get("paddle"))


def all_networks() -> Iterable[Network]:
    yield from ocr_networks()
    yield from map(exported, [*CLASSIFIERS, MINILM])


def elementwise_network(folder: Path) -> Network:
    from onnx import parser, save  # Or its memory would count as each engine's.

    count = 8 << 20
    path = folder / "elementwise.onnx"
    text = f"""
        <ir_version: 8, opset_import: ["": 17]>
        chain (float[{count}] x) => (float[{count}] y)
            <float a = {{1.5}}, float b = {{0.25}}, float c = {{0.75}}> {{
            scaled = Mul(x, a)
            shifted = Add(scaled, b)
            gate = Sigmoid(shifted)
            gated = Mul(gate, x)
            lowered = Sub(gated, c)
            size = Abs(lowered)
            capped = Min(size, a)
            y = Add(capped, x)
        }}"""
    save(parser.parse_model(text), path)
    return Network(ELEMENTWISE, (count,), path, None)
