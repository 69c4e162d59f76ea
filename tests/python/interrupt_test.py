"""Signal handlers run during a run, and stop it by raising."""

import signal

import numpy as np
import pytest

import oarlock

# It never ends for an x of 0.
DOUBLING = """
input x: float32[]
const limit: float32[] = 100
const yes: bool[] = true
y = while(Cond=yes, X=[x], Shared=[limit]) body {
  input x, limit
  x = scale(X=x, scale=2)
  more = less_than(X=x, Y=limit)
  output more, x
}
output y
"""


@pytest.fixture
def alarm():
    def start(handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)

    yield start
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)


def test_ctrl_c_stops_a_run_and_leaves_the_model_usable(alarm):
    model = oarlock.Executor().compile(oarlock.Program.parse(DOUBLING))
    results = []

    def handler(number, frame):
        # One that does not raise lets the run go on, and may run the model itself.
        results.append(model.run({"x": np.float32(3)})[0])
        if len(results) == 3:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    alarm(handler)
    with pytest.raises(KeyboardInterrupt):
        model.run({"x": np.float32(0)})
    assert results == [192] * 3
    assert model.run({"x": np.float32(1)})[0] == 128
