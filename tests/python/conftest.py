import os
import subprocess
import sys
from pathlib import Path

import pytest

import oarlock

ROOT = Path(__file__).parents[2]


def build_plugins(source, build):
    """Against the installed package."""
    # The compiler has no use for a sanitizer's library.
    env = {**os.environ, "LD_PRELOAD": ""}
    found = f"-DOarlock_DIR={oarlock.cmake_dir()}"
    subprocess.run(["cmake", "-GNinja", source, found], cwd=build, env=env, check=True)
    subprocess.run(["ninja"], cwd=build, env=env, check=True)
    return build


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    source = Path(__file__).parent / "plugins"
    build = build_plugins(source, tmp_path_factory.mktemp("plugins"))
    for library in build.glob("*.so"):
        oarlock.load_op_library(library)
    return build


@pytest.fixture
def compiler(monkeypatch, tmp_path):
    """For load_op_source: no sanitizer's library, and a cache that starts empty."""
    monkeypatch.setenv("CXX", "env LD_PRELOAD= c++")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def python(tmp_path):
    """Runs a script in a process of its own, and returns what it prints."""

    def run(script, *arguments):
        (tmp_path / "script.py").write_text(script)
        command = [sys.executable, "script.py", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture
def models():
    if "OARLOCK_MODELS" not in os.environ:
        pytest.skip("OARLOCK_MODELS is not set")
    return Path(os.environ["OARLOCK_MODELS"])
