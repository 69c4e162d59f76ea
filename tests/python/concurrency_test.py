"""Threads, processes and pickles."""

import copy
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cloudpickle
import numpy as np
import pytest

import oarlock
from oarlock import ops

WEIGHTS = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 5


def product():
    with oarlock.Program() as program:
        program.output(ops.matmul_v2(program.input("x", "float32", ["n", 64]), WEIGHTS))
    return oarlock.Executor(threads=2).compile(program)


def test_threads_share_a_model():
    model = product()
    feeds = [np.full((1 + i % 90, 64), i, np.float32) for i in range(500)]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda x: model.run({"x": x})[0], feeds)
    for x, result in zip(feeds, results, strict=True):
        np.testing.assert_array_equal(result, x @ WEIGHTS)


def test_python_goes_on_during_a_run(plugins):
    started, answer = os.pipe(), os.pipe()
    with oarlock.Program() as program:
        program.output(ops.handshake([1.0], out_fd=started[1], in_=answer[0]))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(oarlock.Executor().run, program)
        os.read(started[0], 1)
        os.write(answer[1], b".")
        assert running.result()[0] == 2


@pytest.mark.parametrize("dumps", [pickle.dumps, cloudpickle.dumps])
def test_a_model_pickles_whole(dumps):
    original = product()
    model = copy.deepcopy(pickle.loads(dumps(original)))
    assert model.inputs == original.inputs
    np.testing.assert_array_equal(model.run({"x": np.eye(64, dtype="f")})[0], WEIGHTS)


def test_a_pickle_keeps_bits_and_needs_no_file(tmp_path):
    odd = np.uint16([0x7FC1, 0x8000] * 20).view("bfloat16")
    program = oarlock.Program()
    program.output(program.constant(odd))
    program.save(tmp_path / "m.oar")
    pickled = pickle.dumps(oarlock.load(tmp_path))
    for file in tmp_path.iterdir():
        file.unlink()
    assert pickle.loads(pickled).run()[0].tobytes() == odd.tobytes()


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("saved/*.pickle")))
def test_pickles_of_earlier_releases(path):
    model = pickle.loads(path.read_bytes())
    assert model.run({"x": [[1, 1]]})[0].tolist() == [[4, 6]]


POOL = """
import multiprocessing, os, shutil, sys, threading
import numpy as np, oarlock

def work(model):
    [out] = model.run({"x": np.ones((512, 512), np.float32)})
    return float(out.sum()), len(os.listdir("/proc/self/task")) > 1

def keep_busy(program):
    while True:
        work(oarlock.Executor(threads=2).compile(program))

if __name__ == "__main__":
    oarlock.load_op_library(shutil.copy(sys.argv[2], "."))
    program = oarlock.Program()
    x = program.input("x", "float32", ["n", "m"])
    program.output(oarlock.ops.fit_length(oarlock.ops.relu(x), 256))
    model = oarlock.Executor(threads=2).compile(program)
    # So that forks, and then the exit, come in the middle of things.
    threading.Thread(target=keep_busy, args=[program], daemon=True).start()
    context = multiprocessing.get_context(sys.argv[1])
    with context.Pool(2, maxtasksperchild=1) as pool:
        print(set(pool.map(work, [model] * int(sys.argv[3]), chunksize=1)))
        os.remove("libfit_length.so")
    with context.Pool(1) as pool:
        try:
            print(pool.apply(work, [model])[0])
        except FileNotFoundError:
            print("told")
"""


@pytest.mark.parametrize(
    ("method", "tasks", "without_the_plugin"),
    [("fork", 60, "131072.0"), ("spawn", 2, "told")],
)
def test_multiprocessing(python, plugins, method, tasks, without_the_plugin):
    printed = python(POOL, method, plugins / "libfit_length.so", tasks)
    assert printed.splitlines() == ["{(131072.0, True)}", without_the_plugin]
