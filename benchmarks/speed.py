"""Whole networks, against the other engines."""

import random
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from chart import write_chart
from engines import ENGINES, OARLOCK, ONNX_RUNTIME, PADDLE, Job
from harness import ROOT, Comparison, markdown_row
from networks import OCR_SIZES, all_networks, elementwise_network, ocr_networks
from workers import Sizes, worker

TURNS = 9
PEERS = [engine for engine in ENGINES if engine != OARLOCK]
# Relative to the largest output.
TOLERANCE = 1e-3

Times = dict[str, list[float]]


def plural(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def take_turns(job: Job) -> Times:
    """Each engine's time in each turn, once their outputs agree."""
    engines = [e for e in ENGINES if e != PADDLE or job.network.paddle]
    with ExitStack() as stack:
        workers = {e: stack.enter_context(worker(e, job)) for e in engines}
        ours = workers[OARLOCK].ask("output")
        for engine, peer in workers.items():
            np.testing.assert_allclose(
                peer.ask("output"),
                ours,
                rtol=0,
                atol=TOLERANCE * np.abs(ours).max(),
                err_msg=f"{engine} disagrees on {job.network.name}",
            )
        turns = [[w.ask("latency_ms") for w in workers.values()] for _ in range(TURNS)]
    return {engine: [turn[i] for turn in turns] for i, engine in enumerate(engines)}


def speedups(times: Times) -> dict[str, float]:
    return {
        peer: statistics.median(np.divide(times[peer], times[OARLOCK]))
        for peer in PEERS
        if peer in times
    }


def speed_table(scratch: Path) -> Iterator[str]:
    yield markdown_row("Workload", "Threads", OARLOCK, *PEERS)
    yield markdown_row(*["---"] * (3 + len(PEERS)))
    networks = list(all_networks())
    charted: dict[str, dict[str, dict[str, float]]] = {}
    for threads in (1, 2):
        results = charted[plural(threads)] = {}
        for network in [*networks, elementwise_network(scratch)]:
            times = take_turns(Job(network, threads))
            gains = speedups(times)
            cells = {e: f"{statistics.median(t):.3g} ms" for e, t in times.items()}
            peers = [
                f"{cells[p]}, {gains[p]:.2f}x" if p in gains else "" for p in PEERS
            ]
            yield markdown_row(network.title, str(threads), cells[OARLOCK], *peers)
            if network in networks:
                results[network.name] = gains
        means = [
            statistics.geometric_mean(gains[peer] for gains in results.values())
            for peer in PEERS
        ]
        yield markdown_row(
            "**Geometric mean of the models**",
            str(threads),
            "",
            *(f"**{mean:.2f}x**" for mean in means),
        )
    if ocr_networks():
        write_chart(charted, ROOT / "docs/speed.svg")


def speed(scratch: Path) -> None:
    """Prints the table and, if it is whole, puts it in the docs."""
    rows = []
    for row in speed_table(scratch):
        print(row, flush=True)
        rows.append(row)
    if ocr_networks():
        page = ROOT / "docs/benchmarks.md"
        mark = "<!-- ./dev bench speed -->"
        before, _, after = page.read_text().split(mark)
        page.write_text("\n".join([before + mark, *rows, mark + after]))


def start(scratch: Path) -> Iterator[Comparison]:
    for network in all_networks():
        turns: dict[str, list[tuple[float, float]]] = {OARLOCK: [], ONNX_RUNTIME: []}
        for _ in range(5):
            for engine, results in turns.items():
                with worker(engine, Job(network, threads=1)) as fresh:
                    results.append(fresh.ask("start_ms_and_peak_mb"))
        for i, (what, unit) in enumerate(
            [("load and first run", "ms"), ("peak", "MB")]
        ):
            ours, theirs = ([turn[i] for turn in side] for side in turns.values())
            yield Comparison(
                f"{network.name}: {what}", unit, ours, theirs, ONNX_RUNTIME
            )


def new_sizes(name: str, count: int) -> Sizes:
    """Around the usual one, and no two in a row alike."""
    height, width = OCR_SIZES[name]
    if name == "ppocr_v3_det":
        sides = range(width // 2, 3 * width // 2, 32)
        return random.sample([(h, w) for h in sides for w in sides], count // 10)
    widths = range(width // 2, 3 * width // 2)
    return [(height, w) for w in random.sample(widths, count)]


def sizes(scratch: Path) -> Iterator[Comparison]:
    random.seed(1)
    for network in ocr_networks():
        for threads in (1, 2):
            job = Job(network, threads, is_fixed=False)
            with ExitStack() as stack:
                workers = {e: stack.enter_context(worker(e, job)) for e in ENGINES}
                turns = [new_sizes(network.name, 80) for _ in range(5)]
                means = [
                    [w.ask("mean_ms_at", t) for w in workers.values()] for t in turns
                ]
            times = dict(zip(ENGINES, map(list, zip(*means, strict=True)), strict=True))
            best = min(PEERS, key=lambda peer: statistics.median(times[peer]))
            what = f"{network.name}: a new size each run, {plural(threads)}"
            yield Comparison(what, "ms", times[OARLOCK], times[best], best)


def growth(scratch: Path) -> Iterator[Comparison]:
    for network in ocr_networks()[2:]:
        with worker(OARLOCK, Job(network, threads=1, is_fixed=False)) as ours:
            early, late = (
                ours.ask("resident_mb_after", runs, range(32, 1281), 4)
                for runs in (200, 9800)
            )
        what = f"{network.name}: memory after 10,000 runs at random sizes"
        yield Comparison(what, "MB", [late], [early], "after 200")
