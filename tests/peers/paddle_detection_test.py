"""Detection's operators, as the installed Paddle exports them."""

import numpy as np
import paddle
import pytest
from exporting import IS_PADDLE_3, assert_agrees, floats, ints, only_paddle_2
from paddle.vision import ops

import oarlock

BOOLS = [False, True]


def boxes(*shape, size=40):
    corners = floats(*shape, 2, low=0, high=size)
    return np.concatenate(
        [corners, corners + floats(*shape, 2, low=1, high=size, seed=1)], -1
    )


def odd_boxes(*shape):
    """On a coarse grid, so that many are inside out, flat or equal."""
    return ints(*shape, 4, high=5).astype("f")


def legacy(op, inputs, outputs, **attrs):
    """For those that have no function in Paddle's API."""
    helper = paddle.base.layer_helper.LayerHelper(op)
    results = {
        s: helper.create_variable_for_type_inference(t) for s, t in outputs.items()
    }
    helper.append_op(type=op, inputs=inputs, outputs=results, attrs=attrs)
    return list(results.values())


@pytest.mark.parametrize("flag", BOOLS)
def test_prior_box(flag):
    def function(x, image):
        steps = [7.0, 9.0] if flag else [0.0, 0.0]
        return ops.prior_box(
            x,
            image,
            [4.0, 9.0],
            [8.0, 20.0],
            [2.0, 3.0],
            flip=flag,
            clip=not flag,
            steps=steps,
            min_max_aspect_ratios_order=flag,
        )

    assert_agrees(function, floats(1, 2, 3, 4), floats(1, 3, 30, 28))


@only_paddle_2
def test_collect_fpn_proposals():
    def function(*levels):
        slots = ("MultiLevelRois", "MultiLevelScores", "MultiLevelRoIsNum")
        return legacy(
            "collect_fpn_proposals",
            {slot: list(levels[i::3]) for i, slot in enumerate(slots)},
            {"FpnRois": "float32", "RoisNum": "int32"},
            post_nms_topN=8,
        )

    first = boxes(6), floats(6, 1), np.int32([4, 2])
    second = boxes(5, size=9), floats(5, 1, seed=2), np.int32([2, 3])
    assert_agrees(function, *first, *second, unknown_batch=False)


@only_paddle_2
def test_older_anchors():
    def function(x, image):
        variances = [0.1, 0.2, 0.3, 0.4]
        return legacy(
            "density_prior_box",
            {"Input": x, "Image": image},
            {"Boxes": "float32", "Variances": "float32"},
            variances=variances,
            clip=False,
            fixed_sizes=[4.0, 9.0],
            fixed_ratios=[1.0, 2.0],
            densities=[3, 2],
        ) + legacy(
            "anchor_generator",
            {"Input": x},
            {"Anchors": "float32", "Variances": "float32"},
            variances=variances,
            anchor_sizes=[32.0, 50.0],
            aspect_ratios=[0.5, 2.0],
            stride=[8.0, 12.0],
        )

    assert_agrees(function, floats(1, 2, 3, 4), floats(1, 3, 30, 28))


@pytest.mark.parametrize("normalized", BOOLS)
def test_box_coder(normalized):
    def function(priors, variances, targets, codes):
        return [
            ops.box_coder(priors, variances, targets, "encode_center_size", normalized),
            ops.box_coder(
                priors, [0.1, 0.1, 0.2, 0.2], codes, "decode_center_size", normalized
            ),
            ops.box_coder(
                priors, variances, codes, "decode_center_size", normalized, 1
            ),
        ]

    arrays = boxes(3), floats(3, 4, low=0.1), boxes(5), floats(3, 3, 4)
    assert_agrees(function, *arrays, unknown_batch=False)


@pytest.mark.parametrize("flag", BOOLS)
def test_yolo_box(flag):
    def function(x, sizes):
        return ops.yolo_box(
            x, sizes, [10, 13, 16, 30], 3, 0.4, 8, flag, scale_x_y=1.2, iou_aware=flag
        )

    assert_agrees(
        function, floats(2, 16 + 2 * flag, 3, 4), np.int32([[40, 60], [33, 21]])
    )


@pytest.mark.parametrize("ratio", [-1, 2])
def test_regions(ratio):
    def function(x, rois, counts):
        return [
            ops.roi_align(x, rois, counts, (2, 3), 0.25, ratio, aligned=True),
            ops.roi_align(x, rois, counts, (3, 2), 0.25, ratio, aligned=False),
            ops.roi_pool(x, rois, counts, (2, 3), 0.25),
        ]

    assert_agrees(function, floats(2, 3, 12, 14), boxes(7) - 5, np.int32([3, 4]))


@pytest.mark.parametrize("boxes", [boxes, odd_boxes])
@pytest.mark.parametrize("flag", BOOLS)
def test_matrix_nms(flag, boxes):
    def function(rois, scores):
        return ops.matrix_nms(
            rois, scores, 0.2, 0.3, 15, 20, flag, normalized=flag, return_index=True
        )

    assert_agrees(function, boxes(2, 30), floats(2, 4, 30, low=0, high=1))


@pytest.mark.parametrize("boxes", [boxes, odd_boxes])
@pytest.mark.parametrize("least", [0.2, 2.0])
@pytest.mark.parametrize("is_batch", BOOLS)
def test_multiclass_nms(is_batch, least, boxes):
    attrs = {
        "score_threshold": least,
        "nms_top_k": 15,
        "keep_top_k": 12,
        "nms_threshold": 0.6,
        "normalized": is_batch,
        "nms_eta": 0.8,
        "background_label": 1,
    }

    def function(rois, scores, counts=None):
        if IS_PADDLE_3:
            return paddle._C_ops.multiclass_nms3(rois, scores, counts, *attrs.values())
        inputs = {
            "BBoxes": rois,
            "Scores": scores,
            "RoisNum": [] if is_batch else counts,
        }
        outputs = {"Out": "float32", "Index": "int32", "NmsRoisNum": "int32"}
        return legacy("multiclass_nms3", inputs, outputs, **attrs)

    if is_batch:
        assert_agrees(function, boxes(2, 30), floats(2, 4, 30, low=0, high=1))
    else:
        assert_agrees(
            function, boxes(30, 4), floats(30, 4, low=0, high=1), np.int32([11, 19])
        )


@pytest.mark.parametrize("boxes", [boxes, odd_boxes])
def test_nms(boxes):
    assert_agrees(
        lambda rois, scores: ops.nms(rois, 0.2, scores), boxes(30), floats(30)
    )


@pytest.mark.parametrize("pixels", BOOLS)
def test_proposals(pixels):
    def function(*inputs):
        rois, scores, counts = ops.generate_proposals(
            *inputs, 20, 9, 0.4, 6.0, 1.0, pixels, return_rois_num=True
        )
        return (
            scores,
            counts,
            ops.distribute_fpn_proposals(rois, 2, 4, 3, 20, pixels, counts),
        )

    sizes = np.float32([[60, 50], [45, 70]])
    arrays = (
        floats(2, 3, 4, 2),
        floats(2, 12, 4, 2),
        sizes,
        boxes(4, 2, 3),
        floats(4, 2, 3, 4, low=0.1, high=0.5),
    )
    assert_agrees(function, *arrays, unknown_batch=False)


@only_paddle_2
@pytest.mark.parametrize("pool", ["average", "sum", "sqrt", "max", "first", "last"])
def test_sequences(pool, tmp_path):
    paddle.enable_static()
    with paddle.static.program_guard(paddle.static.Program()):
        x = paddle.static.data("x", [-1, 1], lod_level=1)
        result = paddle.static.nn.sequence_pool(
            paddle.static.nn.sequence_softmax(x) * x, pool
        )
        executor = paddle.static.Executor()
        rows = floats(7, 1)
        fed = paddle.base.create_lod_tensor(rows, [[3, 1, 3]], paddle.CPUPlace())
        expected = executor.run(feed={"x": fed}, fetch_list=[result])
        paddle.static.save_inference_model(str(tmp_path / "m"), [x], [result], executor)
    actual = oarlock.load(tmp_path).run({"x": rows}, lod={"x": [[0, 3, 4, 7]]})
    np.testing.assert_allclose(actual, expected, 1e-5, strict=True)
