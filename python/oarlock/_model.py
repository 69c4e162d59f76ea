"""Compiling programs and running them."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from oarlock import _core
from oarlock._loading import Source
from oarlock._op_function import Shape
from oarlock._program import Program, built

Feeds = Mapping[str, object]
Lods = Mapping[str, Sequence[Sequence[int]]]


class VarInfo(NamedTuple):
    """An input or an output. Each size is a number, a name or None.

    A container's dtype is text, such as "array(float32)", and its shape starts
    with the number of its items.
    """

    name: str
    dtype: np.dtype[Any] | str
    shape: Shape | None
    lod_level: int


@dataclass(frozen=True)
class Executor:
    """Where and how programs run. By default they have one thread per core.

    `allow_tf32` lets a GPU round the factors of float32 matmuls to 10 bits. With
    `outputs_on_device`, a GPU's outputs are objects for `from_dlpack`.
    `cuda_graphs` is "off", "built" or "captured".
    """

    place: str = "cpu"
    threads: int | None = None
    optimize: bool = True
    allow_tf32: bool = False
    outputs_on_device: bool = False
    cuda_graphs: str = "built"

    def compile(self, program: Program) -> "Model":
        """Checks the program as it is now, and picks its kernels."""
        return Model(program, self)

    def run(
        self, program: Program, feeds: Feeds | None = None, *, lod: Lods | None = None
    ) -> list[NDArray[Any]]:
        """Compiles and runs once."""
        compiled = _core.Model(built(program), self._options())
        return _run(compiled, feeds, lod)

    def explain(self, program: Program) -> str:
        """The program after the passes, as text, and which of them changed it."""
        return built(program).explain(self._options())

    def _options(self) -> _core.Options:
        threads = 0 if self.threads is None else self.threads
        return _core.Options(
            self.place,
            threads,
            self.optimize,
            self.allow_tf32,
            self.outputs_on_device,
            self.cuda_graphs,
        )


class Model:
    """A compiled program. Threads can share it, and it pickles with its weights."""

    def __init__(self, program: Program, executor: Executor) -> None:
        self._program = Program._of(built(program))
        self._executor = executor
        self._compiled = self._compile()

    @property
    def inputs(self) -> list[VarInfo]:
        return _described(self._compiled.inputs())

    @property
    def optional_inputs(self) -> list[VarInfo]:
        """Constants, such as ONNX's inputs with initializers, that a run may feed."""
        return _described(self._compiled.optional_inputs())

    @property
    def outputs(self) -> list[VarInfo]:
        return _described(self._compiled.outputs())

    def run(
        self, feeds: Feeds | None = None, *, lod: Lods | None = None
    ) -> list[NDArray[Any]]:
        """Returns the outputs in order. They are the caller's to keep and change.

        `feeds` has an array for each input's name, which is read in place if it
        is row-major. `lod` has sequence offsets by name, as in [[0, 2, 5]].
        """
        return _run(self._compiled, feeds, lod)

    def stream(self, carried: Mapping[str, str]) -> "Stream":
        """`carried` maps outputs to the inputs that they feed in the next run."""
        return Stream(self, carried)

    def __repr__(self) -> str:
        return f"Model(inputs={self.inputs}, outputs={self.outputs})"

    def __getstate__(self) -> dict[str, Any]:
        return {"program": self._program, "executor": self._executor}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._program = state["program"]
        self._executor = state["executor"]

    def _compile(self) -> _core.Model:
        compiled, spilled = _core.Model.with_spilled_program(
            self._program._built(), self._executor._options()
        )
        self._program = Program._of(spilled)
        return compiled

    # Only an unpickled model gets here; see Program.__init__.
    @cached_property
    def _compiled(self) -> _core.Model:
        return self._compile()


class Stream:
    """Runs of a model with state, such as a decoder's cache, that stays inside."""

    def __init__(self, model: Model, carried: Mapping[str, str]) -> None:
        self._names = [var.name for var in model.inputs]
        self._stream = _core.Stream(model._compiled, dict(carried))
        self._lock = threading.Lock()

    def run(
        self, feeds: Feeds | None = None, *, lod: Lods | None = None
    ) -> list[NDArray[Any]]:
        """Returns the outputs that are not carried, in order.

        Feed the carried inputs in the first run, and whenever to start again.
        A run that fails leaves the state as it was.
        """
        if not isinstance(feeds, dict):
            feeds = by_name(feeds, self._names)
        with self._lock:
            return self._stream.run(feeds, dict(lod) if lod else {})

    def state(self, name: str) -> NDArray[Any]:
        """A copy of what the next run will take for that input."""
        with self._lock:
            return self._stream.state(name)


def load(
    path: Source,
    place: str = "cpu",
    threads: int | None = None,
    *,
    optimize: bool = True,
    allow_tf32: bool = False,
    outputs_on_device: bool = False,
    cuda_graphs: str = "built",
    weights: Source | None = None,
    outputs: Iterable[str] = (),
) -> Model:
    """Reads and compiles whatever Program.load() takes."""
    executor = Executor(
        place, threads, optimize, allow_tf32, outputs_on_device, cuda_graphs
    )
    return executor.compile(Program.load(path, weights=weights, outputs=outputs))


def by_name(feeds: Feeds | None, names: Iterable[str]) -> dict[str, object]:
    if not isinstance(feeds, Mapping | None):
        example = ", ".join(f"{name!r}: array" for name in names)
        raise TypeError(f"a run takes its inputs by name, as in {{{example}}}")
    return dict(feeds or {})


def _run(
    compiled: _core.Model, feeds: Feeds | None, lod: Lods | None
) -> list[NDArray[Any]]:
    if not isinstance(feeds, dict):
        feeds = by_name(feeds, (name for name, *_ in compiled.inputs()))
    return compiled.run(feeds, dict(lod) if lod else {}, None)


def _described(rows: list[tuple[str, str, Shape | None, int]]) -> list[VarInfo]:
    return [
        VarInfo(name, dtype if "(" in dtype else np.dtype(dtype), shape, lod)
        for name, dtype, shape, lod in rows
    ]
