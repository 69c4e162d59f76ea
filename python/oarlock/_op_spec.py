"""The description from which an operator that is written in Python is registered."""

import inspect
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from oarlock import _core, _plugins
from oarlock._op_function import Shape, op_function
from oarlock._signatures import Parameters

Function = Callable[..., Any]
# The dtype and shape of each slot's tensor, or None where it is left out.
Types = Sequence[tuple[str, Shape | None] | None]
Attrs = dict[str, object]


@dataclass
class OpSpec:
    """What _core.register_op reads."""

    name: str
    doc: str
    owner: str
    origin: str
    replaces: bool
    inputs: list[tuple[str, bool]]
    outputs: list[tuple[str, bool]]
    attrs: list[tuple[str, str, object]]
    sample: list[tuple[str, object]] = field(default_factory=list)
    is_random: bool = False
    dtypes: list[str] = field(default_factory=list)
    unpromised_dtypes: list[str] = field(default_factory=list)
    gradient_op: str = ""
    infer_shapes: Function | None = None
    infer_dtypes: Function | None = None
    compute: Function | None = None
    definition: Function | None = None
    replacement: Function | None = None

    @classmethod
    def of(
        cls,
        function: Function,
        name: str | None,
        outputs: int,
        sample: Sequence[object],
        replaces: bool,
    ) -> "OpSpec":
        name = name or getattr(function, "__name__", "")
        if not name.isidentifier() or not name.isascii():
            raise ValueError(f"'{name}' cannot name an operator; pass name=")
        if operator.index(outputs) < 1:
            raise ValueError(f"an operator needs an output, but outputs={outputs}")
        code = getattr(inspect.unwrap(function), "__code__", None)
        inputs, attrs = Parameters.of(function)
        return cls(
            name=name,
            doc=inspect.getdoc(function) or "An operator written in Python.",
            owner=f"Python module {getattr(function, '__module__', '')}",
            origin=f"{code.co_filename}:{code.co_firstlineno}" if code else name,
            replaces=replaces,
            inputs=inputs,
            outputs=[(f"Out{i + 1}" if i else "Out", False) for i in range(outputs)],
            attrs=attrs,
            sample=[(slot, s) for (slot, _), s in zip(inputs, sample, strict=False)],
        )

    def register(self) -> Function:
        _core.register_op(self)
        _plugins.announce_change()
        return op_function(self.name)
