"""Ties, NaNs and tiny results in ONNX files, on both CPU devices."""

import nnd
import numpy as np
import pytest
from harness import nnctl
from onnx_files import model, node, tensor, value

SCALES = np.float32([2 / 255, 10, 0.1, 1 / 3, 0.25, 7e-5])


@pytest.fixture(params=["nnd-cpu", "nnapi-reference"])
def run(module_daemon, tmp_path, request):
    def write_and_run(nodes, x, dtype="float32", **constants):
        ports = [value("x", x.shape, x.dtype.name)], [value("y", dtype=dtype)]
        tensors = [tensor(*pair) for pair in constants.items()]
        (tmp_path / "model.onnx").write_bytes(model(nodes, *ports, tensors))
        return nnd.load(tmp_path / "model.onnx", devices=[request.param]).run([x])[0]

    return write_and_run


def quantized(x, scale, zero):
    limits = np.iinfo(zero.dtype)
    return (np.rint(x / scale) + zero).clip(limits.min, limits.max).astype(zero.dtype)


def around_halves(scale):
    halves = (np.arange(-300, 300, dtype=np.float32) + np.float32(0.5)) * scale
    return np.concatenate([np.nextafter(halves, -np.inf), halves, np.nextafter(halves, np.inf)])


@pytest.mark.parametrize("zero", [np.uint8(128), np.uint8(3), np.int8(-5)])
def test_quantizing_takes_halves_to_even_at_any_scale(run, zero):
    nodes = [node("QuantizeLinear", "x s z", "y")]
    for scale in SCALES:
        x = around_halves(scale)
        y = run(nodes, x, zero.dtype.name, s=scale, z=zero)
        np.testing.assert_array_equal(y, quantized(x, scale, zero))


def test_quantizing_takes_halves_to_even_along_an_axis(run):
    x, zeros = np.stack([around_halves(scale) for scale in SCALES], 1), np.int8(range(len(SCALES)))
    y = run([node("QuantizeLinear", "x s z", "y")], x, "int8", s=SCALES, z=zeros)
    np.testing.assert_array_equal(y, quantized(x, SCALES, zeros))


def test_a_picture_that_the_model_scales_keeps_its_ties(run):
    nodes = [
        node("Cast", "x", "real", to=1),
        node("Mul", "real s", "scaled"),
        node("Sub", "scaled one", "centered"),
        node("QuantizeLinear", "centered s z", "y"),
    ]
    x, scale, zero, one = np.arange(256, dtype=np.uint8), SCALES[0], np.uint8(128), np.float32(1)
    y = run(nodes, x, "uint8", s=scale, z=zero, one=one)
    np.testing.assert_array_equal(y, quantized(x * scale - one, scale, zero))


def test_requantizing_takes_halves_to_even(run):
    nodes = [node("DequantizeLinear", "x old", "real"), node("QuantizeLinear", "real s z", "y")]
    x, old, scale, zero = np.arange(256, dtype=np.uint8), np.float32(5), np.float32(10), np.uint8(1)
    y = run(nodes, x, "uint8", old=old, s=scale, z=zero)
    np.testing.assert_array_equal(y, quantized(x * old, scale, zero))


def test_a_resize_between_quantizations_takes_halves_to_even(run):
    nodes = [
        node("DequantizeLinear", "x s z", "real"),
        node("Resize", "real _ factors", "small", mode="linear"),
        node("QuantizeLinear", "small s z", "y"),
    ]
    x, scale, zero = np.arange(64, dtype=np.uint8).reshape(1, 1, 1, 64), np.float32(3), np.uint8(0)
    y = run(nodes, x, "uint8", s=scale, z=zero, factors=np.float32([1, 1, 1, 0.5]))
    np.testing.assert_array_equal(y, x[..., ::2])


@pytest.mark.parametrize(("weight_scale", "in_floats"), [(0.01, False), (1e-12, True)])
def test_a_quantized_convolution_needs_only_nnapi(module_daemon, tmp_path, weight_scale, in_floats):
    """With the finer scale its bias fits no int32, so it runs in floats."""
    nodes = [
        node("DequantizeLinear", "x s z", "real"),
        node("DequantizeLinear", "w ws z", "weights"),
        node("Conv", "real weights b", "sums"),
        node("QuantizeLinear", "sums s z", "y"),
    ]
    constants = [
        tensor("s", np.float32(0.1)),
        tensor("z", np.uint8(3)),
        tensor("w", np.ones((1, 2, 1, 1), np.uint8)),
        tensor("ws", np.float32(weight_scale)),
        tensor("b", np.float32([1])),
    ]
    ports = [value("x", [1, 2, 3, 3], "uint8")], [value("y", dtype="uint8")]
    (tmp_path / "model.onnx").write_bytes(model(nodes, *ports, constants))
    profile = nnctl("profile", tmp_path / "model.onnx", "--runs", "1").stdout
    assert "CONV_2D" in profile
    assert "QUANTIZE_LINEAR" not in profile
    assert ("DEQUANTIZE" in profile) == in_floats


def test_dynamic_quantizing_takes_halves_to_even(run):
    x = np.arange(-250, 2301, 5, dtype=np.float32)
    y = run([node("DynamicQuantizeLinear", "x", "y s z")], x, "uint8")
    np.testing.assert_array_equal(y, quantized(x, np.float32(10), np.uint8(25)))


def test_a_maximum_is_nan_only_in_a_window_of_nans(run):
    nan = np.nan
    x = np.float32([[[[nan, nan, nan, -2, 1, nan], [nan, nan, -3, nan, 4, nan]]]])
    y = run([node("MaxPool", "x", "y", kernel_shape=[2, 2], strides=[2, 2])], x)
    np.testing.assert_array_equal(y, [[[[nan, -2, 4]]]])


def test_softplus_of_a_very_negative_number_has_a_logarithm(run):
    x = np.float32([-17, -30, -75, -90])
    y = run([node("Softplus", "x", "tiny"), node("Log", "tiny", "y")], x)
    np.testing.assert_allclose(y, x, rtol=1e-6)
