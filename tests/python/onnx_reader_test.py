"""What ONNX files have besides their operators, and what is wrong with some."""

import pickle
import subprocess
import sys

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper

import oarlock
from oarlock import backend

HEADER = '<ir_version: 10, opset_import: ["": 21, "my": 1]>\n'
X = np.float32([1, -2, 3])


def parse(text):
    return onnx.parser.parse_model(HEADER + text)


def command(*arguments):
    line = [sys.executable, "-m", "oarlock", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True)


def test_nodes_may_come_in_any_order_but_not_in_a_cycle():
    text = "g (float[3] x) => (float[3] z) { z = Add(y, w) y = Neg(w) w = Abs(%s) }"
    assert_array_equal(backend.run_model(parse(text % "x"), [X])[0], [0, 0, 0])
    with pytest.raises(ValueError, match="'z' is not defined"):
        backend.run_model(parse(text % "z"), [X])


def test_names_and_named_sizes_are_kept(tmp_path):
    model = parse(
        "g (float[n] a, float[n] b, float[m, m] c) => (float[] y, float[] a, float[] z)"
        "{ y = Add(a, b) z = Identity(y) }"
    )
    onnx.save(model, tmp_path / "m.onnx")
    loaded = oarlock.load(tmp_path)
    assert [(v.name, v.shape) for v in loaded.inputs] == [
        ("a", ("n",)),
        ("b", ("n",)),
        ("c", (None, None)),
    ]
    assert [(v.name, v.shape) for v in loaded.outputs] == [(n, ("n",)) for n in "yaz"]
    with pytest.raises(ValueError, match="n = 1, but input 'a' has n = 3"):
        loaded.run({"a": X, "b": X[:1], "c": [[1.0]]})


def test_functions_take_attributes_and_call_each_other():
    model = parse("""g (float[3] x) => (float[3] y, float[3] z) {
        y = my.Outer<slope = 0.5>(x)
        z = my.Outer(x) }
      <domain: "my", opset_import: ["": 21, "my": 1]>
      Outer<slope: float = 0.25>(x) => (y) { y = my.Inner<a: float = @slope>(x) }
      <domain: "my", opset_import: ["": 21]>
      Inner<a>(x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }""")
    outputs = backend.run_model(model, X)
    assert (outputs.y.tolist(), outputs["z"].tolist()) == ([1, -1, 3], [1, -0.5, 3])


def test_a_function_that_calls_itself_is_refused():
    model = parse("""g (float[3] x) => (float[3] y) { y = my.F(x) }
      <domain: "my", opset_import: ["my": 1]> F(x) => (y) { y = my.F(x) }""")
    with pytest.raises(ValueError, match="nest at most"):
        backend.prepare(model)


def test_a_branch_in_a_loop_reads_the_names_around_them():
    model = parse("""g (int64 n, float[3] x) => (float[3] y, float[?, 3] all)
      <int64 one = {1}> {
        y, all = Loop<body = b (int64 i, bool go, float[3] s)
                               => (bool go, float[3] t, float[3] t) {
          early = Less(i, one)
          t = If<then_branch = p () => (float[3] u) { u = Mul(s, x) },
                 else_branch = q () => (float[3] v) { v = Add(s, x) }>(early)
        }>(n, "", x) }""")
    prepared = backend.prepare(model)
    y, stacked = prepared.run([3, X])
    assert_array_equal(stacked, [X * X, X * X + X, X * X + 2 * X])
    assert_array_equal(y, stacked[-1])
    y, stacked = prepared.run([0, X])
    assert (y.tolist(), stacked.shape) == (X.tolist(), (0, 3))


def test_a_seed_gives_each_pass_of_a_loop_its_own_numbers():
    model = parse("""g (int64 n) => (float[] all) {
        all = Loop<body = b (int64 i, bool go) => (bool go, float[] row) {
          row = Loop<body = c (int64 j, bool on) => (bool on, float[2] drawn) {
            drawn = RandomUniform<shape = [2], seed = 1.0>()
          }>(n, "")
        }>(n, "") }""")
    [drawn] = backend.prepare(model).run([5])
    assert np.unique(drawn).size == 5 * 5 * 2
    assert_array_equal(backend.prepare(model).run([5])[0], drawn)


@pytest.mark.parametrize("opset", [18, 21])
def test_corners_align_on_whole_lengths(opset):
    model = parse("""g (float[5] x) => (float[] y) <float[1] half = {0.5}> {
        y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">
                  (x, "", half) }""")
    model.opset_import[0].version = opset
    assert backend.run_model(model, np.arange(5, dtype="f"))[0].tolist() == [0, 4]


def test_integers_divide_toward_zero():
    model = parse("""g (int64[3] x, int64[3] y) => (int64[] q, int64[] m, int64[] f) {
        q = Div(x, y) m = Mod(x, y) f = Mod<fmod = 1>(x, y) }""")
    results = backend.run_model(model, [[-7, 7, -7], [2, -2, -2]])
    assert [r.tolist() for r in results] == [[-3, -3, 3], [1, -1, -1], [-1, 1, -1]]


@pytest.mark.parametrize("axis", [1, -1])
def test_the_greatest_of_nothing(axis):
    model = parse(f"""g (float[2, 0] x) => (float[] y) <int64[1] axes = {{{axis}}}> {{
        y = ReduceMax<keepdims = 0>(x, axes) }}""")
    assert backend.run_model(model, np.ones((2, 0), "f"))[0].tolist() == [-np.inf] * 2


def test_no_size_leaks_into_the_next_run():
    prepared = backend.prepare(
        parse("g (float[?] a, float[?] b) => (float[] y) { y = Concat<axis=0>(a, b) }")
    )
    for first, second in [(0, 1), (3, 1), (1, 1), (2, 3)]:
        [y] = prepared.run([X[:first], X[:second]])
        assert_array_equal(y, [*X[:first], *X[:second]])


def test_a_plugin_completes_a_model(plugins):
    model = parse("""g (float[3] x, int64 n) => (float[] y) {
        y = my.fit_length<padding = 7.0>(x, n) }""")
    assert backend.run_model(model, [X, 4])[0].tolist() == [1, -2, 3, 7]


@pytest.mark.parametrize("domain", ["my", "com.acme", ""])
def test_a_foreign_node_never_runs_a_built_in_namesake(domain):
    model = parse("g (float[3] x) => (float[3] y) { y = scale<scale = 2.0>(x) }")
    model.graph.node[0].domain = domain
    with pytest.raises(NotImplementedError, match=r"supported: [\w.]*scale.*--plugin"):
        backend.prepare(model)
    model.graph.node[0].domain = "oarlock"
    assert backend.run_model(model, X)[0].tolist() == [2, -4, 6]


def test_a_plugin_may_put_the_domain_in_its_operators_name(plugins):
    model = parse("g (float[3] x, int64 n) => (float[] y) { y = fit.length(x, n) }")
    assert backend.run_model(model, [X, 2])[0].tolist() == [1, -2]


def test_all_that_is_missing_is_said_once():
    model = parse("""g (float[1, 1, 2, 2] x, complex64[1] u, bool c) => (float[] y) {
        a = my.Warp(x)
        b = Relu<extra = 1>(a)
        d = Cast<to = 8>(b)
        e = Pad<mode = "spiral">(b, u)
        y = If<then_branch = p () => (float[] v) { v = StringSplit(d) },
               else_branch = q () => (float[] w) { w = my.Warp(e) }>(c) }""")
    assert not backend.is_compatible(model)
    with pytest.raises(NotImplementedError) as refusal:
        backend.prepare(model)
    for part in [
        "StringSplit",
        "my.Warp",
        "'extra'",
        "dtype string",
        "spiral",
        "'u': dtype complex64",
        "new-op",
    ]:
        assert str(refusal.value).count(part) == 1, refusal.value


def test_a_later_opset_is_refused():
    model = parse("g (float[3] x) => (float[3] y) { y = Relu(x) }")
    model.opset_import[0].version = 30
    with pytest.raises(NotImplementedError, match="opset 30"):
        backend.prepare(model)


def test_unseeded_random_nodes_stay_apart_and_fresh():
    model = parse("""g () => (float[] y) {
        a = RandomUniform<shape = [8]>() b = RandomUniform<shape = [8]>()
        y = Sub(a, b) }""")
    prepared = backend.prepare(model)
    first, second = prepared.run([])[0], prepared.run([])[0]
    assert first.any()
    assert (first != second).any()


@pytest.mark.parametrize(
    "node",
    [
        "Dropout<seed = 0>(x, half, yes)",
        "Dropout<seed = 2147483647>(x, half, yes)",
        "Bernoulli<seed = 0.0>(x)",
        "Multinomial<seed = 0.0, sample_size = 64>(x)",
        "RandomNormal<seed = 0.0, shape = [64]>()",
        "RandomNormalLike<seed = 0.0>(x)",
        "RandomUniform<seed = 0.0, shape = [64]>()",
        "RandomUniformLike<seed = 0.0>(x)",
    ],
)
def test_zero_is_a_seed(node):
    model = parse(f"""g (float[2, 64] x) => (float[] y)
        <float half = {{0.5}}, bool yes = {{1}}> {{ y = {node} }}""")
    x = np.full((2, 64), 0.5, "f")
    first, second = (backend.run_model(model, x)[0] for _ in range(2))
    assert_array_equal(first, second)
    assert len(np.unique(first)) > 1


@pytest.mark.parametrize(
    ("node", "inputs", "expected"),
    [
        ("Mean(a, b, c)", [[60000], [60000], [30000]], [50000]),
        ("Sum(a, b, c)", [[60000], [60000], [-60000]], [60000]),
        ("Sum(a, b, c)", [[2048], [1], [1]], [2050]),
        ("Conv(a, b, c)", [[[[300]]], [[[300]]], [-60000]], [[[30000]]]),
        ("ConvTranspose(a, b, c)", [[[[300]]], [[[300]]], [-60000]], [[[30000]]]),
        ("Gemm(a, b, c)", [[[300]], [[300]], [-60000]], [[30000]]),
        ("NegativeLogLikelihoodLoss(a, first, b)", [[[-300]], [300], [0]], 300),
    ],
)
def test_float16_overflows_only_if_the_result_does(node, inputs, expected):
    model = parse(f"""g (float16[] a, float16[] b, float16[] c) => (float16[] y)
        <int64[1] first = {{0}}> {{ y = {node} }}""")
    [y] = backend.run_model(model, list(map(np.float16, inputs)))
    assert_array_equal(y, np.float16(expected), strict=True)


@pytest.mark.parametrize(
    ("padding", "stride", "expected"),
    [
        ("SAME_UPPER", 3, [0, 1, 0, 0, 2, 0]),
        ("SAME_LOWER", 3, [0, 1, 0, 0, 2, 0]),
        ("SAME_UPPER", 2, [0, 1, 0, 2]),
        ("SAME_LOWER", 2, [1, 0, 2, 0]),
    ],
)
def test_a_stride_above_the_kernel_pads_both_ends(padding, stride, expected):
    model = parse(f"""g (float[1, 1, 2] x) => (float[] y) <float[1, 1, 1] w = {{1}}> {{
        y = ConvTranspose<auto_pad = "{padding}", strides = [{stride}]>(x, w) }}""")
    assert backend.run_model(model, np.float32([[[1, 2]]]))[0].tolist() == [[expected]]


@pytest.mark.parametrize(
    ("node", "values", "is_trained"),
    [
        ("Mul(h, k)", [[1, 0], [1, 1]], False),
        ("Add(h, k)", [[0, -np.inf], [0, 0]], False),
        ("Add(h, k)", [[0, -100], [0, 0]], False),
        ("Add(h, k)", [[0, -1e9], [-0.5, 0]], False),
        ("Mul(h, k)", [1, 1], True),
        ("Add(h, k)", [0, 0], True),
        ("Add(h, k)", [0, 1], True),
        ("Mul(h, k)", [[1, 0], [0.5, 1]], True),
        ("MatMul(h, k)", [[1, 0], [0, 1]], True),
        ("Sub(h, k)", [[0, 1e9], [0, 0]], False),
        ("Sub(h, k)", [[0, 100], [0, 0]], False),
        ("Sub(h, k)", [[0.5, 2], [0, 0]], True),
        ("Mul(h, transposed)", [[1, 0], [1, 1]], False),
        ("MatMul(h, transposed)", [[1, 0], [1, 1]], True),
        ("Add(h, gathered)", [[0, -1e9], [0, 0]], False),
        ("Add(h, gathered)", [[0, -np.inf], [0, 0]], False),
        ("Mul(h, gathered)", [[1, 0], [1, 1]], False),
        ("Add(h, gathered)", [[1, 0], [0, 1]], True),
    ],
)
def test_masks_are_not_trained(node, values, is_trained, tmp_path):
    moves = {"transposed": "Transpose(k)", "gathered": "Gather(k, i)"}
    moved = "".join(f"{name} = {move}" for name, move in moves.items() if name in node)
    model = parse(f"""g (float[2, 2] x) => (float[2, 2] y)
        <float[2, 2] w = {{1, 2, 3, 4}}, int64[2] i = {{1, 0}}>
        {{ h = MatMul(x, w) {moved} y = {node} }}""")
    model.graph.initializer.append(numpy_helper.from_array(np.float32(values), "k"))
    onnx.save(model, tmp_path / "m.onnx")
    program = oarlock.Program.load(tmp_path)
    pairs = oarlock.append_backward(program, oarlock.ops.mean(program.outputs[0]))
    assert [p.name for p, _ in pairs] == (["w", "k"] if is_trained else ["w"])


def test_run_node():
    node = onnx.helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert backend.run_node(node, [X, np.float32(2)])[0].tolist() == [1, -2, 2]
    assert backend.supports_device("CPU")
    assert not backend.supports_device("CUDA:999")


class TestOptionalInputs:
    @pytest.fixture
    def model(self):
        model = parse("""g (float[?] k, float[3] x, int64[2] shape) => (float[] y) {
            minus = Neg(k) sum = Add(x, minus) y = Reshape(sum, shape) }""")
        model.graph.initializer.extend(
            [
                numpy_helper.from_array(np.float32([1]), "k"),
                numpy_helper.from_array(np.int64([1, 3]), "shape"),
            ]
        )
        return model

    @pytest.fixture
    def path(self, model, tmp_path):
        onnx.save(model, tmp_path / "m.onnx")
        return tmp_path / "m.onnx"

    def assert_can_be_fed(self, loaded):
        assert [v.name for v in loaded.inputs] == ["x"]
        assert [(v.name, v.shape) for v in loaded.optional_inputs] == [
            ("k", (None,)),
            ("shape", (2,)),
        ]
        for feeds, expected in [
            ({}, [[0, -3, 2]]),
            ({"k": 3 * X}, [[-2, 4, -6]]),
            ({"shape": [3, 1]}, [[0], [-3], [2]]),
            ({"k": [2], "shape": [3, 1]}, [[-1], [-4], [1]]),
            ({}, [[0, -3, 2]]),
        ]:
            assert loaded.run({"x": X, **feeds})[0].tolist() == expected
        with pytest.raises(ValueError, match=r"'shape' must be int64\[2\]"):
            loaded.run({"x": X, "shape": [3]})

    def test_a_feed_replaces_the_initializer_for_one_run(self, path):
        self.assert_can_be_fed(oarlock.load(path))

    def test_they_are_constants_until_then(self, path):
        assert oarlock.load(path).outputs[0].shape == (1, 3)

    @pytest.mark.parametrize("name", ["saved.oar", "saved.pdmodel"])
    def test_they_are_saved(self, path, name):
        oarlock.Program.load(path).save(path.with_name(name))
        self.assert_can_be_fed(oarlock.load(path.with_name(name)))

    def test_they_are_pickled(self, path):
        self.assert_can_be_fed(pickle.loads(pickle.dumps(oarlock.load(path))))

    def test_a_list_has_all_of_them_or_none(self, model):
        prepared = backend.prepare(model)
        assert prepared.run([X])[0].tolist() == [[0, -3, 2]]
        assert prepared.run([X, X, [3, 1]])[0].tolist() == [[0], [0], [0]]

    def test_the_command_line_feeds_them(self, path, tmp_path):
        np.save(tmp_path / "x.npy", X)
        feeds = ["-i", f"x={tmp_path}/x.npy", "-i", f"k={tmp_path}/x.npy"]
        assert "[[0, 0, 0]]" in command("run", path, *feeds).stdout.replace(".0", "")
        assert (
            "input k: float32[3]" in command("bench", path, "--runs=1", *feeds).stdout
        )

    def test_the_weights_of_old_files_are_none(self, model, path):
        model.ir_version = 3
        onnx.save(model, path)
        assert oarlock.load(path).optional_inputs == []


class TestExternalData:
    @pytest.fixture
    def path(self, tmp_path):
        model = parse("g (float[3] x) => (float[3] y) { t = Add(x, v) y = Mul(t, w) }")
        model.graph.initializer.extend(
            [numpy_helper.from_array(X, "v"), numpy_helper.from_array(X + 1, "w")]
        )
        path = tmp_path / "model/m.onnx"
        path.parent.mkdir()
        onnx.save(
            model, path, save_as_external_data=True, location="data", size_threshold=0
        )
        return path

    def relocate(self, path, location):
        model = onnx.load(path, load_external_data=False)
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = str(location)
        path.write_bytes(model.SerializeToString())

    def test_it_is_read(self, path, monkeypatch):
        monkeypatch.chdir(path.parent)
        assert_array_equal(oarlock.load(path.name).run({"x": X})[0], 2 * X * (X + 1))

    def test_without_it_the_model_can_be_inspected(self, path):
        path.with_name("data").unlink()
        done = command("inspect", path)
        assert "param w: float32[3]" in done.stdout
        assert "lacks weights: there is no" in done.stderr

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
            (bytes(20), "another model's weights"),
        ],
    )
    def test_other_files_are_named(self, path, content, message):
        path.with_name("data").write_bytes(content)
        with pytest.raises(ValueError, match=message):
            oarlock.load(path)

    def test_it_is_confined_to_the_folder(self, path, tmp_path):
        outside = path.with_name("data").rename(tmp_path / "data")
        path.with_name("link").symlink_to(outside)
        path.with_name("up").symlink_to(tmp_path)
        for location in ["../data", outside, "link", "up/data"]:
            self.relocate(path, location)
            with pytest.raises(ValueError, match="program's folder"):
                oarlock.load(path)

    def test_a_cache_of_links_works(self, path, tmp_path):
        (tmp_path / "blobs").mkdir()
        for file in list(path.parent.iterdir()):
            file.symlink_to(file.rename(tmp_path / "blobs" / f"{len(file.name)}"))
        assert oarlock.load(path).run({"x": X})[0][0] == 4


def test_a_tensor_larger_than_its_data_is_refused():
    model = parse("g () => (float[] w) <float[1] w = {1}> { }")
    model.graph.initializer[0].dims[0] = 2**40
    with pytest.raises(ValueError, match="takes 1099511627776 elements, but it has 1"):
        backend.prepare(model)


def test_check_and_pb_inputs(tmp_path):
    for name, shift in [("good", 5e-5), ("bad", 0.5)]:
        data = tmp_path / name / "test_data_set_0"
        data.mkdir(parents=True)
        onnx.save(
            parse("g (float[3] x) => (float[3] y) { y = Relu(x) }"),
            data.with_name("model.onnx"),
        )
        onnx.save_tensor(numpy_helper.from_array(X), data / "input_0.pb")
        onnx.save_tensor(
            numpy_helper.from_array(np.float32([1, shift, 3])), data / "output_0.pb"
        )
    good, bad = tmp_path / "good", tmp_path / "bad"
    assert "[1, 0, 3]" in command(
        "run", good, "-i", f"x={data}/input_0.pb"
    ).stdout.replace(".0", "")

    done = command("check", good, bad, tmp_path / "absent")
    assert [line.split()[0] for line in done.stdout.splitlines()] == [
        "ok",
        "FAIL",
        "FAIL",
    ]
    assert "worst difference 5e-05" in done.stdout
    assert "0.5, in element 1 of output 0" in done.stdout
    assert (done.returncode, done.stderr) == (1, "oarlock: 2 of 3 failed\n")
    assert command("check", good, bad, "--tolerance", "0.5").returncode == 0
    assert command("check", good / "model.onnx").stdout.startswith("ok")
