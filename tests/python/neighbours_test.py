"""The package beside other frameworks, each tried if it is installed."""

import importlib.util

import numpy as np
import pytest

import oarlock

USES = {
    "torch": "assert torch.ones(300, 300).matmul(torch.ones(300, 1)).sum() == 90000",
    "paddle": "assert paddle.ones([300, 300]).sum().item() == 90000",
    "onnxruntime": """
from onnxruntime.datasets import get_example
session = onnxruntime.InferenceSession(get_example("sigmoid.onnx"))
assert session.run(None, {"x": np.zeros((3, 4, 5), "f")})[0].sum() == 30
""",
}
OURS = """
program = oarlock.Program.parse("input x: float32[?]\\ny = relu(X=x)\\noutput y")
print(oarlock.Executor().run(program, {"x": np.ones(99999, "f")})[0].sum())
try:
    oarlock.Program.parse("(")
except ValueError:
    print("caught")
"""


@pytest.mark.parametrize("ours_first", [True, False])
@pytest.mark.parametrize("name", USES)
def test_in_one_process(python, name, ours_first):
    # Our own folder paddle/ would pass for a package, but one without an origin.
    if getattr(importlib.util.find_spec(name), "origin", None) is None:
        pytest.skip(f"{name} is not installed")
    imports = f"oarlock, {name}" if ours_first else f"{name}, oarlock"
    script = "\n".join([f"import {imports}, numpy as np", USES[name], OURS, USES[name]])
    assert python(script).split()[-2:] == ["99999.0", "caught"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int64", "bool"])
def test_pytorch_tensors(dtype):
    torch = pytest.importorskip("torch")
    x = torch.arange(6).reshape(2, 3).to(getattr(torch, dtype))
    assert torch.equal(torch.from_dlpack(oarlock.to_tensor(x)), x)
    x.requires_grad_(x.is_floating_point())
    program = oarlock.Program.parse(f"input x: {dtype}[?, ?]\noutput x")
    for view in (x, x.T, x[:, 1:], x[:1].expand(4, 3)):
        [out] = oarlock.Executor().run(program, {"x": view})
        assert out.dtype == dtype
        assert out.astype(np.float64).tolist() == view.tolist()


def test_a_pytorch_view_that_is_negated_by_a_flag():
    torch = pytest.importorskip("torch")
    view = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    assert view.is_neg()
    assert oarlock.to_tensor(view).numpy().tolist() == [-2, -4]
