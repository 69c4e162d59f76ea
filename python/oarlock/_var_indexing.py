"""NumPy's indexing on a Var, whose sizes may not be known until it runs."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_LAST = 2**63 - 1
# Gives the function of an operator.
_Ops = Callable[[str], Callable[..., Any]]


def index_var(op: _Ops, x: Any, index: object, var_type: type) -> Any:
    """x[index], with Vars allowed as positions and as the bounds of slices."""
    if x.shape is None:
        raise ValueError("indexing needs a known rank; declare the inputs' shapes")
    parts = _expand_masks(
        op, x, index if isinstance(index, tuple) else (index,), var_type
    )
    picks = [i for i, part in enumerate(parts) if _picks(part)]
    are_adjacent = not picks or picks[-1] - picks[0] == len(picks) - 1
    parts = _expand_ellipsis(parts, len(x.shape))
    has_arrays = any(_picks(part) and not isinstance(part, int) for part in parts)

    taking = [part for part in parts if part is not None]
    for axis in reversed(range(len(taking))):
        part, size = taking[axis], x.shape[axis]
        if isinstance(part, slice):
            x = _slice(op, x, axis, part, var_type)
        elif isinstance(part, int):
            if isinstance(size, int) and not -size <= part < size:
                raise IndexError(f"index {part} is beyond axis {axis} of size {size}")
            if not has_arrays:
                end = _LAST if part == -1 else part + 1
                x = op("slice")(
                    x, axes=[axis], starts=[part], ends=[end], decrease_axis=[axis]
                )
    if not has_arrays:
        parts = [part for part in parts if not isinstance(part, int)]
    if new_axes := [axis for axis, part in enumerate(parts) if part is None]:
        x = op("unsqueeze2")(x, axes=new_axes)
    picked = {axis: part for axis, part in enumerate(parts) if _picks(part)}
    return _gather(op, x, picked, are_adjacent, var_type) if picked else x


def _picks(part: object) -> bool:
    return not (part is None or part is Ellipsis or isinstance(part, slice))


def _expand_masks(
    op: _Ops, x: Any, parts: tuple[Any, ...], var_type: type
) -> list[Any]:
    """Leaves ints, and arrays or Vars of positions. A mask has one for each axis."""
    expanded: list[Any] = []
    for part in parts:
        if not _picks(part):
            expanded.append(part)
            continue
        array: Any = part if isinstance(part, var_type) else np.asarray(part)
        if isinstance(array, np.ndarray) and array.size == 0 and array.dtype != bool:
            array = array.astype(np.int64)
        if array.dtype == bool and array.shape:
            expanded.append(_Mask(array))
        elif array.dtype.kind not in "iu":
            raise IndexError(f"an index must hold integers or be a mask, not {part!r}")
        elif isinstance(array, np.ndarray):
            expanded.append(array.astype(np.int64) if array.ndim else int(array))
        else:
            expanded.append(op("cast")(array, out_dtype="int64"))
    return _with_positions(op, x, expanded)


class _Mask:
    def __init__(self, truths: Any) -> None:
        self.truths = truths


def _with_positions(op: _Ops, x: Any, parts: list[Any]) -> list[Any]:
    widths = [
        len(p.truths.shape) if isinstance(p, _Mask) else p is not None and p is not ...
        for p in parts
    ]
    result: list[Any] = []
    for i, part in enumerate(parts):
        if not isinstance(part, _Mask):
            result.append(part)
            continue
        is_from_end = any(earlier is ... for earlier in parts[:i])
        first = len(x.shape) - sum(widths[i:]) if is_from_end else sum(widths[:i])
        for own, size in zip(part.truths.shape, x.shape[first:], strict=False):
            if isinstance(own, int) and isinstance(size, int) and own != size:
                raise IndexError(
                    f"a mask of shape {part.truths.shape} does not fit {x.shape}"
                )
        if isinstance(part.truths, np.ndarray):
            result += np.nonzero(part.truths)
        else:
            positions = op("where_index")(part.truths)
            result += [positions[:, axis] for axis in range(widths[i])]
    return result


def _expand_ellipsis(parts: list[Any], rank: int) -> list[Any]:
    ellipses = [i for i, part in enumerate(parts) if part is ...]
    missing = rank - sum(part is not None and part is not ... for part in parts)
    if missing < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for {rank} axes")
    at = ellipses[0] if ellipses else len(parts)
    return [*parts[:at], *[slice(None)] * missing, *parts[at + 1 :]]


def _slice(op: _Ops, x: Any, axis: int, window: slice, var_type: type) -> Any:
    step = 1 if window.step is None else operator.index(window.step)
    if step == 0:
        raise ValueError("a slice's step cannot be zero")
    if step == 1 and window.start is None and window.stop is None:
        return x

    def bound(given: Any, otherwise: int) -> Any:
        if given is None or isinstance(given, var_type):
            return otherwise if given is None else given
        return max(-_LAST, min(operator.index(given), _LAST))

    bounds = {
        "axes": [axis],
        "starts": [bound(window.start, 0 if step > 0 else _LAST)],
        "ends": [bound(window.stop, _LAST if step > 0 else -_LAST)],
    }
    if step == 1:
        return op("slice")(x, **bounds)
    return op("strided_slice")(
        x, **bounds, strides=[step], minus_one_is_open=False, clamps_start=False
    )


def _gather(
    op: _Ops, x: Any, picked: dict[int, Any], are_adjacent: bool, var_type: type
) -> Any:
    first = min(picked)
    if len(picked) == 1:
        return op("gather")(x, picked[first], axis=first, keep_index_shape=True)
    others = [axis for axis in range(len(x.shape)) if axis not in picked]
    positions: list[Any] = [
        p if isinstance(p, var_type) else x._program.constant(np.asarray(p, np.int64))
        for p in picked.values()
    ]
    zeros = sum(p * 0 for p in positions)
    coordinates = op("stack")([p + zeros for p in positions], axis=-1)
    x = op("gather_nd")(op("transpose2")(x, axis=[*picked, *others]), coordinates)
    if not are_adjacent or first == 0:
        return x
    # As in NumPy, the new axes go where neighbouring indices were.
    new = len(x.shape) - len(others)
    order = [*range(new, new + first), *range(new), *range(new + first, len(x.shape))]
    return op("transpose2")(x, axis=order)
