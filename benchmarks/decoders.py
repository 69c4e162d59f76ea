"""Greedy decoding with SmolLM2, against ONNX Runtime."""

import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import numpy as np
from engines import OARLOCK, ONNX_RUNTIME, Job
from harness import markdown_row
from networks import EXPORTS, Feeds, Network, run_script
from workers import megabytes, worker

TURNS = 3
STEPS = 24
SHORT, LONG = 32, 800
VARIANTS = ["fp32", "int8", "q4", "genai_fp32", "genai_int4"]
HEADS, HEAD_SIZE, VOCABULARY = 3, 64, 49152
CACHE = {
    f"present.{layer}.{part}": f"past_key_values.{layer}.{part}"
    for layer in range(30)
    for part in ("key", "value")
}

# Gives the logits. Its second argument says whether a new text starts.
Step = Callable[[Feeds, bool], Any]


def empty_cache() -> Feeds:
    shape = (1, HEADS, 0, HEAD_SIZE)
    return {name: np.zeros(shape, np.float32) for name in CACHE.values()}


def oarlock_step(job: Job) -> Step:
    import oarlock

    stream = oarlock.load(job.network.onnx, threads=job.threads).stream(CACHE)
    return lambda feeds, starts: stream.run(feeds | empty_cache() if starts else feeds)[
        0
    ]


def onnx_runtime_step(job: Job) -> Step:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = ort.InferenceSession(job.network.onnx, options)
    if "genai" in job.network.name:
        return in_shared_buffers(ort, session)
    cache: Feeds = {}

    def step(feeds: Feeds, starts: bool) -> Any:
        past = empty_cache() if starts else cache
        logits, *present = session.run(["logits", *CACHE], feeds | past)
        cache.update(zip(CACHE.values(), present, strict=True))
        return logits

    return step


def in_shared_buffers(ort: Any, session: Any) -> Step:
    """GroupQueryAttention is fastest if the past and the present are one buffer."""
    binding = session.io_binding()
    shape = (1, HEADS, LONG + STEPS, HEAD_SIZE)
    for present, past in CACHE.items():
        value = ort.OrtValue.ortvalue_from_shape_and_type(shape, np.float32)
        binding.bind_ortvalue_input(past, value)
        binding.bind_ortvalue_output(present, value)

    def step(feeds: Feeds, _: bool) -> Any:
        for name, array in feeds.items():
            binding.bind_cpu_input(name, array)
        logits = np.empty((*feeds["input_ids"].shape, VOCABULARY), np.float32)
        binding.bind_ortvalue_output("logits", ort.OrtValue.ortvalue_from_numpy(logits))
        session.run_with_iobinding(binding)
        return logits

    return step


class Decoding:
    """What a worker can be asked for."""

    def __init__(self, engine: str, job: Job) -> None:
        self._step = (oarlock_step if engine == OARLOCK else onnx_runtime_step)(job)
        self._takes_positions = "genai" not in job.network.name

    def _generate(self, length: int) -> tuple[list[int], list[float]]:
        tokens = np.random.default_rng(1).integers(100, 20000, length).tolist()
        times, seen = [], 0
        for _ in range(STEPS):
            feeds = {
                "input_ids": np.array([tokens[seen:]]),
                "attention_mask": np.ones((1, len(tokens)), np.int64),
            }
            if self._takes_positions:
                feeds["position_ids"] = np.arange(seen, len(tokens))[None]
            start = time.perf_counter()
            logits = self._step(feeds, seen == 0)
            times.append(1000 * (time.perf_counter() - start))
            seen = len(tokens)
            tokens.append(int(logits[0, -1].argmax()))
        return tokens[length:], times

    def output(self) -> list[int]:
        return self._generate(SHORT)[0]

    def times_ms(self) -> list[float]:
        """Of an early step, of a late one, and of the long prompt."""
        early, late = self._generate(SHORT)[1], self._generate(LONG)[1]
        return [statistics.median(early[1:]), statistics.median(late[1:]), late[0]]

    def peak_mb(self) -> float:
        return megabytes("VmHWM")


def decoder(variant: str) -> Network:
    path = EXPORTS / f"smollm2_{variant}/model.onnx"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        if variant in ("int8", "q4"):
            tool = {"int8": "dynamic_signed", "q4": "q4"}[variant]
            run_script("export_variant.py", tool, decoder("fp32").onnx, path)
        else:
            run_script("export_decoder.py", variant, path)
    return Network(variant, (), path, None)


def row_of(variant: str, threads: int) -> str:
    job = Job(decoder(variant), threads)
    with ExitStack() as stack:
        pair = [
            stack.enter_context(worker(engine, job, Decoding))
            for engine in (OARLOCK, ONNX_RUNTIME)
        ]
        if "fp32" in variant:
            np.testing.assert_array_equal(*(side.ask("output") for side in pair))
        turns = np.array([[s.ask("times_ms") for s in pair] for _ in range(TURNS)])
        peaks = "{:.0f}, {:.0f}".format(*(side.ask("peak_mb") for side in pair))
    ours = np.median(turns[:, 0], axis=0)
    gains = np.median(turns[:, 1] / turns[:, 0], axis=0)
    cells = (f"{ms:.4g} ms, {gain:.2f}x" for ms, gain in zip(ours, gains, strict=True))
    return markdown_row(variant, str(threads), *cells, peaks)


def decoders() -> None:
    titles = [f"A step after {SHORT}", f"After {LONG}", f"A prompt of {LONG}"]
    print(markdown_row("SmolLM2-135M", "Threads", *titles, "Peak MB"))
    print(markdown_row(*["---"] * 6))
    for variant in VARIANTS:
        for threads in (1, 2):
            print(row_of(variant, threads), flush=True)
