"""Programs: building, loading, saving and pickling."""

import operator
import os
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from oarlock import _core, _dtypes, _plugins
from oarlock._loading import Source, read
from oarlock._op_function import Shape, Var, open_programs, unwrap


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
    def load(
        cls,
        path: Source,
        *,
        weights: Source | None = None,
        outputs: Iterable[str] = (),
    ) -> Self:
        """Reads any file or folder that the command line opens, or a file's bytes.

        `weights` is a Paddle program's, if they are not in the usual file.
        `outputs` names variables to give out in place of the program's outputs.
        """
        return cls._of(read(path, weights, outputs))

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
        open_programs.set((*open_programs.get(), self))
        return self

    def __exit__(self, *_: object) -> None:
        open_programs.set(open_programs.get()[:-1])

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


def built(program: Program) -> _core.Program:
    if not isinstance(program, Program):
        raise TypeError(f"expected a Program, got {type(program).__name__}")
    return program._built()


def as_shape(sizes: Iterable[int | str | None]) -> Shape:
    if isinstance(sizes, str):
        return (sizes,)
    return tuple(s if isinstance(s, str | None) else operator.index(s) for s in sizes)
