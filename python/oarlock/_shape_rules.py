"""Runs a Python shape rule on sizes that may not be known yet."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from oarlock._op_function import Shape
from oarlock._signatures import call_with


class _UndecidedError(Exception):
    """The rule has asked what only a run can tell."""


class _Unknown:
    """A size that is not known. Arithmetic on it gives another."""

    def __init__(self, name: str | None = None) -> None:
        self.name = name

    def _derive(self, *_: object) -> "_Unknown":
        return _Unknown()

    def _decide(self, *_: object) -> NoReturn:
        raise _UndecidedError

    def __eq__(self, other: object) -> bool:
        if isinstance(other, _Unknown) and self.name and self.name == other.name:
            return True
        raise _UndecidedError

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _derive
    __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = _derive
    __mod__ = __rmod__ = __pow__ = __neg__ = __ceil__ = __floor__ = _derive
    __lt__ = __le__ = __gt__ = __ge__ = __bool__ = _decide
    __index__ = __int__ = __float__ = __hash__ = _decide

    def __repr__(self) -> str:
        return self.name or "?"


def infer_shapes(
    rule: Callable[..., Any],
    shapes: Sequence[Shape | None],
    attrs: dict[str, object],
    count: int,
) -> list[Shape | None]:
    """The shape of each of `count` outputs. An input that is left out is None."""
    given = [
        None
        if shape is None
        else tuple(s if isinstance(s, int) else _Unknown(s) for s in shape)
        for shape in shapes
    ]
    try:
        return _as_shapes(call_with(rule, given, attrs), count)
    except _UndecidedError:
        return _ranks_only(rule, shapes, attrs, count)


def _ranks_only(
    rule: Callable[..., Any],
    shapes: Sequence[Shape | None],
    attrs: dict[str, object],
    count: int,
) -> list[Shape | None]:
    """Tries numbers for the unknown sizes, and keeps the ranks if all agree."""
    known = [s for shape in shapes for s in shape or () if isinstance(s, int)]
    ranks = set()
    for size in {1, 2, 720, *known}:
        tried = [
            shape and tuple(s if isinstance(s, int) else size for s in shape)
            for shape in shapes
        ]
        try:
            results = _as_shapes(call_with(rule, tried, attrs), count)
        except (ArithmeticError, AssertionError, LookupError, ValueError):
            continue
        ranks.add(tuple(None if shape is None else len(shape) for shape in results))
    agreed = ranks.pop() if len(ranks) == 1 else (None,) * count
    return [None if rank is None else (None,) * rank for rank in agreed]


def _as_shapes(returned: Any, count: int) -> list[Shape | None]:
    shapes = [returned] if count == 1 else list(returned)
    if len(shapes) != count:
        raise TypeError(f"the shape rule must give {count} shapes, not {returned}")
    return [None if shape is None else _as_shape(shape) for shape in shapes]


def _as_shape(shape: Any) -> Shape:
    sizes = shape if hasattr(shape, "__iter__") else [shape]
    try:
        return tuple(
            s.name if isinstance(s, _Unknown) else s if s is None else operator.index(s)
            for s in sizes
        )
    except TypeError:
        raise TypeError(
            f"the shape rule must give whole numbers, or None where only the function "
            f"knows, not {shape}. For several results, say outputs=N"
        ) from None
