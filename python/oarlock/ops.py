"""Every registered operator, a plugin's too, as a function.

Inputs go by position or by their slot's name, and attributes by keyword. On Vars an
operator joins their program, and on Tensors it runs at once. Arrays and numbers go
with either.
"""

# Any other global would hide an operator of its name.
import typing as _typing

from oarlock import _core, _op_function, _plugins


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


def _forget_functions() -> None:
    """A rebuilt plugin may have changed the schemas that they were made from."""
    _op_function.op_function.cache_clear()
    for name, value in list(globals().items()):
        if isinstance(value, _core.Operator):
            del globals()[name]


_plugins.after_load.append(_forget_functions)
