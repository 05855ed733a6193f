"""The .tflite format's features and faults. tests/peers compares the operators with LiteRT."""

import os

import harness
import nnd
import numpy as np
import pytest
from tflite_writer import buffer, operator, subgraph, tensor, write

pytestmark = pytest.mark.usefixtures("module_daemon")
DIGITS = harness.ROOT / "examples/digits/digits.tflite"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


def floats(*values):
    return np.array(values, "f4")


def results(model, *inputs):
    return [output.tolist() for output in model.run(list(inputs))]


def add_constant(inputs=(0, 1), **fields):
    tensors = [tensor("x"), tensor("c", **{"buffer": 1, **fields}), tensor("y")]
    return subgraph(tensors, [0], [2], operator("ADD", inputs, [2]))


def negate(**fields):
    return subgraph([tensor("x", **fields), tensor("y")], [0], [1], operator("NEG", [0], [1]))


@pytest.mark.parametrize("offset", [1001, 2**32 + 64])
def test_weights_may_lie_past_the_flatbuffer(path, offset):
    write(path, add_constant(), buffers=[{"offset": offset, "size": 8}])
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(floats(10, 20).tobytes())
    assert results(nnd.load(path), floats(1, 2)) == [[11, 22]]
    os.truncate(path, offset + 7)
    with pytest.raises(nnd.Error, match=f"truncated: it has {offset + 7} bytes"):
        nnd.load(path)
    path.unlink()


def expanded(path, name, weights, stored):
    """The real values of `weights`, which the operator `name` reads."""
    shape = weights["shape"]
    tensors = [tensor("x", shape), weights, tensor("real", shape), tensor("y", shape)]
    operators = [operator(name, [1], [2]), operator("ADD", [0, 2], [3])]
    model = nnd.load(write(path, subgraph(tensors, [0], [3], *operators), buffers=[stored]))
    return results(model, np.zeros(shape, "f4"))[0]


def test_int4_weights_are_unpacked_low_half_first(path):
    weights = tensor("w", [3], "int4", buffer=1, quantization={"scales": [0.5]})
    assert expanded(path, "DEQUANTIZE", weights, {"data": [0x87, 0x0F]}) == [3.5, -4, -0.5]


def test_block_sparse_weights_are_made_dense(path):
    columns = {"compressed": True, "segments_type": "Uint8s", "segments": {"values": [0, 1, 2]}}
    columns |= {"indices_type": "Uint16s", "indices": {"values": [1, 0]}}
    levels = [{"size": 2}, columns, {"size": 2}]
    sparsity = {"traversal_order": [0, 1, 2], "block_axes": [1], "levels": levels}
    weights = tensor("w", [2, 4], buffer=1, sparsity=sparsity)
    assert expanded(path, "DENSIFY", weights, buffer([1, 2, 3, 4])) == [[0, 0, 1, 2], [3, 4, 0, 0]]
    columns["indices"]["values"] = [2, 0]
    with pytest.raises(nnd.Error, match="sparse layout does not fit"):
        expanded(path, "DENSIFY", weights, buffer([1, 2, 3, 4]))


def scaled(name, shape, dtype, scales, zero=0, axis=0, **fields):
    quantization = {"scales": scales, "zero_points": [zero] * len(scales), "axis": axis}
    return tensor(name, shape, dtype, quantization=quantization, **fields)


def apply(path, name, *tensors, buffers=(), **options):
    """A model of one operator, whose last tensor is its result."""
    reads = list(range(len(tensors) - 1))
    inputs = [i for i in reads if "buffer" not in tensors[i]]
    step = operator(name, reads, [len(reads)], **options)
    return nnd.load(write(path, subgraph(tensors, inputs, [len(reads)], step), buffers=buffers))


def test_int16_may_have_a_zero_point(path):
    x, y = scaled("x", [1, 2], "int8", [0.5]), scaled("y", [1, 2], "int16", [2**-16], -32768)
    model = apply(path, "SOFTMAX", x, y, kind="Softmax", beta=2 * np.log(3))
    assert results(model, np.int8([[4, 5]])) == [[[-16384, 16384]]]
    assert (model.outputs[0].scale, model.outputs[0].zero_point) == (pytest.approx(2**-16), -32768)
    with pytest.raises(nnd.Error, match="zero point is 32768, expected -32768 to 32767"):
        apply(path, "SOFTMAX", x, scaled("y", [1, 2], "int16", [1], 32768), kind="Softmax", beta=1)


def test_quantizing_to_and_from_int32_keeps_every_bit(path):
    narrow, wide = scaled("x", [3], "int16", [40001]), scaled("y", [3], "int32", [1], 3)
    steps = [32767, -1001, 0]
    sums = [40001 * step + 3 for step in steps]
    assert results(apply(path, "QUANTIZE", narrow, wide), np.int16(steps)) == [sums]
    back = apply(path, "QUANTIZE", wide, narrow)
    assert results(back, np.int32([sums[1] + 19_990, 2**31 - 1, -(2**31)])) == [
        [-1001, 32767, -32768]
    ]


@pytest.mark.parametrize("dtype", ["int8", "int16"])
def test_a_matrix_product_may_have_a_scale_for_each_column(path, dtype):
    a, y = scaled("a", [1, 2], dtype, [0.5]), scaled("y", [1, 2], dtype, [0.25])
    b = scaled("b", [2, 2], "int8", [1, 0.5], axis=1, buffer=1)
    model = apply(path, "BATCH_MATMUL", a, b, y, buffers=[buffer([1, 2, 3, -4], "int8")])
    assert results(model, np.array([[2, 3]], dtype)) == [[[22, -8]]]


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("name", "dtype", "expected"),
    [
        *(("FLOOR_DIV", dtype, [-4, -3]) for dtype in ("int8", "int16", "int32", "int64")),
        *(("FLOOR_MOD", dtype, [1, -1]) for dtype in ("int8", "int16", "int32", "int64")),
        ("DIV", "int32", [-3, -2]),
    ],
)
def test_dividing_integers_by_zero_is_an_error(path, name, dtype, expected, constant):
    def divide(*divisors):
        b = tensor("b", dtype=dtype, **{"buffer": 1} if constant else {})
        tensors = [tensor("a", dtype=dtype), b, tensor("y", dtype=dtype)]
        model = apply(path, name, *tensors, buffers=[buffer(divisors, dtype)])
        return results(model, *np.array([[-7, 8], divisors], dtype)[: 1 if constant else 2])

    assert divide(2, -3) == [expected]
    with pytest.raises(nnd.Error, match="division by zero"):
        divide(2, 0)


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16"])
def test_dividing_by_a_quantized_zero_is_an_error(path, dtype):
    model = apply(path, "DIV", *(scaled(name, [1], dtype, [0.5], 4) for name in "aby"))
    assert results(model, *np.array([[0], [0]], dtype)) == [[6]]
    with pytest.raises(nnd.Error, match="division by zero"):
        model.run(list(np.array([[0], [4]], dtype)))


def test_float64_keeps_its_precision(path):
    epoch = 1.7e9 + 0.25
    x, shifted = tensor("x", [2], "float64"), tensor("shifted", [2], "float64")
    constant, margins = (
        tensor("epoch", [], "float64", buffer=1),
        tensor("m", [1, 2], "int32", buffer=2),
    )
    tensors = [x, constant, shifted, tensor("narrow"), margins, tensor("padded", [3], "float64")]
    steps = [
        operator("SUB", [0, 1], [2]),
        operator("CAST", [2], [3]),
        operator("PADV2", [0, 4, 1], [5]),
    ]
    buffers = [buffer(epoch, "float64"), buffer([1, 0], "int32")]
    model = nnd.load(write(path, subgraph(tensors, [0], [3, 5], *steps), buffers=buffers))
    times = [epoch + 0.5, epoch + 3]
    assert results(model, np.float64(times)) == [[0.5, 3], [epoch, *times]]


@pytest.mark.parametrize("dtype", ["int64", "float64"])
def test_a_segments_maximum_is_not_cut_to_32_bits(path, dtype):
    x, ids, count = tensor("x", [1], dtype), tensor("ids", [1], "int32"), tensor("n", [], "int32")
    with pytest.raises(nnd.Error, match="values other than float32 and int32"):
        apply(path, "UNSORTED_SEGMENT_MAX", x, ids, count, tensor("y", [1], dtype))


def test_floor_div_floors_the_exact_quotient(path):
    model = apply(path, "FLOOR_DIV", *map(tensor, "aby"))
    assert results(model, floats(1, -7), floats(0.1, 2)) == [[9, -4]]


@pytest.mark.parametrize(
    ("threshold", "kept"), [(0.5, [0, 2, 0]), (0.51, [0, 1, 2]), (0, [0, 0, 0])]
)
def test_suppression_drops_a_box_at_the_threshold(path, threshold, kept):
    arrays = [floats([0, 0, 1, 3], [0, 1, 1, 4], [7, 7, 8, 8]), floats(3, 2, 1)]
    arrays += [np.array(3, "i4"), np.array(threshold, "f4"), np.array(0, "f4")]
    tensors = [tensor(f"x{i}", x.shape, x.dtype.name) for i, x in enumerate(arrays)]
    tensors += [tensor("kept", [3], "int32"), tensor("count", [], "int32")]
    step = operator("NON_MAX_SUPPRESSION_V4", [*range(5)], [5, 6])
    model = nnd.load(write(path, subgraph(tensors, [*range(5)], [5], step)))
    assert results(model, *arrays) == [kept]


def test_a_signature_chooses_the_subgraph_and_names_its_ports(path):
    signatures = [
        {"name": "add", "subgraph": 1, "inputs": [{"name": "left", "tensor": 0}]},
        {"name": "negate", "subgraph": 0, "outputs": [{"name": "minus", "tensor": 1}]},
    ]
    write(path, negate(), add_constant(), buffers=[buffer([10, 20])], signatures=signatures)
    for name in ("left", "x"):
        assert nnd.load(path).run({name: floats(1, 2)})[0].tolist() == [11, 22]
    second = nnd.load(path, signature="negate")
    assert (second.outputs[0].name, results(second, floats(1, 2))) == ("minus", [[-1, -2]])
    with pytest.raises(nnd.Error, match="no signature 'other'; it has 'add', 'negate'"):
        nnd.load(path, signature="other")


def test_open_dimensions_take_any_size_and_fixed_ones_do_not(path):
    model = nnd.load(write(path, negate(shape=[1, 2], shape_signature=[-1, 2])))
    for batch in (1, 50_000, 0, 3):
        x = np.arange(2 * batch, dtype="f4").reshape(batch, 2)
        np.testing.assert_array_equal(model.run([x])[0], -x)
    with pytest.raises(nnd.Error, match=r"float32 \[1, 3\], expected float32 \[\?, 2\]"):
        model.run([np.zeros((1, 3), "f4")])


def test_a_stale_output_shape_does_not_bind_the_model(path):
    flags, found = tensor("flags", [50_000], "bool"), tensor("found", [1, 1], "int64")
    model = nnd.load(write(path, subgraph([flags, found], [0], [1], operator("WHERE", [0], [1]))))
    assert model.outputs[0].shape[0] is None
    for count in (3, 0, 50_000):
        assert results(model, np.arange(50_000) < count) == [[[i] for i in range(count)]]


@pytest.mark.parametrize("fields", [{}, {"shape_signature": [2, 3]}])
def test_the_files_output_shape_is_shown_and_a_run_may_give_another(path, fields):
    tensors = [tensor("x", [6]), tensor("shape", [2], "int32"), tensor("y", [2, 3], **fields)]
    model = nnd.load(write(path, subgraph(tensors, [0, 1], [2], operator("RESHAPE", [0, 1], [2]))))
    assert list(model.outputs[0].shape) == [2, 3]
    for shape in ((2, 3), (6, 1)):
        assert model.run([np.zeros(6, "f4"), np.int32(shape)])[0].shape == shape


@pytest.fixture
def running_sum(path):
    handle = tensor("handle", [], "resource")
    main = subgraph(
        [tensor("x"), handle, tensor("before"), tensor("after")],
        [0],
        [3],
        operator("CALL_ONCE", [], [], "CallOnce", subgraph=1),
        operator("VAR_HANDLE", [], [1]),
        operator("READ_VARIABLE", [1], [2]),
        operator("ADD", [0, 2], [3]),
        operator("ASSIGN_VARIABLE", [1, 3], []),
    )
    steps = [operator("VAR_HANDLE", [], [0]), operator("ASSIGN_VARIABLE", [0, 1], [])]
    initializer = subgraph([handle, tensor("first", buffer=1)], [], [], *steps)
    return nnd.load(write(path, main, initializer, buffers=[buffer([100, 200])]))


def test_a_variable_lasts_until_it_is_reset(running_sum):
    for _ in range(2):
        for step in (1, 2, 3):
            assert results(running_sum, floats(1, 2)) == [[100 + step, 200 + 2 * step]]
        running_sum.reset_state()


def test_state_outlasts_a_bad_input_a_child_and_a_restart(running_sum, module_daemon):
    running_sum.run([floats(1, 1)])
    with pytest.raises(nnd.Error):
        running_sum.run([floats(1)])
    if (child := os.fork()) == 0:
        try:
            os._exit(results(running_sum, floats(5, 5)) != [[105, 205]])
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    module_daemon.kill()
    module_daemon.start()
    assert results(running_sum, floats(1, 1)) == [[102, 202]]


def choose(first, second):
    tensors = [tensor("flag", [1], "bool"), tensor("x"), tensor("y")]
    return subgraph(
        tensors,
        [0, 1],
        [2],
        operator("IF", [0, 1], [2], "If", then_subgraph=first, else_subgraph=second),
    )


def test_if_runs_one_branch(path):
    model = nnd.load(write(path, choose(1, 2), negate(), add_constant(), buffers=[buffer([5, 5])]))
    assert results(model, np.array([True]), floats(1, 2)) == [[-1, -2]]
    assert results(model, np.array([False]), floats(1, 2)) == [[6, 7]]


@pytest.mark.parametrize("device", ["nnd-cpu", "nnapi-reference"])
def test_an_error_while_running_names_the_files_operator(path, device):
    def divide():
        tensors = [tensor(name, dtype="int32") for name in ("x", "minus", "ratio", "y")]
        steps = [("NEG", [0], [1]), ("FLOOR_DIV", [0, 1], [2]), ("NEG", [2], [3])]
        return subgraph(tensors, [0], [3], *(operator(*step) for step in steps))

    origin = r"operator 1 \(FLOOR_DIV, output 'ratio'\)"
    with pytest.raises(nnd.Error, match=f"{origin}: .*division by zero"):
        nnd.load(write(path, divide()), [device]).run([np.int32([1, 0])])
    main = choose(1, 1)
    main["tensors"][1:] = [tensor(name, dtype="int32") for name in "xy"]
    with pytest.raises(nnd.Error, match=f"{origin} of subgraph 1: .*division by zero"):
        nnd.load(write(path, main, divide()), [device]).run([np.array([True]), np.int32([1, 0])])


def test_one_message_lists_everything_unsupported(path):
    tensors = [tensor(name) for name in "abcde"]
    names = ["SKIP_GRAM", "My-Op", "SKIP_GRAM", "RANDOM_UNIFORM"]
    operators = [operator(name, [i], [i + 1]) for i, name in enumerate(names)]
    write(path, subgraph(tensors, [0], [4], *operators))
    expected = [
        "RANDOM_UNIFORM",
        "SKIP_GRAM",
        "My-Op (no device has the extension tflite.custom.my_op)",
    ]
    with pytest.raises(nnd.Error) as error:
        nnd.load(path)
    assert str(error.value) == f"{path}: unsupported operations: {', '.join(expected)}"
    report = harness.nnctl_json("inspect", path)
    assert (report["unsupported"], report["operations"]["SKIP_GRAM"]) == (expected, 2)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("edgetpu-custom-op", "Edge TPU.*'_edgetpu'.*extension tflite.custom.edgetpu_custom_op"),
        ("ethos-u", "Ethos-U.*'_vela'.*extension tflite.custom.ethos_u"),
    ],
)
def test_a_file_compiled_for_an_accelerator_says_what_to_do(path, name, words):
    commands, scratch = tensor("commands", [8], "uint8", buffer=1), tensor("scratch", [64], "uint8")
    tensors = [commands, scratch, tensor("x", dtype="int8"), tensor("y", dtype="int8")]
    main = subgraph(tensors, [2], [3], operator(name, [0, 1, 2], [3]))
    with pytest.raises(nnd.Error, match=f"compiled for .*{words}"):
        nnd.load(write(path, main, buffers=[buffer([1, 2])]))


def calling(callee):
    """Takes a flag, and runs subgraph `callee` whatever it is."""
    tensors = [tensor("flag", [1], "bool"), tensor("y", [1], "bool")]
    return subgraph(
        tensors,
        [0],
        [1],
        operator("IF", [0, 0], [1], "If", then_subgraph=callee, else_subgraph=callee),
    )


def flag():
    return subgraph([tensor("flag", [1], "bool")], [0], [0])


FAULTS = {
    "names tensor 7 of 3": [add_constant(inputs=[0, 7])],
    r"tensor 2 \('y'\) is read before anything writes it": [add_constant(inputs=[0, 2])],
    "names buffer 9 of 2": [add_constant(buffer=9)],
    r"has 8 bytes, expected 12 for float32 \[3\]": [add_constant(shape=[3])],
    "input 1 is missing": [add_constant(inputs=[0])],
    "rank": [negate(shape=[1] * 11)],
    "string tensors": [negate(dtype="string")],
    "has no outputs": [subgraph([], [], [])],
    "names subgraph 0 of 0": [],
    "names subgraph 5 of 1": [choose(5, 5)],
    "form a cycle": [calling(0)],
    "called from too many places": [*(calling(i + 1) for i in range(40)), flag()],
    "constants and state pass the limit": [
        subgraph([tensor("state", [2**30], is_variable=True)], [], [0])
    ],
}


@pytest.mark.parametrize("message", FAULTS)
def test_an_inconsistent_file_is_refused_with_its_cause(path, message):
    write(path, *FAULTS[message], buffers=[buffer([1, 2])])
    with pytest.raises(nnd.Error, match=f"tflite: .*{message}"):
        nnd.load(path)


def test_a_truncated_file_is_refused_wherever_it_ends(path):
    content = DIGITS.read_bytes()
    for size in range(8, len(content) - 8, 97):
        path.write_bytes(content[:size])
        with pytest.raises(nnd.Error, match="truncated"):
            nnd.load(path)
