"""Runs each engine in a process of its own, which is stopped between its turns.

So every engine may keep its threads spinning, and none takes a core from another.
"""

import multiprocessing
import os
import random
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from engines import Job, Run, loaders
from harness import median_ms
from networks import Feeds
from numpy.typing import NDArray

Sizes = list[tuple[int, ...]]


def megabytes(field: str) -> float:
    """VmRSS or VmHWM of this process."""
    status = Path("/proc/self/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


class Measurements:
    """What a worker can be asked for."""

    def __init__(self, engine: str, job: Job) -> None:
        self._job = job
        self._feeds = job.network.feeds()
        ways = loaders(engine)
        start = time.perf_counter()
        self._run = ways[0](job)
        self._run(self._feeds)
        self._start_ms = 1000 * (time.perf_counter() - start)
        if len(ways) > 1:
            self._run = min(
                [self._run, *(load(job) for load in ways[1:])], key=self._time
            )

    def _time(self, run: Run) -> float:
        return median_ms(partial(run, self._feeds), seconds=0.3)

    def output(self) -> NDArray[Any]:
        return self._run(self._feeds)

    def latency_ms(self) -> float:
        return self._time(self._run)

    def start_ms_and_peak_mb(self) -> tuple[float, float]:
        for _ in range(3):
            self._run(self._feeds)
        return self._start_ms, megabytes("VmHWM")

    def mean_ms_at(self, sizes: Sizes) -> float:
        all_feeds = [self._job.network.feeds(size) for size in sizes]
        start = time.perf_counter()
        for feeds in all_feeds:
            self._run(feeds)
        return 1000 * (time.perf_counter() - start) / len(sizes)

    def resident_mb_after(self, runs: int, widths: range, threads: int) -> float:
        """Each thread starts at the largest size."""
        height = self._job.network.size[0]
        (largest,) = self._job.network.feeds((height, widths[-1])).values()

        def cropped(width: int) -> Feeds:
            return {"x": largest[..., :width].copy()}

        def work(_: int) -> None:
            for width in [widths[-1], *random.choices(widths, k=runs // threads - 1)]:
                self._run(cropped(width))

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(work, range(threads)))
        return megabytes("VmRSS")


def serve(kind: type, engine: str, job: Job, pipe: Connection) -> None:
    os.dup2(2, 1)  # The tables go to stdout.
    measurements = kind(engine, job)
    while True:
        name, arguments = pipe.recv()
        pipe.send(getattr(measurements, name)(*arguments))


class Worker:
    def __init__(self, pid: int, pipe: Connection) -> None:
        self._pid = pid
        self._pipe = pipe

    def ask(self, name: str, *arguments: object) -> Any:
        """Calls that method of its measurements."""
        os.kill(self._pid, signal.SIGCONT)
        self._pipe.send((name, arguments))
        answer = self._pipe.recv()
        os.kill(self._pid, signal.SIGSTOP)
        return answer


@contextmanager
def worker(engine: str, job: Job, kind: type = Measurements) -> Iterator[Worker]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=serve, args=(kind, engine, job, theirs))
    process.start()
    theirs.close()
    assert process.pid is not None
    try:
        started = Worker(process.pid, ours)
        started.ask("output")
        yield started
    finally:
        process.kill()
        process.join()
