"""The operators that make tensors, with NumPy's arguments.

Like those of `oarlock.ops`, each gives a Var in a program and a Tensor outside one.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from oarlock import _dtypes
from oarlock._core import Builder, Tensor
from oarlock._eager import to_tensor
from oarlock._model import Executor
from oarlock._op_function import OpenProgram, Var, op_function, program_for, unwrap
from oarlock._program import Program, as_shape

# A number, or a Var or a Tensor with one element.
Operand = float | np.generic | Var | Tensor


def full(
    shape: int | Iterable[int | str | Var | Tensor] | Var | Tensor,
    fill_value: Operand,
    dtype: DTypeLike | None = None,
) -> Any:
    """A tensor of one value, by default in its dtype: float32 for a Python float.

    A size may be a Var of one integer, or the name of one of the inputs' sizes.
    """
    if dtype is None:
        has_dtype = isinstance(fill_value, Var | Tensor)
        typed: Any = fill_value if has_dtype else _dtypes.as_array(fill_value)
        dtype = typed.dtype
    sizes = _as_sizes(shape)
    if _is_on_tape(fill_value) and not isinstance(sizes, Var):
        slot = "ShapeTensor" if isinstance(sizes, Tensor) else "shape"
        fill = op_function("fill_constant")
        return fill(ValueTensor=fill_value, dtype=dtype, **{slot: sizes})
    return _create(Builder.full, sizes, fill_value, _dtypes.name_of(dtype))


def full_like(
    a: Var | Tensor, fill_value: Operand, dtype: DTypeLike | None = None
) -> Any:
    """A tensor of one value with the shape of `a`, and by default its dtype."""
    if not isinstance(a, Var | Tensor):
        raise TypeError(f"expected a Var or a Tensor, got {type(a).__name__}")
    if _is_on_tape(fill_value) and isinstance(a, Tensor):
        return full(a.shape, fill_value, a.dtype if dtype is None else dtype)
    name = "" if dtype is None else _dtypes.name_of(dtype)
    return _create(Builder.full_like, a, fill_value, name)


def linspace(
    start: Operand,
    stop: Operand,
    num: int | Var | Tensor = 50,
    dtype: DTypeLike | None = None,
) -> Any:
    """Evenly spaced values with both ends, float32 by default.

    For an integer dtype the ends, and then the points, are truncated toward zero,
    where NumPy rounds only the points, and down.
    """
    name = "float32" if dtype is None else _dtypes.name_of(dtype)
    operands = (start, stop, num)
    if (_is_on_tape(start) or _is_on_tape(stop)) and program_for(*operands) is None:
        # NumPy keeps the precision of a Python float.
        inputs = (x if isinstance(x, Tensor) else np.asarray(x) for x in operands)
        return op_function("linspace")(*inputs, dtype=name)
    return _create(Builder.linspace, start, stop, num, name)


def constant_of_shape(shape: Var | ArrayLike, value: ArrayLike = 0.0) -> Any:
    """ONNX's fill: `shape` is 1-D, and `value` gives the dtype."""
    if isinstance(shape, list | tuple) and any(isinstance(s, Var) for s in shape):
        shape = _joined(shape)
    if isinstance(value, Tensor) and _is_on_tape(value) and not isinstance(shape, Var):
        return full(
            shape if isinstance(shape, Tensor) else to_tensor(shape, "int64"), value
        )

    def add(builder: Builder, sizes: Any) -> Any:
        if not isinstance(shape, Var | Tensor):
            sizes = builder.constant(_dtypes.as_array(shape, "int64"))
        return builder.constant_of_shape(sizes, value)

    return _create(add, shape)


def _as_sizes(shape: Any) -> object:
    """A 1-D Var or Tensor, or else a tuple of numbers and names."""
    if isinstance(shape, Var | Tensor) and shape.shape != ():
        return shape
    is_one = isinstance(shape, str | Var | Tensor) or not isinstance(shape, Iterable)
    sizes = [shape] if is_one else list(shape)
    if any(isinstance(size, Var) for size in sizes):
        return _joined(sizes)
    return as_shape(s.item() if isinstance(s, Tensor) else s for s in sizes)


def _joined(sizes: Sequence[Any]) -> Any:
    """A 1-D Var of sizes, of which some are Vars."""
    program = next(size for size in sizes if isinstance(size, Var))._program

    def as_part(size: Any) -> Any:
        if isinstance(size, str):
            named = _add_to(program, Builder.full, (size,), 0, "bool")
            return op_function("shape64")(named)
        if not isinstance(size, Var):
            number = size.item() if isinstance(size, Tensor) else size
            return np.array(as_shape([number]), np.int64)
        if size.dtype.kind not in "iu":
            raise TypeError(f"a size must be an integer, not {size.dtype}")
        return op_function("reshape2")(
            op_function("cast")(size, out_dtype="int64"), shape=[1]
        )

    return op_function("concat")([as_part(size) for size in sizes])


def _is_on_tape(operand: Operand) -> bool:
    return isinstance(operand, Tensor) and not operand.stop_gradient


def _create(add: Callable[..., Any], *arguments: object) -> Var | Tensor:
    program = program_for(*arguments)
    if program is None:
        alone = Program()
        alone.output(_add_to(alone, add, *arguments))
        return to_tensor(Executor(optimize=False).run(alone)[0])
    return _add_to(program, add, *arguments)


def _add_to(program: OpenProgram, add: Callable[..., Any], *arguments: object) -> Var:

    def convert(argument: object) -> object:
        if isinstance(argument, Tensor):
            argument = program.constant(argument)
        if isinstance(argument, Var):
            return unwrap(argument)
        return _dtypes.to_plain(argument)

    return Var(program, add(program._builder(), *map(convert, arguments)))
