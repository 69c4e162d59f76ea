"""What the wheel carries."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import oarlock

ROOT = Path(__file__).parents[2]
PACKAGE = Path(oarlock.__file__).parent
plain_build = pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="it is sanitized")


def test_the_command():
    command = [Path(sys.executable).with_name("oarlock"), "--version"]
    assert subprocess.check_output(command, text=True).split()[1] == oarlock.__version__


@plain_build
@pytest.mark.parametrize("binary", ["bin/oarlock", "_core*.so"])
def test_it_needs_only_the_c_and_cpp_libraries(binary):
    [path] = PACKAGE.glob(binary)
    loaded = re.findall(
        r"=> (.+) \(", subprocess.check_output(["ldd", path], text=True)
    )
    outside = {Path(p).name.split(".")[0] for p in loaded if str(PACKAGE) not in p}
    glibc = {"libc", "libm", "libdl", "libpthread", "librt"}
    assert outside <= glibc | {"libgcc_s", "libstdc++", "liblzma"}


@plain_build
def test_the_stubs_type_a_users_code(tmp_path):
    (tmp_path / "user.py").write_text(
        "import oarlock\n"
        "x = oarlock.Program().input('x', 'float32', [4])\n"
        "parts: list[oarlock.Var] = oarlock.ops.split(x, num=2)\n"
        "oarlock.ops.softmax(x, axis='last')\n"
        "oarlock.ops.relu(oarlock.to_tensor([1.0]) * 2).backward()\n"
    )
    command = [sys.executable, "-m", "mypy", "--strict", "user.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert re.findall(r"(.*): error", report.stdout) == ["user.py:4"]


def test_the_manuals_code_runs(python, plugins, compiler):
    names = ["python", "training", "writing-an-operator"]
    for page in [ROOT / "README.md", *(ROOT / f"docs/{name}.md" for name in names)]:
        snippets = re.findall(r"```python\n(.*?)```", page.read_text(), flags=re.S)
        assert snippets
        script = "\n".join(snippets).replace("examples/", f"{ROOT}/examples/")
        python(script.replace("build/libfit_length_op", f"{plugins}/libfit_length"))
