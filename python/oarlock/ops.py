"""Every registered operator, a plugin's too, as a function that adds it to a program.

Inputs go by position or by their slot's name, and attributes by keyword. An input
is a Var, or an array or a number, which becomes a constant.
"""

# Any other global would hide an operator of its name.
import typing as _typing

from oarlock import _core, _op_function


def __getattr__(name: str) -> _typing.Any:
    if name == "__all__":
        return __dir__()
    try:
        function = _op_function.op_function(name)
    except ValueError as error:
        raise AttributeError(str(error)) from None
    return globals().setdefault(name, function)


def __dir__() -> list[str]:
    return _core.op_names()
