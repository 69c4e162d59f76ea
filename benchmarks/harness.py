"""What the benchmarks share: taking turns, and calling the command."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
OARLOCK = os.environ.get("OARLOCK_BIN", str(ROOT / "build/release/bin/oarlock"))
SECONDS_PER_TURN = 1.0


def markdown_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


@dataclass(frozen=True)
class Comparison:
    """Two measurements of one thing, one of each for every turn."""

    what: str
    unit: str
    ours: list[float]
    other: list[float]
    other_name: str

    def row(self) -> str:
        ratios = [a / b for a, b in zip(self.ours, self.other, strict=True)]
        cells = [
            self.what,
            f"{statistics.median(self.ours):.3g} {self.unit}",
            f"{statistics.median(self.other):.3g} {self.unit}, {self.other_name}",
            f"{statistics.median(ratios):.3g} ({min(ratios):.3g} to {max(ratios):.3g})",
        ]
        return markdown_row(*cells)


def in_turns(
    ours: Callable[[], float], other: Callable[[], float], turns: int = 5
) -> tuple[list[float], list[float]]:
    """Alternates, so that a slow spell of the machine falls on both."""
    pairs = [(ours(), other()) for _ in range(turns)]
    return [a for a, _ in pairs], [b for _, b in pairs]


def median_ms(run: Callable[[], object], seconds: float = SECONDS_PER_TURN) -> float:
    """Times a peer as `oarlock bench` times a program."""
    for _ in range(3):
        run()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def oarlock_median_ms(program: Path, *options: str) -> float:
    command = [OARLOCK, "bench", str(program), "--json", *options]
    report = subprocess.check_output([*command, "--seconds", str(SECONDS_PER_TURN)])
    return float(json.loads(report)["median_ms"])


def write_chain_of_adds(length: int, folder: Path) -> Path:
    lines = ["input v0: float32[4]", "input y: float32[4]"]
    lines += [f"v{i + 1} = elementwise_add(X=v{i}, Y=y)" for i in range(length)]
    path = folder / f"chain_{length}.oar"
    path.write_text("\n".join([*lines, f"output v{length}"]))
    return path
