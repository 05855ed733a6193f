"""TFLite_Detection_PostProcess settles ties, and lays out its results, as LiteRT does."""

import numpy as np
import pytest
from flatbuffers import flexbuffers
from tflite_files import DEVICES, Graph, LiteRt, Op, Tensor, fed, load, to_bytes, to_model

ANCHORS = 30


@pytest.mark.usefixtures("module_daemon")
@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize("classes", [1, 3, 40])
@pytest.mark.parametrize("per_box", [1, 2, 5])
def test_tied_scores_and_overlaps_at_the_threshold(tmp_path, regular, classes, per_box):
    settings = dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], 1.0)
    settings |= {"max_detections": 8, "detections_per_class": 3, "use_regular_nms": regular}
    settings |= {"max_classes_per_detection": per_box, "num_classes": classes}
    settings |= {"nms_score_threshold": 0.25, "nms_iou_threshold": 0.5}
    random = np.random.default_rng(classes)
    # Anchors that are one apart overlap by exactly a half.
    anchors = np.float32([[0, x, 1, 3] for x in random.integers(0, 12, ANCHORS)])
    deltas = np.zeros((1, ANCHORS, 4), "f4")
    trials = np.float32(random.integers(0, 4, (10, 1, ANCHORS, classes + 1)) / 4)
    op = Op(
        "TFLite_Detection_PostProcess",
        [fed(deltas), fed(trials[0]), anchors],
        [Tensor() for _ in range(4)],
        custom=flexbuffers.Dumps(settings),
    )
    content = to_bytes(to_model(Graph.of(op)))
    models = [load(content, tmp_path, device) for device in DEVICES]
    for scores in trials:
        *expected, count = LiteRt(content).run([deltas, scores])
        # LiteRT leaves the other rows unwritten, and nnd zeroes them.
        box, place = np.divmod(np.arange(8 * per_box), 1 if regular else per_box)
        for array in expected:
            array[0, (box >= count[0]) | (place >= classes)] = 0
        for model in models:
            for found, wanted in zip(model.run([deltas, scores]), [*expected, count], strict=True):
                np.testing.assert_array_equal(found, wanted, strict=True)
