"""Operators from a C++ file, with only the package and a compiler."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import oarlock
from oarlock import ops, to_tensor

EXAMPLES = Path(__file__).parents[2] / "examples"
SOURCE = """
#include "amount.h"
#include "oarlock/operators/elementwise.h"
struct Add { float operator()(float x) const { return x + kAmount + EXTRA; } };
REGISTER_ELEMENTWISE_OP(add_amount, Add, "Adds.", float);
"""

pytestmark = pytest.mark.usefixtures("compiler")


def test_builds_follow_the_contents_of_files_and_headers(tmp_path):
    folder = tmp_path / "a $folder; with 'signs'"
    folder.mkdir()
    (folder / "op.cc").write_text(SOURCE)

    def result_with(amount):
        (folder / "amount.h").write_text(f"constexpr float kAmount = {amount};")
        oarlock.load_op_source(folder / "op.cc", flags=["-DEXTRA=10"])
        return ops.add_amount(to_tensor(0.0)).item()

    assert [result_with(amount) for amount in (1, 1, 2, 1, 2)] == [11, 11, 12, 11, 12]
    assert len(list((tmp_path / "cache/oarlock/plugins").iterdir())) == 2
    with pytest.raises(RuntimeError, match=r"amount\.h:1:\d+: error: .*oops"):
        result_with("oops")
    assert ops.add_amount(to_tensor(0.0)).item() == 12


def test_the_command_shows_what_the_compiler_wrote(tmp_path):
    (tmp_path / "op.cc").write_text("int broken = missing;")
    command = [Path(sys.executable).with_name("oarlock"), "ops", "--plugin", "op.cc"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "\n    1 | int broken = missing;\n" in done.stderr


def test_a_missing_file_or_compiler_is_named(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="absent"):
        oarlock.load_op_source(tmp_path / "absent.cc")
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match="cannot run no-such-compiler"):
        oarlock.load_op_source(EXAMPLES / "one_file/fast_silu_op.cc")


def test_the_library_links_by_its_plain_name(tmp_path, python):
    folders = [f"-I{oarlock.get_include()}", f"-L{oarlock.get_lib()}"]
    options = ["-std=c++20", "-shared", "-fPIC", "-o", tmp_path / "op.so", *folders]
    source = EXAMPLES / "one_file/packed_linear_op.cc"
    env = {**os.environ, "LD_PRELOAD": ""}
    subprocess.run(["c++", *options, source, "-loarlock"], check=True, env=env)
    python("""
import numpy as np, oarlock
oarlock.load_op_library("op.so")
x = np.random.default_rng(0).normal(size=(5, 5))
oarlock.testing.check_op("packed_linear", np.matmul, x, x[:, :3])
""")


def test_a_rewrite_in_cpp(python):
    script = f"""
import oarlock
from oarlock import ops
oarlock.load_op_source("{EXAMPLES}/one_file/rewrites.cc")
oarlock.testing.check_op("use_mish")
with oarlock.Program() as program:
    x = program.input("x", "float32", [3])
    program.output(ops.tanh(ops.softplus(x)) * x)
print(oarlock.Executor().explain(program))
"""
    assert "= mish(X=x" in python(script)


def test_a_pattern_in_a_model_from_pytorch_is_replaced():
    model = Path(__file__).with_name("swiglu_block.onnx")
    command = [sys.executable, EXAMPLES / "swiglu/fuse_swiglu.py", model]
    report = subprocess.check_output(command, text=True)
    assert "Checked on float16 bfloat16 float32 float64" in report
    assert "1 x matched the pattern of bias_swiglu" in report
