"""Where shapes and indices leave the usual range, and where memory is shared."""

import itertools

import paddle
import pytest
from exporting import assert_agrees, floats, ints, only_paddle_2, only_paddle_3
from paddle.nn import functional

import oarlock


@pytest.mark.parametrize("exclusive", [False, True])
def test_windows_past_the_end(exclusive):
    def function(x):
        options = {"ceil_mode": True, "exclusive": exclusive}
        results = []
        for stride, padding in itertools.product(range(3, 8), (0, 1)):
            results += [
                functional.avg_pool2d(x, 2, stride, padding, **options),
                functional.avg_pool3d(x.unsqueeze(1), 2, stride, padding, **options),
                functional.max_pool2d(x, 2, stride, padding, ceil_mode=True),
            ]
        return results

    assert_agrees(function, floats(2, 3, 5, 6))


@only_paddle_3
@pytest.mark.parametrize("step", [-2, -1, 2])
def test_slices_with_any_bounds(step):
    bounds = list(itertools.product([-9, -4, -3, -1, 0, 2, 3, 9], repeat=2))

    def function(x):
        return [paddle.strided_slice(x, [0], [a], [b], [step]) for a, b in bounds] + [
            paddle.static.setitem(x * 1, slice(a, b, step), 7) for a, b in bounds
        ]

    assert_agrees(function, floats(3))


def test_sequence_mask():
    def function(lengths, fractions):
        return [
            functional.sequence_mask(lengths),
            functional.sequence_mask(lengths, 2, "float32"),
            functional.sequence_mask(lengths, lengths.sum().astype("int32"), "bool"),
            functional.sequence_mask(fractions, dtype="int32"),
        ]

    assert_agrees(function, ints(2, 3, high=5), floats(4, low=-1, high=6))


@only_paddle_3
def test_logcumsumexp():
    assert_agrees(lambda x: [x.logcumsumexp(), x.logcumsumexp(1)], floats(2, 3, 4))


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("axis", [None, 0, [0, 2, 3]], ids=str)
def test_a_squeeze_goes_by_the_sizes_of_the_run(batch, axis):
    def function(x):
        pooled = functional.adaptive_avg_pool2d(x, 1).squeeze(axis)
        return functional.softmax(functional.relu(pooled)), paddle.shape(pooled)

    assert_agrees(function, floats(batch, 3, 4, 4))


@only_paddle_2
def test_a_detached_variable_sees_later_writes():
    def function(x):
        assigned, counted = x + x, x.sum()
        first, second = assigned.detach(), counted.detach()
        paddle.assign(x * 5, assigned)
        paddle.increment(counted)
        return first + assigned, second + counted

    assert_agrees(function, floats(3))


@only_paddle_3
def test_frozen_parameters_are_not_trained(tmp_path):
    paddle.disable_static()
    network = paddle.nn.Sequential(
        paddle.nn.Conv2D(3, 3, 1), paddle.nn.BatchNorm2D(3), paddle.nn.Linear(4, 2)
    )
    network[0].bias.stop_gradient = True
    network[2].weight.trainable = False
    network.eval()
    spec = paddle.static.InputSpec([None, 3, 4, 4])
    paddle.jit.save(network, str(tmp_path / "m"), [spec])

    program = oarlock.Program.load(tmp_path)
    pairs = oarlock.append_backward(program, program.outputs[0])
    trainable = {p.name for p in network.parameters() if not p.stop_gradient}
    assert {p.name for p, _ in pairs} == trainable
    assert len(trainable) == 4
