"""usage: against_pytorch.py PLACE

Times the two networks that PyTorch has too, in turns, in float32 without TF32. On
both sides a run starts and ends with arrays on the host.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers

HERE = Path(__file__).parent
Run = Callable[[], object]


def median_ms(run: Run) -> float:
    for _ in range(3):
        run()
    times: list[float] = []
    while sum(times) < 1:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def replayed(network: Callable[[Any], Any], x: Any, place: str) -> Run:
    fixed_input = x.to(place)
    network(fixed_input)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fixed_output = network(fixed_input)

    def run() -> object:
        fixed_input.copy_(x)
        graph.replay()
        return fixed_output.cpu()

    return run


def compare(name: str, network: Callable[[Any], Any], x: Any, place: str) -> None:
    peers: dict[str, Run] = {"eager": lambda: network(x.to(place)).cpu()}
    if place != "cpu":
        peers["CUDA graph"] = replayed(network, x, place)
    shape = ",".join(map(str, x.shape))
    command = [f"{HERE}/bin/gpu_benchmark", place, f"{HERE}/graphs/{name}.oar", shape]
    for peer, run in peers.items():
        turns = [
            (float(subprocess.check_output(command)), median_ms(run)) for _ in range(5)
        ]
        gain = statistics.median(theirs / ours for ours, theirs in turns)
        print(f"{name}: {gain:.2f} times as fast as PyTorch, {peer}")


@torch.inference_mode()  # type: ignore[untyped-decorator, unused-ignore]
def main(place: str) -> None:
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    resnet = torchvision.models.resnet50().eval().to(place)
    compare("ResNet-50", resnet, torch.rand(1, 3, 224, 224), place)
    sizes = transformers.BertConfig(
        hidden_size=384,
        num_hidden_layers=6,
        num_attention_heads=12,
        intermediate_size=1536,
    )
    bert = transformers.BertModel(sizes, add_pooling_layer=False).eval().to(place)
    tokens = torch.ones(1, 128, dtype=torch.int64)
    compare("all-MiniLM-L6-v2", lambda ids: bert(ids)[0], tokens, place)


if __name__ == "__main__":
    main(sys.argv[1])
