"""Gradients of programs, and trainers."""

import numpy as np
import onnx.parser
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oarlock
from oarlock import ops

RNG = np.random.default_rng(0)
X = RNG.normal(size=(8, 3))
FEEDS = {"x": X, "y": X @ [[1], [2], [3]]}


def regression():
    program = oarlock.Program()
    x = program.input("x", "float64", ["rows", 3])
    y = program.input("y", "float64", ["rows", 1])
    guess = x @ program.parameter("w", np.zeros((3, 1))) + program.parameter(
        "b", np.zeros(1)
    )
    program.output(guess)
    return program, ops.mean((guess - y) ** 2)


def test_append_backward():
    program, loss = regression()
    program.var("b").stop_gradient = True
    [(w, grad)] = oarlock.append_backward(program, loss)
    assert (w.name, grad.name, grad.shape) == ("w", "w@GRAD", (3, 1))
    program.output(grad)
    assert_allclose(oarlock.Executor().run(program, FEEDS)[1], -X.T @ FEEDS["y"] / 4)


def test_a_trainer_finds_the_weights(tmp_path):
    trainer = oarlock.Trainer(*regression(), "momentum", 0.1, mu=0.8)
    for _ in range(300):
        loss, _ = trainer.step(FEEDS)
    assert loss < 1e-12
    assert_allclose(trainer.state()["w"], [[1], [2], [3]], rtol=1e-5)
    trainer.export().save(tmp_path / "m.pdmodel")
    assert_allclose(
        oarlock.load(tmp_path).run({"x": np.ones((1, 3))})[0], [[6]], rtol=1e-5
    )


def test_a_checkpoint_resumes(tmp_path):
    first, second = (oarlock.Trainer(*regression(), "adamw") for _ in range(2))
    first.learning_rate = 0.5
    first.step(FEEDS)
    first.save_checkpoint(tmp_path / "state")
    second.load_checkpoint(tmp_path / "state")
    for _ in range(3):
        assert_array_equal(first.step(FEEDS)[1], second.step(FEEDS)[1])


def test_state_is_set_whole_or_not_at_all():
    trainer = oarlock.Trainer(*regression())
    with pytest.raises(ValueError, match=r"'b' is float64\[1\]"):
        trainer.set_state({"w": np.ones((3, 1)), "b": [1, 2]})
    assert not trainer.state()["w"].any()
    trainer.set_state({"w": [[1], [2], [3]]})
    assert trainer.step(FEEDS)[0] < 1e-20


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda p, loss: oarlock.Trainer(p, "nothing"), ValueError, "nothing"),
        (lambda p, loss: oarlock.Trainer(p, loss, mu=1), ValueError, "sgd.*mu"),
        (lambda p, loss: oarlock.Trainer(p, loss, parameters=[]), ValueError, "empty"),
        (lambda p, loss: oarlock.Trainer(p, loss, parameters="x"), ValueError, "'x'"),
        (lambda p, loss: oarlock.Trainer(p, regression()[1]), ValueError, "another"),
        (lambda p, loss: oarlock.Trainer(p, loss).step({"x": X}), ValueError, "'y'"),
        (lambda p, loss: oarlock.Trainer(p, loss).step(X), TypeError, "by name"),
    ],
)
def test_mistakes(call, error, message):
    with pytest.raises(error, match=message):
        call(*regression())


@pytest.mark.parametrize(
    "name", ["ppocr_mobile_v2_cls", "onnx-twins/ppocr_mobile_v2_cls.onnx"]
)
def test_a_published_model_is_fine_tuned(models, name):
    program = oarlock.Program.load(models / name)
    [image], [probabilities] = program.inputs, program.outputs
    feeds = {image.name: RNG.uniform(-1, 1, (4, 3, 48, 192)).astype(np.float32)}
    [before] = oarlock.Executor().run(program, feeds)
    unlikely = np.eye(2, dtype=np.float32)[before.argmin(1)]
    loss = -ops.mean(ops.log(probabilities) * unlikely)
    trainer = oarlock.Trainer(program, loss, "adamw", 1e-3)
    for _ in range(30):
        trainer.step(feeds)
    [after] = oarlock.Executor().run(trainer.export(), feeds)
    assert_array_equal(after.argmax(1), before.argmin(1))


def test_a_0d_parameter_is_trained_and_a_constant_is_not():
    program = oarlock.Program()
    loss = program.parameter("t", 3.0) * program.constant([2.0]) * 5
    [(_, grad)] = oarlock.append_backward(program, loss)
    program.output(grad)
    assert oarlock.Executor().run(program) == [10]


def test_imported_weights_stay_tied_and_constants_fixed(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        tied (float[1, 2] x) => (float[1, 2] y) <float[2, 1] w = {1, 1}> {
            three = Constant<value = float[1] {3}>()
            back = Transpose(w)
            code = MatMul(x, w)
            decoded = MatMul(code, back)
            y = Mul(decoded, three)
        }""")
    onnx.save(model, tmp_path / "m.onnx")
    program = oarlock.Program.load(tmp_path / "m.onnx")
    [(w, grad)] = oarlock.append_backward(program, "y")
    program.output(grad)
    # The sum of y is 3 (w0 + w1) squared.
    assert w.name == "w"
    assert_array_equal(
        oarlock.Executor().run(program, {"x": [[1, 1]]})[1], [[12], [12]]
    )


@pytest.mark.parametrize("name", ["ppocr_mobile_v2_cls", "ppocr_v3_det"])
def test_twins_have_the_same_weights(models, name):
    def sizes(path):
        program = oarlock.Program.load(path)
        pairs = oarlock.append_backward(program, program.outputs[0])
        return sorted(np.prod(weights.shape) for weights, _ in pairs)

    assert sizes(models / name) == sizes(models / "onnx-twins" / f"{name}.onnx")


def test_the_head_of_a_recurrent_model_is_fine_tuned(models):
    program = oarlock.Program.load(models / "ppocr_mobile_v2_rec_en")
    loss = -ops.mean(ops.log(program.outputs[0]))
    trainer = oarlock.Trainer(program, loss, "adamw", parameters=["ctc_fc_w_attr"])
    feeds = {"x": RNG.uniform(-1, 1, (1, 3, 32, 64)).astype(np.float32)}
    assert trainer.step(feeds)[0] > trainer.step(feeds)[0]


def test_a_tensor_that_fills_or_bounds_another_gets_its_gradient():
    value = oarlock.to_tensor(2.0, stop_gradient=False)
    for made, slope in [
        (oarlock.full([2, 3], value), 6),
        (oarlock.full(oarlock.to_tensor([4]), value, "float64"), 4),
        (oarlock.full_like(oarlock.to_tensor([1.0] * 5), value), 5),
        (oarlock.constant_of_shape([7], value), 7),
        (oarlock.linspace(0.1, value, 5), 2.5),
    ]:
        assert oarlock.gradients(made, value)[0].item() == slope


def test_the_numbers_given_to_linspace_are_not_trained():
    with oarlock.Program() as program:
        loss = oarlock.linspace(0.0, 1.0, 3) * program.parameter("w", [1.0])
    assert [w.name for w, _ in oarlock.append_backward(program, loss)] == ["w"]
