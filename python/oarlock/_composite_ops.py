"""Operators and rewrites that are functions of other operators."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, overload

import numpy as np

from oarlock import _core, _dtypes
from oarlock._op_function import Var
from oarlock._op_spec import Attrs, Function, OpSpec, Types
from oarlock._program import Program
from oarlock._signatures import Parameters, call_with, count_results


@overload
def composite_op(function: Function, /, **options: Any) -> Function: ...
@overload
def composite_op(**options: Any) -> Callable[[Function], Function]: ...
def composite_op(function: Function | None = None, /, **options: Any) -> Any:
    """Makes an operator of a function of `ops` calls, and returns it as `ops.NAME`.

    The function is called on Vars when a program is compiled, and its calls take the
    operator's place. So it is fused, differentiated and run on any device. Its
    parameters, and `outputs`, `sample`, `name` and `replace`, are as for `custom_op`.
    """
    if function is None:
        return partial(composite_op, **options)
    return _composite(function, **options).register()


def _composite(
    function: Function,
    *,
    outputs: int | None = None,
    sample: Sequence[object] = (),
    name: str | None = None,
    replace: bool = False,
) -> OpSpec:
    if outputs is None:
        outputs = count_results(function) or count_by_tracing(function, sample)
    spec = OpSpec.of(function, name, outputs, sample, replace)
    spec.definition = partial(trace, function, spec.inputs)
    return spec


def count_by_tracing(function: Function, sample: Sequence[object]) -> int:
    inputs, attrs = Parameters.of(function)
    defaults = {name: 1 if value is None else value for name, _, value in attrs}
    sampled = [
        ("float32", s)
        if isinstance(s, tuple)
        else (_dtypes.as_array(s).dtype.name, _dtypes.as_array(s).shape)
        for s in sample
    ]
    guesses = [[("float32", (24,) * rank)] * len(inputs) for rank in (2, 4, 1)]
    for types in [sampled] if len(sampled) == len(inputs) else guesses:
        try:
            return len(trace(function, inputs, types, defaults).outputs)
        except Exception:
            # The guess may not suit it. A fault of its own shows when it is used.
            continue
    return 1


def trace(
    function: Function, inputs: list[tuple[str, bool]], types: Types, attrs: Attrs
) -> _core.Program:
    with Program() as program:
        arguments = [
            held and program.input(name, *held)
            for (name, _), held in zip(inputs, types, strict=True)
        ]
        try:
            returned = call_with(function, arguments, attrs)
        except TypeError as error:
            sizes = [size for held in types if held for size in held[1] or ()]
            if all(isinstance(size, int) for size in sizes):
                raise
            hint = "some sizes are not known yet: compute with ops.shape(x)[i]"
            raise TypeError(f"{error}; {hint}") from error
        results = returned if isinstance(returned, tuple | list) else [returned]
        if not all(isinstance(result, Var) for result in results):
            raise TypeError(f"a composite must return what ops give, not {returned!r}")
        program.output(*results)
    return program._built()


def add_rewrite(
    pattern: Function | Program | str,
    replacement: Function | Program | str,
    *,
    name: str | None = None,
    sample: Sequence[object] = (),
) -> None:
    """From now on, optimised programs compute `replacement` where they spell out
    `pattern`, whatever the order of commutative operands.

    Each is a function of `ops` calls, a Program, or a program's text, and they take
    the same inputs. A float attribute of a function stands for any number. The rewrite
    is a composite named `name`, by default after the pattern, which `check_op` tests.
    """
    if isinstance(pattern, str):
        pattern = Program.parse(pattern)
    if isinstance(replacement, str):
        replacement = Program.parse(replacement)
    if isinstance(pattern, Program):
        spec = _composite_of_program(pattern, name)
    else:
        own = getattr(pattern, "__name__", "")
        is_taken = isinstance(pattern, _core.Operator)
        name = name or (own + "_rewrite" if is_taken else own)
        function = _definition_of(pattern) if is_taken else pattern
        spec = _composite(function, sample=sample, name=name)
    if isinstance(replacement, Program):
        spec.replacement = partial(_itself, replacement._built())
    else:
        spec.replacement = partial(trace, replacement, spec.inputs)
    spec.register()


def _definition_of(op: Function) -> Function:
    """A plain function with an operator's inputs, and its attributes' defaults."""
    taken = inspect.signature(op).parameters.values()
    inputs = [p for p in taken if p.kind != p.KEYWORD_ONLY and p.default is p.empty]

    def call(*arguments: Var) -> Any:
        return op(*arguments)

    vars(call)["__signature__"] = inspect.Signature(inputs)
    return call


def _itself(program: _core.Program, *_: object) -> _core.Program:
    return program


def _composite_of_program(program: Program, name: str | None) -> OpSpec:
    if name is None:
        raise TypeError("a rewrite whose pattern is a program needs name=")

    def pattern() -> None:
        """A rewrite."""

    kind = inspect.Parameter.POSITIONAL_ONLY
    vars(pattern)["__signature__"] = inspect.Signature(
        [inspect.Parameter(f"x{i}", kind) for i in range(len(program.inputs))]
    )
    sample = [
        np.ones([s if isinstance(s, int) else 24 for s in var.shape or ()], var.dtype)
        if var.dtype.kind in "biu"
        else tuple(s if isinstance(s, int) else 24 for s in var.shape or ())
        for var in program.inputs
    ]
    spec = OpSpec.of(pattern, name, len(program.outputs), sample, replaces=False)
    spec.definition = partial(_itself, program._built())
    return spec
