"""The cases of the onnx package: each passes, unless onnx_refused.txt lists it or it
is DIFFERING.

`-k NAME` picks some, and `-rs` lists why those that are skipped are refused.
"""

import re
import warnings
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

import oarlock
from oarlock import backend

DATA = Path(onnx.__file__).parent / "backend/test/data"
with warnings.catch_warnings(action="ignore"):
    NODE_CASES = load_model_tests(kind="node")
CASES = {case.name: case for case in [*NODE_CASES, *load_model_tests(kind="simple")]}
REFUSED = set(Path(__file__).with_name("onnx_refused.txt").read_text().split())
RANDOM = re.compile("bernoulli|random|training_dropout(?!_zero_ratio)")
DIFFERING = re.compile(
    # Spelt out as log(sum(exp(x))), which ONNX's own evaluator fails too.
    r"logsoftmax_small_log_probability_float(32|64).*_expanded(_ver18)?$"
    # The float32 gelu is off by 4e-7 where it is 2.5e-4.
    r"|geglu(_approximate_none|_float16)?_expanded"
    # It expects a float32 transform's noise of 2e-7, where the true result is 0.
    r"|dft_inverse(_opset19)?$"
    # What hangs over the padding counts there, but not in ONNX Runtime or here.
    r"|averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"
)
MATCHING = [
    case.name
    for case in NODE_CASES
    if case.name not in REFUSED and not DIFFERING.search(case.name)
]
# The expanded ones repeat these with long graphs of simpler nodes.
SINGLE_NODES = [name for name in MATCHING if "_expanded" not in name]


def values(folder, pattern, declared=()):
    paths = sorted(folder.glob(pattern), key=lambda path: (len(path.name), path))
    kinds = [value.type.WhichOneof("value") for value in declared]
    return [
        numpy_helper.to_list(onnx.SequenceProto.FromString(path.read_bytes()))
        if kinds[i : i + 1] == ["sequence_type"]
        else numpy_helper.to_array(onnx.load_tensor(path))
        for i, path in enumerate(paths)
    ]


def model_of(name):
    """A copy."""
    case = CASES[name]
    if case.model is None:
        return onnx.load(Path(case.model_dir, "model.onnx"))
    return onnx.load_from_string(case.model.SerializeToString())


def as_array(value):
    if value is None or isinstance(value, list):
        return value and list(map(as_array, value))
    is_proto = isinstance(value, onnx.TensorProto)
    return numpy_helper.to_array(value) if is_proto else np.asarray(value)


def data_sets(name):
    case = CASES[name]
    if case.model is None:
        folders = Path(case.model_dir).glob("test_data_set_*")
        graph = model_of(name).graph
        return [
            (values(f, "input_*", graph.input), values(f, "output_*", graph.output))
            for f in folders
        ]
    return [[list(map(as_array, side)) for side in pair] for pair in case.data_sets]


def assert_close(actual, expected, rtol=1e-3, atol=1e-7):
    """With the tolerances of ONNX's own runner."""
    if expected is None or isinstance(expected, list):
        assert type(actual) is type(expected)
        for pair in zip(actual or [], expected or [], strict=True):
            assert_close(*pair, rtol, atol)
        return
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if "float" not in expected.dtype.name:
        np.testing.assert_array_equal(actual, expected)
        return
    if expected.dtype.name == "bfloat16":
        rtol = max(rtol, 2**-6)
    np.testing.assert_allclose(actual.astype("d"), expected.astype("d"), rtol, atol)


def assert_passes(name, model):
    prepared = backend.prepare(model, threads=1)
    for inputs, outputs in data_sets(name):
        for actual, expected in zip(prepared.run(inputs), outputs, strict=True):
            if RANDOM.search(name):
                assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            else:
                assert_close(actual, expected, CASES[name].rtol, CASES[name].atol)


@pytest.mark.parametrize("name", CASES)
def test_case(name):
    if name in REFUSED:
        with pytest.raises(NotImplementedError, match=r"not supported: \w") as refusal:
            backend.prepare(model_of(name))
        pytest.skip(str(refusal.value).split(". `oarlock")[0])
    if DIFFERING.search(name):
        with pytest.raises(AssertionError, match="Not equal to tolerance"):
            assert_passes(name, model_of(name))
        pytest.xfail("it differs")
    assert_passes(name, model_of(name))


def test_the_documented_counts():
    assert CASES.keys() >= REFUSED
    passed = [name for name in MATCHING if not RANDOM.search(name)]
    coverage = (Path(__file__).parents[2] / "docs/coverage.md").read_text()
    assert f"The {len(NODE_CASES):,} node cases" in coverage
    assert f"{len(passed):,} pass" in coverage


@pytest.mark.parametrize("unknown", ["sizes", "ranks", "first_rank"])
@pytest.mark.parametrize("name", SINGLE_NODES)
def test_with_shapes_that_only_the_run_knows(name, unknown):
    model = model_of(name)
    for value in model.graph.input[: 1 if unknown == "first_rank" else None]:
        if not value.type.HasField("tensor_type"):
            continue
        for dim in value.type.tensor_type.shape.dim:
            dim.Clear()
        if unknown != "sizes":
            value.type.tensor_type.ClearField("shape")
    assert_passes(name, model)


def in_dtype(name, dtype):
    """The case with `dtype` for float32, or None if ONNX does not allow that."""
    model = model_of(name)
    for side in (model.graph.input, model.graph.output):
        if not all(value.type.HasField("tensor_type") for value in side):
            return None
        types = [value.type.tensor_type for value in side]
        floats = [t for t in types if t.elem_type == onnx.TensorProto.FLOAT]
        if not floats:
            return None
        for tensor_type in floats:
            tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(dtype)
    try:
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return None
    return model


@pytest.mark.parametrize(
    "dtype", [np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)], ids=str
)
def test_a_node_rounds_its_float32_result_once(dtype):
    tried = []
    differing = []
    for name in SINGLE_NODES:
        narrow = in_dtype(name, dtype)
        if narrow is None or RANDOM.search(name) or len(narrow.graph.node) > 1:
            continue
        # Each node of a body rounds for itself.
        if narrow.graph.node[0].op_type in ("If", "Loop", "Scan"):
            continue
        tried.append(name)
        inputs = data_sets(name)[0][0]
        with np.errstate(over="ignore"):
            rounded = [x.astype(dtype) if x.dtype == "f" else x for x in inputs]
            same = [x.astype(y.dtype) for x, y in zip(rounded, inputs, strict=True)]
            wide = backend.run_model(model_of(name), same, threads=1)
            results = backend.run_model(narrow, rounded, threads=1)
            for actual, exact in zip(results, wide, strict=True):
                expected = exact.astype(actual.dtype).astype("d")
                if not np.array_equal(actual.astype("d"), expected, equal_nan=True):
                    differing.append(name)
    assert len(tried) > 500
    assert differing == []


@pytest.mark.parametrize(
    "path", sorted(DATA.glob("light/*.onnx")), ids=lambda p: p.stem
)
def test_light_model(path):
    model = oarlock.load(path)
    [(name, dtype, shape, _)] = model.inputs
    # The input of ONNX's runner, for which the outputs were stored.
    count = np.prod(shape)
    [actual] = model.run(
        {name: (np.arange(count) / count).reshape(shape).astype(dtype)}
    )
    assert_close(actual, *values(path.parent, f"{path.stem}_output_0.pb"))
