"""The MPI plugin, in two ranks on this machine."""

import os
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, build_plugins
from numpy.testing import assert_allclose

PREAMBLE = f"""
import os, sys
import numpy as np
import oarlock
from oarlock import ops

sys.path.append("{ROOT}/examples")
rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
ranks = int(os.environ["OMPI_COMM_WORLD_SIZE"])
if ranks > 1:
    oarlock.load_op_library(sys.argv[1])
"""

TRAINING = """
import fashion_mnist as example

rng = np.random.default_rng(0)
weights = {k: w.astype(np.float64) for k, w in example.first_weights(rng).items()}
program = oarlock.Program()
images = program.input("images", "float64", ["batch", 1, 28, 28])
labels = program.input("labels", "int64", ["batch"])
parameters = {k: program.parameter(k, w) for k, w in weights.items()}
loss = example.loss_of(example.logits_of(images, parameters), labels)
executor = oarlock.Executor(threads=1)
trainer = oarlock.Trainer(program, loss, "momentum", executor=executor)
losses = []
for _ in range(50):
    batch = {"images": rng.random((8, 1, 28, 28)), "labels": rng.integers(0, 10, 8)}
    losses += trainer.step({k: v[rank::ranks] for k, v in batch.items()})
np.savez(f"{rank}_of_{ranks}", losses=losses, **trainer.state())
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    build = build_plugins(ROOT / "plugins/mpi", tmp_path_factory.mktemp("mpi"))
    return build / "liboarlock_mpi.so"


@pytest.fixture
def mpirun(library, tmp_path):
    def run(script, ranks=2):
        (tmp_path / "script.py").write_text(PREAMBLE + script)
        options = ["--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]
        command = ["mpirun", *options, sys.executable, "script.py", library]
        env = {**os.environ, "OMPI_MCA_btl": "self,vader"}
        return subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300
        )

    return run


def test_collectives(mpirun):
    done = mpirun("""
own = oarlock.to_tensor([rank + 1, 2**60])
assert ops.c_allreduce_sum(own).numpy().tolist() == [3, 2**61]
assert ops.c_broadcast(own, root=1).numpy().tolist() == [2, 2**60]
w = oarlock.to_tensor([1.0], stop_gradient=False)
(ops.c_allreduce_sum(w) * (rank + 1)).backward()
assert w.grad.item() == 3
assert ops.sgd(w, [rank * 4.0], [1.0]).item() == -1
""")
    assert done.returncode == 0, done.stderr


def test_two_ranks_on_halves_follow_one_on_the_whole(mpirun, tmp_path):
    for ranks in (1, 2):
        done = mpirun(TRAINING, ranks)
        assert done.returncode == 0, done.stderr
    whole, first, second = (
        dict(np.load(tmp_path / f"{name}.npz"))
        for name in ("0_of_1", "0_of_2", "1_of_2")
    )
    assert_allclose(
        (first.pop("losses") + second.pop("losses")) / 2,
        whole.pop("losses"),
        rtol=1e-10,
    )
    for name, expected in whole.items():
        assert_allclose(first[name], expected, atol=1e-12)
        assert_allclose(second[name], expected, atol=1e-12)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("ops.c_allreduce_sum(np.ones(rank + 1))", "size in another rank"),
        ("ops.c_broadcast(np.ones(1), root=2)", "there is no rank 2"),
        ("for i in (2, rank): ops.c_broadcast([1 / i])", "ZeroDivisionError"),
    ],
)
def test_a_failure_ends_all_ranks(mpirun, script, message):
    done = mpirun(script)
    assert done.returncode != 0
    assert message in done.stderr


def test_other_threads_need_the_level_that_allows_them(mpirun):
    done = mpirun("""
import ctypes
from concurrent.futures import ThreadPoolExecutor

mpi, funneled = ctypes.CDLL(sys.argv[1]), 1
mpi.MPI_Init_thread(None, None, funneled, ctypes.byref(ctypes.c_int()))
assert ops.c_allreduce_sum([1]).item() == 2
error = ThreadPoolExecutor().submit(ops.c_allreduce_sum, [1]).exception()
assert "MPI_THREAD_FUNNELED" in str(error), error
mpi.MPI_Finalize()
""")
    assert done.returncode == 0, done.stderr
