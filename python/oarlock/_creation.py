"""The operators that make tensors, with NumPy's arguments."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from oarlock import _dtypes
from oarlock._program import Var, as_shape, program_for, unwrap

# A number, or a Var with one element.
Operand = float | np.generic | Var


def full(
    shape: int | Iterable[int | str] | Var,
    fill_value: Operand,
    dtype: DTypeLike | None = None,
) -> Var:
    """A tensor of one value, by default in its dtype: float32 for a Python float.

    A size may be the name of one of the inputs' sizes.
    """
    program = program_for("full", shape, fill_value)
    if dtype is None:
        is_var = isinstance(fill_value, Var)
        typed: Any = fill_value if is_var else _dtypes.as_array(fill_value)
        dtype = typed.dtype
    if isinstance(shape, Var):
        sizes: object = unwrap(shape)
    else:
        sizes = as_shape(shape if isinstance(shape, Iterable) else [shape])
    value = _operand(fill_value)
    return Var(program, program._builder().full(sizes, value, _dtypes.name_of(dtype)))


def full_like(a: Var, fill_value: Operand, dtype: DTypeLike | None = None) -> Var:
    """A tensor of one value with the shape of `a`, and by default its dtype."""
    like = unwrap(a)
    name = "" if dtype is None else _dtypes.name_of(dtype)
    filled = a._program._builder().full_like(like, _operand(fill_value), name)
    return Var(a._program, filled)


def linspace(
    start: Operand,
    stop: Operand,
    num: int | Var = 50,
    dtype: DTypeLike | None = None,
) -> Var:
    """Evenly spaced values with both ends, float32 by default.

    For an integer dtype the ends, and then the points, are truncated toward zero,
    where NumPy rounds only the points, and down.
    """
    program = program_for("linspace", start, stop, num)
    name = "float32" if dtype is None else _dtypes.name_of(dtype)
    points = program._builder().linspace(
        _operand(start), _operand(stop), _operand(num), name
    )
    return Var(program, points)


def constant_of_shape(shape: Var | ArrayLike, value: ArrayLike = 0.0) -> Var:
    """ONNX's fill: `shape` is 1-D and int64, and `value` gives the dtype."""
    program = program_for("constant_of_shape", shape)
    if not isinstance(shape, Var):
        shape = program.constant(_dtypes.as_array(shape, "int64"))
    return Var(program, program._builder().constant_of_shape(unwrap(shape), value))


def _operand(value: Operand) -> object:
    return unwrap(value) if isinstance(value, Var) else _dtypes.to_plain(value)
