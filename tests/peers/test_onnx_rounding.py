"""Where a result turns on how a quotient is rounded, it is ONNX Runtime's."""

import itertools

import nnd
import numpy as np
import pytest
from onnx_files import model, node, tensor, value
from onnx_peer import difference, session

SCALES = [0.1, 0.2, 0.3, 1 / 3, 0.4, 0.6, 2 / 3, 0.7, 0.9, 1.1, 1.2, 1.5, 5 / 3, 2.5, 3]
COORDINATES = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
ROUNDINGS = ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]


@pytest.fixture
def differences(module_daemon, tmp_path):
    def compare(content, feeds):
        (tmp_path / "model.onnx").write_bytes(content)
        ours, theirs = nnd.load(tmp_path / "model.onnx"), session(content)
        found = [
            (feed, difference(ours.run(feed), theirs.run(None, feed), 1e-4, 1e-6)) for feed in feeds
        ]
        return [f"{list(feed.values())[-1]}: {problem}" for feed, problem in found if problem]

    return compare


def rows_and_scales():
    for size, scale in itertools.product([20, 30, 47], SCALES):
        x = np.arange(size, dtype=np.float32).reshape(1, 1, 1, size)
        yield {"x": x, "scales": np.float32([1, 1, 1, scale])}


PORTS = [value("x", [1, 1, 1, "n"]), value("scales", [4])], [value("y")]


@pytest.mark.parametrize(
    ("coordinates", "rounding"), list(itertools.product(COORDINATES, ROUNDINGS))
)
def test_nearest_resizing(differences, coordinates, rounding):
    modes = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    content = model([node("Resize", "x _ scales", "y", **modes)], *PORTS)
    assert not differences(content, rows_and_scales())


def test_nearest_resizing_of_opset_10(differences):
    content = model([node("Resize", "x scales", "y")], *PORTS, opset=10)
    assert not differences(content, rows_and_scales())


@pytest.mark.parametrize("delta", [0.1, 0.3, -0.1, 1 / 3])
def test_the_length_of_a_range(differences, delta):
    ports = [value("start", []), value("limit", [])], [value("y")]
    content = model([node("Range", "start limit k", "y")], *ports, [tensor("k", np.float32(delta))])
    tenths = [np.array(tenth / 10, np.float32) for tenth in range(-5, 13)]
    feeds = [{"start": a, "limit": b} for a, b in itertools.product(tenths, tenths)]
    assert not differences(content, feeds)


@pytest.mark.parametrize(("groups", "offset_groups"), [(1, 1), (2, 1), (2, 4)])
def test_deformable_convolution(differences, groups, offset_groups):
    random = np.random.default_rng(0)
    shapes = {
        "x": (2, 4, 7, 6),
        "w": (6, 4 // groups, 3, 2),
        "offsets": (2, 12 * offset_groups, 3, 5),
        "bias": (6,),
        "mask": (2, 6 * offset_groups, 3, 5),
    }
    window = {"pads": [1, 0, 0, 1], "strides": [2, 1], "dilations": [1, 2]}
    conv = node(
        "DeformConv", " ".join(shapes), "y", group=groups, offset_group=offset_groups, **window
    )
    content = model([conv], [value(*port) for port in shapes.items()], [value("y")])
    feed = {
        name: random.random(shape, np.float32) * 2 - (name == "offsets")
        for name, shape in shapes.items()
    }
    assert not differences(content, [feed])
