"""Turns an operator's schema into the function that runs it or adds it to a program.

Var is here because those functions return it, and its arithmetic calls them.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import cache
from typing import Any, Protocol, cast

import numpy as np

from oarlock import _core, _dtypes
from oarlock._eager import to_tensor
from oarlock._schema import Attr, Schema, Slot, identifier
from oarlock._var_indexing import index_var

Shape = tuple[int | str | None, ...]
_Inputs = list[tuple[str, Any]]


class OpenProgram(Protocol):
    """What operators need of the Program that they are added to."""

    def constant(self, value: Any) -> "Var": ...

    def _builder(self) -> _core.Builder: ...


open_programs: ContextVar[tuple[OpenProgram, ...]] = ContextVar("programs", default=())


def _operator(op: str, is_reflected: bool = False) -> Callable[["Var", Any], "Var"]:
    def apply(self: "Var", other: Any) -> "Var":
        x, y = (other, self) if is_reflected else (self, other)
        return cast(Var, arithmetic(op, x, y))

    return apply


class Var:
    """A value of a program that is being built. Operators return these."""

    # Not an Expr: it keeps its Program alive, so operators need no `with` block.
    def __init__(self, program: OpenProgram, var: _core.Var) -> None:
        self._program = program
        self._var = var

    @property
    def name(self) -> str:
        return self._var.name

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._var.dtype)

    @property
    def shape(self) -> Shape | None:
        """Each size is a number, a name or None. None is an unknown rank."""
        return self._var.shape

    @property
    def stop_gradient(self) -> bool:
        """Whether append_backward passes nothing back through it."""
        return self._program._builder().stops_gradient(self._var)

    @stop_gradient.setter
    def stop_gradient(self, stops: bool) -> None:
        self._program._builder().set_stop_gradient(self._var, stops)

    __add__ = _operator("elementwise_add")
    __radd__ = _operator("elementwise_add", is_reflected=True)
    __sub__ = _operator("elementwise_sub")
    __rsub__ = _operator("elementwise_sub", is_reflected=True)
    __mul__ = _operator("elementwise_mul")
    __rmul__ = _operator("elementwise_mul", is_reflected=True)
    __truediv__ = _operator("elementwise_div")
    __rtruediv__ = _operator("elementwise_div", is_reflected=True)
    __floordiv__ = _operator("elementwise_floordiv")
    __rfloordiv__ = _operator("elementwise_floordiv", is_reflected=True)
    __mod__ = _operator("elementwise_mod")
    __rmod__ = _operator("elementwise_mod", is_reflected=True)
    __pow__ = _operator("elementwise_pow")
    __rpow__ = _operator("elementwise_pow", is_reflected=True)
    __matmul__ = _operator("matmul_v2")
    __rmatmul__ = _operator("matmul_v2", is_reflected=True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __eq__ = _operator("equal")  # type: ignore[assignment]
    __ne__ = _operator("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__
    __lt__ = _operator("less_than")
    __le__ = _operator("less_equal")
    __gt__ = _operator("greater_than")
    __ge__ = _operator("greater_equal")
    # So that NumPy leaves `array * var` to us.
    __array_ufunc__ = None

    def __neg__(self) -> "Var":
        return self * -1

    def __invert__(self) -> "Var":
        return cast(Var, op_function("bitwise_not")(self))

    def __abs__(self) -> "Var":
        return cast(Var, op_function("abs")(self))

    def __bool__(self) -> bool:
        if self.dtype == bool:
            raise TypeError("a Var has no value until it runs; choose with ops.where")
        return True

    def __getitem__(self, index: object) -> "Var":
        return cast(Var, index_var(op_function, self, index, Var))

    def __iter__(self) -> Iterator["Var"]:
        size = self.shape[0] if self.shape else None
        if not isinstance(size, int):
            raise TypeError(f"a Var of shape {self.shape} has no known length")
        return (self[i] for i in range(size))

    def __repr__(self) -> str:
        return f"Var(name={self.name!r}, dtype={self.dtype}, shape={self.shape})"


_OPERANDS = (Var, _core.Tensor, np.ndarray, np.generic, int, float, list, tuple)


def program_for(*arguments: object) -> OpenProgram | None:
    """The program that an operator with these arguments joins, if it is not to run
    at once."""
    for argument in arguments:
        if isinstance(argument, Var):
            return argument._program
    if any(isinstance(argument, _core.Tensor) for argument in arguments):
        return None
    return next(reversed(open_programs.get()), None)


def unwrap(var: Var) -> _core.Var:
    if not isinstance(var, Var):
        raise TypeError(f"expected a Var, got {type(var).__name__}")
    return var._var


@cache
def op_function(name: str) -> Callable[..., Any]:
    schema = Schema.of(name)
    signature = schema.signature()

    def call(*args: object, **kwargs: object) -> object:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
        return _apply(schema, {k: v for k, v in given.items() if v is not None})

    returned = schema.returned()
    function = _core.Operator(
        name,
        [(slot.name, slot.is_list, slot.is_optional) for slot in schema.inputs],
        {identifier(a.name): a.name for a in schema.attrs if not _holds_dtype(a)},
        [] if any(slot.is_list for slot in returned) else [s.name for s in returned],
        call,
    )
    vars(function).update(
        __name__=name,
        __qualname__=name,
        __module__="oarlock.ops",
        __doc__=schema.docstring(),
        __signature__=signature,
    )
    return function


def arithmetic(op: str, x: Any, y: Any) -> object:
    """One of Python's operators, on a Var or a Tensor. _core calls it."""
    if not isinstance(x, _OPERANDS) or not isinstance(y, _OPERANDS):
        return NotImplemented
    x, y = (v.item() if isinstance(v, np.generic) else v for v in (x, y))
    if op == "elementwise_div":
        x, y = _as_floats(x), _as_floats(y)
    return op_function(op)(x, y)


def _as_floats(value: Any) -> object:
    if _dtypes.is_plain(value) or _dtypes.is_float(str(getattr(value, "dtype", ""))):
        return value
    if isinstance(value, Var | _core.Tensor):
        return op_function("cast")(value, out_dtype="float32")
    return np.asarray(value, np.float32)


def _with_tensor_lists(schema: Schema, given: dict[str, Any]) -> dict[str, Any]:
    """A list such as shape=[n, 2], with a Var in it, goes to the input that
    overrides that attribute."""
    for attr in schema.attrs:
        value = given.get(identifier(attr.name))
        if not isinstance(value, list | tuple) or not any(
            isinstance(item, Var | _core.Tensor) for item in value
        ):
            continue
        slot = schema.list_overriding(attr)
        if slot is None:
            raise TypeError(f"{schema.name}: '{attr.name}' takes only numbers")
        given = {**given, identifier(slot.name): list(value)}
        del given[identifier(attr.name)]
    return given


def _apply(schema: Schema, given: dict[str, Any]) -> object:
    given = _with_tensor_lists(schema, given)
    operands = [
        (slot, value)
        for slot in schema.inputs
        if identifier(slot.name) in given
        for value in tensors_in(slot, given[identifier(slot.name)])
    ]
    program = program_for(*(value for _, value in operands))
    inputs = _as_inputs(program, operands)
    attrs = {
        attr.name: as_attribute(attr, given[identifier(attr.name)])
        for attr in schema.attrs
        if identifier(attr.name) in given
    }
    if "outputs" in given:
        return _results(program, schema, inputs, attrs, given["outputs"])
    slots = [slot.name for slot in schema.returned()]
    results = _results(program, schema, inputs, attrs, slots)
    return results[0] if len(results) == 1 else results


def tensors_in(slot: Slot, value: object) -> Sequence[object]:
    return value if slot.is_list and isinstance(value, list | tuple) else [value]


def _as_inputs(
    program: OpenProgram | None, operands: list[tuple[Slot, Any]]
) -> _Inputs:
    """Python's numbers get the dtype that their slot must have."""
    bound = {
        slot.type_var: value.dtype.name
        for slot, value in operands
        if slot.type_var and isinstance(value, Var | _core.Tensor)
    }
    dtypes = (getattr(value, "dtype", None) for _, value in operands)
    floats = next((str(d) for d in dtypes if _dtypes.is_float(str(d))), "")
    inputs: _Inputs = []
    for slot, value in operands:
        if _dtypes.is_plain(value):
            only = slot.dtypes[0] if len(slot.dtypes) == 1 else ""
            if slot.takes_any() and np.asarray(value).dtype.kind == "f":
                only = floats
            value = _dtypes.as_array(value, bound.get(slot.type_var, only))
        if program is not None:
            value = unwrap(value if isinstance(value, Var) else program.constant(value))
        elif not isinstance(value, _core.Tensor):
            value = to_tensor(value)
        inputs.append((slot.name, value))
    return inputs


def _holds_dtype(attr: Attr) -> bool:
    # An operator in Fluid's style declares its dtype as a plain int.
    return bool(attr.type_var) or (attr.name, attr.type) == ("dtype", "int")


def as_attribute(attr: Attr, value: Any) -> object:
    if _holds_dtype(attr) and not isinstance(value, int):
        return _core.dtype_codes[_dtypes.name_of(value)]
    return _dtypes.to_plain(value)


def _results(
    program: OpenProgram | None,
    schema: Schema,
    inputs: _Inputs,
    attrs: dict[str, object],
    slots: Sequence[str],
) -> tuple[object, ...]:
    """One result for each slot. A list is as long as the shape rule says, or else
    as many times as it is named."""
    target: Any = _core.eager if program is None else program._builder()
    lists = {slot.name for slot in schema.outputs if slot.is_list}
    counts = Counter([slots] if isinstance(slots, str) else slots)
    for name in lists & counts.keys():
        counted = target.count_results(schema.name, inputs, attrs, name)
        counts[name] = counted or counts[name]
    results = target.op(schema.name, inputs, attrs, list(counts.elements()))
    made = (result if program is None else Var(program, result) for result in results)
    groups = {s: [next(made) for _ in range(counts[s])] for s in counts}
    return tuple(group if s in lists else group[0] for s, group in groups.items())
