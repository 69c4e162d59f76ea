"""Turns an operator's schema into the function that adds it to a program."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _core, _dtypes
from oarlock._program import Program, Var, program_for, unwrap
from oarlock._schema import Attr, Schema, Slot, identifier

_Inputs = list[tuple[str, _core.Var]]


def op_function(name: str) -> Callable[..., Any]:
    schema = Schema.of(name)
    signature = schema.signature()

    def add_op(*args: object, **kwargs: object) -> object:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}: {error}") from None
        return _add(schema, {k: v for k, v in given.items() if v is not None})

    add_op.__name__ = add_op.__qualname__ = name
    add_op.__module__ = "oarlock.ops"
    add_op.__doc__ = schema.docstring()
    add_op.__dict__["__signature__"] = signature
    return add_op


def _add(schema: Schema, given: dict[str, Any]) -> object:
    operands = [
        (slot, value)
        for slot in schema.inputs
        if identifier(slot.name) in given
        for value in tensors_in(slot, given[identifier(slot.name)])
    ]
    program = program_for(schema.name, *(value for _, value in operands))
    inputs = _as_vars(program, operands)
    attrs = {
        attr.name: _attribute(attr, given[identifier(attr.name)])
        for attr in schema.attrs
        if identifier(attr.name) in given
    }
    if "outputs" in given:
        return _results(program, schema, inputs, attrs, given["outputs"])
    slots = [slot.name for slot in schema.returned()]
    results = _results(program, schema, inputs, attrs, slots)
    return results[0] if len(results) == 1 else results


def tensors_in(slot: Slot, value: object) -> Sequence[object]:
    return value if slot.is_list and isinstance(value, list | tuple) else [value]


def _as_vars(program: Program, operands: list[tuple[Slot, Any]]) -> _Inputs:
    """Python's numbers become constants of the dtype that their slot must have."""
    bound = {
        slot.type_var: value.dtype.name
        for slot, value in operands
        if slot.type_var and isinstance(value, Var)
    }
    inputs = []
    for slot, value in operands:
        if _dtypes.is_plain(value):
            only = slot.dtypes[0] if len(slot.dtypes) == 1 else ""
            value = _dtypes.as_array(value, bound.get(slot.type_var, only))
        var = value if isinstance(value, Var) else program.constant(value)
        inputs.append((slot.name, unwrap(var)))
    return inputs


def _attribute(attr: Attr, value: Any) -> object:
    # An operator in Fluid's style declares its dtype as a plain int.
    holds_dtype = attr.type_var or (attr.name, attr.type) == ("dtype", "int")
    if holds_dtype and not isinstance(value, int):
        return _core.dtype_codes[_dtypes.name_of(value)]
    return _dtypes.to_plain(value)


def _results(
    program: Program,
    schema: Schema,
    inputs: _Inputs,
    attrs: dict[str, object],
    slots: Sequence[str],
) -> tuple[Var | list[Var], ...]:
    """One result for each slot. A list is as long as the shape rule says, or else
    as many times as it is named."""
    builder = program._builder()
    lists = {slot.name for slot in schema.outputs if slot.is_list}
    counts = Counter([slots] if isinstance(slots, str) else slots)
    for name in lists & counts.keys():
        counted = builder.count_results(schema.name, inputs, attrs, name)
        counts[name] = counted or counts[name]
    made = iter(builder.op(schema.name, inputs, attrs, list(counts.elements())))
    groups = {s: [Var(program, next(made)) for _ in range(counts[s])] for s in counts}
    return tuple(group if s in lists else group[0] for s, group in groups.items())
