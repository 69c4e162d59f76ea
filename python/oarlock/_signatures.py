"""What a Python function's parameters and results say of an operator."""

import inspect
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from oarlock import _dtypes

_ATTR_TYPES = {bool: "bool", int: "int64", float: "double", str: "string"}
_Kind = inspect.Parameter


class Parameters(NamedTuple):
    # Each name, and whether it may be left out.
    inputs: list[tuple[str, bool]]
    # Each name, its type as the reference spells it, and its default or None.
    attrs: list[tuple[str, str, object]]

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Parameters":
        """A parameter is an attribute if it is keyword-only, has a default other than
        None, or is annotated as a number, a string or a list of those."""
        found = cls([], [])
        hints = _hints(function)
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind in (_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD):
                raise TypeError(f"an operator needs named parameters, not {parameter}")
            is_keyword = parameter.kind == _Kind.KEYWORD_ONLY
            default = None if parameter.default is _Kind.empty else parameter.default
            declared = _annotated_type(hints.get(name))
            if not (is_keyword or declared or default is not None):
                found.inputs.append((name, parameter.default is None))
                continue
            if parameter.default is None:
                raise TypeError(f"attribute '{name}' cannot be None; give it a value")
            default = _dtypes.to_plain(default)
            found.attrs.append((name, declared or _type_of(name, default), default))
        if not found.inputs or found.inputs[0][1]:
            raise TypeError("an operator's first input must be a required tensor")
        return found


def call_with(
    function: Callable[..., Any],
    inputs: Sequence[object],
    attrs: dict[str, object],
    *leading: object,
) -> Any:
    """Calls `function`, which may be a shape rule or a gradient, with the inputs
    and those of the attributes that it takes."""
    try:
        taken = inspect.signature(function).parameters
    except ValueError:
        return function(*leading, *inputs)
    if not any(p.kind == _Kind.VAR_KEYWORD for p in taken.values()):
        attrs = {name: value for name, value in attrs.items() if name in taken}
    arguments = list(leading)
    rest = list(inputs)
    attrs = dict(attrs)
    # An attribute may stand between two inputs.
    for name, parameter in list(taken.items())[len(leading) :]:
        if parameter.kind in (_Kind.POSITIONAL_ONLY, _Kind.POSITIONAL_OR_KEYWORD):
            if name in attrs:
                arguments.append(attrs.pop(name))
            elif rest:
                arguments.append(rest.pop(0))
            else:
                break
    return function(*arguments, *rest, **attrs)


def count_results(function: Callable[..., Any]) -> int | None:
    """As far as its annotation tells."""
    returned = _hints(function).get("return")
    items = typing.get_args(returned)
    return (
        len(items)
        if typing.get_origin(returned) is tuple and ... not in items
        else None
    )


def _hints(function: Callable[..., Any]) -> dict[str, Any]:
    """Each on its own, since a tensor's may name what only a type checker imports."""
    hints = {}
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    for name, hint in getattr(function, "__annotations__", {}).items():
        try:
            holder = types.SimpleNamespace(__annotations__={name: hint})
            hints.update(typing.get_type_hints(holder, scope))
        except NameError:
            continue
    return hints


def _annotated_type(hint: object) -> str:
    if typing.get_origin(hint) in (list, tuple, Sequence):
        item = _annotated_type(typing.get_args(hint)[0])
        return item and item + "[]"
    return _ATTR_TYPES.get(hint, "") if isinstance(hint, type) else ""


def _type_of(name: str, default: object) -> str:
    if isinstance(default, list):
        return _type_of(name, default[0] if default else None) + "[]"
    # A default of 1 should not rule out 0.5.
    if default is None or type(default) is int:
        return "scalar"
    if type(default) not in _ATTR_TYPES:
        raise TypeError(
            f"attribute '{name}' must be a bool, a number, a string or a list of "
            f"those, not {type(default).__name__}"
        )
    return _ATTR_TYPES[type(default)]
