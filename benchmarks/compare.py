"""Runs benchmarks, and prints the tables of docs/benchmarks.md."""

import argparse
import tempfile
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

from harness import Comparison


def main() -> None:
    # Not at the top, which each engine's process reads too.
    import authoring
    import compiling
    import decoders
    import dtypes
    import families
    import running
    import speed
    import training

    comparisons: dict[str, Callable[[Path], Iterable[Comparison]]] = {
        "start": speed.start,
        "sizes": speed.sizes,
        "growth": speed.growth,
        "chain": running.chain,
        "python": running.python_call,
        "fill": running.fill,
        "halves": running.halves,
        "training": training.step,
        "eager": training.eager,
        "scaling": compiling.scaling,
        "operators": lambda scratch: chain(
            compiling.operators(scratch), authoring.kernels(scratch)
        ),
    }
    tables = {
        "dtypes": dtypes.dtypes,
        "families": families.families,
        "decoders": decoders.decoders,
        "cores": families.cores,
    }
    known = ["speed", *tables, *comparisons]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}")
    asked = parser.parse_args().names or known
    names = ["speed" if name == "models" else name for name in asked]
    if unknown := set(names) - set(known):
        parser.error(f"no benchmark is named {min(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        if "speed" in names:
            speed.speed(Path(scratch))
        for name in filter(names.__contains__, tables):
            tables[name]()
        if "operators" in names:
            authoring.print_ways()
        if others := [name for name in names if name in comparisons]:
            print("\n| What | Oarlock | Against | Ratio (range) |")
            print("| --- | --- | --- | --- |")
        for name in others:
            for comparison in comparisons[name](Path(scratch)):
                print(comparison.row(), flush=True)


if __name__ == "__main__":
    main()
