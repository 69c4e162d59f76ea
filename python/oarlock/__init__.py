"""Runs tensor programs on NumPy arrays, and helps to write their operators."""

from oarlock import _core, ops, testing
from oarlock._creation import constant_of_shape, full, full_like, linspace
from oarlock._model import Executor, Model, VarInfo, load
from oarlock._plugins import cmake_dir, load_op_library
from oarlock._program import Program, Var

__version__ = _core.version
__all__ = [
    "Executor",
    "Model",
    "Program",
    "Var",
    "VarInfo",
    "cmake_dir",
    "constant_of_shape",
    "full",
    "full_like",
    "linspace",
    "load",
    "load_op_library",
    "ops",
    "testing",
]

# Pickles name these classes, and should not depend on which file holds them.
for _public in (Executor, Model, Program, Var, VarInfo):
    _public.__module__ = __name__
