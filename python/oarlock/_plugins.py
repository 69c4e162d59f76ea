"""Libraries of operators: building them, loading them and loading them again."""

import os
from pathlib import Path

from oarlock import _core

# The operators that each loaded library added.
Plugins = dict[str, list[str]]
_loaded: Plugins = {}


def cmake_dir() -> str:
    """The folder to give CMake as Oarlock_DIR, for a plugin that loads here."""
    return str(Path(__file__).parent / "lib" / "cmake" / "Oarlock")


def load_op_library(path: str | os.PathLike[str]) -> None:
    """Registers what a plugin holds. Its operators appear in `oarlock.ops`."""
    before = set(_core.op_names())
    _core.load_op_library(path)
    added = sorted(set(_core.op_names()) - before)
    _loaded.setdefault(str(Path(path).resolve()), added)


def used_by(program: _core.Program) -> Plugins:
    """Those with one of its operators, and those with only kernels or passes."""
    types = program.op_types()
    return {path: ops for path, ops in _loaded.items() if not ops or types & set(ops)}


def restore(plugins: Plugins) -> None:
    """Loads those whose operators are missing, and the others if they are there."""
    for path, ops in plugins.items():
        if set(ops) - set(_core.op_names()) or (not ops and Path(path).exists()):
            load_op_library(path)
