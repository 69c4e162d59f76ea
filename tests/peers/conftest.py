import os
import subprocess

import numpy as np
import pytest


@pytest.fixture
def oarlock(tmp_path):
    """Runs the command in the test's folder."""

    def call(*arguments):
        done = subprocess.run(
            [os.environ["OARLOCK_BIN"], *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr

    return call


@pytest.fixture
def oarlock_outputs(oarlock, tmp_path):
    """Runs a program on NumPy arrays."""

    def run(program, feeds):
        options = []
        for name, array in feeds.items():
            np.save(tmp_path / f"{name}.npy", array)
            options += ["-i", f"{name}={name}.npy"]
        oarlock("run", program, *options, "-o", "out")
        return [np.load(path) for path in sorted((tmp_path / "out").iterdir())]

    return run
