"""Networks of many families, against ONNX Runtime and OpenVINO."""

import os
import statistics
from contextlib import ExitStack

import numpy as np
from dtypes import start_all, time_and_gain
from engines import OARLOCK, ONNX_RUNTIME, Job
from harness import markdown_row
from networks import EXPORTS, Network, exported, run_script
from speed import TOLERANCE
from workers import worker

TIMM = [
    "convnext_atto",
    "deit_tiny_patch16_224",
    "edgenext_xx_small",
    "efficientformer_l1",
    "efficientnet_b0",
    "ghostnet_100",
    "levit_128s",
    "mixnet_s",
    "mobilevit_xs",
    "poolformer_s12",
    "regnety_004",
    "res2net50_26w_4s",
    "tf_efficientnetv2_b0",
]
TORCHVISION = [
    "densenet121",
    "lraspp_mobilenet_v3_large",
    "mnasnet1_0",
    "resnext50_32x4d",
    "shufflenet_v2_x1_0",
    "squeezenet1_1",
    "swin_t",
]
PUBLISHED = [
    "distilbert",
    "t5_small_encoder",
    "whisper_tiny_encoder",
    "wav2vec2_base",
    "piper_ljspeech",
    "piper_nakdimon",
    "silero_vad",
    "magika",
    "rapidocr_det",
    "rapidocr_rec",
]


def family(name: str) -> Network:
    feeds = EXPORTS / name / "feeds.npz"
    if not feeds.exists():
        run_script("export_family.py", EXPORTS, name)
    return Network(name, (), feeds.with_name("model.onnx"), None, feeds)


def families() -> None:
    print(markdown_row("Network", "1 thread", "2 threads"))
    print(markdown_row(*["---"] * 3))
    gains: dict[int, list[float]] = {1: [], 2: []}
    for name in [*TIMM, *TORCHVISION, *PUBLISHED]:
        cells = []
        for threads, found in gains.items():
            with ExitStack() as stack:
                workers = start_all(stack, Job(family(name), threads))
                ours, theirs = (
                    workers[engine].ask("output") for engine in (OARLOCK, ONNX_RUNTIME)
                )
                limit = TOLERANCE * np.abs(theirs).max()
                np.testing.assert_allclose(ours, theirs, 0, limit, err_msg=name)
                cell, gain = time_and_gain(workers)
            cells.append(cell)
            found.append(gain)
        print(markdown_row(name, *cells), flush=True)
    for title, summary in ("Geometric mean", statistics.geometric_mean), ("Least", min):
        cells = [f"**{summary(found):.2f}x**" for found in gains.values()]
        print(markdown_row(f"**{title}**", *cells))


def cores() -> None:
    """How many times as fast as on one thread, up to twice as many as cores."""
    most = 2 * len(os.sched_getaffinity(0))
    counts = [1 << power for power in range(most.bit_length())]
    print(markdown_row("Network", "Engine", *(f"{n} threads" for n in counts[1:])))
    print(markdown_row(*["---"] * (len(counts) + 1)))
    networks = [exported("ResNet-50", with_paddle=False)]
    networks += map(family, ("efficientnet_b0", "deit_tiny_patch16_224"))
    for network in networks:
        for engine in (OARLOCK, ONNX_RUNTIME):
            times = []
            for threads in counts:
                with worker(engine, Job(network, threads)) as timed:
                    times.append(min(timed.ask("latency_ms") for _ in range(3)))
            gains = (f"{times[0] / time:.2f}x" for time in times[1:])
            print(markdown_row(network.name, engine, *gains), flush=True)
