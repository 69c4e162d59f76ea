"""Libraries of operators: building them, loading them and loading them again."""

import os
from collections.abc import Callable
from pathlib import Path

from oarlock import _core

# The operators that each loaded library added.
Plugins = dict[str, list[str]]
_loaded: Plugins = {}
after_load: list[Callable[[], None]] = []


def cmake_dir() -> str:
    """The folder to give CMake as Oarlock_DIR, for a plugin that loads here."""
    return str(Path(__file__).parent / "lib" / "cmake" / "Oarlock")


def load_op_library(path: str | os.PathLike[str]) -> None:
    """Registers what a plugin holds. Its operators appear in `oarlock.ops`.

    A new build at the same path takes the old one's place.
    """
    key = str(Path(path).resolve())
    others = set(_core.op_names()) - set(_loaded.get(key, []))
    _core.load_op_library(path)
    _loaded[key] = sorted(set(_core.op_names()) - others)
    for listener in after_load:
        listener()


def used_by(program: _core.Program) -> Plugins:
    """Those with one of its operators, and those with only kernels or passes."""
    types = program.op_types()
    return {path: ops for path, ops in _loaded.items() if not ops or types & set(ops)}


def restore(plugins: Plugins) -> None:
    """Loads those whose operators are missing, and the others if they are there."""
    for path, ops in plugins.items():
        if set(ops) - set(_core.op_names()) or (not ops and Path(path).exists()):
            load_op_library(path)
