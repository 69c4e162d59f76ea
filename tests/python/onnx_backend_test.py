"""The cases that the onnx package ships: each passes, or is refused by name.

`-k NAME` picks some, and `-rs` lists why those that are skipped are refused.
"""

import functools
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import oarlock
from oarlock import backend

DATA = Path(onnx.__file__).parent / "backend/test/data"
NODE_CASES = sorted((DATA / "node").iterdir())
MODEL_CASES = sorted([*DATA.glob("simple/*"), *DATA.glob("pytorch-*/*")])
RANDOM = re.compile("bernoulli|random|training_dropout(?!_zero_ratio)")


def tensors(folder, pattern):
    paths = sorted(folder.glob(pattern), key=lambda path: (len(path.name), path))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def assert_close(actual, expected):
    """With the tolerances of ONNX's own runner."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if "float" not in expected.dtype.name:
        np.testing.assert_array_equal(actual, expected)
        return
    rtol = 2**-6 if expected.dtype.name == "bfloat16" else 1e-3
    np.testing.assert_allclose(actual.astype("d"), expected.astype("d"), rtol, 1e-7)


@functools.cache
def refusal_of(case):
    try:
        prepared = backend.prepare(onnx.load(case / "model.onnx"))
    except NotImplementedError as refusal:
        return str(refusal)
    for folder in case.glob("test_data_set_*"):
        results = prepared.run(tensors(folder, "input_*"))
        for actual, expected in zip(results, tensors(folder, "output_*"), strict=True):
            if RANDOM.search(case.name):
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            else:
                assert_close(actual, expected)
    return None


@pytest.mark.parametrize("case", NODE_CASES + MODEL_CASES, ids=lambda case: case.name)
def test_case(case):
    if refusal := refusal_of(case):
        assert re.search(r"not supported: \w", refusal)
        pytest.skip(refusal.split(". `oarlock")[0])


def test_enough_of_them_pass():
    passed = [c for c in NODE_CASES if not RANDOM.search(c.name) and not refusal_of(c)]
    print(f"{len(passed)} of {len(NODE_CASES)} node cases pass")
    assert len(passed) >= 1250


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("light/*.onnx")), ids=lambda p: p.stem
)
def test_light_model(path):
    model = oarlock.load(path)
    [(name, dtype, shape, _)] = model.inputs
    # The input of ONNX's runner, for which the outputs were stored.
    count = np.prod(shape)
    [actual] = model.run(
        {name: (np.arange(count) / count).reshape(shape).astype(dtype)}
    )
    assert_close(actual, *tensors(path.parent, f"{path.stem}_output_0.pb"))
