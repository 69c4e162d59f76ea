"""Whole calls of published packages, with and without the drop-ins."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Comparison, in_turns
from package_calls import CALLS

NAMES = [n for n in CALLS if n != "rapidocr_paddle" or "OARLOCK_MODELS" in os.environ]


def call(name: str, on_oarlock: bool, seconds: float = 0) -> dict[str, Any]:
    python = [sys.executable, *["-m", "oarlock.dropin"] * on_oarlock]
    script = Path(__file__).with_name("package_calls.py")
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "call.npz")
        subprocess.run(
            [*python, script, name, saved, str(seconds)],
            check=True,
            stdout=sys.stderr.fileno(),
            env=os.environ | {"TMPDIR": folder},
        )
        return dict(np.load(saved))


def milliseconds(name: str, on_oarlock: bool) -> float:
    return float(call(name, on_oarlock, seconds=1)["ms"])


if __name__ == "__main__":
    for name in NAMES:
        sides = (partial(milliseconds, name, ours) for ours in (True, False))
        times = in_turns(next(sides), next(sides), turns=3)
        print(Comparison(name, "ms", *times, "its own engine").row(), flush=True)
