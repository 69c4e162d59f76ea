"""Quantised, float16 and fused models, against ONNX Runtime and OpenVINO."""

import dataclasses
import statistics
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import numpy as np
from engines import OARLOCK, ONNX_RUNTIME, OPENVINO, Job
from harness import markdown_row
from networks import MINILM, Network, exported, run_script
from numpy.typing import NDArray
from workers import Worker, worker

TURNS = 3
VARIANTS = {
    MINILM: ["quantized", "fused_int8", "fp16", "q4", "q4_qdq", "fused", "extended"],
    "ResNet-18": ["extended", "dynamic", "qdq", "qoperator"],
    "MobileNetV2": ["qdq", "qoperator", "fp16"],
    "ResNet-50": ["qdq_default", "qdq_per_channel"],
    "MobileNetV3-Small": ["qdq_default"],
}


def variant_of(original: Network, variant: str) -> Network:
    path = original.onnx.with_name(f"{variant}.onnx")
    if not path.exists():
        run_script("export_variant.py", variant, original.onnx, path)
    return dataclasses.replace(original, onnx=path)


def start_all(stack: ExitStack, job: Job) -> dict[str, Worker]:
    workers = {e: stack.enter_context(worker(e, job)) for e in (OARLOCK, ONNX_RUNTIME)}
    try:
        workers[OPENVINO] = stack.enter_context(worker(OPENVINO, job))
    except (ConnectionError, EOFError):
        print(f"{OPENVINO} does not run {job.network.onnx}.", file=sys.stderr)
    return workers


def time_and_gain(workers: dict[str, Worker]) -> tuple[str, float]:
    """A table's cell, and the ratio in it: over the fastest peer."""
    turns = [[w.ask("latency_ms") for w in workers.values()] for _ in range(TURNS)]
    times = dict(zip(workers, np.transpose(turns), strict=True))
    ours = times.pop(OARLOCK)
    best = min(times, key=lambda peer: statistics.median(times[peer]))
    gain = statistics.median(times[best] / ours)
    return f"{statistics.median(ours):.3g} ms, {gain:.2f}x {best}", gain


def rows_of(name: str) -> Iterator[str]:
    original = exported(name, with_paddle=False)
    with worker(ONNX_RUNTIME, Job(original, threads=1)) as reference:
        exact: NDArray[Any] = reference.ask("output")
    for variant in VARIANTS[name]:
        network = variant_of(original, variant)
        cells: list[str] = []
        for threads in (2, 1):
            with ExitStack() as stack:
                workers = start_all(stack, Job(network, threads))
                pair = [workers[OARLOCK], workers[ONNX_RUNTIME]]
                errors = [
                    float(
                        np.linalg.norm(w.ask("output") - exact) / np.linalg.norm(exact)
                    )
                    for w in pair
                ]
                peaks = [w.ask("start_ms_and_peak_mb")[1] for w in pair]
                cells.insert(0, time_and_gain(workers)[0])
        yield markdown_row(
            f"{name}, {variant}",
            *cells,
            "{:.2g}, {:.2g}".format(*errors),
            "{:.0f}, {:.0f}".format(*peaks),
        )


def dtypes() -> None:
    print(markdown_row("Model", "1 thread", "2 threads", "Error", "Peak MB"))
    print(markdown_row(*["---"] * 5))
    for name in VARIANTS:
        for row in rows_of(name):
            print(row, flush=True)
