"""Checks an operator against itself and a NumPy function, for each of its dtypes."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from oarlock import _core, _dtypes
from oarlock._op_function import Var, as_attribute, op_function, tensors_in
from oarlock._program import Program
from oarlock._schema import Schema, Slot, identifier

__all__ = ["check_op", "kernel_dtypes"]

_NO_USE = "some use of it runs"
_Array = NDArray[Any]
# Its name, or its function.
_Op = str | Callable[..., Any]


def kernel_dtypes(op: _Op, place: str = "cpu") -> list[str]:
    """The dtypes that `op` has kernels for, as for `pytest.mark.parametrize`."""
    return _core.kernel_dtypes(_name_of(op), place)


def check_op(
    op: _Op,
    reference: Callable[..., object] | None = None,
    *inputs: object,
    attrs: Mapping[str, object] | None = None,
    dtypes: Iterable[DTypeLike] | None = None,
    place: str = "cpu",
) -> None:
    """Raises AssertionError unless `op` passes all of `oarlock check-op`, gradients
    included, and gives what `reference` does, in each dtype.

    Without a reference, only the first is checked. Without inputs, they are guessed.

    `inputs` go by position, as for `oarlock.ops`. Those that have the kernel's
    dtype are converted to it, and clipped to an integer's range. `reference` gets
    the values that the kernel gets, widened to float64 or int64, and returns an
    array, or a tuple or list for several. They are compared as OP_TEST compares,
    on one thread and on three, with its checks for stray and missing writes.
    """
    __tracebackhide__ = True
    op = _name_of(op)
    registered = kernel_dtypes(op, place)
    names = registered if dtypes is None else list(map(_dtypes.name_of, dtypes))
    if not names or not set(names) <= set(registered):
        raise ValueError(f"{op} has kernels for {registered} on {place}, not {names}")
    schema = Schema.of(op)
    if len(inputs) > len(schema.inputs):
        raise TypeError(f"{op} takes {len(schema.inputs)} inputs, not {len(inputs)}")
    failures = []
    for dtype in names if reference else []:
        try:
            _check(schema, reference, inputs, dict(attrs or {}), dtype, place)
        except AssertionError as error:
            failures.append(f"{op}, {place}/{dtype}: {error}")
        except Exception as error:
            error.add_note(f"while checking {op}, {place}/{dtype}")
            raise
    failures = failures or _failed_claims(schema, inputs, attrs or {}, names)
    if failures:
        raise AssertionError("\n".join(failures))


def _name_of(op: _Op) -> str:
    return op if isinstance(op, str) else op.__name__


def _failed_claims(
    schema: Schema,
    inputs: tuple[object, ...],
    attrs: Mapping[str, object],
    dtypes: list[str],
) -> list[str]:
    given = [
        (slot, _dtypes.as_array(value))
        for slot, values in zip(schema.inputs, inputs, strict=False)
        if values is not None
        for value in tensors_in(slot, values)
    ]
    as_given: list[tuple[str, object]] = [(slot.name, array) for slot, array in given]
    # The checks vary dtypes and sizes, for which they draw data that suits.
    drawn: list[tuple[str, object]] = [
        (slot.name, array.shape if _is_data(schema, slot, array) else array)
        for slot, array in given
    ]
    named = {
        attr.name: as_attribute(attr, attrs[identifier(attr.name)])
        for attr in schema.attrs
        if identifier(attr.name) in attrs
    }
    failed = _core.check_op(schema.name, drawn, named, dtypes)
    if given and _NO_USE in failed:
        failed = _core.check_op(schema.name, as_given, named, dtypes)
    elif given and not failed:
        # A gradient may be wrong only where the caller's values lie.
        wide = sorted({*dtypes} & {"float32", "float64"})[-1:]
        found = _core.check_op(schema.name, as_given, named, wide)
        failed = {c: why for c, why in found.items() if c.startswith("gradients")}
    return [f"{schema.name} fails '{claim}': {why}" for claim, why in failed.items()]


def _is_data(schema: Schema, slot: Slot, array: _Array) -> bool:
    """As opposed to positions, masks and sizes."""
    if slot.takes_any():
        return slot == schema.inputs[0] or _dtypes.is_float(array.dtype.name)
    return bool(slot.type_var) and slot.type_var == schema.kernel_var


def _check(
    schema: Schema,
    reference: Any,
    inputs: tuple[object, ...],
    attrs: dict[str, object],
    dtype: str,
    place: str,
) -> None:
    for attr in schema.attrs:
        by_name = not schema.kernel_var and attr.name == "dtype"
        if by_name or (attr.type_var and attr.type_var == schema.kernel_var):
            attrs[identifier(attr.name)] = dtype

    feeds: list[_Array] = []
    arguments: list[object] = []
    wide: list[object] = []
    with Program() as program:
        for slot, given in zip(schema.inputs, inputs, strict=False):
            values = [] if given is None else tensors_in(slot, given)
            held = [_as_held(schema, slot, value, dtype) for value in values]
            variables = [
                program.input(f"{slot.name}_{i}", array.dtype, array.shape)
                for i, array in enumerate(held)
            ]
            feeds += held
            arguments.append(_as_given(slot, variables))
            wide.append(_as_given(slot, [_widened(array) for array in held]))
        results: list[Var] = _flat(op_function(schema.name)(*arguments, **attrs))
        program.output(*results)

    expected = _flat(reference(*wide))
    if len(expected) != len(results):
        raise AssertionError(
            f"it has {len(results)} results, but the reference {len(expected)}"
        )
    for threads in (1, 3):
        actual = _core.run_checked(program._built(), place, threads, feeds)
        for index, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
            _compare(f"result {index}", ours, np.asarray(theirs))


def _as_held(schema: Schema, slot: Slot, value: object, dtype: str) -> _Array:
    # Where the maker declares no dtype, an array of integers is positions.
    is_positions = slot.takes_any() and not (
        _dtypes.is_plain(value) or _is_data(schema, slot, np.asarray(value))
    )
    if is_positions or slot.type_var != schema.kernel_var or dtype not in slot.dtypes:
        return _dtypes.as_array(value, slot.dtypes[0] if len(slot.dtypes) == 1 else "")
    array = np.asarray(value)
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        array = np.asarray(np.clip(_widened(array), limits.min, limits.max))
    return array.astype(dtype)


def _as_given(slot: Slot, items: list[Any]) -> object:
    if not items:
        return None
    return items if slot.is_list else items[0]


def _widened(array: _Array) -> _Array:
    if _dtypes.is_float(array.dtype.name):
        return array.astype(np.float64)
    return array.copy() if array.dtype == bool else array.astype(np.int64)


def _flat(results: object) -> list[Any]:
    if isinstance(results, list | tuple):
        return [item for result in results for item in _flat(result)]
    return [results]


def _compare(what: str, actual: _Array, expected: _Array) -> None:
    if actual.shape != expected.shape:
        raise AssertionError(
            f"{what} has shape {actual.shape}, but should have {expected.shape}"
        )
    is_float = _dtypes.is_float(actual.dtype.name)
    expected = expected.astype(np.float64 if is_float else actual.dtype)
    first = _core.first_mismatch(actual, expected)
    if first >= 0:
        where = [int(i) for i in np.unravel_index(first, actual.shape)]
        raise AssertionError(
            f"{what} is {actual.flat[first]} at {where}, "
            f"but should be {expected.flat[first]}"
        )
