"""Forms that exporters write: old opsets, fused layers, open ranks, and sequences in loops."""

import nnd
import numpy as np
import pytest
from harness import nnctl_json
from onnx_files import graph, model, node, tensor, value

Y = [value("y", dtype=None)]


def noise(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def single(nodes, opset=21, shape=None, **constants):
    return model(
        nodes, [value("x", shape)], Y, [tensor(*pair) for pair in constants.items()], opset
    )


@pytest.mark.parametrize(
    ("operator", "judge"), [("Add", np.add), ("Div", np.divide), ("Less", np.less)]
)
def test_before_opset_7_an_axis_aligns_the_second_operand(check_onnx, operator, judge):
    x, k = noise(2, 3, 3), noise(3)
    content = single([node(operator, "x k", "y", broadcast=1, axis=1)], 6, x.shape, k=k)
    check_onnx(content, x, judge(x, k[:, None]))


@pytest.mark.parametrize("opset", [6, 7])
def test_prelu_has_a_slope_for_each_channel_before_opset_7(check_onnx, opset):
    x, k = noise(1, 3, 3, 3), noise(3)
    slopes = k[:, None, None] if opset < 7 else k
    check_onnx(
        single([node("PRelu", "x k", "y")], opset, x.shape, k=k), x, np.where(x < 0, x * slopes, x)
    )


@pytest.mark.parametrize(
    ("operator", "inputs", "opset"),
    [
        ("Tile", "x x x", 5),
        ("Dropout", "x", 6),
        ("BatchNormalization", "x x x x x", 6),
        ("MeanVarianceNormalization", "x", 8),
    ],
)
def test_an_old_meaning_that_is_lacking_is_refused(load_onnx, operator, inputs, opset):
    with pytest.raises(nnd.Error, match=f"unsupported operations: {operator}"):
        load_onnx(single([node(operator, inputs, "y")], opset))


def test_shrink_tests_its_lower_branch_first(check_onnx):
    content = single([node("Shrink", "x", "y", bias=1.0, lambd=-2.0)])
    check_onnx(content, np.float32([-3, 0.5, 3]), [-2, 1.5, 2])


def test_fused_layers_apply_their_activations(check_onnx):
    x, w, b, z = noise(1, 2, 3, 3), noise(4, 2, 1, 1), noise(4), noise(1, 4, 3, 3)
    sums = np.einsum("nchw,mc->nmhw", x, w[..., 0, 0]) + b[:, None, None] + z
    clip = {"activation": "Clip", "activation_params": [-0.5, 0.25]}
    conv = node("com.microsoft.FusedConv", "x w b z", "y", **clip)
    check_onnx(single([conv], w=w, b=b, z=z), x, sums.clip(-0.5, 0.25))
    x, w = noise(3, 2), noise(4, 2)
    leaky = {"activation": "LeakyRelu", "activation_alpha": 0.5}
    gemm = node("com.microsoft.FusedGemm", "x w b", "y", transB=1, **leaky)
    sums = x @ w.T + b
    check_onnx(single([gemm], w=w, b=b), x, np.maximum(sums, sums / 2))


def test_a_deformable_convolution_samples_where_its_offsets_say(check_onnx):
    x, w, mask = noise(1, 2, 4, 5), noise(3, 2, 1, 1), noise(1, 1, 4, 5)
    x[..., 0, 0] = 1e30
    offsets = np.zeros((1, 2, 4, 5), np.float32)
    offsets[:, 0], offsets[:, 1] = 1, 0.25
    padded = np.pad(x, [(0, 0), (0, 0), (0, 1), (0, 1)])
    samples = (0.75 * padded[..., 1:, :-1] + 0.25 * padded[..., 1:, 1:]) * mask
    content = single([node("DeformConv", "x w o _ m", "y")], w=w, o=offsets, m=mask)
    check_onnx(content, x, np.einsum("nchw,mc->nmhw", samples, w[..., 0, 0]))


def test_einsum_broadcasts_a_summed_axis(check_onnx):
    x, k = noise(2, 1), noise(4, 3)
    content = single([node("Einsum", "x k", "y", equation="ij,jk->ik")], shape=["n", "m"], k=k)
    check_onnx(content, x, x * k.sum(0))


@pytest.mark.parametrize(
    ("follower", "judge"),
    [
        (node("Einsum", "s k", "y", equation="...j,jk->...k"), lambda s, k: s @ k),
        (
            node("Einsum", "s s", "y", equation="i...j,i...j->...i"),
            lambda s, k: np.moveaxis((s * s).sum(-1), 0, -1),
        ),
        (node("Transpose", "s", "y"), lambda s, k: s.T),
        (
            node("com.microsoft.FusedMatMul", "s s", "y", transA=1),
            lambda s, k: s.swapaxes(-1, -2) @ s,
        ),
    ],
    ids=["einsum", "einsum-within", "transpose", "fused-matmul"],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_operators_follow_a_squeeze_that_may_not_happen(check_onnx, follower, judge, channels):
    branches = {
        "then_branch": graph([node("Squeeze", "x one", "t")], [], [value("t")]),
        "else_branch": graph([node("Identity", "x", "e")], [], [value("e")]),
    }
    nodes = [
        node("Shape", "x", "dims"),
        node("Gather", "dims one", "size"),
        node("Equal", "size one", "is_one"),
        node("If", "is_one", "s", **branches),
        follower,
    ]
    x, k = noise(2, channels, 4, 6), noise(6, 3)
    content = single(nodes, shape=["n", "c", 4, 6], one=[1], k=k)
    check_onnx(content, x, judge(x[:, 0] if channels == 1 else x, k))


@pytest.mark.parametrize("declared", [None, [2, 3]])
def test_a_loop_that_never_runs_keeps_its_inner_shape(check_onnx, declared):
    body = graph(
        [node("Neg", "v", "next"), node("Abs", "v", "kept")],
        [value("i", [], "int64"), value("go", [], "bool"), value("v")],
        [value("go", [], "bool"), value("next"), value("kept", declared)],
    )
    shape = ["n", "m"] if declared else [2, 3]
    content = single([node("Loop", "never _ x", "last y", body=body)], shape=shape, never=0)
    check_onnx(content, noise(2, 3), np.zeros((0, 2, 3)))


def loop_over_parts(axis, steps, after):
    """Splits x along `axis` into `part`s. `steps` make `grown` of each, and of `list`."""
    body = graph(
        [node("SequenceAt", "parts i", "part"), *steps],
        [value("i", [], "int64"), value("go", [], "bool"), value("list", dtype=None)],
        [value("go", [], "bool"), value("grown", dtype=None)],
    )
    nodes = [
        node("SplitToSequence", "x sizes", "parts", axis=axis),
        node("SequenceLength", "parts", "count"),
        node("SequenceEmpty", "", "empty"),
        node("Loop", "count _ empty", "all", body=body),
        *after,
    ]
    return single(nodes, shape=["a", "b", "c"], sizes=[1, 0, 3], zero=0, minus=-2)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_loop_builds_a_sequence(check_onnx, axis):
    x = noise(4, 4, 4)
    parts = np.split(x, [1, 1], axis)
    join = [node("ConcatFromSequence", "all", "y", axis=axis)]
    twice = [
        node("Concat", "part part", "two", axis=axis),
        node("SequenceInsert", "list two", "grown"),
    ]
    check_onnx(
        loop_over_parts(axis, twice, join),
        x,
        np.concatenate([p for p in parts for _ in "12"], axis),
    )
    in_front = [node("SequenceInsert", "list part zero", "grown")]
    check_onnx(loop_over_parts(axis, in_front, join), x, np.concatenate(parts[::-1], axis))
    pick = [node("SequenceErase", "all minus", "fewer"), node("SequenceAt", "fewer minus", "y")]
    check_onnx(loop_over_parts(axis, in_front, pick), x, parts[2])
    sums = [
        node("ReduceSum", "x zero", "sum", keepdims=0),
        node("SequenceInsert", "list sum", "grown"),
    ]
    stack = [node("ConcatFromSequence", "all", "y", axis=axis, new_axis=1)]
    check_onnx(loop_over_parts(axis, sums, stack), x, np.stack([x.sum(0)] * 3, axis))


def test_a_split_sequence_can_be_changed_and_joined(check_onnx):
    nodes = [
        node("SplitToSequence", "x", "parts", axis=1, keepdims=0),
        node("SequenceErase", "parts", "fewer"),
        node("ConcatFromSequence", "fewer", "y", axis=0, new_axis=1),
    ]
    x = noise(2, 3, 4)
    check_onnx(single(nodes), x, x[:, :2].swapaxes(0, 1))


@pytest.mark.parametrize("last", [False, True])
def test_an_error_while_running_names_the_files_node(load_onnx, cpu_device, last):
    def failing(operator, **attributes):
        nodes = [
            node("Neg", "x", "n"),
            node(operator, "n k", "y" if last else "z", name="culprit", **attributes),
        ]
        nodes += [] if last else [node("Abs", "z", "y")]
        inputs = [
            value("x", ["n"]),
            value("k", ["m"], "int64" if operator == "Gather" else "float32"),
        ]
        return load_onnx(model(nodes, inputs, Y), devices=[cpu_device])

    with pytest.raises(nnd.Error, match=r"^Add node 'culprit': .*\[2\] and \[3\]"):
        failing("Add").run([noise(2), noise(3)])
    with pytest.raises(nnd.Error, match="^Gather node 'culprit': .*index 7"):
        failing("Gather").run([noise(2), np.int64([7])])


def test_a_quantized_model_runs_whole_on_an_nnapi_driver(load_onnx, module_daemon):
    module_daemon.start_driver("npu", "--feature-level", 8)
    nodes = [node("QuantizeLinear", "x s z", "q"), node("DequantizeLinear", "q s z", "y")]
    content = single(nodes, shape=[3], s=np.float32(10), z=np.uint8(3))
    x = np.float32([12, 25, 37])
    assert load_onnx(content, devices=["npu"]).run(x)[0].tolist() == [10, 30, 40]
    assert load_onnx(content).run(x)[0].tolist() == [10, 20, 40]


def test_unbind_as_pytorch_writes_it_drops_the_axis(check_onnx):
    nodes = [
        node("SplitToSequence", "x one", "parts", keepdims=0),
        node("SequenceAt", "parts one", "y"),
    ]
    x = noise(2, 3)
    check_onnx(single(nodes, one=1), x, x[1])


@pytest.mark.parametrize(
    "nodes",
    [
        [node("SplitToSequence", "x fours", "all"), node("SequenceAt", "all i", "y")],
        [node("SequenceInsert", "one flat i", "all"), node("SequenceAt", "all i", "y")],
        [
            node("SequenceInsert", "one turned i", "all"),
            node("ConcatFromSequence", "all", "y", axis=0, new_axis=1),
        ],
    ],
    ids=["sizes", "ranks", "shapes"],
)
def test_elements_that_do_not_fit_together_fail_the_run(load_onnx, nodes):
    start = [
        node("SequenceConstruct", "x", "one"),
        node("Transpose", "x", "turned"),
        node("Reshape", "x six", "flat"),
    ]
    inputs = [value("x", [2, 3]), value("i", [], "int64")]
    content = model(
        start + nodes, inputs, Y, [tensor("fours", [4, 4]), tensor("six", [6, 1, 1, 1])]
    )
    with pytest.raises(nnd.Error, match="Sequence\\w* node"):
        load_onnx(content).run([noise(2, 3), np.int64(0)])


def test_sampling_a_pixel_takes_nothing_of_its_neighbours(check_onnx):
    x = np.ones((1, 1, 13, 13), np.float32)
    x[..., ::2, ::3] = -3e38
    offsets, w = np.zeros((1, 2, 13, 13), np.float32), np.ones((1, 1, 1, 1), np.float32)
    check_onnx(single([node("DeformConv", "x w o", "y")], w=w, o=offsets), x, x)
    x = np.full((5, 1, 4, 4), np.nan, np.float32)
    x[1::2] = 1
    boxes = np.float32([[0, 0, 3, 3]] * 2)
    check_onnx(
        single([node("RoiAlign", "x boxes i", "y")], boxes=boxes, i=[1, 3]),
        x,
        np.ones((2, 1, 1, 1)),
    )


def test_an_integer_convolution_with_a_bias_runs_on_fast_kernels(module_daemon, tmp_path):
    random = np.random.default_rng(0)
    x = random.integers(0, 256, (1, 4, 9), np.uint8)
    weights = random.integers(0, 256, (5, 4, 1), np.uint8)
    bias = random.integers(-9999, 9999, (1, 5, 1), np.int32)
    nodes = [
        node("DynamicQuantizeLinear", "x", "q scale zero"),
        node("ConvInteger", "q w zero w_zero", "sums"),
        node("Add", "sums b", "biased"),
        node("Cast", "biased", "real", to=1),
        node("Mul", "real scale", "y"),
    ]
    constants = [tensor(*pair) for pair in (("w", weights), ("w_zero", np.uint8(120)), ("b", bias))]
    ports = [value("x", x.shape)], [value("y", [1, 5, 9])]
    path = tmp_path / "model.onnx"
    path.write_bytes(model(nodes, *ports, constants))
    x[0, 0, 0] = 255
    expected = (weights[..., 0].astype(int) - 120) @ x + bias
    np.testing.assert_allclose(nnd.load(path).run(x.astype(np.float32))[0], expected, rtol=1e-6)
    [step] = nnctl_json("profile", path)["steps"]
    assert not [x for x in step["operations"] if "CONV" in x["type"] and x["kernel"] == "reference"]
