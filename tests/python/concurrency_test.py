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


def test_a_model_holds_its_weights_once_and_still_pickles(python, tmp_path):
    program = oarlock.Program()
    x = program.input("x", "float32", [1, 1024])
    for i in range(16):
        x = x @ (np.eye(1024, dtype=np.float32) * (2 if i == 5 else 1) + i * 2.0**-60)
    program.output(x)
    program.save(tmp_path / "m.oar")
    script = """
import ctypes, os, pickle, re, numpy as np, oarlock

def megabytes():
    ctypes.CDLL(None).malloc_trim(0)
    with open("/proc/self/status") as status:
        return int(re.search(r"VmRSS:\\s*(\\d+)", status.read())[1]) >> 10

feeds = {"x": np.ones((1, 1024), "f")}
before = megabytes()
model = oarlock.load("m.oar", threads=1)
print(megabytes() - before)
open("m.safetensors", "w").close()
os.remove("m.oar")
twin = pickle.loads(pickle.dumps(model))
assert (twin.run(feeds)[0] == 2).all()
assert (pickle.loads(pickle.dumps(twin)).run(feeds)[0] == 2).all()
"""
    held = int(python(script))
    # A sanitizer keeps freed memory for a while.
    assert held < 1.5 * 64 or "asan" in os.environ.get("LD_PRELOAD", "")


def test_forked_workers_draw_their_own_numbers(python):
    script = """
import multiprocessing, numpy as np, oarlock
from oarlock import ops

with oarlock.Program() as program:
    w = program.parameter("w", np.ones(64, "f"))
    program.output(ops.uniform_random(shape=[4]), ops.dropout(w))
model = oarlock.Executor(threads=1).compile(program)
trainer = oarlock.Trainer(program, program.outputs[1], learning_rate=0)

def draw(_=None):
    eager = ops.gaussian_random(shape=[4]).numpy()
    return [x.tobytes() for x in (*model.run(), *trainer.step()[1:], eager)]

draw()
with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
    draws = [*pool.map(draw, range(3), chunksize=1), draw()]
print(len({x for row in draws for x in row}))
"""
    assert python(script) == "20"
