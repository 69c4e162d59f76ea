"""usage: export_decoder.py fp32|genai_fp32|genai_int4 FOLDER/model.onnx

Writes SmolLM2, as PyTorch traces it or as ONNX Runtime GenAI builds it.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from decoders import CACHE, HEAD_SIZE, HEADS
from huggingface_hub import hf_hub_download

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


class WithFlatCache(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    def __init__(self) -> None:
        super().__init__()
        self.decoder = transformers.AutoModelForCausalLM.from_pretrained(
            REPOSITORY, attn_implementation="eager", dtype=torch.float32
        )

    def forward(self, tokens: Any, present: Any, positions: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
        # The library's own mask does not survive tracing.
        is_later = torch.arange(present.shape[1]) > positions[:, None, :, None]
        is_hidden = is_later | (present[:, None, None] == 0)
        mask = torch.zeros(()).masked_fill(is_hidden, torch.finfo().min)
        result = self.decoder(tokens, mask, positions, cache, use_cache=True)
        grown = [(layer.keys, layer.values) for layer in cache.layers]
        return result.logits, *sum(grown, ())


def trace(path: Path) -> None:
    new = {0: "batch", 1: "new"}
    inputs = {
        "input_ids": new,
        "attention_mask": {0: "batch", 1: "all"},
        "position_ids": new,
        **{name: {0: "batch", 2: "old"} for name in CACHE.values()},
    }
    outputs = {"logits": new, **{name: {0: "batch", 2: "all"} for name in CACHE}}
    sample = [torch.tensor([row]) for row in ([7, 8], [1] * 6, [4, 5])]
    sample += [torch.zeros(1, HEADS, 4, HEAD_SIZE) for _ in CACHE]
    with torch.no_grad():
        torch.onnx.export(
            WithFlatCache().eval(),
            tuple(sample),
            path,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=inputs | outputs,
            opset_version=17,
            dynamo=False,
        )


def build(precision: str, folder: Path) -> None:
    names = ["config.json", "model.safetensors", "tokenizer.json"]
    for name in [*names, "tokenizer_config.json"]:
        source = Path(hf_hub_download(REPOSITORY, name)).parent
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
    options = {"-i": source, "-o": folder, "-c": folder, "-p": precision, "-e": "cpu"}
    words = [str(word) for option in options.items() for word in option]
    subprocess.run([*builder, *words, "--extra_options", "hf_token=false"], check=True)


if __name__ == "__main__":
    variant, target = sys.argv[1], Path(sys.argv[2])
    if variant == "fp32":
        trace(target)
    else:
        build(variant.removeprefix("genai_"), target.parent)
