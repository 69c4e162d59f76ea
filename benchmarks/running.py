"""What steps, calls and fills cost, against ONNX Runtime and PyTorch."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import torch
from harness import (
    Comparison,
    in_turns,
    median_ms,
    oarlock_median_ms,
    write_chain_of_adds,
)

import oarlock


def chain_session(length: int) -> ort.InferenceSession:
    nodes = [
        onnx.helper.make_node("Add", [f"v{i}", "y"], [f"v{i + 1}"])
        for i in range(length)
    ]
    first, addend, last = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [4])
        for name in ("v0", "y", f"v{length}")
    )
    model = onnx.helper.make_model_gen_version(
        onnx.helper.make_graph(nodes, "chain", [first, addend], [last]),
        opset_imports=[onnx.helper.make_opsetid("", 17)],
    )
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(model.SerializeToString(), options)


def python_call(scratch: Path) -> Iterator[Comparison]:
    model = oarlock.load(write_chain_of_adds(1, scratch), threads=1)
    peer = chain_session(1)
    feeds = dict.fromkeys(("v0", "y"), np.ones(4, np.float32))
    times = in_turns(
        lambda: 1000 * median_ms(lambda: model.run(feeds)),
        lambda: 1000 * median_ms(lambda: peer.run(None, feeds)),
    )
    yield Comparison("One four-element add, from Python", "µs", *times, "ONNX Runtime")


def chain(scratch: Path) -> Iterator[Comparison]:
    length = 1000
    peer = chain_session(length)
    feeds = dict.fromkeys(("v0", "y"), np.ones(4, np.float32))
    program = write_chain_of_adds(length, scratch)
    times = in_turns(
        lambda: 1000 * oarlock_median_ms(program, "--threads", "1", "--no-optimize"),
        lambda: 1000 * median_ms(lambda: peer.run(None, feeds)),
    )
    yield Comparison("1,000 four-element adds, not fused", "µs", *times, "ONNX Runtime")


def fill(scratch: Path) -> Iterator[Comparison]:
    count = 256 * 2**20 // 4
    program = scratch / "fill.oar"
    # The value is fed, so that nothing can be done ahead of time.
    program.write_text(
        "input value: float32[]\n"
        f"y = fill_constant(ValueTensor=value, shape=[{count}])\n"
        "output y"
    )
    buffer = torch.empty(count)
    for threads in (1, 2):
        torch.set_num_threads(threads)
        times = in_turns(
            partial(oarlock_median_ms, program, "--threads", str(threads)),
            lambda: median_ms(lambda: buffer.fill_(1.5)),
        )
        what = f"Filling 256 MB, {threads} thread{'s' * (threads > 1)}"
        yield Comparison(what, "ms", *times, "PyTorch")


def halves(scratch: Path) -> Iterator[Comparison]:
    torch.set_num_threads(1)
    calls = {"add": "elementwise_add(X=x, Y=y)", "silu": "silu(X=x)"}
    for dtype in ("float16", "bfloat16"):
        x, y, out = torch.rand(3, 64, 4096).to(getattr(torch, dtype))
        peers = {
            "add": partial(torch.add, x, y, out=out),
            "silu": partial(torch.ops.aten.silu.out, x, out=out),
        }
        for name, call in calls.items():
            program = scratch / "halves.oar"
            inputs = "".join(f"input {v}: {dtype}[64, 4096]\n" for v in "xy")
            program.write_text(f"{inputs}z = {call}\noutput z")
            times = in_turns(
                partial(oarlock_median_ms, program, "--threads", "1"),
                partial(median_ms, peers[name]),
            )
            yield Comparison(f"{dtype} {name} of [64, 4096]", "ms", *times, "PyTorch")
