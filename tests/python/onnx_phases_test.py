"""The phase of a spectrum, as PyTorch exports it."""

import numpy as np
import onnx.parser
import pytest
from numpy.testing import assert_allclose

import oarlock

NUMBERS = """
    zero = Constant<value = float {0}>()
    pi = Constant<value = float {3.14159274}>()
"""
ATAN2 = """
    slope = Div(y, x)
    angle = Atan(slope)
    is_above = Greater(y, zero)
    more = Add(angle, pi)
    less = Sub(angle, pi)
    turned = Where(is_above, more, less)
    is_left = Less(x, zero)
    phase = Where(is_left, turned, angle)
"""
PARTS = """
    first = Constant<value = int64 {0}>()
    second = Constant<value = int64 {1}>()
    x = Gather<axis = -1>(pairs, first)
    y = Gather<axis = -1>(pairs, second)
"""
STFT = """
    four = Constant<value = int64 {4}>()
    pairs = STFT(signal, four, "", four)
"""
PHASE = STFT + PARTS + NUMBERS + ATAN2
IN_A_BRANCH = f"""
    is_wanted = Greater(wanted, wanted)
    out = If(is_wanted) <
        then_branch = a () => (float[] same) {{ same = Identity(signal) }},
        else_branch = b () => (float[] phase) {{ {PHASE} }}>
"""


def load(inputs, nodes, **options):
    header = '<ir_version: 10, opset_import: ["": 21]>'
    text = f"{header} g ({inputs}) => (float[] out) {{ {nodes} }}"
    return oarlock.load(onnx.parser.parse_model(text).SerializeToString(), **options)


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("nodes", [PHASE + "out = Identity(phase)", IN_A_BRANCH])
def test_real_and_silent_bins_have_the_phase_that_atan2_gives(nodes, optimize):
    frames = np.float32([[-3, 1, -2, 0], [0, 0, 0, 0], [1, 5, 2, 3]])
    model = load("float[1, 12, 1] signal, float wanted", nodes, optimize=optimize)
    [phase] = model.run({"signal": frames.reshape(1, 12, 1), "wanted": 0.0})
    assert_allclose(phase[0], np.angle(np.fft.rfft(frames)), atol=1e-6)


def test_other_values_get_what_the_nodes_say():
    model = load("float[2, 2] pairs", PARTS + NUMBERS + ATAN2 + "out = Identity(phase)")
    [phase] = model.run({"pairs": np.float32([[-1, 0], [0, 0]])})
    assert_allclose(phase, [-np.pi, np.nan])
