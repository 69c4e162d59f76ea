"""How long programs and operators take to compile."""

import importlib.metadata
import json
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from harness import OARLOCK, ROOT, Comparison, in_turns, write_chain_of_adds


def compile_ms(program: Path) -> float:
    report = subprocess.check_output([OARLOCK, "bench", program, "--runs=1", "--json"])
    return float(json.loads(report)["compile_ms"])


def peak_mb(program: Path) -> float:
    # A child of this process would inherit its peak, so a small one measures.
    command = ["time", "-f", "%M", OARLOCK, "bench", str(program), "--runs=1"]
    return int(subprocess.run(command, capture_output=True, check=True).stderr) / 1024


def scaling(scratch: Path) -> Iterator[Comparison]:
    empty, small, large = (
        write_chain_of_adds(length, scratch) for length in (1, 10_000, 100_000)
    )
    times = in_turns(lambda: compile_ms(large), lambda: compile_ms(small))
    yield Comparison("Compiling 100,000 operators", "ms", *times, "10,000 operators")
    floor = peak_mb(empty)
    peaks = in_turns(lambda: peak_mb(large) - floor, lambda: peak_mb(small) - floor)
    yield Comparison("Peak memory for that", "MB", *peaks, "10,000 operators")


def compiler_seconds(source: Path, include: Path, scratch: Path) -> float:
    options = ["-std=c++20", "-O2", "-fPIC", "-c", "-o", str(scratch / "operator.o")]
    start = time.perf_counter()
    subprocess.run(["c++", *options, f"-I{include}", source], check=True)
    return time.perf_counter() - start


def operators(scratch: Path) -> Iterator[Comparison]:
    torch = importlib.metadata.distribution("torch").locate_file("torch/include")
    for example, name in [
        ("fit_length", "fit_length"),
        ("embedding", "squared_difference"),
    ]:
        ours = ROOT / "examples" / example / f"{name}_op.cc"
        theirs = ROOT / "benchmarks" / "aten" / f"{name}.cpp"
        times = in_turns(
            partial(compiler_seconds, ours, ROOT, scratch),
            partial(compiler_seconds, theirs, Path(str(torch)), scratch),
            turns=3,
        )
        yield Comparison(f"Compiling the operator `{name}`", "s", *times, "ATen")
