"""What it takes to write an operator, and how fast that then runs."""

import inspect
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import ways
from harness import ROOT, Comparison, in_turns, markdown_row, oarlock_median_ms

TURNS = 5
UNFUSED = """s = elementwise_add(X=x, Y=b)
g, v = split(X=s, axis=1, num=2)
a = silu(X=g)
y = elementwise_mul(X=a, Y=v)"""


def lines_of(way: ways.Way) -> int:
    if way.source is None:
        lines = inspect.getsource(way.build).splitlines()[1:]
    else:
        lines = way.source.read_text().splitlines()
    return sum(
        1 for line in lines if line.strip() and not line.strip().startswith("//")
    )


def answer_of(process: "subprocess.Popen[str]") -> float:
    assert process.stdout is not None
    return float(process.stdout.readline())


def time_us(process: "subprocess.Popen[str]") -> float:
    print(file=process.stdin, flush=True)
    return answer_of(process)


def print_ways() -> None:
    with ExitStack() as stack:
        processes = []
        seconds = []
        for name in ways.WAYS:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            command = [sys.executable, ways.__file__, name, folder]
            pipe = subprocess.PIPE
            process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True)
            processes.append(stack.enter_context(process))
            seconds.append(answer_of(process))
        turns = [[time_us(process) for process in processes] for _ in range(TURNS)]
    print(markdown_row("Way", "Lines", "From edit to result", "A call"))
    print(markdown_row(*["---"] * 4))
    for i, (name, way) in enumerate(ways.WAYS.items()):
        call = statistics.median(turn[i] for turn in turns)
        print(
            markdown_row(
                name, str(lines_of(way)), f"{seconds[i]:.2g} s", f"{call:.0f} µs"
            )
        )


def kernels(scratch: Path) -> Iterator[Comparison]:
    def timer(name: str, dtype: str, ops: str, *options: str) -> "partial[float]":
        program = scratch / f"{name}.oar"
        inputs = f"input x: {dtype}[64, 4096]\ninput b: {dtype}[4096]"
        program.write_text(f"{inputs}\n{ops}\noutput y")
        return partial(oarlock_median_ms, program, "--threads", "1", *options)

    silu = str(ROOT / "examples/one_file/fast_silu_op.cc")
    own = timer("own", "float32", "y = fast_silu(X=x)", "--plugin", silu)
    times = in_turns(own, timer("built_in", "float32", "y = silu(X=x)"))
    yield Comparison("A plugin's silu, in the short form", "ms", *times, "the built-in")
    for dtype in ("float32", "float16", "bfloat16"):
        own = timer(
            "own", dtype, "y = bias_swiglu(X=x, Y=b)", "--plugin", str(ways.OURS)
        )
        times = in_turns(own, timer("built_in", dtype, UNFUSED))
        yield Comparison(f"A plugin's {dtype} SwiGLU", "ms", *times, "built-ins")
