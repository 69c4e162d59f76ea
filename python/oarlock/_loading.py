"""Reading a model from a path or from bytes."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from oarlock import _core
from oarlock._op_function import Shape

Source = str | os.PathLike[str] | bytes


@dataclass(frozen=True)
class Description:
    """What an ONNX model says of itself. `shapes` has its own names of sizes."""

    metadata: dict[str, str] = field(default_factory=dict)
    shapes: dict[str, Shape] = field(default_factory=dict)
    producer: str = ""
    domain: str = ""
    version: int = 0
    doc: str = ""
    graph_name: str = ""
    graph_doc: str = ""


def describe(source: Source) -> Description:
    """Reads no weights. The other formats have an empty description."""
    if not isinstance(source, bytes):
        return Description(*_core.describe_file(os.fspath(source)))
    if _is_onnx(source):
        return Description(*_core.describe_onnx(source))
    return Description()


def _is_onnx(model: bytes) -> bool:
    # Its first field is a number, and that of a Paddle program a message.
    return model.startswith(b"\x08")


def read(
    source: Source,
    weights: Source | None = None,
    outputs: Iterable[str] = (),
    trusts_size_names: bool = True,
) -> _core.Program:
    names = [outputs] if isinstance(outputs, str) else list(outputs)
    with ExitStack() as stack:

        def path_of(file: Source, name: str) -> str:
            if not isinstance(file, bytes):
                return os.fspath(file)
            path = Path(stack.enter_context(tempfile.TemporaryDirectory()), name)
            path.write_bytes(file)
            return str(path)

        stored = "" if weights is None else path_of(weights, "weights")
        options = _core.LoadOptions(stored, names, trusts_size_names)
        if isinstance(source, bytes) and _is_onnx(source):
            return _core.Program.from_onnx(source, options)
        return _core.Program.load(path_of(source, "program"), options)
