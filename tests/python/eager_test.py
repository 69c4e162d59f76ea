"""Operators on Tensors, and their gradients."""

import pickle
import threading

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oarlock
from oarlock import ops, to_tensor

X = np.float32([[1, -2, 3, -4], [5, -6, 7, -8]])


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda x: ops.relu(x), np.maximum(X, 0)),
        (lambda x: ops.relu(X=x), np.maximum(X, 0)),
        (lambda x: ops.relu(X), np.maximum(X, 0)),
        (lambda x: ops.transpose2(x, axis=(1, 0)), X.T),
        (lambda x: ops.transpose2(x, axis=np.array([1, 0])), X.T),
        (lambda x: ops.concat([x, x], axis=1), np.hstack([X, X])),
        (lambda x: ops.concat([x, X]), np.vstack([X, X])),
        (lambda x: ops.split(x, axis=1, sections=[1, 3])[1], X[:, 1:]),
        (lambda x: ops.top_k_v2(x, k=1)[1], np.int64([[2], [2]])),
        (lambda x: ops.cast(x, out_dtype="int8"), X.astype(np.int8)),
        (lambda x: ops.elementwise_max(x, 2), np.maximum(X, 2)),
        (lambda x: (1 - x) / 2 + X * -(x**2), (1 - X) / 2 + X * -(X**2)),
        (lambda x: np.float64(8) / x * np.int64(2), 8 / X * 2),
        (lambda x: X.T @ x, X.T @ X),
        (lambda x: x > 2, X > 2),
        (lambda x: abs(x), abs(X)),
        (lambda x: x[1, -1], np.array(X[1, -1])),
        (lambda x: x[None, ..., ::-2], X[None, ..., ::-2]),
        (lambda x: x[x > 2], X[X > 2]),
        (lambda x: x[[1, 0], to_tensor([2, 2])], X[[1, 0], [2, 2]]),
        (lambda x: x[:, 4:], X[:, 4:]),
        (lambda x: x == [1, 2, 3, 4], np.equal(X, [1, 2, 3, 4])),
        (lambda x: to_tensor([1, 2]) / 2, np.float32([0.5, 1])),
        (lambda x: to_tensor([1, 2]) * 2, np.int64([2, 4])),
        (lambda x: oarlock.full(2, 1.5), np.float32([1.5, 1.5])),
        (lambda x: oarlock.full_like(x, 2, "int8"), np.full_like(X, 2, np.int8)),
        (lambda x: oarlock.linspace(0, ops.mean(x), 2), np.float32([0, -0.5])),
    ],
)
def test_results(call, expected):
    result = call(to_tensor(X))
    assert isinstance(result, oarlock.Tensor)
    assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
    assert_array_equal(result.numpy(), expected, strict=True)


def test_a_tensor_shares_nothing_with_arrays():
    array = X.copy()
    x = to_tensor(array.T)
    array[:] = 0
    x.numpy()[:] = 0
    np.asarray(x)[:] = 0
    assert_array_equal(x, X.T)


def test_conversions():
    assert to_tensor(1.5).item() == float(to_tensor([1.5])) == 1.5
    assert int(to_tensor(2**60 + 1)) == 2**60 + 1
    assert not to_tensor([0])
    assert f"{to_tensor(0.5):.2f}" == "0.50"
    assert len(to_tensor(X)) == 2
    assert to_tensor([1], "bfloat16").numpy().dtype == ml_dtypes.bfloat16
    assert np.asarray(to_tensor(X), np.float64).dtype == np.float64
    assert "stop_gradient=True" in repr(to_tensor(X))
    copied = pickle.loads(pickle.dumps(to_tensor(X, stop_gradient=False)))
    assert_array_equal(copied, X)
    assert not copied.stop_gradient
    assert len({copied, copied, to_tensor(X)}) == 2
    assert pickle.loads(pickle.dumps(ops.relu)) is ops.relu


def test_gradients_add_up_over_uses_broadcasts_and_calls():
    x = to_tensor(X)
    w = to_tensor(X[0], stop_gradient=False)
    loss = ops.reduce_sum(x * w + w * w, reduce_all=True)
    assert w.grad is None
    loss.backward()
    assert_array_equal(w.grad.numpy(), X.sum(0) + 4 * X[0])
    assert x.grad is None
    (w * 2).backward([1, 0, 0, 0])
    assert_array_equal(w.grad, X.sum(0) + 4 * X[0] + [2, 0, 0, 0])
    w.clear_grad()
    assert w.grad is None


def test_what_stops_a_gradient():
    w = to_tensor(X, stop_gradient=False)
    with oarlock.no_grad():
        unrecorded = w * 2
    stopped = w * 3
    stopped.stop_gradient = True
    (w * (unrecorded + stopped + w.detach() + oarlock.full_like(w, 1))).backward()
    assert_array_equal(w.grad, 6 * X + 1)
    assert oarlock.no_grad()(lambda: w * 2)().stop_gradient


def test_no_grad_is_for_one_thread_and_ends_on_an_error():
    w = to_tensor(1.0, stop_gradient=False)
    with pytest.raises(KeyError), oarlock.no_grad():
        thread = threading.Thread(target=lambda: (w * 2).backward())
        thread.start()
        thread.join()
        raise KeyError
    (w * 3).backward()
    assert w.grad.item() == 5


def test_a_second_derivative():
    x = to_tensor(np.float64([0.5, 2]), stop_gradient=False)
    [slope] = oarlock.gradients(ops.sin(x), [x])
    slope.backward()
    assert_allclose(x.grad, -np.sin([0.5, 2]), rtol=1e-12)


def test_a_parameter_is_updated_in_place():
    parameters = [to_tensor([4.0, -8.0], stop_gradient=False)]
    for _ in range(2):
        (parameters[0] ** 2).backward()
        with oarlock.no_grad():
            for w in parameters:
                w -= 0.25 * w.grad
                w.grad = None
    assert_array_equal(parameters[0], [1, -2])
    parameters[0].set_value([7, 7])
    assert_array_equal(parameters[0], [7, 7])


def test_state_and_gradients_are_updated_in_place():
    w, velocities = to_tensor(1.0, stop_gradient=False), [to_tensor(0.0)]
    for _ in range(2):
        (w * w).backward()
        w.grad *= 0.5
        with oarlock.no_grad():
            for v in velocities:
                v *= 0.5
                v += w.grad
                w -= 0.5 * v
        w.clear_grad()
    assert (w.item(), velocities[0].item()) == (0, 1)
    with pytest.raises(ValueError, match="no_grad"):
        w -= 1


def test_a_sum_in_place_and_indexing_go_on_the_tape():
    w = to_tensor([2.0, 3.0], stop_gradient=False)
    total = to_tensor(0.0)
    for element in w[[0, 1, 1]]:
        total += element * element
    total.backward()
    assert_array_equal(w.grad, [4, 12])


def test_a_plugins_operator_is_differentiated(plugins):
    x = to_tensor(X, stop_gradient=False)
    (ops.fit_length(x, 3) * 2).backward()
    assert_array_equal(x.grad, [[2, 2, 2, 0]] * 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.relu(x, x), TypeError, "relu: too many"),
        (lambda x: ops.elementwise_add(x), TypeError, "missing .* 'Y'"),
        (lambda x: ops.softmax(x, axes=1), TypeError, "softmax: .*'axes'"),
        (lambda x: ops.softmax(x, axis=5), ValueError, "softmax"),
        (lambda x: x + X[0, :3], ValueError, "elementwise_add"),
        (lambda x: x + X.astype(np.float64), ValueError, "float64"),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: bool(x), ValueError, "not one number"),
        (lambda x: x.set_value([1]), ValueError, r"float32\[2, 4\]"),
        (lambda x: x.detach().backward(), ValueError, "stop_gradient"),
        (lambda x: ops.lgamma(x).backward(), NotImplementedError, "lgamma"),
        (lambda x: to_tensor([1], stop_gradient=False), ValueError, "int64"),
        (lambda x: to_tensor(None), TypeError, "object"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(to_tensor(X, stop_gradient=False))
