"""MobileNetV2 with random weights, as a .tflite file."""

import numpy as np
from tflite_files import Graph, Op, Tensor, const, fed, options, to_bytes, to_model

# Expansion, channels, repeats and stride, from Sandler et al., 2018.
STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1)]
STAGES += [(6, 160, 3, 2), (6, 320, 1, 1)]
RELU6 = 3
SCALE = 0.05


class Builder:
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.scale = None if dtype == "float32" else SCALE
        self.ops: list[Op] = []
        self.random = np.random.default_rng(0)

    def add(
        self, name: str, inputs: list[object], shape: tuple[int, ...], settings: object
    ) -> Tensor:
        result = Tensor(self.dtype, shape=shape, scale=self.scale)
        self.ops.append(Op(name, inputs, [result], settings))
        return result

    def convolve(
        self, x: Tensor, channels: int | None, side: int, stride: int = 1, relu: int = RELU6
    ) -> Tensor:
        """Depthwise, if there are no `channels`."""
        outputs = channels or x.shape[3]
        shape = (channels or 1, side, side, x.shape[3])
        step = 0.015 / np.sqrt(side * side * (x.shape[3] if channels else 1))
        levels = self.random.integers(-127, 128, shape)
        if self.scale:
            steps = np.full(outputs, step)
            weights = const(levels, "int8", scale=steps, axis=0 if channels else 3)
            bias = const(np.zeros(outputs), "int32", scale=steps * SCALE)
        else:
            weights, bias = const(levels * step, "float32"), const(np.zeros(outputs), "float32")
        window = {"strideW": stride, "strideH": stride, "fusedActivationFunction": relu}
        name, settings = "CONV_2D", options("Conv2D", **window)
        if not channels:
            name = "DEPTHWISE_CONV_2D"
            settings = options("DepthwiseConv2D", depthMultiplier=1, **window)
        size = x.shape[1] // stride
        return self.add(name, [x, weights, bias], (1, size, size, outputs), settings)


def mobilenet_v2(dtype: str) -> bytes:
    """`dtype` is float32 or int8."""
    b = Builder(dtype)
    image = fed(np.zeros((1, 224, 224, 3), dtype), scale=b.scale)
    x = b.convolve(image, 32, 3, 2)
    for expansion, channels, repeats, stride in STAGES:
        for repeat in range(repeats):
            y = b.convolve(x, x.shape[3] * expansion, 1) if expansion > 1 else x
            y = b.convolve(b.convolve(y, None, 3, 1 if repeat else stride), channels, 1, relu=0)
            x = b.add("ADD", [x, y], y.shape, options("Add")) if repeat else y
    axes = np.int32([1, 2])
    x = b.add(
        "MEAN", [b.convolve(x, 1280, 1), axes], (1, 1, 1, 1280), options("Reducer", keepDims=True)
    )
    return to_bytes(to_model(Graph([image], b.ops, [b.convolve(x, 1000, 1, relu=0)])))
