"""NumPy's indexing, on a Tensor."""

from typing import Any

import numpy as np

from oarlock import ops
from oarlock._core import Tensor


def take(x: Tensor, index: Any) -> Any:
    """x[index]. NumPy finds the positions, and gather has the gradient."""
    parts = index if isinstance(index, tuple) else (index,)
    index = tuple(p.numpy() if isinstance(p, Tensor) else p for p in parts)
    # Views, so that the cost is that of the result and not of x.
    positions = np.broadcast_to(np.int64(0), x.shape)[index]
    for size, steps in zip(x.shape, np.indices(x.shape, sparse=True), strict=True):
        positions = positions * size + np.broadcast_to(steps, x.shape)[index]
    taken = ops.gather(ops.reshape2(x, shape=[-1]), np.ravel(positions))
    return ops.reshape2(taken, shape=np.shape(positions), allow_zero=True)
