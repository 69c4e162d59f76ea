"""Operators that are NumPy functions."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray

from oarlock import _dtypes
from oarlock._composite_ops import count_by_tracing, trace
from oarlock._op_function import Shape, op_function, open_programs
from oarlock._op_spec import Attrs, Function, OpSpec, Types
from oarlock._shape_rules import infer_shapes
from oarlock._signatures import call_with, count_results

_FLOATS = ["float32", "float64"]
_OTHERS = ["bool", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))]


@overload
def custom_op(function: Function, /, **options: Any) -> Function: ...
@overload
def custom_op(**options: Any) -> Callable[[Function], Function]: ...
def custom_op(function: Function | None = None, /, **options: Any) -> Any:
    """Makes an operator of a NumPy function, and returns it as `ops.NAME`.

    Its parameters are its inputs, of which one that defaults to None is optional.
    Those that are keyword-only, have another default, or are annotated as numbers or
    strings are its attributes. Running the decorator again replaces the operator.

    Args:
        shape: A function from the inputs' shapes, and any of the attributes, to the
            output's shape or a tuple of those. None is a size that only the function
            knows. By default, outputs have the first input's shape.
        dtypes: Those that the first input may have. By default any, with float16 and
            bfloat16 computed in float32.
        out_dtype: The output's dtype, a list with one for each, or a function from
            the inputs' dtypes to either. By default the first input's.
        gradient: A NumPy function of the output's gradient (a tuple for several), the
            inputs and any of the attributes. It returns each input's gradient, or None.
        implements: A function of `ops` calls that means the same. It gives the shapes,
            dtypes and gradient, and is replaced by this operator in loaded models.
        outputs: How many arrays it returns, if its annotation does not say.
        random: Whether equal inputs can give other results, or it has side effects.
        sample: An array, or a shape as a tuple, for each input, for `check_op` and
            `implements` to start from.
        name: By default the function's. A model's node binds by it.
        replace: Whether it replaces a built-in's or another module's of that name.
    """
    if function is None:
        return partial(custom_op, **options)
    return _numpy_op(function, **options)


def _numpy_op(
    function: Function,
    *,
    shape: Function | None = None,
    dtypes: Iterable[DTypeLike] | None = None,
    out_dtype: Any = None,
    gradient: Function | None = None,
    implements: Function | None = None,
    outputs: int | None = None,
    random: bool = False,
    sample: Sequence[object] = (),
    name: str | None = None,
    replace: bool = False,
) -> Function:
    count = count_results(function) if outputs is None else outputs
    if count is None:
        count = 1 if implements is None else count_by_tracing(implements, sample)
    spec = OpSpec.of(function, name, count, sample, replace)
    spec.is_random = random
    spec.compute = partial(_compute, partial(call_with, function))
    if dtypes is None:
        spec.dtypes, spec.unpromised_dtypes = _FLOATS, _OTHERS
    else:
        listed = [dtypes] if isinstance(dtypes, str | type | np.dtype) else dtypes
        spec.dtypes = [_dtypes.name_of(dtype) for dtype in listed]
    if shape is not None:
        spec.infer_shapes = lambda types, attrs: infer_shapes(
            shape, [held and held[1] for held in types], attrs, count
        )
    if out_dtype is not None:
        spec.infer_dtypes = partial(_infer_dtypes, out_dtype, count)
    if implements is not None:
        spec.definition = partial(trace, implements, spec.inputs)
    if gradient is None:
        return spec.register()
    backward = _gradient_op(spec, gradient)
    spec.gradient_op = backward.name
    spec.register()
    backward.register()
    return op_function(spec.name)


def _infer_dtypes(rule: Any, count: int, types: Types, attrs: Attrs) -> list[str]:
    if callable(rule) and not isinstance(rule, type):
        rule = call_with(rule, [held and np.dtype(held[0]) for held in types], attrs)
    listed = rule if isinstance(rule, list | tuple) else [rule] * count
    if len(listed) != count:
        raise TypeError(f"out_dtype must give {count} dtypes, not {rule}")
    return [_dtypes.name_of(dtype) for dtype in listed]


def _compute(
    function: Function, arrays: list[Any], attrs: Attrs, expected: Types
) -> list[NDArray[Any] | None]:
    def apart() -> Any:
        # It may run while a program is built, which its own calls must not join.
        open_programs.set(())
        return function(arrays, attrs)

    returned = copy_context().run(apart)
    several = isinstance(returned, tuple) or (
        len(expected) > 1 and isinstance(returned, list)
    )
    results = list(returned) if several else [returned]
    if len(results) != len(expected):
        raise TypeError(
            f"the function returned {len(results)} results, but the operator has "
            f"{len(expected)}; say outputs={len(results)}"
        )
    return [
        held and _as_output(result, *held)
        for result, held in zip(results, expected, strict=True)
    ]


def _as_output(result: object, dtype: str, shape: Shape | None) -> NDArray[Any]:
    array = np.asarray(result)
    if array.dtype.kind in "OSUc":
        raise TypeError(f"the function must return real numbers, not {result!r}")
    if shape is not None and (
        len(shape) != array.ndim
        or any(s not in (None, n) for s, n in zip(shape, array.shape, strict=True))
    ):
        raise RuntimeError(
            f"the function returned shape {array.shape}, but {shape} was expected; "
            "that comes from shape=, or else from the first input"
        )
    with np.errstate(invalid="ignore"):
        converted = np.asarray(array, dtype, order="C")
    if not _dtypes.is_float(dtype) and not np.array_equal(converted, array):
        raise TypeError(
            f"the function returned {array.dtype} values that {dtype} cannot hold; "
            "that comes from out_dtype=, or else from the first input"
        )
    return converted


def _gradient_op(forward: OpSpec, gradient: Function) -> OpSpec:
    """It takes the inputs and then the outputs' gradients."""
    count = len(forward.inputs)

    def differentiate(arrays: list[Any], attrs: Attrs) -> tuple[object, ...]:
        inputs, grads = arrays[:count], arrays[count:]
        incoming = grads[0] if len(grads) == 1 else tuple(grads)
        shapes = [np.shape(x) for x in inputs]
        returned = call_with(gradient, inputs, attrs, incoming)
        results = list(returned) if isinstance(returned, tuple | list) else [returned]
        if len(results) != count:
            raise TypeError(f"the gradient must return {count} results, one per input")
        for (name, _), shape, result in zip(
            forward.inputs, shapes, results, strict=True
        ):
            if result is not None and np.shape(result) != shape:
                raise RuntimeError(
                    f"'{name}' has shape {shape}, but its gradient {np.shape(result)}"
                )
        return tuple(
            np.zeros(shape) if result is None else result
            for shape, result in zip(shapes, results, strict=True)
        )

    def like_inputs(part: int, types: Types, _: Attrs) -> list[object]:
        return [(held or ("float32", ()))[part] for held in types[:count]]

    return dataclasses.replace(
        forward,
        name=forward.name + "_numpy_grad",
        doc=f"The gradient of {forward.name}.",
        inputs=forward.inputs + [(f"{name}@GRAD", True) for name, _ in forward.outputs],
        outputs=[(f"{name}@GRAD", True) for name, _ in forward.inputs],
        sample=[],
        infer_dtypes=partial(like_inputs, 0),
        infer_shapes=partial(like_inputs, 1),
        compute=partial(_compute, differentiate),
        definition=None,
    )
