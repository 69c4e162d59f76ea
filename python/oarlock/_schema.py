"""What an operator's maker declares, and how that reads as a Python function."""

import inspect
import keyword
import re
import textwrap
from typing import NamedTuple

from oarlock import _core

_DTYPE_NAMES = {code: name for name, code in _core.dtype_codes.items()}
_PYTHON_TYPES = {"int64": "int", "double": "float", "scalar": "float", "string": "str"}


class Slot(NamedTuple):
    name: str
    doc: str
    is_optional: bool
    is_list: bool
    type_var: str
    dtypes: list[str]

    def takes_any(self) -> bool:
        return not self.type_var and len(self.dtypes) == len(_DTYPE_NAMES)


class Attr(NamedTuple):
    name: str
    doc: str
    type: str
    # Empty unless it holds a dtype.
    type_var: str
    # None if it is required.
    default: object


class Schema(NamedTuple):
    name: str
    doc: str
    # The type variable that picks the kernel.
    kernel_var: str
    inputs: list[Slot]
    outputs: list[Slot]
    attrs: list[Attr]

    @classmethod
    def of(cls, name: str) -> "Schema":
        doc, kernel_var, inputs, outputs, attrs = _core.describe_op(name)
        slots = [[Slot(*row) for row in rows] for rows in (inputs, outputs)]
        return cls(name, doc, kernel_var, slots[0], slots[1], [Attr(*a) for a in attrs])

    def returned(self) -> list[Slot]:
        """The outputs that a call gives unless it asks for others."""
        required = [slot for slot in self.outputs if not slot.is_optional]
        return required or self.outputs[:1]

    def list_overriding(self, attr: Attr) -> Slot | None:
        """The list of one-element tensors that can stand for a list of integers."""
        ending = f"`{attr.name}`."
        lists = (s for s in self.inputs if s.is_list and "; overrides " in s.doc)
        return next((slot for slot in lists if slot.doc.endswith(ending)), None)

    def signature(self) -> inspect.Signature:
        parameters = []
        may_omit = False
        for slot in self.inputs:
            # Python lets nothing required follow what is optional.
            may_omit |= slot.is_optional
            kind = "Sequence[Input]" if slot.is_list else "Input"
            parameters.append(
                inspect.Parameter(
                    identifier(slot.name),
                    inspect.Parameter.POSITIONAL_OR_KEYWORD,
                    default=None if may_omit else inspect.Parameter.empty,
                    annotation=_Text(f"{kind} | None" if may_omit else kind),
                )
            )
        parameters += map(_keyword_for, self.attrs)
        parameters.append(_keyword("outputs", "Sequence[str] | None", None))
        kinds = ["list[Var]" if slot.is_list else "Var" for slot in self.returned()]
        result = kinds[0] if len(kinds) == 1 else f"tuple[{', '.join(kinds) or '()'}]"
        return inspect.Signature(parameters, return_annotation=_Text(result))

    def docstring(self) -> str:
        declared: list[Slot | Attr] = [*self.inputs, *self.attrs]
        arguments = [(identifier(item.name), item.doc) for item in declared]
        arguments.append(("outputs", "Names of outputs, to get a tuple of those."))
        results = [
            (slot.name + " (on request)" * (slot not in self.returned()), slot.doc)
            for slot in self.outputs
        ]
        dtypes = ", ".join(_core.kernel_dtypes(self.name, "cpu"))
        sections = [_section("Args", arguments), _section("Returns", results)]
        return "\n\n".join([self.doc, *sections, textwrap.fill(f"Dtypes: {dtypes}")])


class _Text(str):
    """An annotation, which a signature prints without quotes."""

    def __repr__(self) -> str:
        return str(self)


def identifier(name: str) -> str:
    """The parameter that stands for a slot or an attribute, such as lambda_."""
    name = re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII)
    return name + "_" * (keyword.iskeyword(name) or name == "outputs")


def _keyword(name: str, annotation: str, default: object) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(name, kind, default=default, annotation=_Text(annotation))


def _keyword_for(attr: Attr) -> inspect.Parameter:
    default = inspect.Parameter.empty if attr.default is None else attr.default
    if attr.type_var:
        if isinstance(default, int):
            default = _DTYPE_NAMES.get(default)
        return _keyword(identifier(attr.name), "DTypeLike | int | None", default)
    item = attr.type.removesuffix("[]")
    kind = _PYTHON_TYPES.get(item, item)
    if item != attr.type:
        kind = f"Sequence[{kind}] | {kind}"
    return _keyword(identifier(attr.name), kind, default)


def _section(title: str, entries: list[tuple[str, str]]) -> str:
    wrapper = textwrap.TextWrapper(80, " " * 4, " " * 8)
    return "\n".join([f"{title}:", *(wrapper.fill(f"{n}: {d}") for n, d in entries)])
