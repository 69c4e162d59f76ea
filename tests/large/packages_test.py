"""Published packages give on the drop-ins what they give on their own engines."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
from packages import NAMES, call


def spectrum(sound):
    frames = np.lib.stride_tricks.sliding_window_view(sound, 512)[::256]
    return np.abs(np.fft.rfft(frames * np.hanning(512)))


@pytest.mark.parametrize("name", NAMES)
def test_same_result(name):
    ours, theirs = (call(name, on_oarlock)["result"] for on_oarlock in (True, False))
    assert ours.size > 1
    if name == "kokoro":
        # It takes the phase of values that are mere rounding noise.
        distance = np.linalg.norm(spectrum(ours) - spectrum(theirs))
        assert distance < 0.1 * np.linalg.norm(spectrum(theirs))
    elif name == "piper":
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    else:
        np.testing.assert_array_equal(ours, theirs)
