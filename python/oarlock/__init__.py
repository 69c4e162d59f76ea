"""Runs and trains tensor programs, and helps to write their operators."""

from oarlock import _core, ops, testing
from oarlock._composite_ops import add_rewrite, composite_op
from oarlock._core import Tensor
from oarlock._creation import constant_of_shape, full, full_like, linspace
from oarlock._eager import gradients, no_grad, set_threads, to_tensor
from oarlock._loading import Description, describe
from oarlock._model import Executor, Model, Stream, VarInfo, load
from oarlock._numpy_ops import custom_op
from oarlock._op_function import Var
from oarlock._plugins import (
    cmake_dir,
    get_include,
    get_lib,
    load_op_library,
    load_op_source,
)
from oarlock._program import Program
from oarlock._training import Trainer, append_backward

__version__ = _core.version
__all__ = [
    "Description",
    "Executor",
    "Model",
    "Program",
    "Stream",
    "Tensor",
    "Trainer",
    "Var",
    "VarInfo",
    "add_rewrite",
    "append_backward",
    "cmake_dir",
    "composite_op",
    "constant_of_shape",
    "custom_op",
    "describe",
    "full",
    "full_like",
    "get_include",
    "get_lib",
    "gradients",
    "linspace",
    "load",
    "load_op_library",
    "load_op_source",
    "no_grad",
    "ops",
    "set_threads",
    "testing",
    "to_tensor",
]

# Pickles name these, and should not depend on which file holds them.
for _public in (Executor, Model, Program, Tensor, Trainer, Var, VarInfo, to_tensor):
    _public.__module__ = __name__
