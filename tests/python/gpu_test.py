"""On a GPU or, where `./dev` has built one, on the simulated GPU."""

import os
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from huggingface_hub import hf_hub_download

import oarlock

RESNET = Path(onnx.__file__).parent / "backend/test/data/light/light_resnet50.onnx"


@pytest.fixture
def on_gpu(python, monkeypatch):
    try:
        oarlock.load(Path(__file__).parents[2] / "examples/edges.oar", "cuda")
    except RuntimeError:
        simulated = Path(os.environ.get("OARLOCK_SIMULATED_GPU", "none"))
        if not (simulated / "liboarlock_cuda.so").exists():
            pytest.skip("there is no GPU")
        monkeypatch.setenv("LD_LIBRARY_PATH", str(simulated))
        monkeypatch.setenv("XDG_CACHE_HOME", str(simulated / "../../cache"))
    return lambda script, *arguments: python(
        "import sys, numpy as np, oarlock\n" + script, *arguments
    )


@pytest.fixture(params=["ResNet-50", "MiniLM"])
def network(request):
    if request.param == "ResNet-50":
        return RESNET
    try:
        return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"it cannot be downloaded: {error}")


def test_nothing_falls_back(network):
    command = ["-m", "oarlock", "inspect", network, "--kernels", "--place", "cuda"]
    steps = subprocess.check_output([sys.executable, *command], text=True)
    assert "cuda/float32" in steps
    assert "falls back" not in steps


def test_network_matches_the_cpu(network, on_gpu):
    on_gpu(
        """
cpu, gpu = (oarlock.load(sys.argv[1], place) for place in ("cpu", "cuda"))
random = np.random.default_rng(1)
feeds = {
    name: random.random(shape, dtype) if dtype.kind == "f"
    else random.integers(0, 9000 if name == "input_ids" else 2, (2, 5))
    for name, dtype, shape, _ in cpu.inputs
}
np.testing.assert_allclose(gpu.run(feeds)[0], cpu.run(feeds)[0], 0, 1e-4)
""",
        network,
    )


def test_arrays_stay_on_the_device_through_dlpack(on_gpu):
    printed = on_gpu("""
import pickle
program = oarlock.Program.parse('''
    input x: float32[3]
    y = scale(X=x, scale=2)
    output y''')
there = oarlock.Executor("cuda", outputs_on_device=True).compile(program)
there = pickle.loads(pickle.dumps(there))
[twice] = there.run({"x": [1, 2, 3]})
[four_times] = there.run({"x": twice})
twice.__dlpack__(stream=1, max_version=(1, 0))
print(twice.__dlpack_device__())
for place, array in (("cuda", twice), ("cpu", four_times)):
    print(oarlock.Executor(place).run(program, {"x": array})[0].tolist())
""")
    assert printed.split("\n") == ["(2, 0)", "[4.0, 8.0, 12.0]", "[8.0, 16.0, 24.0]"]


def test_dlpack_is_told_our_stream_and_a_side_stream_is_awaited(on_gpu):
    on_gpu("""
import ctypes
program = oarlock.Program.parse('''
    input x: float32[3]
    y = scale(X=x, scale=2)
    output y''')
there = oarlock.Executor("cuda", outputs_on_device=True).compile(program)
[y] = there.run({"x": [1, 2, 3]})
streams = []

class Producer:
    __dlpack_device__ = y.__dlpack_device__

    def __dlpack__(self, stream=None, **options):
        streams.append(stream)
        return y.__dlpack__(stream=stream, **options)

there.run({"x": Producer()})
[ours] = streams
assert ours > 2
count = getattr(ctypes.CDLL("liboarlock_cuda.so"), "CountSimulatedCalls", None)
for stream, waits in ((None, 0), (1, 0), (ours, 0), (2, 1)):
    y.__dlpack__(stream=stream)
    assert count is None or count(b"cudaDeviceSynchronize") == waits
""")


def test_a_python_operator_falls_back(on_gpu):
    on_gpu("""
@oarlock.custom_op
def halved(x):
    return x / 2

@oarlock.composite_op
def softcap(x):
    return 3 * oarlock.ops.tanh(x / 3)

with oarlock.Program() as program:
    x = program.input("x", "float32", [2])
    program.output(softcap(halved(oarlock.ops.relu(x))))
model = oarlock.Executor("cuda").compile(program)
for top in range(4):
    [y] = model.run({"x": [-1, top]})
    np.testing.assert_allclose(y, [0, 3 * np.tanh(top / 6)], 1e-5)
""")
