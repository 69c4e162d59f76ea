"""Replaces a pattern in a model from PyTorch by a fused operator of one's own.

    python fuse_swiglu.py [MODEL.onnx]

Without a model it exports one, which needs torch and onnxscript.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np
from numpy.typing import NDArray

import oarlock

ROWS, WIDTH, HIDDEN = 64, 16, 2048


def export(path: Path, hidden: int = HIDDEN) -> Path:
    import torch

    class Block(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.up = torch.nn.Linear(WIDTH, 2 * hidden)
            self.down = torch.nn.Linear(hidden, WIDTH)

        def forward(self, x: Any) -> Any:
            gate, value = self.up(x).chunk(2, dim=-1)
            return self.down(value * torch.nn.functional.silu(gate))

    torch.manual_seed(0)
    sample = (torch.zeros(1, ROWS, WIDTH),)
    torch.onnx.export(
        Block().eval(),
        sample,
        path,
        input_names=["x"],
        external_data=False,
        verbose=False,
    )
    return path


def reference(x: NDArray[Any], bias: NDArray[Any]) -> Any:
    gate, value = np.split(x + bias, 2, axis=-1)
    return gate / (1 + np.exp(-gate)) * value


def main(path: Path) -> None:
    random = np.random.default_rng(0)
    executor = oarlock.Executor(threads=1)
    program = oarlock.Program.load(path)
    before = executor.compile(program)

    oarlock.load_op_source(Path(__file__).with_name("bias_swiglu_op.cc"))
    x, bias = random.normal(size=(3, 70)), random.normal(size=70)
    oarlock.testing.check_op("bias_swiglu", reference, x, bias)
    print("Checked on", *oarlock.testing.kernel_dtypes("bias_swiglu"))

    # Its definition is now a pattern, which compiling looks for.
    after = executor.compile(program)
    print(executor.explain(program))

    feeds = {"x": random.normal(size=(1, ROWS, WIDTH)).astype(np.float32)}
    np.testing.assert_allclose(after.run(feeds), before.run(feeds), atol=1e-5)
    turns = [
        [timeit(partial(m.run, feeds), number=20) for m in (before, after)]
        for _ in range(20)
    ]
    slow, fast = np.min(turns, axis=0) / 20 * 1e6
    print(
        f"From {slow:.0f} to {fast:.0f} microseconds: {slow / fast:.2f} times as fast"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]) if sys.argv[1:] else export(Path(folder) / "block.onnx"))
