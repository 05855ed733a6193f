"""Small graphs that cover TFLite's stateless operators, in each of their number formats."""

import itertools
from dataclasses import dataclass

import numpy as np
from flatbuffers import flexbuffers
from tflite_files import Graph, Op, Tensor, const, fed, options

RANDOM = np.random.default_rng(1)
SAME, VALID = 0, 1
RELU, RELU6 = 1, 3


@dataclass
class Case:
    graph: Graph
    tolerance: float = 2e-5
    steps: int = 1
    resolver: str = "BUILTIN_REF"

    @property
    def name(self):
        types = [x.type for x in self.graph.inputs[:1] + self.graph.outputs[:1]]
        return "-".join([self.graph.ops[-1].name, *types])


def case(name, inputs, out=None, settings=None, **limits):
    """The output is like the first input, unless `out` is a type, a tensor or a list of them."""
    outputs = out if isinstance(out, list) else [out or inputs[0].like()]
    outputs = [Tensor(x) if isinstance(x, str) else x for x in outputs]
    limits.setdefault("steps", int(outputs[0].scale is not None))
    return Case(Graph.of(Op(name, inputs, outputs, settings)), **limits)


def reals(*shape, low=-3.0, high=3.0):
    return RANDOM.uniform(low, high, shape).astype("f4")


def quantized(dtype, span=8.0):
    """A tensor whose values cover about `span`, around 0."""
    if dtype not in ("int8", "uint8", "int16"):
        return Tensor(dtype)
    zero = {"int8": -3, "uint8": 125, "int16": 0}[dtype]
    return Tensor(dtype, scale=span / (65535 if dtype == "int16" else 255), zero=zero)


def data(dtype, *shape, span=8.0, **limits):
    values, kind = reals(*shape, **limits), quantized(dtype, span)
    if kind.scale:
        values = np.round(values / kind.scale) + kind.zero
    elif dtype != "float32":
        values = values > 0 if dtype == "bool" else np.floor(values * 5) // 2 * 2 + 1
    return fed(np.asarray(values).astype(dtype), scale=kind.scale, zero=kind.zero)


def layer(kind, *shape, axis=0, per_channel=True):
    """Weights and bias for `data(kind)`; "hybrid" is float data with int8 weights."""
    units = shape[axis]
    if kind == "float32":
        return [const(reals(*shape) / 8), const(reals(units))]
    scale = reals(units, low=0.002, high=0.004) if per_channel and kind != "uint8" else 0.003
    stored = RANDOM.integers(-127, 128, shape)
    weights = const(stored, "int8", scale=scale, axis=axis)
    if kind == "hybrid":
        return [weights, const(reals(units))]
    if kind == "uint8":
        weights = const(stored + 127, "uint8", scale=scale, zero=127)
    bias_type = "int64" if kind == "int16" else "int32"
    sums = np.float32(quantized(kind).scale) * scale
    return [weights, const(reals(units) / sums, bias_type, scale=sums)]


def functions():
    for name in "CEIL COS ELU FLOOR NEG ROUND SIGN SIN SQUARE ZEROS_LIKE".split():
        yield case(name, [data("float32", 2, 9)])
    for name in "ABS NEG SIGN".split():
        yield case(name, [data("int32", 2, 9)])
    for dtype in ("float32", "int8", "int16"):
        for name in "ABS EXP GELU RELU RELU6".split():
            yield case(name, [data(dtype, 2, 50)], quantized(dtype, 9), steps=2)
        for name in "LOG SQRT RSQRT".split():
            x = data(dtype, 2, 50, low=0.5)
            yield case(name, [x], quantized(dtype, 5), steps=8 if dtype == "int16" else 1)
        for alpha in (0.2, -0.5, 2):
            leak = options("LeakyRelu", alpha=alpha)
            yield case("LEAKY_RELU", [data(dtype, 2, 50)], quantized(dtype, 14), leak)
    yield case("GELU", [data("float32", 2, 50)], None, options("Gelu", approximate=True))
    for dtype, zero in (("float32", 0), ("int8", -128), ("uint8", 0), ("int16", 0)):
        for name in "HARD_SWISH RELU_N1_TO_1 RELU_0_TO_1".split() * (dtype != "int16"):
            yield case(name, [data(dtype, 2, 50)], quantized(dtype, 7))
        unit = Tensor(dtype, scale={"float32": None, "int16": 2**-15}.get(dtype, 2**-8), zero=zero)
        steps = 8 if dtype == "int16" else 1
        yield case("LOGISTIC", [data(dtype, 2, 50)], unit, steps=steps)
        yield case(
            "SOFTMAX", [data(dtype, 2, 3, 5)], unit.like(), options("Softmax", beta=1), steps=steps
        )
        signed = Tensor(dtype, scale=unit.scale and (2**-7 if steps == 1 else 2**-15))
        signed.zero = 128 * (dtype == "uint8")
        yield case("TANH", [data(dtype, 2, 50)], signed, steps=steps)
        if dtype != "int16":
            yield case("L2_NORMALIZATION", [data(dtype, 2, 9)], signed.like(), options("L2Norm"))
            logs = Tensor(dtype, scale=unit.scale and 1 / 16, zero=zero + 255)
            yield case("LOG_SOFTMAX", [data(dtype, 2, 9)], logs)
    yield case("LOGICAL_NOT", [data("bool", 2, 9)])
    yield case("BUCKETIZE", [data("float32", 9)], "int32", options("Bucketize", boundaries=[-1, 2]))
    fake = options("FakeQuant", min=-1, max=2.2, numBits=6)
    yield case("FAKE_QUANT", [data("float32", 50)], None, fake)


def conversions():
    types = ["float32", "int32", "int64", "bool", "uint8", "int8", "int16", "float16"]
    for source, target in itertools.permutations(types, 2):
        yield case("CAST", [fed([[0, 1.5, 2.7, 100]], source)], target)
    yield case("CAST", [fed([300, -1, 70000])], "uint8")
    yield case("CAST", [fed([300, -1, 70000])], "int8")
    for dtype in ("int8", "uint8", "int16"):
        yield case("DEQUANTIZE", [data(dtype, 2, 9)], "float32")
        for source in ("float32", "int8", "uint8", "int16"):
            if {source, dtype} != {"uint8", "int16"}:
                yield case("QUANTIZE", [data(source, 2, 9)], quantized(dtype, 5))
    for weights in (const(reals(4, 3), "float16"), layer("int8", 4, 3, axis=1)[0]):
        real = Tensor()
        ops = [Op("DEQUANTIZE", [weights], [real]), Op("ADD", [real, fed(reals(3))], [Tensor()])]
        yield Case(Graph.of(*ops))


def pairs():
    def both(name, dtypes, out=None, settings=None):
        shapes = [((2, 3, 4), (3, 1)), ((2, 1, 2, 1, 3), (2, 2, 1)), ((), (3,)), ((), ())]
        for dtype, (a, b) in itertools.product(dtypes.split(), shapes):
            inputs = [data(dtype, *a), data(dtype, *b, low=1 if "DIV" in name else -3)]
            same = name in ("MAXIMUM", "MINIMUM")
            yield case(name, inputs, out or quantized(dtype, 8 if same else 20), settings)

    for name in ("ADD", "SUB", "MUL"):
        relu = options(name.title(), fusedActivationFunction=RELU6)
        yield from both(name, "float32 int32 int64 int8 uint8 int16", None, relu)
    yield from both("DIV", "float32 int32 uint8", None, options("Div"))
    for name in ("MAXIMUM", "MINIMUM"):
        yield from both(name, "float32 int32 int64 int8")
    yield from both("SQUARED_DIFFERENCE", "float32 int32 int8")
    for name in "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL".split():
        for dtype in ("float32", "int32", "int64", "int8"):
            yield case(name, [data(dtype, 4, 9), data(dtype, 9)], "bool")
    for name, dtype in itertools.product(("FLOOR_DIV", "FLOOR_MOD"), ("float32", "int32")):
        yield case(name, [data(dtype, 4, 9), data(dtype, 9)])
    for name in ("LOGICAL_AND", "LOGICAL_OR"):
        yield case(name, [data("bool", 4, 9), data("bool", 9)])
    yield case("POW", [data("float32", 4, 9, low=0.1), data("float32", 9)])
    yield case("POW", [data("float32", 4, 9), 2.0])
    yield case("POW", [data("int32", 4, 9), 3])
    yield case("ATAN2", [data("float32", 4, 9), data("float32", 4, 9)])
    yield case("BITWISE_XOR", [data("int32", 4, 9), data("int32", 9)])
    yield case("RIGHT_SHIFT", [data("int32", 4, 3), [0, 1, 2]])
    yield case("ADD_N", [data("float32", 2, 3) for _ in range(3)])
    for dtype in ("float32", "int8", "uint8"):
        yield case("PRELU", [data(dtype, 2, 3, 3, 4), data(dtype, 1, 1, 4)], quantized(dtype, 20))
    for dtype in ("float32", "int32", "int64", "int8", "bool"):
        for name, shape in (("SELECT", (4,)), ("SELECT", (4, 3)), ("SELECT_V2", (2, 1, 3))):
            inputs = [data("bool", *shape), data(dtype, 4, 3), data(dtype, 4, 3)]
            yield case(name, inputs, quantized(dtype))


def layers():
    windows = [
        {"padding": SAME, "strideW": 2, "strideH": 1, "fusedActivationFunction": RELU},
        {"padding": VALID, "strideW": 1, "strideH": 1, "dilationWFactor": 2, "dilationHFactor": 3},
    ]
    for kind in ("float32", "int8", "uint8", "int16", "hybrid"):
        dtype = "float32" if kind == "hybrid" else kind

        def weighted(name, inputs, settings, dtype=dtype):
            return case(name, inputs, quantized(dtype, 24), settings)

        x = data(dtype, 2, 8, 7, 4)
        for window in windows:
            for depth in (4, 2):
                inputs = [
                    x,
                    *layer(
                        kind, 6, 3, 2, depth, per_channel=depth == 2 or window["padding"] == SAME
                    ),
                ]
                yield weighted("CONV_2D", inputs, options("Conv2D", **window))
            settings = options("DepthwiseConv2D", depthMultiplier=2, **window)
            yield weighted("DEPTHWISE_CONV_2D", [x, *layer(kind, 1, 3, 2, 8, axis=3)], settings)
        for padding, size in ((SAME, [2, 16, 14, 5]), (VALID, [2, 17, 15, 5])):
            weights, bias = layer(kind, 5, 3, 3, 4)
            settings = options("TransposeConv", padding=padding, strideW=2, strideH=2)
            yield weighted("TRANSPOSE_CONV", [size, weights, x, *[bias] * padding], settings)
        for keep, per_channel in itertools.product((False, True), repeat=2):
            weights, bias = layer(kind, 5, 12, per_channel=per_channel)
            settings = options("FullyConnected", keepNumDims=keep, asymmetricQuantizeInputs=keep)
            inputs = [data(dtype, 2, 3, 12), weights, bias if keep else None]
            yield weighted("FULLY_CONNECTED", inputs, settings)
        for flip in (False, True) * (kind != "uint8"):
            settings = options(
                "BatchMatMul", adjX=flip, adjY=not flip, asymmetricQuantizeInputs=flip
            )
            other = data(dtype, 3, 4, 4)
            if kind == "hybrid":
                other = layer(kind, 4, 4, per_channel=False)[0]
            yield weighted("BATCH_MATMUL", [data(dtype, 2, 1, 4, 4), other], settings)
    yield case(
        "FULLY_CONNECTED", [fed(reals(2, 6)), fed(reals(3, 6))], None, options("FullyConnected")
    )
    for padding in (SAME, VALID):
        settings = options("Conv3D", padding=padding, strideD=2, strideW=1, strideH=1)
        x = data("float32", 2, 5, 4, 4, 3)
        yield case("CONV_3D", [x, reals(3, 2, 2, 3, 4), reals(4)], None, settings)
        size = [2, 11, 5, 5, 4] if padding else [2, 10, 4, 4, 4]
        yield case("CONV_3D_TRANSPOSE", [size, reals(3, 2, 2, 4, 3), x], "float32", settings)


def pictures():
    for dtype in ("float32", "int8", "uint8", "int16"):
        x = data(dtype, 2, 6, 8, 4)
        pools = ["AVERAGE_POOL_2D", "MAX_POOL_2D"] + ["L2_POOL_2D"] * (dtype == "float32")
        for name, padding in itertools.product(pools, (SAME, VALID)):
            window = {"strideW": 2, "strideH": 1, "filterWidth": 3, "filterHeight": 2}
            yield case(name, [x], None, options("Pool2D", padding=padding, **window))
        for mode in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
            settings = options("ResizeBilinear", **mode)
            # LiteRT weighs integer pixels in 1024ths.
            steps = 256 if dtype == "int16" else 1
            yield case("RESIZE_BILINEAR", [x, [11, 5]], None, settings, steps=steps)
            settings = options("ResizeNearestNeighbor", **mode)
            yield case("RESIZE_NEAREST_NEIGHBOR", [x, fed([11, 5])], None, settings)
        yield case("SPACE_TO_BATCH_ND", [x, [2, 3], [[1, 1], [0, 1]]])
        yield case("SPACE_TO_BATCH_ND", [data(dtype, 2, 7, 3), [2], [[1, 0]]])
        yield case("BATCH_TO_SPACE_ND", [x, [2, 1], [[1, 2], [0, 1]]])
        yield case("BATCH_TO_SPACE_ND", [x, [2, 1], fed([[1, 2], [0, 1]])])
        yield case("BATCH_TO_SPACE_ND", [data(dtype, 4, 7, 3), [2], [[0, 1]]])
        if dtype != "int16":
            yield case("SPACE_TO_DEPTH", [x], None, options("SpaceToDepth", blockSize=2))
            yield case("DEPTH_TO_SPACE", [x], None, options("DepthToSpace", blockSize=2))
    settings = options("LocalResponseNormalization", radius=2, bias=1.5, alpha=0.1, beta=0.6)
    # LiteRT's reference kernel leaves out the last channel of the window.
    x = data("float32", 1, 2, 2, 7)
    yield case("LOCAL_RESPONSE_NORMALIZATION", [x], None, settings, resolver="BUILTIN")


def movement():
    for dtype in ("float32", "int32", "int64", "int8", "uint8", "int16", "bool"):
        x = data(dtype, 2, 3, 1, 4, 6)
        yield case("RESHAPE", [x, fed([4, -1])])
        yield case("TRANSPOSE", [x, [4, 0, 3, 1, 2]])
        yield case("CONCATENATION", [x, x], None, options("Concatenation", axis=-2))
        yield case("TILE", [x, [1, 2, 2, 1, 1]])
        yield case("SLICE", [x, [0, 1, 0, 1, 2], [-1, 2, 1, -1, 3]])
        yield case("REVERSE_V2", [x, [3]])
        yield case("BROADCAST_TO", [x, [2, 2, 3, 5, 4, 6]])
        yield case("GATHER", [x, fed([[1, 0], [3, 3]])], None, options("Gather", axis=-2))
        yield case("GATHER_ND", [x, fed([[1, 0], [0, 2]], "int64")])
        if dtype == "bool":
            continue
        yield case("PACK", [x, x], None, options("Pack", valuesCount=2, axis=-1))
        yield case("SPLIT", [-1, x], [x.like(), x.like()], options("Split", numSplits=2))
        yield case("SPLIT_V", [x, [-1, 2], 4], [x.like(), x.like()], options("SplitV", numSplits=2))
        margins = [[0, 1], [2, 0], [0, 0], [1, 1], [0, 2]]
        yield case("PAD", [x, margins])
        yield case("PADV2", [x, fed(margins), data(dtype)])
        yield case("PADV2", [x, margins, const(7, dtype, scale=x.scale, zero=x.zero)])
        for mode in (0, 1):
            yield case("MIRROR_PAD", [x, margins], None, options("MirrorPad", mode=mode))
        if dtype != "int64":
            yield case("UNPACK", [x], [x.like(), x.like()], options("Unpack", num=2))
    x = data("float32", 3, 1, 4, 1)
    yield case("RESHAPE", [x], None, options("Reshape", newShape=[6, 2]))
    yield case("RESHAPE", [data("float32", 1, 1), np.zeros(0, "i4")])
    yield case("TRANSPOSE", [x, fed([2, 0, 3, 1])])
    yield case("EXPAND_DIMS", [x, -2])
    yield case("EXPAND_DIMS", [x, fed([1])])
    yield case("REVERSE_V2", [x, [1, 2]])
    yield case("TILE", [x, fed([1, 2, 1, 0], "int64")])
    yield case("SLICE", [x, fed([1, 0, 1, 0], "int64"), fed([2, 1, 0, 1], "int64")])
    for axes in ([], [-1], [1, 3]):
        yield case("SQUEEZE", [x], None, options("Squeeze", squeezeDims=axes))
    yield case("PACK", [fed(3), 4, fed(5)], None, options("Pack", valuesCount=3))
    yield case("UNPACK", [fed([3, 4])], ["int32", "int32"], options("Unpack", num=2))
    parts = [data("uint8", 2, 3), data("uint8", 1, 3, span=12)]
    yield case("CONCATENATION", parts, quantized("uint8", 10), options("Concatenation"))
    yield case("CONCATENATION", [fed(reals(0, 3)), reals(2, 3)], None, options("Concatenation"))
    yield case("SHAPE", [x], "int32", options("Shape", outType=2))
    yield case("SHAPE", [x], "int64", options("Shape", outType=4))
    yield case("RANK", [x], "int32")
    yield case("BROADCAST_ARGS", [fed([3, 1, 2]), fed([5, 1])])
    for value in (const(1.5), fed(2.5), const(3), fed(4, "int64"), const(True), data("int8")):
        yield case("FILL", [fed([2, 3]), value], value.like())
    yield case("RANGE", [fed(9), 2, -3])
    yield case("RANGE", [fed(0.5), 2.0, 0.25])


def slicing():
    x = data("float32", 4, 5, 6)
    for begin, end, strides, masks in [
        ([1, -1, 0], [3, 0, 99], [1, -2, 2], {}),
        ([1, 2, 3], [0, 0, 0], [1, -1, -1], {"beginMask": 2, "endMask": 7}),
        ([-1, 2], [0, 4], [1, 1], {"shrinkAxisMask": 1}),
        ([1, 2, -2], [2, 3, -1], [1, 1, 1], {"shrinkAxisMask": 7}),
        ([0, 1], [0, 2], [1, 1], {"ellipsisMask": 1, "shrinkAxisMask": 2}),
        ([0, 1, 0, 0], [0, 3, 0, 0], [1] * 4, {"newAxisMask": 9, "ellipsisMask": 4}),
        ([1, 1, 2], [2, 3, 2], [1, 1, 1], {"offset": True}),
        ([3, 1, 2], [1, 3, 4], [1, 1, 1], {}),
    ]:
        for kind in (const, fed):
            inputs = [x, kind(begin), const(end) if "offset" in masks else kind(end), strides]
            yield case("STRIDED_SLICE", inputs, None, options("StridedSlice", **masks))
    for start in ([1, 0, 2], [-4, 9, 9]):
        yield case("DYNAMIC_UPDATE_SLICE", [x, data("float32", 2, 5, 3), fed(start)])


def indexing():
    x = data("float32", 3, 4, 5)
    for indices in (const(2), fed(2), const([[2], [0]], "int64"), fed([], "int32")):
        yield case("GATHER", [x, indices], None, options("Gather", axis=1))
    batched = options("Gather", axis=2, batchDims=1)
    yield case("GATHER", [x, fed([[0, 4], [1, 1], [3, 2]])], None, batched)
    for table in (x, layer("int8", 3, 8)[0], layer("int8", 3, 8, per_channel=False)[0]):
        yield case("EMBEDDING_LOOKUP", [fed([2, 0, 2]), table], "float32")
    yield case("HASHTABLE_LOOKUP", [fed([7, 3, -1]), [-1, 5, 7], x], ["float32", "uint8"])
    for kind in (1, 2):
        inputs = [reals(3, 2), data("int32", 3, 2), reals(3)]
        yield case("LSH_PROJECTION", inputs, "int32", options("LSHProjection", type=kind))
    yield case("SCATTER_ND", [fed([[3], [0], [3]]), x, [5, 4, 5]], "float32")
    yield case("SPARSE_TO_DENSE", [fed([[0, 1], [2, 0]]), [3, 2], fed([4.0, 5]), -1.0], "float32")
    yield case("SPARSE_TO_DENSE", [fed([1, 3]), [5], 7, 0], "int32")
    yield case("SEGMENT_SUM", [x, fed([0, 0, 1])])
    for how in ("MAX", "MIN", "PROD", "SUM"):
        yield case(f"UNSORTED_SEGMENT_{how}", [x, fed([2, -1, 2]), 4])
    for axis in (-1, 0):
        inputs = [fed([[0, 2], [-1, 5]]), 3, 2.0, -1.0]
        yield case("ONE_HOT", inputs, "float32", options("OneHot", axis=axis))
    yield case("WHERE", [data("bool", 3, 4)], "int64")
    yield case("WHERE", [fed([0.0, 2, 0, 1])], "int64")
    yield case("UNIQUE", [fed([4, 1, 4, 9, 1])], ["int32", "int32"], options("Unique"))
    settings = options("ReverseSequence", seqDim=2, batchDim=0)
    yield case("REVERSE_SEQUENCE", [x, fed([5, 0, 3])], None, settings)
    yield case("MATRIX_DIAG", [x])
    yield case("MATRIX_SET_DIAG", [x, data("float32", 3, 4)])


def reductions():
    names = ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"]
    choices = [([1, -2, 2], True), (0, False), (fed([0, 2]), False), ([0, 1, 2], False)]
    for name, (axes, keep) in itertools.product(names, choices):
        logical = name in names[-2:]
        for dtype in ["bool"] if logical else ["float32", "int32", "int64", "int8", "int16"]:
            out = quantized(dtype, 8 if name.startswith("REDUCE_M") else 30)
            x = data(dtype, 2, 2, 2, low=-1.5, high=1.5)
            yield case(name, [x, axes], out, options("Reducer", keepDims=keep))
    yield case("SUM", [data("float32", 2, 3), np.zeros(0, "i4")], None, options("Reducer"))
    for dtype in ("float32", "int32", "int8", "uint8"):
        x = data(dtype, 3, 4, 9)
        yield case("ARG_MAX", [x, -1], "int64", options("ArgMax", outputType=4))
        yield case("ARG_MIN", [data(dtype, 9), [0]], "int32", options("ArgMin", outputType=2))
        for k in (const(3), fed(2)):
            yield case("TOPK_V2", [x, k], [x.like(), "int32"])
    for exclusive, reverse in itertools.product((False, True), repeat=2):
        settings = options("Cumsum", exclusive=exclusive, reverse=reverse)
        yield case("CUMSUM", [data("int32" if reverse else "float32", 3, 4), -1], None, settings)


def spectra():
    for name, shape, lengths in [
        ("COMPLEX_ABS", (3, 1, 25), [1, 32]),
        ("REAL", (2, 4, 8), [4, 8]),
        ("CAST", (2, 1, 8), [1, 8]),
        ("IMAG", (2, 5, 9), [8, 4]),
    ]:
        spectrum, flat = Tensor("complex64"), Tensor("complex64")
        yield Case(
            Graph.of(
                Op("RFFT2D", [data("float32", *shape), lengths], [spectrum]),
                Op("RESHAPE", [spectrum, [shape[0], -1]], [flat]),
                Op(name, [flat], [Tensor()]),
            )
        )
    for part in ("REAL", "IMAG"):
        z = Tensor("complex64")
        yield Case(Graph.of(Op("CAST", [data("float32", 2, 3)], [z]), Op(part, [z], [Tensor()])))


def detection():
    count = 40
    anchors = np.hstack([reals(count, 2, low=0, high=1), reals(count, 2, low=0.2, high=0.5)])
    for regular, background, dtype, classes, threshold in [
        (False, 1, "float32", 1, 0.1),
        (True, 1, "float32", 1, 0.1),
        (False, 0, "uint8", 1, 0.1),
        (False, 1, "float32", 2, 0.1),
        (True, 1, "float32", 1, 0.98),
    ]:
        settings = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
        settings |= {"max_detections": 6, "max_classes_per_detection": classes, "num_classes": 3}
        settings |= {"nms_score_threshold": threshold, "nms_iou_threshold": 0.3}
        settings |= {"use_regular_nms": regular}
        scores = data(dtype, 1, count, 3 + background, low=0, high=1, span=2)
        inputs = [data(dtype, 1, count, 4), scores, anchors]
        if dtype == "uint8":
            inputs[2] = const(anchors * 255, dtype, scale=1 / 255)
        custom = flexbuffers.Dumps(settings)
        outputs = [Tensor() for _ in range(4)]
        yield Case(Graph.of(Op("TFLite_Detection_PostProcess", inputs, outputs, custom=custom)))
    boxes = fed(np.hstack([anchors[:, :2], anchors[:, :2] + anchors[:, 2:]]))
    inputs = [boxes, data("float32", count), 30, 0.3, 0.0]
    yield case("NON_MAX_SUPPRESSION_V4", inputs, ["int32", "int32"])
    yield case("NON_MAX_SUPPRESSION_V5", [*inputs, 0.0], ["int32", "float32", "int32"])
    # Neighbours overlap by exactly a half.
    row = np.float32([[0, i, 1, i + 3] for i in range(count)])
    ranks = np.float32(1 + RANDOM.permutation(count))
    for threshold in (const(0.5), fed(0.5), const(0.0), const(1.0)):
        yield case("NON_MAX_SUPPRESSION_V4", [fed(row), ranks, 30, threshold, 0.0], ["int32"] * 2)


def mixed():
    """Operators whose tensors are of different widths, or have unusual zero points."""

    def offset(*shape):
        return fed(RANDOM.integers(-9000, 9000, shape), "int16", scale=3e-4, zero=-700)

    for dtype in ("int8", "uint8"):
        unit = Tensor("int16", scale=2**-16, zero=-32768)
        yield case("SOFTMAX", [data(dtype, 2, 9)], unit, options("Softmax", beta=1), steps=16)
        yield case("QUANTIZE", [data(dtype, 2, 9)], offset().like())
    yield case("QUANTIZE", [data("float32", 2, 9)], offset().like())
    yield case("QUANTIZE", [offset(2, 9)], quantized("int8"))
    for scale in (1e-2, 1e-4, 7e-9):
        yield case("QUANTIZE", [data("int16", 50)], Tensor("int32", scale=scale, zero=5))
    for dtype in ("int8", "int16"):
        sums = fed(RANDOM.integers(-(2**30), 2**30, 50), "int32", scale=5e-9, zero=-9)
        yield case("QUANTIZE", [sums], quantized(dtype))
    for dtype in ("int8", "uint8"):
        channels = {"scale": [0.02, 0.03, 0.05], "zero": 9, "axis": 1}
        yield case("QUANTIZE", [data("float32", 4, 3)], Tensor(dtype, shape=(4, 3), **channels))
        yield case("DEQUANTIZE", [fed([[0, 7, 127]], dtype, **channels)], "float32")
    yield case("PAD", [offset(2, 3), [[1, 0], [0, 2]]])
    yield case("TRANSPOSE", [offset(2, 3), [1, 0]])
    yield case("DIV", [offset(2, 30), data("int16", 30, low=1)], None, options("Div"))
    dense = options("FullyConnected", fusedActivationFunction=RELU)
    for result in (quantized("int16", 24), offset().like()):
        yield case("FULLY_CONNECTED", [data("uint8", 2, 12), *layer("uint8", 5, 12)], result, dense)
    x = data("int16", 4, 12)
    weights = const(RANDOM.integers(-(2**14), 2**14, (2, 12)), "int16", scale=1e-5)
    bias = const([10**9, -(10**8)], "int64", scale=x.scale * weights.scale)
    yield case("FULLY_CONNECTED", [x, weights, bias], quantized("int16", 24), dense)
    centred = {"scale": 1 / 128, "zero": 128}

    def octets(*shape, **fields):
        return fed(RANDOM.integers(1, 256, shape), "uint8", **{**centred, **fields})

    inputs = [octets(4, 32), octets(8, 32, constant=True), const(range(8), "int32", scale=2**-14)]
    results = [Tensor("int16", scale=2**-11), Tensor("uint8", shape=(4, 32))]
    shuffled = Op("FULLY_CONNECTED", inputs, results, options("FullyConnected", weightsFormat=1))
    yield Case(Graph(inputs[:1], [shuffled], results[:1]))
    cell = fed(RANDOM.integers(-4000, 4000, (2, 4)), "int16", scale=2**-11)
    bias = const(RANDOM.integers(-9000, 9000, 16), "int32", scale=2**-14)
    for inputs, sums in [
        (
            [octets(2, 3), octets(2, 4), octets(16, 7, constant=True), bias, cell],
            Tensor("int16", scale=2**-12),
        ),
        ([fed(reals(2, 3)), fed(reals(2, 4)), reals(16, 7), reals(16), fed(reals(2, 4))], Tensor()),
    ]:
        results = [inputs[1].like(), inputs[4].like(), inputs[0].like(), sums]
        basic = Op(
            "LSTM", inputs, results, options("LSTM", fusedActivationFunction=4, kernelType=1)
        )
        yield Case(Graph([inputs[0], inputs[1], inputs[4]], [basic], results[:2]), steps=2)
    for flip in (False, True):
        settings = options("BatchMatMul", adjX=flip, adjY=not flip)
        inputs = [data("int8", 2, 1, 4, 4), data("int8", 3, 4, 4)]
        yield case("BATCH_MATMUL", inputs, "int32", settings)


def stored_integers():
    """Values that float32 cannot hold, and operators that ignore quantization."""

    def large(dtype, *shape, bits=0, **fields):
        top = 2 ** (bits or {"int32": 28, "int64": 59}[dtype])
        return fed(top + RANDOM.integers(0, 9, shape), dtype, **fields)

    for mode in ({}, {"alignCorners": True}, {"halfPixelCenters": True}):
        for size in (const([11, 3]), fed([2, 7])):
            settings = options("ResizeNearestNeighbor", **mode)
            yield case(
                "RESIZE_NEAREST_NEIGHBOR", [large("int32", 2, 4, 5, 2), size], None, settings
            )
    for dtype in ("int32", "int64"):
        x, y = large(dtype, 3, 4), large(dtype, 4)
        for name in ("ADD", "SUB"):
            yield case(name, [x, y], None, options(name.title()))
        yield case("MUL", [x, fed(3, dtype)], None, options("Mul"))
        for name in ("MAXIMUM", "MINIMUM"):
            yield case(name, [x, y])
        for name in ("EQUAL", "LESS"):
            yield case(name, [x, y], "bool")
        for name in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN"):
            yield case(name, [x, 1], None, options("Reducer"))
        yield case("FLOOR_MOD", [x, fed(-7, dtype)])
        yield case("CUMSUM", [x, 1], None, options("Cumsum"))
        yield case("TOPK_V2", [x, 2], [dtype, "int32"])
        yield case("UNIQUE", [large(dtype, 9)], [dtype, "int32"], options("Unique"))
        yield case("CAST", [large(dtype, 9, bits=30)], "int64" if dtype == "int32" else "int32")
        one = large(dtype, constant=True)
        yield case("PADV2", [x, [[1, 0], [0, 1]], one])
        yield case("FILL", [fed([2]), one], dtype)
        yield case("ONE_HOT", [fed([0, 2]), 3, one, one], dtype, options("OneHot", axis=-1))
        yield case("RANGE", [fed(one.value), const(one.value + 7, dtype), const(3, dtype)])
        yield case("SCATTER_ND", [fed([[1], [0], [1]]), x, [2, 4]], dtype)
    x = large("int32", 3, 4)
    yield case("DIV", [x, fed(-3)], None, options("Div"))
    yield case("FLOOR_DIV", [x, fed(-3)])
    yield case("POW", [fed([7, -11]), 7])
    yield case("ARG_MAX", [x, 1], "int32", options("ArgMax", outputType=2))
    yield case("SQUARED_DIFFERENCE", [large("int32", 9, scale=0.5), large("int32", 9, scale=0.5)])
    yield case("UNSORTED_SEGMENT_SUM", [x, fed([1, 0, 1]), 2])
    yield case("FLOOR_MOD", [data("int8", 9), data("int8", 9, low=1)], steps=0)
    yield case("WHERE", [fed([0, 5, 1], "int8", scale=0.5, zero=5)], "int64")
    yield case("SCATTER_ND", [fed([[0], [0]]), fed([200, 100], "uint8"), [1]], "uint8")


def oddities():
    """What old converters wrote."""
    x = data("uint8", 1, 4, 4, 2)
    pool = options("Pool2D", strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    yield case("AVERAGE_POOL_2D", [x], Tensor("uint8", scale=x.scale + 1e-7, zero=x.zero), pool)
    yield case("RESHAPE", [x, [2, -1]], quantized("uint8", 3))
    yield case("MEAN", [x, [1, 2]], quantized("uint8", 3), options("Reducer", keepDims=True))
    yield case("SOFTMAX", [x], Tensor("uint8", scale=1 / 255), options("Softmax", beta=0.5))
    yield case("RESIZE_BILINEAR", [x, [1, 1]], None, options("ResizeBilinear", alignCorners=True))
    window = options("Conv2D", strideW=1, strideH=1)
    yield case("CONV_2D", [x, *layer("uint8", 3, 5, 5, 2)], quantized("uint8", 0.01), window)
    weights, bias = layer("int8", 3, 1, 1, 2)
    weights.scale[1] = bias.scale[1] = 1e-12
    yield case("CONV_2D", [data("int8", 1, 4, 4, 2), weights, bias], None, window)
    multiplier = options("DepthwiseConv2D", strideW=1, strideH=1, depthMultiplier=0)
    yield case("DEPTHWISE_CONV_2D", [x, *layer("uint8", 1, 2, 2, 4, axis=3)], None, multiplier)
    weights, bias = layer("hybrid", 3, 8, per_channel=False)
    weights = const(weights.value.view("u1"), scale=weights.scale)
    yield case(
        "FULLY_CONNECTED", [fed(reals(2, 8)), weights, bias], None, options("FullyConnected")
    )
    unused, y, result = data("float32", 2), data("float32", 3), Tensor()
    negate = Op("NEG", [y], [result])
    yield Case(Graph([unused, y], [negate], [result, y, result, const(reals(2))]))


FAMILIES = [
    *(functions, conversions, pairs, layers, pictures, movement),
    *(slicing, indexing, reductions, spectra, detection, mixed, stored_integers, oddities),
]
CASES = [entry for family in FAMILIES for entry in family()]
