"""What onnx's node tests leave out, against ONNX Runtime: quantized models and detectors."""

import nnd
import numpy as np
import onnx
import pytest
from onnx_peer import DEVICES, difference, session
from onnxruntime import quantization

CLASSIFIER = """
<ir_version: 10, opset_import: ["": 17]>
classifier (float[n, 3, 12, 12] x) => (float[n, 5] y) {
    a = Conv <pads = [1, 1, 1, 1]> (x, stem, stem_bias)
    b = Relu (a)
    c = Conv <group = 8, pads = [1, 1, 1, 1]> (b, depthwise)
    d = Add (b, c)
    e = Sigmoid (d)
    f = Mul (d, e)
    g = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (f)
    h = AveragePool <kernel_shape = [2, 2], strides = [2, 2]> (f)
    i = Concat <axis = 1> (g, h)
    j = GlobalAveragePool (i)
    k = Flatten (j)
    l = MatMul (k, hidden)
    y = Gemm <transB = 1> (l, head, head_bias)
}"""
RECURRENT = """
<ir_version: 10, opset_import: ["": 17]>
recurrent (float[t, 2, 6] x) => (float[t, 2, 2, 4] y) {
    y = LSTM <hidden_size = 4, direction = "bidirectional"> (x, entering, returning)
}"""
WEIGHTS = {
    "stem": (8, 3, 3, 3),
    "stem_bias": (8,),
    "depthwise": (8, 1, 3, 3),
    "hidden": (16, 7),
    "head": (5, 7),
    "head_bias": (5,),
    "entering": (2, 16, 6),
    "returning": (2, 16, 4),
}
# With all 8 bits, ONNX Runtime's own products saturate on x86 processors that lack VNNI.
SEVEN_BIT_WEIGHTS = {"reduce_range": True}


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def with_weights(text):
    model = onnx.parser.parse_model(text)
    for name, shape in WEIGHTS.items():
        if name in text:
            model.graph.initializer.append(onnx.numpy_helper.from_array(normal(*shape) / 3, name))
    return model


def assert_agrees(path, inputs, share):
    """Within `share` of the largest output."""
    expected = session(path).run(None, inputs)
    atol = share * np.abs(expected[0]).max(initial=0)
    for device in DEVICES:
        assert difference(nnd.load(path, [device]).run(inputs), expected, 0, atol) is None, device


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = [inputs]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", ["QInt8", "QUInt8"])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_static_quantization(form, activations, per_channel, module_daemon, tmp_path):
    inputs = {"x": normal(4, 3, 12, 12)}
    quantization.quantize_static(
        with_weights(CLASSIFIER),
        tmp_path / "m.onnx",
        Calibration(inputs),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType[activations],
        per_channel=per_channel,
        **SEVEN_BIT_WEIGHTS,
    )
    assert_agrees(tmp_path / "m.onnx", inputs, 0.02)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("text", "shape", "share"),
    [(CLASSIFIER, (4, 3, 12, 12), 1e-4), (RECURRENT, (9, 2, 6), 0.03)],
    ids=["classifier", "recurrent"],
)
def test_dynamic_quantization(text, shape, share, per_channel, module_daemon, tmp_path):
    path = tmp_path / "m.onnx"
    quantization.quantize_dynamic(
        with_weights(text), path, per_channel=per_channel, **SEVEN_BIT_WEIGHTS
    )
    assert_agrees(path, {"x": normal(*shape)}, share)


@pytest.mark.parametrize("count", [0, 20])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("opset", [10, 16])
def test_regions_of_several_images(opset, ratio, count, module_daemon, tmp_path):
    text = f"""
    <ir_version: 10, opset_import: ["": {opset}]>
    regions (float[n, 4, h, w] x, float[r, 4] boxes, int64[r] images) => (float[r, 4, 3, 2] y) {{
        y = RoiAlign <output_height = 3, output_width = 2, sampling_ratio = {ratio},
                      spatial_scale = 0.5> (x, boxes, images)
    }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    corners = np.sort(normal(count, 2, 2) * 12 + 10, axis=1)
    inputs = {
        "x": normal(3, 4, 9, 11),
        "boxes": corners.reshape(count, 4),
        "images": np.arange(count) % 3,
    }
    assert_agrees(tmp_path / "m.onnx", inputs, 1e-5)
