"""Loading, describing and running models, and their errors."""

from pathlib import Path
from types import MappingProxyType

import numpy as np
import pytest

import oarlock

TEXT = "input x: float32[n, 3, ?]\ny = relu(X=x)\noutput y"
X = np.float32([[[-1], [2], [-3]]])


@pytest.fixture
def path(tmp_path):
    (tmp_path / "m.oar").write_text(TEXT)
    return tmp_path / "m.oar"


@pytest.mark.parametrize("spelling", [str, Path, lambda path: path.parent])
def test_load(path, spelling):
    model = oarlock.load(spelling(path), place="cpu", threads=2)
    assert model.inputs == [("x", np.float32, ("n", 3, None), 0)]
    assert [(v.name, v.shape) for v in model.outputs] == [("y", ("n", 3, None))]
    [y] = model.run(MappingProxyType({"x": X}))
    assert y.tolist() == [[[0], [2], [0]]]


def test_a_published_model(models):
    folder = models / "ppocr_mobile_v2_cls"
    model = oarlock.load(folder)
    assert model.inputs[0].shape == (None, 3, None, None)
    [actual] = model.run({"x": np.load(folder / "input_0.npy")})
    np.testing.assert_allclose(actual, np.load(folder / "expected_0.npy"), atol=1e-4)


def test_sequence_offsets():
    program = oarlock.Program.parse("input x: int64[?] lod 1\noutput x")
    model = oarlock.Executor().compile(program)
    assert model.inputs[0].lod_level == 1
    assert model.run({"x": [4, 5, 6]}, lod={"x": [[0, 1, 3]]})[0].tolist() == [4, 5, 6]
    with pytest.raises(ValueError, match="must rise from 0 to 3"):
        model.run({"x": [4, 5, 6]}, lod={"x": [[0, 1]]})
    with pytest.raises(ValueError, match="list of lists"):
        model.run({"x": [4, 5, 6]}, lod={"x": [0, 3]})


@pytest.mark.parametrize(
    ("feeds", "error", "message"),
    [
        ({}, ValueError, "input 'x' .* was not fed"),
        ({"X": X}, ValueError, r"no input 'X'; it has \['x'\]"),
        ({"x": X[0]}, ValueError, r"must be float32\[n, 3, \?\], but was fed"),
        (X, TypeError, "by name, as in {'x': array}"),
    ],
)
def test_bad_feeds_leave_the_model_usable(path, feeds, error, message):
    model = oarlock.load(path)
    with pytest.raises(error, match=message):
        model.run(feeds)
    assert model.run({"x": X})[0].sum() == 2


def test_errors_have_fitting_types(path):
    with pytest.raises(FileNotFoundError, match=r"absent\.oar"):
        oarlock.load(path.with_name("absent.oar"))
    with pytest.raises(FileNotFoundError, match=r"absent\.so"):
        oarlock.load_op_library("absent.so")
    with pytest.raises(NotADirectoryError, match="cannot write"):
        oarlock.Program.load(path).save(path / "below.oar")
    with pytest.raises(ValueError, match="threads must be"):
        oarlock.load(path, threads=-1)
    with pytest.raises(ValueError, match="tpu"):
        oarlock.load(path, place="tpu")
    with pytest.raises(RuntimeError, match="cuda"):
        oarlock.load(path, place="cuda:999")
    with pytest.raises(ValueError, match=r":1:\d+: .*did you mean 'relu'"):
        oarlock.Program.parse("y = rellu(X=x)")
    huge = oarlock.Program.parse("y = fill_constant(shape=[99999999999999])\noutput y")
    with pytest.raises(MemoryError, match="fill_constant"):
        oarlock.Executor().run(huge)


def test_a_message_with_bytes_that_are_no_text(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"caf\\\\?xe9"):
        oarlock.load(tmp_path / "caf\udce9.oar")
