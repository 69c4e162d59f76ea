"""usage: export_paddle.py NAME FOLDER

Writes the network that export_onnx.py has written there as Paddle's own.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from huggingface_hub import hf_hub_download
from networks import CLASSIFIERS, MINILM
from paddle import nn
from paddle.static import InputSpec
from safetensors.numpy import load_file

WIDTH = 384


def classifier(name: str, folder: Path) -> Any:
    network = getattr(paddle.vision.models, CLASSIFIERS[name])()
    theirs = np.load(folder / "weights.npz").values()
    for ours, weights in zip(network.state_dict().values(), theirs, strict=True):
        ours.set_value(weights.T.copy() if weights.ndim == 2 else weights)
    for layer in network.sublayers():
        # Paddle's MobileNetV3 has a slope of 0.2 in its gates, and PyTorch's 1/6.
        if hasattr(layer, "scale_activation"):
            layer.scale_activation = nn.Hardsigmoid()
    return network


class Bert(nn.Layer):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(30522, WIDTH)
        self.positions = nn.Embedding(512, WIDTH)
        self.types = nn.Embedding(2, WIDTH)
        self.norm = nn.LayerNorm(WIDTH, epsilon=1e-12)
        layer = nn.TransformerEncoderLayer(
            WIDTH, 12, 4 * WIDTH, 0.0, "gelu", layer_norm_eps=1e-12
        )
        self.encoder = nn.TransformerEncoder(layer, 6)

    def forward(self, input_ids: Any, attention_mask: Any, token_type_ids: Any) -> Any:
        places = paddle.arange(input_ids.shape[1])
        x = self.words(input_ids) + self.types(token_type_ids) + self.positions(places)
        mask = (attention_mask.astype("float32").unsqueeze([1, 2]) - 1) * 1e9
        return self.encoder(self.norm(x), mask)


def minilm() -> Any:
    network = Bert()
    layers = {
        "embeddings.word_embeddings": network.words,
        "embeddings.position_embeddings": network.positions,
        "embeddings.token_type_embeddings": network.types,
        "embeddings.LayerNorm": network.norm,
    }
    for i, block in enumerate(network.encoder.layers):
        parts = {
            "attention.self.query": block.self_attn.q_proj,
            "attention.self.key": block.self_attn.k_proj,
            "attention.self.value": block.self_attn.v_proj,
            "attention.output.dense": block.self_attn.out_proj,
            "attention.output.LayerNorm": block.norm1,
            "intermediate.dense": block.linear1,
            "output.dense": block.linear2,
            "output.LayerNorm": block.norm2,
        }
        layers |= {f"encoder.layer.{i}.{name}": part for name, part in parts.items()}
    published = hf_hub_download(f"sentence-transformers/{MINILM}", "model.safetensors")
    weights = load_file(published)
    for prefix, layer in layers.items():
        for name, parameter in layer.named_parameters():
            value = weights[f"{prefix}.{name}"]
            parameter.set_value(
                value.T.copy() if isinstance(layer, nn.Linear) else value
            )
    return network


def main(name: str, folder: Path) -> None:
    if name == MINILM:
        network = minilm()
        names = ("input_ids", "attention_mask", "token_type_ids")
        inputs = [InputSpec([1, 128], "int64", name) for name in names]
    else:
        network = classifier(name, folder)
        inputs = [InputSpec([1, 3, 224, 224], "float32", "x")]
    network.eval()
    paddle.jit.save(network, str(folder / "inference"), inputs)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
