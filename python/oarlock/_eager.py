"""Tensors, on which operators run at once, and the tape that differentiates them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from oarlock import _core
from oarlock._core import Tensor


def to_tensor(
    data: ArrayLike,
    dtype: DTypeLike | None = None,
    place: str | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """A copy of an array, by default where that is. Python's floats become float32.

    With `stop_gradient=False`, calls on it go on the tape, and `backward()` on a
    result adds to its `grad`.
    """
    array = data if dtype is None else np.asarray(data, dtype)
    return _core.to_tensor(array, place or "", stop_gradient)


@contextmanager
def no_grad() -> Iterator[None]:
    """Keeps this thread's calls off the tape. It also decorates a function."""
    was_recording = _core.swap_recording(False)
    try:
        yield
    finally:
        _core.swap_recording(was_recording)


def gradients(loss: Tensor, variables: Tensor | Sequence[Tensor]) -> list[Tensor]:
    """Returns what `loss.backward()` would add to each `grad`, as Tensors that can be
    differentiated in turn."""
    listed = [variables] if isinstance(variables, Tensor) else list(variables)
    return _core.gradients(loss, listed)


def set_threads(threads: int | None) -> None:
    """How many threads a call on Tensors may use. None is one per core."""
    _core.set_threads(0 if threads is None else threads)
