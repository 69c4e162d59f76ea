"""Published packages give on the drop-ins what they give on their own engines."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from packages import NAMES, call


def log_spectrum(sound):
    frames = np.lib.stride_tricks.sliding_window_view(sound, 512)[::256]
    return np.log(np.abs(np.fft.rfft(frames * np.hanning(512))) + 1e-4).ravel()


@pytest.mark.parametrize("name", NAMES)
def test_same_result(name):
    ours, theirs = (call(name, on_oarlock)["result"] for on_oarlock in (True, False))
    assert ours.size > 1
    if name == "kokoro":
        # It takes the phase of mere rounding noise, so ONNX Runtime's own levels of
        # optimisation agree only to 0.99. pretrained_test.py checks the rest closely.
        assert ours.shape == theirs.shape
        assert np.corrcoef(log_spectrum(ours), log_spectrum(theirs))[0, 1] > 0.98
    elif name == "piper":
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    else:
        np.testing.assert_array_equal(ours, theirs)
