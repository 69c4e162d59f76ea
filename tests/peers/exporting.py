"""Has the installed Paddle export a function, and compares with what it gives.

Paddle 2 writes a .pdmodel and Paddle 3 JSON, so each case tries both readers.
"""

import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import paddle
import pytest

import oarlock

IS_PADDLE_3 = int(paddle.__version__.split(".")[0]) >= 3
only_paddle_2 = pytest.mark.skipif(IS_PADDLE_3, reason="Paddle 3 lacks it")
only_paddle_3 = pytest.mark.skipif(not IS_PADDLE_3, reason="Paddle 2 lacks it")


def floats(*shape, low=-2.0, high=2.0, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype("f")


def ints(*shape, low=0, high=3, seed=0):
    return np.random.default_rng([seed, *shape]).integers(low, high, shape)


def keep_for_fuzzing(folder):
    if corpus := os.environ.get("OARLOCK_FUZZ_CORPUS"):
        reader, name = ("pir", "m.json") if IS_PADDLE_3 else ("paddle", "m.pdmodel")
        Path(corpus, reader).mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / name, Path(corpus, reader, folder.name))


def assert_agrees(function, *arrays, unknown_batch=True, tolerance=1e-5):
    """`function` builds static operators on one variable for each array."""
    feeds = {f"x{i}": np.asarray(array) for i, array in enumerate(arrays)}
    paddle.enable_static()
    main, startup = paddle.static.Program(), paddle.static.Program()
    with (
        paddle.static.program_guard(main, startup),
        tempfile.TemporaryDirectory() as out,
    ):
        inputs = []
        for name, array in feeds.items():
            shape = list(array.shape)
            if unknown_batch and shape:
                shape[0] = -1
            inputs.append(paddle.static.data(name, shape, array.dtype.name))
        results = paddle.utils.flatten(function(*inputs))
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(startup)
        expected = executor.run(main, feeds, results, return_numpy=False)
        paddle.static.save_inference_model(f"{out}/m", inputs, results, executor)
        keep_for_fuzzing(Path(out))
        model = oarlock.load(out)
    actual = model.run({var.name: feeds[var.name] for var in model.inputs})
    for ours, theirs in zip(actual, map(np.array, expected), strict=True):
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)
