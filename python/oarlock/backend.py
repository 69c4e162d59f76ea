"""The `onnx.backend` interface. It needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from oarlock import _core
from oarlock._model import Executor, Model
from oarlock._program import Program

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _Prepared(base.BackendRep):  # type: ignore[misc,unused-ignore]
    def __init__(self, model: Model, listed: list[str]) -> None:
        self._model = model
        self._listed = listed
        self._names = [var.name for var in model.inputs]
        self._outputs = base.namedtupledict("Outputs", [v.name for v in model.outputs])

    def run(self, inputs: Any, **_: object) -> tuple[Any, ...]:
        """`inputs` is one array, a list of them in order, or a dict by name.

        A list has all inputs with initializers, or none of them.
        """
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = self._listed if len(arrays) == len(self._listed) else self._names
            if len(arrays) != len(names):
                raise ValueError(f"expected {names}, got {len(arrays)} inputs")
            inputs = dict(zip(names, arrays, strict=True))
        return self._outputs(*self._model.run(inputs))  # type: ignore[no-any-return,unused-ignore]


def _translated(model: onnx.ModelProto) -> Program:
    return Program._of(
        _core.Program.from_onnx(
            model.SerializeToString(), _core.LoadOptions("", [], True)
        )
    )


def prepare(
    model: onnx.ModelProto, device: str = "CPU", threads: int | None = None, **_: object
) -> base.BackendRep:
    """Compiles the model. Raises NotImplementedError, naming all that it lacks."""
    compiled = Executor(device, threads).compile(_translated(model))
    return _Prepared(compiled, [value.name for value in model.graph.input])


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any
) -> tuple[Any, ...]:
    results: tuple[Any, ...] = prepare(model, device, **options).run(inputs)
    return results


def _declared(name: str, value: Any) -> onnx.ValueInfoProto:
    helper = onnx.helper
    is_sequence = isinstance(value, list) and any(
        isinstance(item, np.ndarray) for item in value
    )
    array = np.asarray(value[0] if is_sequence else value)
    dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
    if is_sequence:
        return helper.make_tensor_sequence_value_info(name, dtype, None)
    return helper.make_tensor_value_info(name, dtype, array.shape)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: object = None,
    **options: Any,
) -> tuple[Any, ...]:
    """`opset_version` is by default the newest that has changed the operator."""
    helper = onnx.helper
    feeds = dict(zip(filter(None, node.input), inputs, strict=True))
    declared = [_declared(name, value) for name, value in feeds.items()]
    results = [helper.make_empty_tensor_value_info(n) for n in node.output if n]
    version = options.pop("opset_version", None)
    if version is None:
        is_standard = onnx.defs.has(node.op_type)
        version = onnx.defs.get_schema(node.op_type).since_version if is_standard else 1
    model = helper.make_model(
        helper.make_graph([node], "node", declared, results),
        opset_imports=[helper.make_opsetid("", version)],
    )
    return run_model(model, feeds, device, **options)


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **_: object) -> bool:
    try:
        _translated(model)
    except NotImplementedError:
        return False
    return supports_device(device)


def supports_device(device: str) -> bool:
    try:
        Executor(device, threads=1).compile(Program())
    except (RuntimeError, ValueError):
        return False
    return True
