"""Programs, and the variables of one that is being built."""

import operator
import os
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from oarlock import _core, _dtypes, _plugins

Shape = tuple[int | str | None, ...]

_open_programs: ContextVar[tuple["Program", ...]] = ContextVar("programs", default=())


def _operator(op: str, is_reflected: bool = False) -> Callable[["Var", Any], "Var"]:
    def apply(self: "Var", other: Any) -> "Var":
        from oarlock._op_function import arithmetic

        x, y = (other, self) if is_reflected else (self, other)
        return cast(Var, arithmetic(op, x, y))

    return apply


class Var:
    """A value of a program that is being built. Operators return these."""

    def __init__(self, program: "Program", var: _core.Var) -> None:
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
    __pow__ = _operator("elementwise_pow")
    __rpow__ = _operator("elementwise_pow", is_reflected=True)
    __matmul__ = _operator("matmul_v2")
    __rmatmul__ = _operator("matmul_v2", is_reflected=True)
    # So that NumPy leaves `array * var` to us.
    __array_ufunc__ = None

    def __neg__(self) -> "Var":
        return self * -1

    def __repr__(self) -> str:
        return f"Var(name={self.name!r}, dtype={self.dtype}, shape={self.shape})"


class Program:
    """Operators in order. Each is checked as it is added:

    with oarlock.Program() as program:
        x = program.input("x", "float32", ["batch", 3])
        program.output(oarlock.ops.relu(x))

    An operator joins the program of its inputs, or else that of the `with`.
    """

    def __init__(self) -> None:
        # A dict is a pickle's state. It is opened on first use, because an
        # exception during unpickling hangs a multiprocessing pool.
        self._source: _core.Builder | _core.Program | dict[str, Any] = _core.Builder()

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads any file or folder that the command line opens."""
        return cls._of(_core.Program.load(os.fspath(path)))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads the text form."""
        return cls._of(_core.Program.parse(text))

    def input(
        self,
        name: str,
        dtype: DTypeLike,
        shape: Iterable[int | str | None] | None,
        lod_level: int = 0,
    ) -> Var:
        """Declares a feed. Sizes of one name are equal, and None or -1 is any."""
        sizes = None if shape is None else as_shape(shape)
        declared = self._builder().input(name, _dtypes.name_of(dtype), sizes, lod_level)
        return Var(self, declared)

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None) -> Var:
        """Copies an array into the program. Python's floats become float32."""
        array = value if dtype is None else np.asarray(value, dtype)
        return Var(self, self._builder().constant(array))

    def parameter(self, name: str, value: ArrayLike) -> Var:
        """A constant that training changes."""
        return Var(self, self._builder().parameter(name, value))

    def var(self, name: str) -> Var:
        """Any variable, by the name that the text form shows."""
        return Var(self, self._builder().find(name))

    @property
    def inputs(self) -> list[Var]:
        return [self.var(name) for name in self._built().inputs]

    @property
    def outputs(self) -> list[Var]:
        return [self.var(name) for name in self._built().outputs]

    def output(self, *results: Var) -> None:
        """Makes these the program's next outputs."""
        for var in [unwrap(result) for result in results]:
            self._builder().output(var)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes .oar or .pdmodel, with the weights beside it."""
        self._built().save(os.fspath(path))

    def to_text(self) -> str:
        """The text form with every constant. str() leaves out the large ones."""
        return self._built().to_text()

    def __str__(self) -> str:
        return str(self._built())

    def __enter__(self) -> Self:
        _open_programs.set((*_open_programs.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        _open_programs.set(_open_programs.get()[:-1])

    def __getstate__(self) -> dict[str, Any]:
        if isinstance(self._source, dict):
            return self._source
        program = self._built()
        text, weights = program.disassemble()
        return {"text": text, "weights": weights, "plugins": _plugins.used_by(program)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._source = state

    @classmethod
    def _of(cls, program: _core.Program) -> Self:
        wrapped = cls()
        wrapped._source = program
        return wrapped

    def _builder(self) -> _core.Builder:
        if not isinstance(self._source, _core.Builder):
            self._source = _core.Builder(self._built())
        return self._source

    def _built(self) -> _core.Program:
        source = self._source
        if isinstance(source, dict):
            _plugins.restore(source["plugins"])
            source = _core.Program.assemble(source["text"], source["weights"])
            self._source = source
        return source.build() if isinstance(source, _core.Builder) else source


def program_for(*arguments: object) -> Program | None:
    """The program that an operator with these arguments joins, if it is not to run
    at once."""
    for argument in arguments:
        if isinstance(argument, Var):
            return argument._program
    if any(isinstance(argument, _core.Tensor) for argument in arguments):
        return None
    return next(reversed(_open_programs.get()), None)


def built(program: Program) -> _core.Program:
    if not isinstance(program, Program):
        raise TypeError(f"expected a Program, got {type(program).__name__}")
    return program._built()


def unwrap(var: Var) -> _core.Var:
    if not isinstance(var, Var):
        raise TypeError(f"expected a Var, got {type(var).__name__}")
    return var._var


def as_shape(sizes: Iterable[int | str | None]) -> Shape:
    if isinstance(sizes, str):
        return (sizes,)
    return tuple(s if isinstance(s, str | None) else operator.index(s) for s in sizes)
