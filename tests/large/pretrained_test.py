"""Pretrained models from Hugging Face give what ONNX Runtime does."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download

import oarlock

EXPORTS = Path(__file__).parents[2] / "build/exports"
RANDOM = np.random.default_rng(1)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def tokens(*shape):
    return RANDOM.integers(1000, 20000, shape)


def assert_matches(path, *all_feeds):
    model = oarlock.load(path)
    session = onnxruntime.InferenceSession(path)
    for feeds in all_feeds:
        for ours, theirs in zip(
            model.run(feeds), session.run(None, feeds), strict=True
        ):
            tolerance = 1e-4 * max(1, np.abs(theirs).max())
            print(
                f"{Path(path).name}: worst difference {np.abs(ours - theirs).max():.1e}"
            )
            np.testing.assert_allclose(ours, theirs, 0, tolerance, strict=True)


def test_minilm_as_published():
    def feeds(*shape):
        mask = np.ones(shape, np.int64)
        mask[0, -3:] = 0
        return {
            "input_ids": tokens(*shape),
            "attention_mask": mask,
            "token_type_ids": 0 * mask,
        }

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    assert_matches(path, feeds(1, 128), feeds(3, 9))


def test_kokoro_without_its_phases():
    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    model = onnx.load(path)
    # Those of quiet bins are rounding noise. The magnitudes take their place.
    [join] = [n for n in model.graph.node if n.name.endswith("generator/Concat_3")]
    join.input[1] = join.input[0]
    content = model.SerializeToString()
    feeds = {
        "input_ids": np.array([[0, *range(43, 57), 0]]),
        "style": np.random.default_rng(1).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.float32([1]),
    }
    [ours] = oarlock.load(content).run(feeds)
    [theirs] = onnxruntime.InferenceSession(content).run(None, feeds)
    # Its sines have arguments near 10,000, which float32 holds to 1e-3.
    assert np.linalg.norm(ours - theirs) < 1e-2 * np.linalg.norm(theirs)


class FirstOutput(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x):
        return self.network(x)[0]


def classifier(name):
    return transformers.AutoModelForImageClassification.from_pretrained(name)


# How to get each, two inputs, and the axes in which they may differ.
NETWORKS = {
    "resnet-50": (
        lambda: classifier("microsoft/resnet-50"),
        [normal(2, 3, 224, 224), normal(1, 3, 160, 192)],
        [0, 2, 3],
    ),
    "vit": (
        lambda: classifier("google/vit-base-patch16-224"),
        [normal(2, 3, 224, 224), normal(1, 3, 224, 224)],
        [0],
    ),
    "distilgpt2": (
        lambda: transformers.AutoModelForCausalLM.from_pretrained(
            "distilbert/distilgpt2", use_cache=False
        ),
        [tokens(2, 7), tokens(1, 20)],
        [0, 1],
    ),
    "whisper-tiny-encoder": (
        lambda: transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder,
        [normal(2, 80, 3000), normal(1, 80, 3000)],
        [0],
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_exported_by_pytorch(name):
    load, inputs, free_axes = NETWORKS[name]
    path = EXPORTS / f"{name}.onnx"
    if not path.exists():
        EXPORTS.mkdir(parents=True, exist_ok=True)
        shapes = {"x": dict.fromkeys(free_axes, torch.export.Dim.AUTO)}
        example = (torch.from_numpy(inputs[0]),)
        torch.onnx.export(
            FirstOutput(load()).eval(),
            example,
            path,
            input_names=["x"],
            dynamic_shapes=shapes,
        )
    assert_matches(path, *({"x": x} for x in inputs))
