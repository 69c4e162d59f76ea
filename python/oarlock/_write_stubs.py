"""Writes ops.pyi from the registry. The wheel's build runs it."""

import inspect
import re
import textwrap
from pathlib import Path

from oarlock import _core
from oarlock._schema import Schema

_PREAMBLE = """\
# mypy: disable-error-code="overload-overlap"
from collections.abc import Callable, Sequence
from typing import Any, overload

from numpy.typing import ArrayLike, DTypeLike

from oarlock import Tensor, Var

Input = Var | Tensor | ArrayLike
inf: float

# A plugin's operators.
def __getattr__(name: str) -> Callable[..., Any]: ...
"""


def _eager_overload(schema: Schema, usual: inspect.Signature, doc: str) -> str:
    """With a Tensor as the first input, the results are Tensors."""
    if not schema.inputs or schema.inputs[0].is_optional:
        return ""
    parameters, results = str(usual).rsplit("->", 1)
    parameters = re.sub(r"(: |: Sequence\[)Input", r"\1Tensor", parameters, count=1)
    results = results.replace("Var", "Tensor")
    return f"@overload\ndef {schema.name}{parameters}->{results}:\n{doc}\n"


def _overloads(schema: Schema) -> str:
    signature = schema.signature()
    *others, outputs = signature.parameters.values()
    outputs = outputs.replace(default=inspect.Parameter.empty, annotation=list[str])
    usual = signature.replace(parameters=others)
    chosen = inspect.Signature([*others, outputs])
    escaped = schema.docstring().replace("\\", "\\\\").replace('"', '\\"')
    doc = textwrap.indent(f'"""{escaped}\n"""', " " * 4)
    return _eager_overload(schema, usual, doc) + (
        f"@overload\ndef {schema.name}{usual}:\n{doc}\n"
        f"@overload\ndef {schema.name}{chosen} -> tuple[Any, ...]: ...\n"
    )


def main() -> None:
    schemas = map(Schema.of, _core.op_names())
    stubs = [_overloads(s) for s in schemas]
    text = "\n".join([_PREAMBLE, *stubs])
    Path(__file__).with_name("ops.pyi").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
