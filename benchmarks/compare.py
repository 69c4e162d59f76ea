"""Runs benchmarks, and prints the table of docs/benchmarks.md."""

import argparse
import tempfile
from pathlib import Path

import compiling
import running

BENCHMARKS = {
    "models": running.models,
    "chain": running.chain,
    "python": running.python_call,
    "fill": running.fill,
    "scaling": compiling.scaling,
    "operators": compiling.operators,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}")
    names = parser.parse_args().names or BENCHMARKS
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"no benchmark is named {min(unknown)}")
    print("| What | Oarlock | Against | Ratio (range) |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            for comparison in BENCHMARKS[name](Path(scratch)):
                print(comparison.row(), flush=True)


if __name__ == "__main__":
    main()
