"""Bias and SwiGLU, written in each way that Oarlock, PyTorch and Paddle offer.

`python ways.py WAY FOLDER` builds one with empty caches in FOLDER, and prints the
seconds to its first result. For each line of its input, it then times a call.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import ROOT, median_ms

OURS = ROOT / "examples/swiglu/bias_swiglu_op.cc"
PYTORCHS = ROOT / "benchmarks/aten/bias_swiglu.cpp"
PADDLES = ROOT / "benchmarks/paddle_op/bias_swiglu.cpp"


def oarlock_composite(oarlock: Any) -> Any:
    def bias_swiglu(x: Any, bias: Any) -> Any:
        gate, value = oarlock.ops.split(x + bias, axis=-1, num=2)
        return oarlock.ops.silu(gate) * value

    return oarlock.composite_op(bias_swiglu)


def oarlock_numpy(oarlock: Any) -> Any:
    def bias_swiglu(x: Any, bias: Any) -> Any:
        gate, value = np.split(x + bias, 2, axis=-1)
        return gate / (1 + np.exp(-gate)) * value

    return oarlock.custom_op(bias_swiglu, shape=lambda x, _: (*x[:-1], x[-1] // 2))


def oarlock_source(source: Path, oarlock: Any) -> Any:
    oarlock.load_op_source(source)
    return oarlock.ops.bias_swiglu


def torch_compile(torch: Any) -> Any:
    def bias_swiglu(x: Any, bias: Any) -> Any:
        gate, value = (x + bias).chunk(2, dim=-1)
        return torch.nn.functional.silu(gate) * value

    return torch.compile(bias_swiglu)


def torch_extension(torch: Any) -> Any:
    capability = torch.backends.cpu.get_cpu_capability()
    flags = [f"-DCPU_CAPABILITY={capability}", f"-DCPU_CAPABILITY_{capability}"]
    importlib.import_module("torch.utils.cpp_extension").load(
        "bias_swiglu",
        [str(PYTORCHS)],
        ["-O3", "-march=native", *flags],
        is_python_module=False,
    )
    return torch.ops.example.bias_swiglu


def paddle_extension(_: Any) -> Any:
    source = Path(os.environ["PADDLE_EXTENSION_DIR"]) / "bias_swiglu.cc"
    source.write_text(PADDLES.read_text())
    load = importlib.import_module("paddle.utils.cpp_extension").load
    return load("swiglu", [str(source)], extra_cxx_cflags=["-O3"]).bias_swiglu


@dataclass(frozen=True)
class Way:
    package: str
    build: Callable[[Any], Any]
    # Where the operator is, if not in `build`.
    source: Path | None = None


WAYS = {
    "Oarlock, a composite": Way("oarlock", oarlock_composite),
    "Oarlock, NumPy": Way("oarlock", oarlock_numpy),
    "Oarlock, C++": Way("oarlock", partial(oarlock_source, OURS), OURS),
    "Oarlock, Paddle's C++": Way("oarlock", partial(oarlock_source, PADDLES), PADDLES),
    "PyTorch, `torch.compile`": Way("torch", torch_compile),
    "PyTorch, C++": Way("torch", torch_extension, PYTORCHS),
    "Paddle, C++": Way("paddle", paddle_extension, PADDLES),
}


def main(way: Way, folder: str) -> None:
    for cache in (
        "XDG_CACHE_HOME",
        "TORCH_EXTENSIONS_DIR",
        "TORCHINDUCTOR_CACHE_DIR",
        "PADDLE_EXTENSION_DIR",
    ):
        os.environ[cache] = folder
    os.environ |= {"OMP_NUM_THREADS": "1", "CCACHE_DISABLE": "1"}
    # What the builds print must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    package = importlib.import_module(way.package)
    if way.package == "oarlock":
        package.set_threads(1)
    random = np.random.default_rng(0)
    x, bias = (random.normal(size=s).astype(np.float32) for s in ((64, 4096), 4096))
    to_tensor = package.tensor if way.package == "torch" else package.to_tensor
    tensors = to_tensor(x), to_tensor(bias)

    start = time.perf_counter()
    operator = way.build(package)
    result = operator(*tensors).numpy()
    seconds = time.perf_counter() - start
    gate, value = np.split(x.astype(float) + bias, 2, axis=-1)
    np.testing.assert_allclose(result, gate / (1 + np.exp(-gate)) * value, 1e-5, 1e-5)
    print(seconds, file=answers)
    for _ in sys.stdin:
        print(median_ms(partial(operator, *tensors)) * 1000, file=answers)


if __name__ == "__main__":
    main(WAYS[sys.argv[1]], sys.argv[2])
