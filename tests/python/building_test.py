"""Programs built from Python."""

import inspect
import pydoc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oarlock
from oarlock import ops

X = np.float32([[1, -2, 3, -4], [5, -6, 7, -8]])


def evaluate(build):
    with oarlock.Program() as program:
        results = build(program.input("x", np.float32, ["rows", 4]))
        program.output(*(results if isinstance(results, list) else [results]))
    return oarlock.Executor().run(program, {"x": X})


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda x: oarlock.full((2, 1), 1.5), np.float32([[1.5], [1.5]])),
        (lambda x: oarlock.full(2, 2**53 + 1), np.full(2, 2**53 + 1)),
        (lambda x: oarlock.full((), True), np.array(True)),
        (lambda x: oarlock.full(np.int32([1]), np.float64(0.9)), np.array([0.9])),
        (lambda x: oarlock.full(["rows", 1], 7, "int8"), np.int8([[7], [7]])),
        (lambda x: oarlock.full(ops.shape(x), 1.0), np.ones_like(X)),
        (lambda x: oarlock.full_like(x, 2), np.full_like(X, 2)),
        (lambda x: oarlock.full_like(x, 2.7, int), np.full_like(X, 2.7, int)),
        (lambda x: oarlock.linspace(0, 49), np.linspace(0, 49, dtype=np.float32)),
        (lambda x: oarlock.linspace(1, 2, num=3, dtype=float), np.linspace(1, 2, 3)),
        (lambda x: oarlock.constant_of_shape([2]), np.float32([0, 0])),
        (lambda x: oarlock.constant_of_shape((), np.int8([3])), np.array(3, np.int8)),
        (lambda x: ops.elementwise_mul(x, 2), X * 2),
        (lambda x: (1 - x) / 2 + X * -(x**2), (1 - X) / 2 + X * -(X**2)),
        (lambda x: X.T @ (x * oarlock.to_tensor(X)), X.T @ (X * X)),
        (lambda x: ops.cast(x, out_dtype="int64") / 2, X / 2),
        (lambda x: ops.elementwise_sub(Y=x, X=X[0]), X[0] - X),
        (lambda x: ops.concat([x, x], axis=np.int64(1)), np.hstack([X, X])),
        (lambda x: ops.cast(x, out_dtype=np.int16), X.astype(np.int16)),
        (lambda x: ops.transpose2(x, axis=(1, 0)), X.T),
        (lambda x: ops.fill_constant(shape=[], value=3, dtype="int64"), np.array(3)),
    ],
)
def test_results(build, expected):
    assert_array_equal(evaluate(build)[0], expected, strict=True)


def test_a_list_is_as_long_as_the_shape_rule_says():
    parts = evaluate(lambda x: ops.split(x, axis=1, sections=[1, 2, 1]))
    for part, expected in zip(parts, np.split(X, [1, 3], axis=1), strict=True):
        assert_array_equal(part, expected)


def test_other_outputs_on_request():
    def dropout(x):
        out, mask = ops.dropout(
            x, dropout_prob=0.25, is_test=True, outputs=["Out", "Mask"]
        )
        assert mask.dtype == np.uint8
        return out

    assert_allclose(evaluate(dropout)[0], X * 0.75)


def test_a_program_prints_as_text_and_saves(tmp_path):
    program = oarlock.Program()
    x = program.input("x", "float32", ["n", 20])
    weights = np.ones(20, np.float32)
    y = ops.elementwise_add(x, weights)
    weights[:] = 0
    program.output(y)
    assert (y.dtype, y.shape) == (np.float32, ("n", 20))
    assert "input x: float32[n, 20]" in str(program)
    assert "float32[20] = ...\n" in str(program)

    program.save(tmp_path / "m.pdmodel")
    feeds = {"x": np.ones((1, 20), np.float32)}
    assert oarlock.load(tmp_path).run(feeds)[0].sum() == 40
    parsed = oarlock.Program.parse(program.to_text())
    assert oarlock.Executor().run(parsed, feeds)[0].sum() == 40


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda x: ops.rellu(x), AttributeError, "did you mean 'relu'"),
        (lambda x: ops.relu(), TypeError, "relu: missing .* 'X'"),
        (lambda x: ops.softmax(x, axes=1), TypeError, "softmax: .*'axes'"),
        (lambda x: ops.softmax(x, axis=0.5), ValueError, "'axis': expected int"),
        (lambda x: ops.softmax(x, axis={}), TypeError, "expected a number"),
        (lambda x: ops.elementwise_add(x, X[0, :3]), ValueError, "elementwise_add"),
        (lambda x: oarlock.full(1, 300, "uint8"), ValueError, "300 .* uint8"),
        (lambda x: oarlock.full_like(x, 2**70), ValueError, "does not fit"),
        (lambda x: oarlock.full(1, 1, "complex64"), TypeError, "complex64 is none"),
        (lambda x: oarlock.full_like(X, 1), TypeError, "expected a Var"),
        (lambda x: oarlock.Program().output(x), ValueError, "another builder"),
    ],
)
def test_mistakes(build, error, message):
    with pytest.raises(error, match=message):
        evaluate(build)


def test_every_operator_has_a_signature_and_a_docstring():
    assert "conv2d" in dir(ops)
    for name in dir(ops):
        function = getattr(ops, name)
        assert function.__name__ == name
        assert "outputs" in inspect.signature(function).parameters
        assert "Args:" in function.__doc__
    assert inspect.signature(ops.hard_sigmoid).parameters["slope"].default == 0.2
    assert "softmax(X: Input, *, axis: int = -1" in pydoc.plain(pydoc.render_doc(ops))


def test_a_plugins_operators_appear(plugins):
    assert "fit_length" in dir(ops)
    assert "Cuts or pads" in ops.fit_length.__doc__
    [out] = evaluate(lambda x: ops.fit_length(x, 5, padding=9))
    assert_array_equal(out, np.pad(X, [(0, 0), (0, 1)], constant_values=9))
    parameters = inspect.signature(ops.handshake).parameters
    assert list(parameters) == ["X", "in_", "out_fd", "outputs"]
