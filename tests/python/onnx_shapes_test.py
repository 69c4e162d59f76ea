"""Ranks and sizes that only a run knows, and bodies that do not suit them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.reference import ReferenceEvaluator
from onnx_reader_test import X, parse

from oarlock import backend

# As TorchScript exports `squeeze` of an axis whose size it does not know.
MAYBE_SQUEEZED = """one = Constant<value_ints = [1]>()
    u = If<then_branch = p () => (float[] v) { v = Squeeze(x, one) },
           else_branch = q () => (float[] w) { w = Identity(x) }>(c)"""


def test_an_operator_that_fixes_a_rank_recovers_it():
    model = parse(
        "g (float[2, ?, 3] x, bool c) => (float[] y) {"
        + MAYBE_SQUEEZED
        + "t = Transpose<perm = [1, 0]>(u) y = Flatten<axis = -1>(t) }"
    )
    x = np.float32([[X], [2 * X]])
    assert_array_equal(backend.run_model(model, [x, True])[0], x[:, 0].T)


def test_a_stated_rank_gives_way_to_a_branch():
    model = parse(
        "g (float[2, ?, 3] x, bool c) => (float[] y) <float[2, 3] u> {"
        + MAYBE_SQUEEZED
        + "y = Transpose(u) }"
    )
    x = np.float32([[X], [2 * X]])
    assert_array_equal(backend.run_model(model, [x, True])[0], x[:, 0].T)
    assert_array_equal(backend.run_model(model, [x, False])[0], x.T)


def test_a_stated_rank_gives_way_to_a_squeeze():
    model = parse("""g (float[n, 3, 1] x) => (float[] y)
      <float[n, 3] u, float[n, 3] v> {
        u = Squeeze(x) s = Shape(u) v = Reshape(x, s) y = Neg(v) }""")
    for x in (X.reshape(1, 3, 1), np.float32([X, X])[..., None]):
        assert_array_equal(backend.run_model(model, x)[0], -x.squeeze(), strict=True)


def test_any_other_stated_rank_is_checked():
    model = parse("""g (float[3] x, int64[?] s) => (float[] y) <float[1, 3] u> {
        u = Reshape(x, s) y = Neg(u) }""")
    assert_array_equal(backend.run_model(model, [X, [3, 1]])[0], -X[:, None])
    with pytest.raises(ValueError, match=r"counts on rank 2, but .* \[3\]"):
        backend.run_model(model, [X, [3]])


@pytest.mark.parametrize(
    "node",
    [
        "Flatten<axis = -2>(u)",
        "GlobalAveragePool(u)",
        "Hardmax<axis = 1>(u)",
        "DequantizeLinear(codes, three)",
        "BatchNormalization(u, three, three, three, three)",
        "OneHot<axis = 1>(codes, depth, pair)",
        "Transpose(u)",
    ],
)
def test_one_compiled_model_takes_several_ranks(node):
    model = parse(f"""g (float[?, ?, ?, ?, ?] x) => (float[] y)
      <float[3] three = {{1, 2, 3}}, int64 depth = {{4}}, float[2] pair = {{0, 1}}> {{
        u = Squeeze(x) codes = Cast<to = 6>(u) y = {node} }}""")
    prepared = backend.prepare(model)
    for shape in [(2, 3, 4, 1, 1), (2, 3, 4, 2, 2), (1, 2, 3, 2, 4), (2, 3, 4, 1, 1)]:
        x = np.random.default_rng(0).uniform(0, 4, shape).astype("f")
        [expected] = ReferenceEvaluator(model).run(None, {"x": x})
        assert_allclose(prepared.run(x)[0], expected, 1e-5, 1e-5, strict=True)


def test_a_rank_that_a_node_cannot_take_is_an_error_of_that_run():
    prepared = backend.prepare(
        parse("g (float[] x) => (float[] y) { y = Flatten<axis = -2>(x) }")
    )
    with pytest.raises(ValueError, match=r"Flatten.*the shape is \[3\]"):
        prepared.run(X)
    assert prepared.run(X[None, None])[0].shape == (1, 3)


@pytest.mark.parametrize("keepdims", [0, 1])
def test_axes_of_any_number_may_be_none(keepdims):
    prepared = backend.prepare(
        parse(f"""g (float[2, 3] x, int64[?] axes) => (float[] y) {{
          y = ReduceL1<noop_with_empty_axes = 1, keepdims = {keepdims}>(x, axes) }}""")
    )
    x = np.float32([X, 2 * X])
    for axes in [(), (0,), (-1,), (1, 0)]:
        expected = np.abs(x).sum(axes, keepdims=bool(keepdims))
        assert_array_equal(prepared.run([x, np.int64(axes)])[0], expected, strict=True)


@pytest.mark.parametrize(
    "misfit", ["Reshape(x, pair)", "Transpose<perm = [1, 0]>(x)", "Flatten<axis=-2>(x)"]
)
def test_a_branch_is_an_error_only_when_it_is_taken(misfit):
    prepared = backend.prepare(
        parse(f"""g (bool c, float[3] x) => (float[] y) <int64[2] pair = {{2, 2}}> {{
          y = If<then_branch = p () => (float[] v) {{ v = {misfit} }},
                 else_branch = q () => (float[] w) {{ w = Neg(x) }}>(c) }}""")
    )
    for _ in range(2):
        assert_array_equal(prepared.run([False, X])[0], -X)
        with pytest.raises(ValueError, match=misfit[:7]):
            prepared.run([True, X])


def test_a_loop_may_change_the_rank_of_its_state():
    model = parse("""g (int64 n, float[3] x) => (float[] y, float[] counts)
      <float zero = {0}> {
        y, counts = Loop<body = b (int64 i, bool go, float[] s)
                                  => (bool go, float[] t, int64[] count) {
          count = Size(s)
          t = Add(s, x)
        }>(n, "", zero) }""")
    y, counts = backend.run_model(model, [3, X])
    assert (y.tolist(), counts.tolist()) == ([3, -6, 9], [1, 3, 3])


@pytest.mark.parametrize("shape", [(), (0,), (0, 0), (1, 1), (2, 0, 2)])
def test_a_state_may_start_as_a_placeholder(shape):
    model = parse(f"""g (int64 n, float[1, 3] row) => (float[] y)
      <int64 zero = {{0}}> {{
        sizes = Constant<value = int64[{len(shape)}] {{{str(list(shape))[1:-1]}}}>()
        nothing = ConstantOfShape(sizes)
        y = Loop<body = b (int64 i, bool go, float[] s) => (bool go, float[] t) {{
          first = Equal(i, zero)
          t = If<then_branch = p () => (float[] u) {{ u = Neg(row) }},
                 else_branch = q () => (float[] v) {{ v = Concat<axis = 0>(s, row) }}
                >(first)
        }}>(n, "", nothing) }}""")
    prepared = backend.prepare(model)
    assert_array_equal(prepared.run([3, X[None]])[0], [-X, X, X])
    assert prepared.run([0, X[None]])[0].shape == shape


@pytest.mark.parametrize("shape", ["", "[2]"])
def test_a_state_need_not_suit_a_loop_that_makes_no_pass(shape):
    prepared = backend.prepare(
        parse(f"""g (int64 n, float{shape} first, float[3, 3] w) => (float[] y) {{
          y = Loop<body = b (int64 i, bool go, float[] s) => (bool go, float[] t) {{
            t = MatMul(s, w) }}>(n, "", first) }}""")
    )
    first = X[:2] if shape else X[0]
    assert_array_equal(prepared.run([0, first, np.eye(3, dtype="f")])[0], first)
    with pytest.raises(ValueError, match="MatMul"):
        prepared.run([1, first, np.eye(3, dtype="f")])


@pytest.mark.parametrize("sizes", ["[n, b, 3]", "[?, ?, ?]", "[]"])
def test_a_scan_of_no_steps_keeps_the_other_sizes(sizes):
    prepared = backend.prepare(
        parse(f"""g (float[b, 3] h, float{sizes} x) => (float[] last, float[] all) {{
          last, all = Scan<num_scan_inputs = 1, scan_output_axes = [1],
            body = step (float[] s, float[] e) => (float[] t, float[] u) {{
              t = Add(s, e) u = Neg(t) }}>(h, x) }}""")
    )
    for batch in (2, 5):
        h = np.ones((batch, 3), "f")
        last, stacked = prepared.run([h, np.ones((0, batch, 3), "f")])
        assert (last.tolist(), stacked.shape) == (h.tolist(), (batch, 0, 3))
