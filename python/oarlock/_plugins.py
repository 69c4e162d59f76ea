"""Libraries of operators: building them, loading them and loading them again."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from oarlock import _core

# The operators that each loaded library added.
Plugins = dict[str, list[str]]
_loaded: Plugins = {}
# For each source file that was loaded, its latest build.
_builds: dict[str, str] = {}
after_load: list[Callable[[], None]] = []


def cmake_dir() -> str:
    """The folder to give CMake as Oarlock_DIR, for a plugin that loads here."""
    return str(Path(__file__).parent / "lib" / "cmake" / "Oarlock")


def get_include() -> str:
    """The folder to give a compiler with -I."""
    return str(Path(__file__).parent / "include")


def get_lib() -> str:
    """The folder to give a linker with -L, for -loarlock."""
    return str(Path(__file__).parent / "lib")


def load_op_library(path: str | os.PathLike[str]) -> None:
    """Registers what a plugin holds. Its operators appear in `oarlock.ops`.

    A new build at the same path takes the old one's place.
    """
    key = str(Path(path).resolve())
    others = set(_core.op_names()) - set(_loaded.get(key, []))
    _core.load_op_library(path)
    _note_load(key, others)


def load_op_source(
    source: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *more: str | os.PathLike[str],
    flags: Iterable[str] = (),
) -> None:
    """Compiles C++ files into a plugin, with $CXX or else c++, and loads it.

    The build is cached by what the files and their headers hold. After an edit,
    loading the same first file again replaces its operators, in the programs that
    are compiled afterwards. `flags` go to the compiler, as in ["-Iinclude", "-lm"].
    """
    if isinstance(flags, str):
        raise TypeError(f"flags takes a list of arguments, as in {flags.split()}")
    first = [source] if isinstance(source, str | os.PathLike) else source
    sources = [os.fspath(path) for path in (*first, *more)]
    key = str(Path(sources[0]).resolve()) if sources else ""
    earlier = _builds.get(key, "")
    others = set(_core.op_names()) - set(_loaded.get(earlier, []))
    # A pickle names the build, which later edits leave as it is.
    _builds[key] = os.fspath(_core.load_op_source(sources, list(flags)))
    _loaded.pop(earlier, None)
    _note_load(_builds[key], others)


def _note_load(path: str, other_ops: set[str]) -> None:
    _loaded[path] = sorted(set(_core.op_names()) - other_ops)
    announce_change()


def announce_change() -> None:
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
