"""How an ONNX file is encoded, where it lies, and what happens to it meanwhile."""

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.testing import assert_array_equal
from onnx import helper, numpy_helper

import oarlock

# Large enough to be read apart from the rest of the file.
W = np.arange(20_000, dtype=np.float32)


def varint(number):
    rest = number >> 7
    return bytes([number & 127 | 128]) + varint(rest) if rest else bytes([number])


def key(number, wire_type):
    return varint(number << 3 | wire_type)


def field(number, *parts):
    payload = b"".join(
        part if isinstance(part, bytes) else part.SerializeToString() for part in parts
    )
    return key(number, 2) + varint(len(payload)) + payload


def model_of(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)


def negation():
    model = model_of("g () => (float[20000] y) { y = Neg(w) }")
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    return model


@pytest.fixture
def load(tmp_path):
    def both(encoded):
        """As it is, and as protobuf itself reads it."""
        rewritten = onnx.load_from_string(encoded)
        rewritten.DiscardUnknownFields()
        (tmp_path / "ours.onnx").write_bytes(encoded)
        onnx.save(rewritten, tmp_path / "theirs.onnx")
        ours, theirs = (
            oarlock.Program.load(tmp_path / name)
            for name in ("ours.onnx", "theirs.onnx")
        )
        assert ours.to_text() == theirs.to_text()
        return oarlock.Executor(threads=1).compile(ours)

    return both


def test_a_graph_in_two_parts_is_merged(load):
    encoded = negation().SerializeToString() + field(7, onnx.GraphProto(name="late"))
    assert_array_equal(load(encoded).run()[0], -W)


def test_an_attribute_in_two_parts_is_merged(load):
    head = onnx.TensorProto(dims=W.shape, data_type=1, raw_data=bytes(W.nbytes))
    value = (
        onnx.AttributeProto(name="value", type="TENSOR", t=head),
        field(5, onnx.TensorProto(raw_data=W.tobytes())),
    )
    constant = field(1, helper.make_node("Constant", [], ["w"]), field(5, *value))
    branch = (
        onnx.AttributeProto(name="then_branch", type="GRAPH"),
        field(6, constant),
        field(6, onnx.GraphProto(output=[onnx.ValueInfoProto(name="w")])),
    )
    other = model_of("g () => (float[1] z) { z = Constant<value_floats=[1.0]>() }")
    choice = helper.make_node("If", ["c"], ["y"], else_branch=other.graph)
    model = model_of("g (bool c) => (float[?] y) { }")
    encoded = model.SerializeToString() + field(7, field(1, choice, field(5, *branch)))
    assert_array_equal(load(encoded).run({"c": True})[0], W)


def test_the_last_of_a_oneof_counts(load):
    size, name = key(1, 0) + varint(3), field(2, b"n")
    tensor = field(1, key(1, 0) + varint(1), field(2, field(1, size, name)))
    more = field(1, field(2, field(1, name, size)))
    declared = field(11, field(1, b"x"), field(2, tensor), field(2, more))
    model = model_of("g () => (float[] y) { y = Neg(x) }")
    [x] = load(model.SerializeToString() + field(7, declared)).inputs
    assert x.shape == ("n", 3)


@pytest.mark.parametrize(
    "unknown",
    [
        key(19_500, 0) + varint(1),
        key(7, 5) + bytes(4),
        key(99, 3) + key(98, 3) + field(7, bytes(50_000)) + key(98, 4) + key(99, 4),
    ],
    ids=["a reserved number", "another wire type", "groups"],
)
def test_unknown_fields_are_skipped(load, unknown):
    assert_array_equal(load(unknown + negation().SerializeToString()).run()[0], -W)


def test_a_file_that_is_overwritten_meanwhile_loads_whole_or_not_at_all(python):
    script = """
import threading, numpy as np, oarlock
from onnx import helper, numpy_helper

def encoded(value):
    names = [f"w{i}" for i in range(100)]
    weights = [numpy_helper.from_array(np.full(20000, value, "f"), n) for n in names]
    outputs = [helper.make_empty_tensor_value_info(name) for name in names]
    graph = helper.make_graph([], "g", [], outputs, weights)
    opsets = [helper.make_opsetid("", 21)]
    return helper.make_model(graph, opset_imports=opsets).SerializeToString()

def write(contents):
    with open("m.onnx", "wb") as file:
        file.write(contents)

first, second = encoded(1), encoded(2)
for turn in range(30):
    write(first)
    writer = threading.Timer(turn / 5000, write, [second])
    writer.start()
    try:
        outputs = oarlock.load("m.onnx", threads=1).run()
        assert np.unique(outputs).tolist() in ([1], [2])
    except (ValueError, RuntimeError) as error:
        assert "m.onnx" in str(error)
    writer.join()
"""
    python(script)


class TestHuggingFaceCache:
    @pytest.fixture
    def snapshot(self, tmp_path):
        folder = tmp_path / "hub/models--a--b/snapshots/0123/onnx"
        folder.mkdir(parents=True)
        onnx.save(
            negation(), folder / "m.onnx", save_as_external_data=True, location="data"
        )
        return folder

    @staticmethod
    def move(file, target):
        target.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(file.rename(target))
        return target

    @pytest.mark.parametrize("shared", [["data"], ["m.onnx"], ["data", "m.onnx"]])
    def test_blobs_of_the_repository_and_of_the_cache(self, snapshot, shared):
        repository, cache = snapshot.parents[2:4]
        for name, digit in [("m.onnx", "a"), ("data", "b")]:
            blob = self.move(snapshot / name, repository / "blobs" / (digit * 40))
            if name in shared:
                self.move(blob, cache / "blobs" / (digit * 2) / (digit * 64))
        assert_array_equal(oarlock.load(snapshot).run()[0], -W)

    @pytest.mark.parametrize(
        "target",
        ["token", "hub/blobs/bb/notes", "blobs/bb/bbbb", "hub/models--c--d/blobs/bbbb"],
    )
    def test_a_blob_cannot_lead_elsewhere(self, snapshot, tmp_path, target):
        blobs = snapshot.parents[2] / "blobs"
        self.move(snapshot / "m.onnx", blobs / "aaaa")
        self.move(self.move(snapshot / "data", blobs / "bbbb"), tmp_path / target)
        with pytest.raises(ValueError, match="leaves the program's folder"):
            oarlock.load(snapshot)
