"""Operators that are written in Python."""

import traceback
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx.parser
import pytest

import oarlock
from oarlock import backend, ops, to_tensor
from oarlock.testing import check_op

X = np.array([[1, -2, 3], [0.5, 0, -4]], np.float32)


def program_of(function, *arrays, shapes=None):
    with oarlock.Program() as program:
        inputs = [
            program.input(f"x{i}", a.dtype, shapes[i] if shapes else a.shape)
            for i, a in enumerate(arrays)
        ]
        results = function(*inputs)
        program.output(*(results if isinstance(results, tuple) else [results]))
    return program


def run(function, *arrays, shapes=None):
    feeds = {f"x{i}": a for i, a in enumerate(arrays)}
    return oarlock.Executor().run(program_of(function, *arrays, shapes=shapes), feeds)


@oarlock.custom_op(gradient=lambda grad, x, *, power: grad * power * x ** (power - 1))
def raised(x, power=2):
    """X to a power."""
    return x**power


@oarlock.composite_op
def affine_tanh(x, shift=None, *, gain=1.0):
    return ops.tanh(x * gain if shift is None else x * gain + shift)


@pytest.mark.parametrize("dtype", ["float16", ml_dtypes.bfloat16, "float64", "int8"])
def test_a_numpy_function_runs_eagerly_and_in_programs(dtype):
    x = np.array([1, -2, 3], dtype)
    for result in (
        ops.raised(to_tensor(x), power=3).numpy(),
        *run(lambda v: raised(v, power=3), x),
    ):
        assert result.dtype == x.dtype
        assert result.tolist() == [1, -8, 27]


def test_a_gradient_serves_the_tape_and_programs():
    x = to_tensor(X, stop_gradient=False)
    raised(x, power=3).backward()
    assert np.array_equal(x.grad, 3 * X * X)
    with oarlock.Program() as program:
        w = program.parameter("w", X)
        [(_, grad)] = oarlock.append_backward(
            program, ops.reduce_sum(raised(w), reduce_all=True)
        )
        program.output(grad)
    again = oarlock.Program.parse(program.to_text())
    assert np.array_equal(oarlock.Executor().run(again)[0], 2 * X)


def test_check_op_finds_a_gradient_that_is_off():
    check_op(raised, np.square, X)

    @oarlock.custom_op(gradient=lambda grad, x: grad * x)
    def half_right(x):
        return x * x

    with pytest.raises(AssertionError, match="gradients agree"):
        check_op(half_right, np.square, X)

    @oarlock.custom_op(gradient=lambda grad, x: grad * np.where(x > 50, x, 2 * x))
    def wrong_far_out(x):
        return x * x

    with pytest.raises(AssertionError, match="gradients agree"):
        check_op(wrong_far_out, np.square, X + 100)


def test_shapes_and_dtypes_may_be_given():
    def shapes(x, index, *, copies):
        assert len(index) == 1
        return (index[0] * copies, *x[1:]), (None,)

    @oarlock.custom_op(shape=shapes, out_dtype=lambda x, index: [x, "int64"])
    def rows_and_positives(x, index, *, copies: int) -> tuple[np.ndarray, np.ndarray]:
        return np.tile(x[index], (copies, 1)), np.flatnonzero(x > 0)

    def use(x, index):
        rows, positives = rows_and_positives(x, index, copies=2)
        assert (rows.shape, positives.shape) == ((None, "width"), (None,))
        return rows, positives

    rows, positives = run(use, X, np.array([1]), shapes=[[2, "width"], ["n"]])
    assert np.array_equal(rows, X[[1, 1]])
    assert positives.tolist() == [0, 2, 3]


def test_a_rule_may_compare_sizes_that_are_not_known():
    @oarlock.custom_op(shape=lambda x: (min(x[0], 1), x[1]))
    def first_row(x):
        return x[:1]

    program = program_of(first_row, X, shapes=[["n", 3]])
    assert program.outputs[0].shape == (None, None)
    assert np.array_equal(oarlock.Executor().run(program, {"x0": X})[0], X[:1])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x[0], r"shape \(\), but \(2,\)"),
        (lambda x: x / 2, "that int64 cannot hold"),
        (lambda x: (x, x), "outputs=2"),
        (lambda x: None, "real numbers"),
    ],
)
def test_a_result_that_does_not_fit_is_refused(function, message):
    unfit = oarlock.custom_op(function, name="unfit")
    with pytest.raises((RuntimeError, TypeError), match=message):
        unfit(to_tensor([1, 2]))


def test_an_exception_keeps_its_type_and_traceback():
    class OwnError(Exception):
        pass

    @oarlock.custom_op
    def failing(x):
        raise OwnError("no luck")

    with pytest.raises(OwnError, match="no luck") as caught:
        run(failing, X)
    text = "".join(traceback.format_exception(caught.value))
    assert 'raise OwnError("no luck")' in text
    assert caught.value.__notes__[0].endswith("failing")


def test_the_function_may_keep_and_change_its_inputs():
    kept = []

    @oarlock.custom_op
    def spoiling(x):
        kept.append(x)
        x += 1
        return x

    first, second = run(lambda x: (spoiling(x), x * 1), X)
    assert np.array_equal([first, second, kept[0]], [X + 1, X, X + 1])


def test_defining_it_again_replaces_it_for_later_programs():
    def define(value):
        return oarlock.custom_op(lambda x: x * 0 + value, name="redefined")

    earlier = oarlock.Executor().compile(program_of(define(1), X))
    assert ops.redefined(to_tensor(X)).numpy()[0, 0] == 1
    define(2)
    assert ops.redefined(to_tensor(X)).numpy()[0, 0] == 2
    assert earlier.run({"x0": X})[0][0, 0] == 1
    with pytest.raises(ValueError, match=r"registered twice.*replace=True"):
        oarlock.custom_op(lambda x: x, name="relu")


def test_a_composite_is_fused_and_differentiated():
    program = program_of(lambda x: affine_tanh(x, 0.5, gain=2), X.astype("float64"))
    assert "affine_tanh(" in str(program)
    assert "affine_tanh(" not in oarlock.Executor().explain(program)
    assert np.allclose(run(affine_tanh, X)[0], np.tanh(X))
    x = to_tensor(X, stop_gradient=False)
    affine_tanh(x, gain=2).backward()
    assert np.allclose(x.grad, 2 / np.cosh(2 * X) ** 2, atol=1e-6)
    check_op(affine_tanh, lambda x, shift: np.tanh(x + shift), X, X[0])


def test_a_composite_may_have_several_results():
    @oarlock.composite_op
    def ends(x):
        return x[..., 0], x[..., -1]

    assert [r.tolist() for r in run(ends, X)] == [[1, 0.5], [3, -4]]


def test_both_serve_a_models_unknown_nodes():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17, "com.acme": 1]>
        graph (float[n, 3] x) => (float[n, 3] z) {
            y = com.acme.raised<power = 3>(x)
            z = com.acme.affine_tanh<gain = 0.25>(y, x)
        }""")
    assert np.allclose(backend.run_model(model, [X])[0], np.tanh(X**3 / 4 + X))


def test_a_numpy_kernel_takes_the_place_of_what_it_implements():
    calls = []

    @oarlock.custom_op(implements=lambda x, y: ops.asinh(x) * ops.cosh(y))
    def odd_product(x, y):
        calls.append(x.shape)
        return np.arcsinh(x) * np.cosh(y)

    [result] = run(lambda a, b: ops.cosh(b) * ops.asinh(a), X, X[0])
    assert calls == [X.shape]
    assert np.allclose(result, np.arcsinh(X) * np.cosh(X[0]))
    check_op(odd_product)


def test_what_it_implements_gives_the_number_of_results():
    @oarlock.custom_op(implements=lambda x: (ops.asin(x), ops.acos(ops.asin(x))))
    def both_arcs(x):
        return np.arcsin(x), np.arccos(np.arcsin(x))

    assert np.allclose([r.item() for r in both_arcs(to_tensor(0.0))], [0, np.pi / 2])


def test_a_rewrite_may_be_two_programs():
    pattern = "input x: float32[4]\ns = sinh(X=x)\ny = asinh(X=s)\noutput y"
    oarlock.add_rewrite(pattern, "input x: float32[4]\noutput x", name="undo_sinh")
    check_op("undo_sinh")
    text = oarlock.Executor().explain(program_of(lambda x: ops.asinh(ops.sinh(x)), X))
    assert "1 x matched the pattern of undo_sinh" in text
    assert "sinh(" not in text


def test_check_op_finds_a_wrong_rewrite():
    oarlock.add_rewrite(lambda x: ops.atan(ops.cosh(x)), ops.relu, name="wishful")
    with pytest.raises(AssertionError, match="replacement agrees"):
        check_op("wishful")


def test_threads_share_a_model():
    model = oarlock.Executor().compile(program_of(raised, X, shapes=[["n", 3]]))

    def work(rows):
        x = np.full((rows, 3), rows, np.float32)
        return (model.run({"x0": x})[0] == rows * rows).all()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(1, 200)))


SCRIPT = """
import os, threading, time
import numpy as np, oarlock

@oarlock.custom_op(shape=lambda x: x)
def slow(x):
    time.sleep(0.001)
    return x + 1

with oarlock.Program() as program:
    program.output(slow(slow(program.input("x", "float32", [None]))))
model = oarlock.Executor().compile(program)

def forever():
    while True:
        for size in (1, 2):
            model.run({"x": np.zeros(size, np.float32)})

for _ in range(4):
    threading.Thread(target=forever, daemon=True).start()
time.sleep(0.05)
"""


def test_python_may_exit_while_daemon_threads_run_one(python):
    for _ in range(3):
        assert python(SCRIPT + "print('done')") == "done"


def test_a_fork_runs_one(python):
    child = "os._exit(int(model.run({'x': np.zeros(1, np.float32)})[0][0]))"
    waiting = "print(os.waitstatus_to_exitcode(os.wait()[1]))"
    assert python(f"{SCRIPT}\nif os.fork() == 0: {child}\n{waiting}") == "2"
