"""Gradients of programs, and training with them."""

import os
import threading
from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from oarlock import _core, _dtypes
from oarlock._model import Executor, Feeds, Lods, by_name
from oarlock._op_function import Var, unwrap
from oarlock._program import Program, built

# A variable, or its name.
Named = Var | str


def append_backward(
    program: Program, loss: Named, parameters: Iterable[Named] | None = None
) -> list[tuple[Var, Var]]:
    """Adds the gradients of `loss`, and returns each parameter with its gradient.

    `parameters` are any float variables. By default they are the weights that the
    loss depends on, except those with `stop_gradient`.
    """
    target, *chosen = (
        unwrap(program.var(var) if isinstance(var, str) else var)
        for var in [loss, *_listed(parameters)]
    )
    pairs = program._builder().append_backward(target, chosen)
    return [(Var(program, param), Var(program, grad)) for param, grad in pairs]


class Trainer:
    """Minimises a program's loss. A step is one run of one compiled program.

    `optimizer` is sgd, momentum, adam, adamw, adagrad or adadelta, and further
    keywords are that operator's attributes. `parameters` are as for
    `append_backward`.
    """

    def __init__(
        self,
        program: Program,
        loss: Named,
        optimizer: str = "sgd",
        learning_rate: float = 0.01,
        *,
        parameters: Iterable[Named] | None = None,
        executor: Executor | None = None,
        **attrs: object,
    ) -> None:
        self._program = program
        self._lock = threading.Lock()
        self._trainer = _core.Trainer(
            built(program),
            self._name_of(loss),
            optimizer,
            learning_rate,
            {name: _dtypes.to_plain(value) for name, value in attrs.items()},
            (executor or Executor())._options(),
            [self._name_of(var) for var in _listed(parameters)],
        )

    def step(
        self, feeds: Feeds | None = None, *, lod: Lods | None = None
    ) -> list[NDArray[Any]]:
        """Returns the loss and then the program's outputs, from before the update."""
        if not isinstance(feeds, dict):
            feeds = by_name(feeds, self._trainer.input_names())
        with self._lock:
            return self._trainer.step(feeds, dict(lod) if lod else {})

    @property
    def learning_rate(self) -> float:
        with self._lock:
            return self._trainer.learning_rate

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        with self._lock:
            self._trainer.learning_rate = rate

    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of the parameters, and of all else that lasts from step to step."""
        with self._lock:
            return self._trainer.state()

    def set_state(self, arrays: Mapping[str, object]) -> None:
        """Replaces some of the state with arrays of the same types."""
        with self._lock:
            self._trainer.set_state(dict(arrays))

    def save_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """Writes the state as safetensors."""
        with self._lock:
            self._trainer.save_checkpoint(os.fspath(path))

    def load_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """Goes on, bit for bit, as the trainer that saved it would."""
        with self._lock:
            self._trainer.load_checkpoint(os.fspath(path))

    def export(self, *outputs: Named) -> Program:
        """The trained program in test mode, with only what `outputs` need. By default
        they are the program's own."""
        names = [self._name_of(var) for var in outputs]
        with self._lock:
            return Program._of(self._trainer.export(names))

    def _name_of(self, var: Named) -> str:
        if isinstance(var, str):
            return var
        name = unwrap(var).name
        if var._program is not self._program:
            raise ValueError(f"'{name}' belongs to another program")
        return name


def _listed(parameters: Iterable[Named] | None) -> list[Named]:
    if parameters is None:
        return []
    if isinstance(parameters, Var | str):
        return [parameters]
    listed = list(parameters)
    if not listed:
        raise ValueError("the list of parameters is empty")
    return listed
