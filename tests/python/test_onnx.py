"""ONNX files: what they mean, and what is said about bad ones."""

import nnd
import numpy as np
import pytest
from onnx_files import external_tensor, field, graph, model, node, tensor, tensor_header, value

X = np.float32([[[1, -2], [3, 0.5]], [[0, 4], [-1, 2]]])
PORTS = [value("x")], [value("y")]


@pytest.mark.parametrize(("opset", "axes"), [(12, (1, 2)), (13, 1)])
def test_softmax_follows_its_opset(check_onnx, opset, axes):
    content = model([node("Softmax", "x", "y", axis=1)], *PORTS, opset=opset)
    check_onnx(content, X, np.exp(X) / np.exp(X).sum(axes, keepdims=True))


def test_parameters_are_attributes_or_inputs_by_opset(check_onnx):
    old = [node("Clip", "x", "c", max=2.0), node("ReduceSum", "c", "y", axes=[0], keepdims=0)]
    new = [node("Clip", "x _ two", "c"), node("ReduceSum", "c axes", "y", keepdims=0)]
    constants = [tensor("two", np.float32(2)), tensor("axes", [0])]
    check_onnx(model(old, *PORTS, opset=9), X, X.clip(max=2).sum(0))
    check_onnx(model(new, *PORTS, constants, opset=13), X, X.clip(max=2).sum(0))


def test_a_convolution_with_symbolic_sizes(check_onnx):
    random = np.random.default_rng(0)
    x, w = random.random((2, 3, 7, 6), np.float32), random.random((4, 3, 3, 2), np.float32)
    conv = node("Conv", "x w", "y", pads=[1, 0, 0, 1], strides=[2, 1])
    content = model([conv], [value("x", ["n", 3, "h", "w"])], [value("y")], [tensor("w", w)])
    padded = np.pad(x, [(0, 0), (0, 0), (1, 0), (0, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 2), (2, 3))[:, :, ::2]
    check_onnx(content, x, np.einsum("nchwij,ocij->nohw", windows, w))


@pytest.mark.parametrize("flag", [False, True])
def test_branches_see_outer_values_and_may_differ_in_shape(check_onnx, flag):
    branches = {
        "then_branch": graph([node("Concat", "x x", "t", axis=0)], [], [value("t")]),
        "else_branch": graph([node("Neg", "x", "e")], [], [value("e")]),
    }
    inputs = [value("x", [2, 2, 2]), value("flag", [], "bool")]
    content = model([node("If", "flag", "y", **branches)], inputs, [value("y")])
    check_onnx(content, [X, flag], np.concatenate([X, X]) if flag else -X)


@pytest.mark.parametrize("count", [0, 3])
def test_a_loop_carries_and_collects(check_onnx, count):
    body = graph(
        [node("Add", "sum x", "next"), node("Neg", "x", "kept")],
        [value("i", [], "int64"), value("go", [], "bool"), value("sum")],
        [value("go", [], "bool"), value("next"), value("kept")],
    )
    inputs = [value("x", [2, 2, 2]), value("count", [], "int64")]
    loop = node("Loop", "count _ x", "y all", body=body)
    content = model([loop], inputs, [value("y"), value("all")])
    check_onnx(content, [X, count], X * (count + 1), np.broadcast_to(-X, (count, *X.shape)))


def test_quantizing_rounds_halves_to_even(check_onnx):
    nodes = [node("QuantizeLinear", "x s z", "q"), node("DequantizeLinear", "q s z", "y")]
    constants = [tensor("s", np.float32(2)), tensor("z", np.uint8(3))]
    check_onnx(model(nodes, *PORTS, constants), np.float32([1, 3, -99, 999]), [0, 4, -6, 504])


def test_weights_of_four_bits_can_only_be_dequantized(check_onnx, load_onnx):
    packed = field(1, 3) + field(2, 22) + field(8, "w") + field(9, b"\x78\x0f")
    constants = [packed, tensor("s", np.float32(2))]
    nodes = [node("DequantizeLinear", "w s", "real"), node("Add", "x real", "y")]
    check_onnx(model(nodes, *PORTS, constants), np.float32([0]), [-16, 14, -2])
    with pytest.raises(nnd.Error, match=r"QuantizeLinear \(on integers of 4 bits"):
        load_onnx(model([node("QuantizeLinear", "x s w", "y")], *PORTS, constants))


def test_float16_is_rounded_only_by_casts_and_outputs(check_onnx):
    weights = np.full((100, 2), 300, np.float16)
    nodes = [node("MatMul", "x w", "large"), node("Div", "large large", "y")]
    ports = [value("x", [1, 100], "float16")], [value("y", dtype="float16")]
    check_onnx(model(nodes, *ports, [tensor("w", weights)]), weights.T[:1], [[1, 1]])
    nodes = [node("Cast", "x", "half", to=10), node("Cast", "half", "y", to=1)]
    check_onnx(model(nodes, *PORTS), np.float32([2049]), [2048])


@pytest.mark.parametrize(
    ("operator", "mean", "deviation"),
    [
        (node("RandomNormalLike", "x", "y", mean=3.0, scale=2.0), 3, 2),
        (node("RandomUniformLike", "x", "y", low=-1.0, high=5.0), 2, 3**0.5),
    ],
    ids=["normal", "uniform"],
)
def test_random_numbers_are_fresh_and_well_spread(load_onnx, operator, mean, deviation):
    draw = load_onnx(model([operator], [value("x", [300, 400])], [value("y")]))
    first, second = (draw.run(np.zeros((300, 400), np.float32))[0] for _ in range(2))
    assert first.shape == (300, 400)
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.05)
    assert np.mean(first == second) < 0.001


def test_sequences_are_cut_listed_and_joined(check_onnx, load_onnx):
    nodes = [
        node("SplitToSequence", "x two", "parts", axis=1),
        node("SequenceAt", "parts last", "rest"),
        node("SequenceLength", "parts", "count"),
        node("SplitToSequence", "x", "columns", axis=-1, keepdims=0),
        node("SequenceAt", "columns two", "third"),
        node("Neg", "third", "negative"),
        node("SequenceConstruct", "third x", "pair"),
        node("SequenceErase", "pair", "single"),
        node("SequenceInsert", "single negative last", "both"),
        node("ConcatFromSequence", "both", "stack", axis=1, new_axis=1),
    ]
    constants = [tensor("two", 2), tensor("last", -1)]
    outputs = [value("rest"), value("count", dtype="int64"), value("stack")]
    x = np.arange(10, dtype=np.float32).reshape(2, 5)
    inputs = [value("x", ["n", "m"])]
    check_onnx(model(nodes, inputs, outputs, constants), x, x[:, 4:], 3, [[-2, 2], [-7, 7]])
    with pytest.raises(nnd.Error, match="unsupported operations: output 'both'"):
        load_onnx(model(nodes, inputs, [field(1, "both")], constants))


def test_an_output_may_depend_on_the_data_for_its_size(check_onnx):
    x = np.float32(np.arange(60_000) % 3)
    content = model([node("NonZero", "x", "y")], [value("x")], [value("y", dtype="int64")])
    check_onnx(content, x, np.nonzero(x))


def test_new_shapes_need_no_compilation(load_onnx, module_daemon):
    relu = load_onnx(model([node("Relu", "x", "y")], [value("x", ["n", 77])], [value("y")]))
    counts = [module_daemon.device("nnd-cpu")["compilations"]]
    for _ in range(3):
        for rows in (2, 5):
            assert relu.run(np.ones((rows, 77), np.float32))[0].sum() == rows * 77
        counts.append(module_daemon.device("nnd-cpu")["compilations"])
    assert np.diff(counts).tolist() == [0, 0, 0]


def adding_external(**entries):
    return model([node("Add", "x w", "y")], *PORTS, [external_tensor("w", [2], **entries)])


def test_external_data_is_read_from_the_models_folder(check_onnx, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(b"odd" + np.float32([5, 7]).tobytes())
    check_onnx(adding_external(location="data/w.bin", offset=3, length=8), X, X + [5, 7])


def test_a_model_and_its_data_may_be_links_into_one_folder(module_daemon, tmp_path):
    """That is how Hugging Face's cache keeps them."""
    for folder in ("blobs", "snapshot"):
        (tmp_path / folder).mkdir()
    files = {"m.onnx": adding_external(location="w.bin"), "w.bin": np.float32([5, 7]).tobytes()}
    for index, (name, content) in enumerate(files.items()):
        (tmp_path / f"blobs/{index}").write_bytes(content)
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{index}")
    np.testing.assert_array_equal(nnd.load(tmp_path / "snapshot/m.onnx").run(X)[0], X + [5, 7])


def test_external_data_stays_inside_the_folder(load_onnx, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "w.bin"
    outside.write_bytes(bytes(8))
    (tmp_path / "link").symlink_to(outside)
    for location in (outside, f"../{outside.parent.name}/w.bin", "link"):
        with pytest.raises(nnd.Error, match="outside the model's folder"):
            load_onnx(adding_external(location=location))
    (tmp_path / "short").write_bytes(bytes(8))
    with pytest.raises(nnd.Error, match="needs 8 bytes from offset 1 of 'short', which has 8"):
        load_onnx(adding_external(location="short", offset=1))


def test_one_message_lists_everything_unsupported(load_onnx):
    inner = graph([node("StringSplit", "x", "s")], [], [value("s")])
    nodes = [
        node("my.domain.Magic", "x", "a"),
        node("Relu", "x", "b", sharpness=2),
        node("If", "a", "c", then_branch=inner, else_branch=inner),
        node("Sum", "a b c", "y"),
    ]
    with pytest.raises(nnd.Error) as caught:
        load_onnx(model(nodes, [value("x"), value("z", dtype="complex64")], [value("y")]))
    assert str(caught.value).endswith(
        "unsupported operations: Relu (attribute sharpness), StringSplit, "
        "input 'z' (element type complex64), my.domain.Magic "
        "(the file declares no type for its output)"
    )


def nested_ifs(depth):
    choice = node("Relu", "x", "y")
    for _ in range(depth):
        choice = node("If", "x", "y", then_branch=graph([choice], [], [value("y")]))
    return model([choice], *PORTS)


def with_functions(count, calls):
    """Function n calls function n + 1, and the last calls the first, `calls` times each."""
    functions = [
        field(1, f"F{n}")
        + field(4, "v0")
        + field(5, f"v{calls}")
        + field(7, *[node(f"F{(n + 1) % count}", f"v{i}", f"v{i + 1}") for i in range(calls)])
        for n in range(count)
    ]
    return model([node("F0", "x", "y")], *PORTS), functions


def adding(constant, x_shape=None):
    return model([node("Add", "x w", "y")], [value("x", x_shape)], [value("y")], [constant])


def doubling_functions(count):
    main, functions = with_functions(count + 1, 2)
    last = field(1, f"F{count}") + field(4, "v") + field(5, "v")
    return main + field(25, *functions[:-1], last)


BAD_FILES = {
    "cycle": model([node("Add", "x z", "y"), node("Relu", "y", "z")], *PORTS),
    "'y' is written twice": model([node("Relu", "x", "y"), node("Abs", "x", "y")], *PORTS),
    "'w' is never defined": model([node("Add", "x w", "y")], *PORTS),
    "input 1 is missing": model([node("Div", "x", "y")], *PORTS),
    "no outputs": model([], [value("x")], []),
    "is declared as": model([node("Relu", "x", "y")], [value("x")], [value("y", dtype="int32")]),
    "holds 4 bytes, expected 8": adding(tensor_header("w", [2]) + field(9, bytes(4))),
    "holds 0 bytes, expected 4398046511104": adding(tensor_header("w", [2**20, 2**20])),
    "tensor 'w'.*-2": adding(tensor_header("w", [-2])),
    "input 'x'.*11": adding(tensor("w", X), [1] * 11),
    r"Add node 'y'.*\[3\].*\[2, 2, 2\]": adding(tensor("w", X), [3]),
    "nest deeper than the limit of 32": nested_ifs(200),
    "call themselves": with_functions(2, 1)[0] + field(25, *with_functions(2, 1)[1]),
    "expands past the limit": doubling_functions(30),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(load_onnx, message):
    with pytest.raises(nnd.Error, match=f"model.onnx: .*{message}"):
        load_onnx(BAD_FILES[message])


def test_every_truncation_is_refused(load_onnx):
    content = adding(tensor("w", X))
    for size in range(len(content)):
        with pytest.raises(nnd.Error, match="model.onnx"):
            load_onnx(content[:size])


def test_a_long_chain_loads(load_onnx):
    nodes = [node("Neg", f"v{n}", f"v{n + 1}") for n in range(20_001)]
    chain = load_onnx(model(nodes[::-1], [value("v0", X.shape)], [value("v20001")]))
    np.testing.assert_array_equal(chain.run(X)[0], -X)


def test_a_branch_reads_an_outer_number_that_it_also_has_itself(check_onnx):
    def branch():
        nodes = [
            node("Add", "x own", "a"),
            node("Mul", "a outer", "b"),
            node("Add", "b outer", "c"),
        ]
        return graph(nodes, [], [value("c")], [tensor("own", np.float32(3))])

    content = model(
        [node("If", "go", "y", then_branch=branch(), else_branch=branch())],
        [value("go", [], "bool"), value("x", [2])],
        [value("y")],
        [tensor("outer", np.float32(3))],
    )
    check_onnx(content, [np.array(True), np.float32([1, 2])], [15, 18])


def test_a_computed_branch_between_shapes_runs_on_fast_kernels(load_onnx):
    def branch(name, columns):
        weights = tensor(f"{name}_weights", np.ones((8, columns), np.float32))
        return graph([node("MatMul", f"x {name}_weights", name)], [], [value(name)], [weights])

    nodes = [
        node("Equal", "rate wide_rate", "is_wide"),
        node("If", "is_wide", "y", then_branch=branch("wide", 6), else_branch=branch("narrow", 3)),
    ]
    inputs = [value("x", ["rows", 8]), value("rate", [], "int64")]
    loaded = load_onnx(model(nodes, inputs, [value("y")], [tensor("wide_rate", np.int64(16))]))
    for rate, columns in [(16, 6), (8, 3)]:
        arrays = [np.ones((2, 8), np.float32), np.int64(rate)]
        np.testing.assert_array_equal(loaded.run(arrays)[0], np.full((2, columns), 8))
        assert "matrix product" in str(loaded.profile(arrays, runs=1))
