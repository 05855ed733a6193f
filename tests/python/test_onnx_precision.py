"""Values that float32 cannot hold come through ONNX operators whole. NumPy is the judge."""

import math

import numpy as np
import pytest
from onnx_files import model, node, tensor, value

SEEDS = range(3)


def pool(x):
    return np.lib.stride_tricks.sliding_window_view(x, 2, -1)


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def exact_mean(x):
    totals = x.astype(object).sum(-1)
    return np.vectorize(lambda total: abs(total) // x.shape[-1] * (1 if total > 0 else -1))(totals)


def case(operator, inputs, judge, *constants, opset=21, **attributes):
    """`inputs` names the data, a and b, and then the `constants`."""
    label = "-".join([operator, *map(str, attributes.values())])
    return pytest.param(operator, inputs, judge, constants, opset, attributes, id=label)


LAST = {"axes": [-1], "keepdims": 0, "opset": 12}
NEAREST = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}

# Data has the shape [2, 2, 6].
ANY_NUMBERS = [
    case("Abs", "a", lambda a, b: abs(a)),
    case("Neg", "a", lambda a, b: -a),
    case("Relu", "a", lambda a, b: a.clip(0)),
    case("Sign", "a", lambda a, b: np.sign(a)),
    case("Add", "a b", np.add),
    case("Sub", "a b", np.subtract),
    case("Mul", "a b", np.multiply),
    case("Max", "a b", np.maximum),
    case("Min", "a b", np.minimum),
    case("Mod", "a b", np.fmod, fmod=1),
    case("Equal", "a b", np.equal),
    case("Less", "a b", np.less),
    case("GreaterOrEqual", "a b", np.greater_equal),
    case("Pow", "a k0", lambda a, b: a, np.float32(1)),
    case("Pow", "a k0", lambda a, b: a, np.int64([1])),
    case("Shrink", "a", lambda a, b: a - np.sign(a) * 3, bias=3.0, lambd=0.0),
    case("ArgMax", "a", lambda a, b: a.argmax(-1), axis=-1, keepdims=0),
    case("ArgMin", "a", lambda a, b: a.argmin(-1), axis=-1, keepdims=0),
    case("TopK", "a k0", lambda a, b: -np.sort(-a)[..., :3], [3]),
    case("Unique", "a", lambda a, b: np.unique(a)),
    case("CumSum", "a k0", lambda a, b: a.cumsum(-1, a.dtype), np.int64(-1)),
    case("ReduceSum", "a", lambda a, b: a.sum(-1, a.dtype), **LAST),
    case("ReduceL1", "a", lambda a, b: abs(a).sum(-1, a.dtype), **LAST),
    case("ReduceProd", "a", lambda a, b: a.prod(-1, a.dtype), **LAST),
    case("ReduceSumSquare", "a", lambda a, b: (a * a).sum(-1, a.dtype), **LAST),
    case("ReduceMax", "a", lambda a, b: a.max(-1), **LAST),
    case("ReduceMin", "a", lambda a, b: a.min(-1), **LAST),
    case("Einsum", "a b", lambda a, b: a @ b.transpose(0, 2, 1), equation="bik,bjk->bij"),
    case("Concat", "a b", lambda a, b: np.concatenate([a, b], 1), axis=1),
    case("Transpose", "a", lambda a, b: a.T),
    case("Trilu", "a", lambda a, b: np.triu(a)),
    case("Tile", "a k0", lambda a, b: np.tile(a, (1, 2, 1)), [1, 2, 1]),
    case("Pad", "a k0", lambda a, b: np.pad(a, [(0, 0), (0, 0), (1, 2)]), [0, 0, 1, 0, 0, 2]),
    case("Gather", "a k0", lambda a, b: a[..., [4, 1]], [4, 1], axis=2),
    case("Resize", "a _ k0", lambda a, b: a.repeat(2, -1), np.float32([1, 1, 2]), **NEAREST),
    case("Upsample", "a k0", lambda a, b: a.repeat(3, -1), np.float32([1, 1, 3]), opset=9),
]

INTEGERS = [
    case("ReduceMean", "a", lambda a, b: exact_mean(a).astype(a.dtype), **LAST),
    case("Div", "a b", lambda a, b: (a - np.fmod(a, b)) // b),
    case("BitwiseXor", "a b", np.bitwise_xor),
    case("Cast", "a", lambda a, b: a.astype(np.float64), to=11),
]

FLOAT64 = [
    *(
        case(name, "a", lambda a, b, function=function: function(a))
        for name, function in {
            "Exp": np.exp,
            "Sin": np.sin,
            "Cos": np.cos,
            "Tan": np.tan,
            "Atan": np.arctan,
            "Tanh": np.tanh,
            "Sinh": np.sinh,
            "Cosh": np.cosh,
            "Asinh": np.arcsinh,
            "Floor": np.floor,
            "Round": np.round,
            "Reciprocal": np.reciprocal,
            "Erf": np.vectorize(math.erf),
            "Sigmoid": lambda a: 1 / (1 + np.exp(-a)),
            "Softplus": lambda a: np.logaddexp(a, 0),
            "Elu": lambda a: np.where(a < 0, np.expm1(a), a),
            "Softmax": softmax,
            "LogSoftmax": lambda a: np.log(softmax(a)),
            "GlobalAveragePool": lambda a: a.mean(-1, keepdims=True),
        }.items()
    ),
    case("Div", "a b", np.divide),
    case("Cast", "a", lambda a, b: a.astype(np.int64), to=7),
    case("ReduceMean", "a", lambda a, b: a.mean(-1), **LAST),
    case("ReduceL2", "a", lambda a, b: np.linalg.norm(a, axis=-1), **LAST),
    case("ReduceLogSumExp", "a", lambda a, b: np.logaddexp.reduce(a, -1), **LAST),
    case("MaxPool", "a", lambda a, b: pool(a).max(-1), kernel_shape=[2]),
    case("AveragePool", "a", lambda a, b: pool(a).mean(-1), kernel_shape=[2]),
    case("Conv", "a b", lambda a, b: np.einsum("nck,mck->nm", a, b)[..., None]),
    case("MatMul", "a k0", lambda a, b: a @ np.full((6, 3), 0.1), np.full((6, 3), 0.1)),
    case(
        "LayerNormalization",
        "a k0",
        lambda a, b: (a - a.mean(-1, keepdims=True)) / a.std(-1, keepdims=True) * 0.1,
        np.full(6, 0.1),
        epsilon=0.0,
    ),
]


def data(dtype, seed):
    """Two tensors of neighbouring values, which float32 would merge."""
    random = np.random.default_rng(seed)
    signs = random.choice([-1, 1], (2, 2, 1))
    if dtype == "float64":
        return signs * (random.uniform(1, 2, (2, 2, 1)) + random.uniform(0, 1e-2, (2, 2, 2, 6)))
    base = np.iinfo(dtype).max // 4 * 3
    return (signs * (base + random.integers(0, 40, (2, 2, 2, 6)))).astype(dtype)


@pytest.fixture
def compare(load_onnx, cpu_device):
    def run_and_compare(dtype, operator, inputs, judge, constants, opset, attributes):
        outputs = "y indices" if operator == "TopK" else "y"
        content = model(
            [node(operator, inputs, outputs, **attributes)],
            [value("a", [2, 2, 6], dtype), value("b", [2, 2, 6], dtype)],
            [value("y", dtype=None)],
            [tensor(f"k{index}", constant) for index, constant in enumerate(constants)],
            opset,
        )
        loaded = load_onnx(content, devices=[cpu_device])
        for seed in SEEDS:
            a, b = data(dtype, seed)
            (actual,), expected = loaded.run([a, b]), judge(a, b)
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, rtol=1e-11)
            else:
                np.testing.assert_array_equal(actual, expected)

    return run_and_compare


FIELDS = "operator inputs judge constants opset attributes".split()


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize(FIELDS, ANY_NUMBERS + INTEGERS)
def test_integers(compare, dtype, operator, inputs, judge, constants, opset, attributes):
    compare(dtype, operator, inputs, judge, constants, opset, attributes)


@pytest.mark.parametrize(FIELDS, ANY_NUMBERS + FLOAT64)
def test_float64(compare, operator, inputs, judge, constants, opset, attributes):
    compare("float64", operator, inputs, judge, constants, opset, attributes)


@pytest.fixture
def run(load_onnx, cpu_device):
    def run_nodes(nodes, x, opset=21, **constants):
        tensors = [tensor(*pair) for pair in constants.items()]
        ports = [value("x", x.shape, x.dtype.name)], [value("y", dtype=None)]
        return load_onnx(model(nodes, *ports, tensors, opset), devices=[cpu_device]).run(x)[0]

    return run_nodes


def test_timestamps_less_an_epoch_keep_their_seconds(run):
    nodes = [node("Cast", "x", "d", to=11), node("Sub", "d e", "s"), node("Cast", "s", "y", to=1)]
    seconds = run(nodes, np.int64([1_700_000_001, 1_700_000_007]), e=np.float64(1_700_000_000.5))
    assert (seconds.dtype, seconds.tolist()) == (np.float32, [0.5, 6.5])


def test_integers_keep_their_digits_through_real_formulas(run):
    x = np.int32([[2**24 + 1, 2**30 + 7]])
    assert run([node("ReduceL2", "x k", "y")], x, k=[0]).tolist() == x.tolist()
    assert run([node("Gemm", "x k", "y", alpha=0.5)], x, k=np.int32([[2], [0]])) == 2**24 + 1
    assert run([node("Pow", "x k", "y")], np.int32([4097]), k=np.float32([2.0001])) == int(
        4097 ** float(np.float32(2.0001))
    )
    assert run([node("Pow", "x k", "y")], np.float32([-1]), k=[2**24 + 1]) == -1
    linear = node("Resize", "x _ k", "y", mode="linear")
    flat = np.full((1, 3), 2**30 + 7, np.int32)
    assert run([linear], flat, k=np.float32([1, 7])).tolist() == [[2**30 + 7] * 21]


@pytest.mark.parametrize(("scale", "step"), [(0.2, 5), (1 / 3, 3), (0.1, 10)])
def test_nearest_resizing_by_a_fraction_takes_whole_steps(run, scale, step):
    x = np.arange(2 * step, dtype=np.float32)
    y = run([node("Resize", "x _ k", "y", **NEAREST)], x, k=np.float32([scale]))
    assert y.tolist() == [0, step]


@pytest.mark.parametrize("constant", [True, False])
def test_opset_10_rounds_each_axis_by_its_own_scale(check_onnx, constant):
    x, scales = np.arange(15, dtype=np.float32).reshape(5, 3), np.float32([0.75, 2])
    inputs = [value("x", [5, 3])] + [value("k", [2])] * (not constant)
    resize = model(
        [node("Resize", "x k", "y")], inputs, [value("y")], [tensor("k", scales)] * constant, 10
    )
    check_onnx(resize, [x, scales][: len(inputs)], x[[0, 2, 3]].repeat(2, 1))


def test_antialiased_bytes_are_rounded(run):
    resize = node("Resize", "x _ k", "y", mode="linear", antialias=1)
    x = np.random.default_rng(0).integers(0, 256, (1, 1, 12, 12), np.uint8)
    scales = np.float32([1, 1, 0.4, 0.4])
    real = run([resize], x.astype(np.float32), k=scales)
    assert abs(run([resize], x, k=scales) - real).max() <= 0.501


def test_a_range_of_floats_is_counted_exactly(run):
    y = run([node("Range", "x a b", "y")], np.float32(0), a=np.float32(0.3), b=np.float32(0.1))
    assert (y.dtype, len(y)) == (np.float32, 4)


@pytest.mark.parametrize("dilation", [1, 2])
def test_only_a_window_of_nans_has_no_maximum(run, dilation):
    x = np.float32([[[np.nan, np.nan, np.nan, 2, 1, np.nan, np.nan]]])
    y = run([node("MaxPool", "x", "y", kernel_shape=[2], dilations=[dilation])], x)
    np.testing.assert_array_equal(y, np.fmax(x[..., :-dilation], x[..., dilation:]))


def test_neither_a_cast_nor_an_exponent_is_rounded_on_the_way(run):
    nodes = [node("Cast", "x", "h", to=10), node("Cast", "h", "y", to=11)]
    assert run(nodes, np.float64([1 + 2**-11 + 2**-40])) == 1 + 2**-10
    assert run([node("Pow", "x k", "y")], np.float32([-1]), k=[2**53 + 1]) == -1
