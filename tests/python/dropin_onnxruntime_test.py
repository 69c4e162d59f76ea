"""Each test holds for ONNX Runtime too, and runs on both."""

import subprocess
import sys
import threading

import numpy as np
import onnx
import onnxruntime
import pytest

from oarlock.dropin import onnxruntime as ours

X = np.float32([[1, -2], [3, 4]])
FEEDS = {"x": X, "k": np.int64([1, 2])}


def serialized(text):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21], producer_name: "maker",
            model_version: 7, doc_string: "what", metadata_props: ["key": "välue"]>"""
        + text
    )
    return model.SerializeToString()


MODEL = serialized("""
    g (float[n, n] x, int64[n] k, float[2] w) => (float[n, 2] y, int64[?] m)
        <float[2] w = {10, 20}> { y = Add(x, w)  m = Neg(k) }""")


@pytest.fixture(params=[ours, onnxruntime], ids=lambda module: module.__name__)
def ort(request):
    return request.param


def test_it_describes_the_model(ort, tmp_path):
    (tmp_path / "m.onnx").write_bytes(MODEL)
    session = ort.InferenceSession(
        tmp_path / "m.onnx", providers=[("CPUExecutionProvider", {})]
    )
    args = [*session.get_inputs(), *session.get_overridable_initializers()]
    assert [(a.name, a.type, a.shape) for a in [*args, session.get_outputs()[0]]] == [
        ("x", "tensor(float)", ["n", "n"]),
        ("k", "tensor(int64)", ["n"]),
        ("w", "tensor(float)", [2]),
        ("y", "tensor(float)", ["n", 2]),
    ]
    meta = session.get_modelmeta()
    assert (meta.producer_name, meta.graph_name, meta.version) == ("maker", "g", 7)
    assert (meta.description, meta.custom_metadata_map) == ("what", {"key": "välue"})
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_it_runs_by_names(ort):
    session = ort.InferenceSession(MODEL)
    assert [y.tolist() for y in session.run(["m", "y"], FEEDS)] == [
        [-1, -2],
        [[11, 18], [13, 24]],
    ]
    overridden = session.run(None, {**FEEDS, "w": np.float32([0, 0]), "k": [5, 6]})
    assert [y.tolist() for y in overridden] == [X.tolist(), [-5, -6]]


def test_sizes_of_one_name_may_differ(ort):
    session = ort.InferenceSession(
        serialized("g (float[n] a, float[n] b) => (float[?] y) { y = Add(a, b) }")
    )
    for b in ([1, 1], [1], [1, 1]):
        feeds = {"a": X[0], "b": np.float32(b)}
        assert session.run(None, feeds)[0].tolist() == [2, -1]


def test_its_exceptions(ort, tmp_path):
    errors = ort.capi.onnxruntime_pybind11_state
    with pytest.raises(errors.NoSuchFile):
        ort.InferenceSession(tmp_path / "none.onnx")
    with pytest.raises(errors.InvalidProtobuf):
        ort.InferenceSession(b"no model")
    session = ort.InferenceSession(MODEL)
    with pytest.raises(ValueError, match="'k'"):
        session.run(None, {"x": X})
    for names, changes in [
        (["z"], {}),
        (None, {"z": X}),
        (None, {"x": X.astype("d")}),
        (None, {"x": X[0]}),
    ]:
        with pytest.raises(errors.InvalidArgument):
            session.run(names, FEEDS | changes)


def test_bound_buffers(ort):
    session = ort.InferenceSession(MODEL)
    binding, y = session.io_binding(), np.zeros_like(X)
    value = ort.OrtValue.ortvalue_from_numpy(X.copy())
    binding.bind_ortvalue_input("x", value)
    binding.bind_cpu_input("k", FEEDS["k"])
    binding.bind_output("m")
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    value.update_inplace(2 * X)
    session.run_with_iobinding(binding)
    assert y.tolist() == [[12, 16], [16, 28]]
    m = binding.get_outputs()[0]
    assert (m.shape(), m.data_type(), m.device_name()) == ([2], "tensor(int64)", "cpu")
    assert binding.copy_outputs_to_cpu()[0].tolist() == [-1, -2]


def test_terminate_stops_an_endless_run(ort):
    session = ort.InferenceSession(
        serialized("""g (float[1] x, bool yes) => (float[1] y) {
            y = Loop<body = b (int64 i, bool c, float[1] s) => (bool d, float[1] t) {
                d = Identity(c)  t = Neg(s) }>("", yes, x) }""")
    )
    options = ort.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(ort.capi.onnxruntime_pybind11_state.Fail):
        session.run(None, {"x": X[0, :1], "yes": np.array(True)}, options)


def test_an_absent_provider_is_left_out(ort):
    with pytest.warns(UserWarning, match="CoreML"):
        session = ort.InferenceSession(
            MODEL, None, ["CoreMLExecutionProvider", "CPUExecutionProvider"], [{}, {}]
        )
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_we_refuse_to_skip_a_file_that_was_asked_for():
    options = ours.SessionOptions()
    options.optimized_model_filepath = "out.onnx"
    with pytest.raises(ours.NotImplemented, match="optimized_model_filepath"):
        ours.InferenceSession(MODEL, options)


def test_a_script_gets_ours_only_if_asked(tmp_path):
    (tmp_path / "s.py").write_text(
        "import sys, onnxruntime, oarlock.dropin\n"
        "from onnxruntime.capi.onnxruntime_pybind11_state import Fail\n"
        "print(onnxruntime.__name__, *sys.argv[1:])"
    )
    printed = [
        subprocess.check_output([sys.executable, *how, tmp_path / "s.py", "-x"]).split()
        for how in ([], ["-m", "oarlock.dropin"])
    ]
    assert printed == [[b"onnxruntime", b"-x"], [b"oarlock.dropin.onnxruntime", b"-x"]]
