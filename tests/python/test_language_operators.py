"""The operators of language models against ONNX Runtime, over their attributes."""

import itertools

import nnd
import numpy as np
import onnx_files as ox
import pytest
import tflite_writer as tf
from onnx_peer import DEVICES, difference, session

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def reseed():
    RANDOM.bit_generator.state = np.random.default_rng(0).bit_generator.state


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def random_bytes(*shape):
    return RANDOM.integers(0, 256, shape, np.uint8)


def operations(model, inputs):
    return str(model.plan(inputs))


@pytest.fixture
def agree(module_daemon):
    def check(nodes, inputs, outputs, constants=(), share=1e-5, uses=None):
        """Within `share` of the largest output."""
        ports = [ox.value(name, x.shape, x.dtype.name) for name, x in inputs.items()]
        results = [ox.value(name) for name in outputs.split()]
        content = ox.model(nodes, ports, results, constants, domains=["com.microsoft"])
        expected = session(content).run(None, inputs)
        for device in DEVICES:
            model = nnd.load(content, [device])
            atol = share * np.abs(expected[0]).max()
            assert difference(model.run(inputs), expected, 1e-5, atol) is None, device
            assert uses is None or uses in operations(model, inputs)

    return check


@pytest.fixture
def check_node(agree):
    def check(operator, arrays, outputs, constant=(), share=1e-5, **attributes):
        """An array of None is omitted. Those at the positions in `constant` are weights."""
        names = ["_" if x is None else f"in{index}" for index, x in enumerate(arrays)]
        given = [(index, x) for index, x in enumerate(arrays) if x is not None]
        node = ox.node(f"com.microsoft.{operator}", " ".join(names), outputs, **attributes)
        inputs = {names[index]: x for index, x in given if index not in constant}
        constants = [ox.tensor(names[index], x) for index, x in given if index in constant]
        agree([node], inputs, outputs, constants, share)

    return check


@pytest.mark.parametrize("zeros", [None, "packed", "float"])
@pytest.mark.parametrize(
    ("bits", "block_size", "depth"), [(4, 16, 48), (4, 32, 100), (4, 128, 384), (8, 32, 96)]
)
def test_matmul_nbits(check_node, bits, block_size, depth, zeros):
    if (bits, zeros) == (8, "float"):
        zeros = None  # ONNX Runtime has no such kernel.
    blocks = -(-depth // block_size)
    zero_points = {
        None: None,
        "packed": random_bytes(21, -(-blocks * bits // 8)),
        "float": normal(21, blocks) + 8,
    }[zeros]
    weights = [random_bytes(21, blocks, block_size * bits // 8), normal(21, blocks), zero_points]
    for rows, level in itertools.product([1, 9], [0, 1, 4]):
        arrays = [normal(2, rows, depth), *weights, None, normal(21)]
        sizes = {"K": depth, "N": 21, "bits": bits, "block_size": block_size}
        # It may round the input where it need not, and in its own way.
        share = 0.02 if level == 4 or bits == 8 else 1e-5
        check_node("MatMulNBits", arrays, "y", [1, 2, 3, 5], share, accuracy_level=level, **sizes)


@pytest.mark.parametrize(("bits", "zeros"), list(itertools.product([4, 8], [False, True])))
def test_gather_from_packed_bytes(check_node, bits, zeros):
    zero_points = random_bytes(10, 4 * bits // 8) if zeros else None
    arrays = [random_bytes(10, 64 * bits // 8), np.int64([[3, -1, 0]]), normal(10, 4), zero_points]
    check_node("GatherBlockQuantized", arrays, "y", [0, 2, 3], bits=bits, block_size=16)


@pytest.mark.parametrize(("gathered", "blocked"), [(0, 1), (1, 1), (1, 0), (2, 1)])
@pytest.mark.parametrize(("low", "dtype"), [(-8, np.int8), (0, np.uint8)])
def test_gather_from_four_bit_types(agree, gathered, blocked, low, dtype):
    shape = [32, 48, 3]
    per_block = [size // 16 if axis == blocked else size for axis, size in enumerate(shape)]
    constants = [
        ox.nibble_tensor("data", RANDOM.integers(low, low + 16, shape, dtype)),
        ox.tensor("scales", normal(*per_block)),
        ox.nibble_tensor("zeros", RANDOM.integers(low, low + 16, per_block, dtype)),
    ]
    axes = {"gather_axis": gathered, "quantize_axis": blocked, "block_size": 16}
    node = ox.node("com.microsoft.GatherBlockQuantized", "data at scales zeros", "y", **axes)
    agree([node], {"at": np.int32([2, 0, -2])}, "y", constants)


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize(
    ("low", "high", "dtype"), [(-8, 8, np.int8), (0, 16, np.uint8), (-128, 128, np.int8)]
)
@pytest.mark.parametrize("transposed", [0, 1])
def test_blocks_in_qdq_form(agree, low, high, dtype, zeros, transposed):
    write = ox.nibble_tensor if high <= 16 else ox.tensor

    def turned(x):
        return np.ascontiguousarray(x.T) if transposed else x

    constants = [
        write("stored", turned(RANDOM.integers(low, high, (70, 5), dtype))),
        ox.tensor("scales", turned(normal(3, 5))),
        *([write("zeros", turned(RANDOM.integers(low, high, (3, 5), dtype)))] if zeros else []),
    ]
    names = "stored scales" + " zeros" * zeros
    nodes = [
        ox.node("DequantizeLinear", names, "w", axis=transposed, block_size=32),
        ox.node("Gemm", "x w", "y", transB=1) if transposed else ox.node("MatMul", "x w", "y"),
    ]
    agree(nodes, {"x": normal(6, 70)}, "y", constants, uses="BLOCK_FULLY_CONNECTED")


def test_a_block_far_longer_than_its_row_is_not_padded(module_daemon):
    constants = [
        ox.nibble_tensor("stored", np.ones((1, 9), np.int8)),
        ox.tensor("scales", normal(1, 9)),
    ]
    nodes = [
        ox.node("DequantizeLinear", "stored scales", "w", axis=0, block_size=2**16),
        ox.node("MatMul", "x w", "y"),
    ]
    model = nnd.load(ox.model(nodes, [ox.value("x", [2, 1])], [ox.value("y")], constants))
    assert "BLOCK_FULLY_CONNECTED" not in operations(model, None)


def test_blocks_in_tflite(module_daemon, cpu_device, tmp_path):
    stored, scales = RANDOM.integers(-8, 8, (6, 64)), normal(6, 2).astype(np.float16)
    real = stored * scales.astype(np.float32).repeat(32, 1)
    packed = (stored & 15).ravel()
    blocks = {"details_type": "Blocks", "details": {"scales": 2, "zero_points": -1, "size": 32}}
    tensors = [
        tf.tensor("x", (3, 64)),
        tf.tensor("weights", (6, 64), "int4", buffer=1, quantization=blocks),
        tf.tensor("scales", (6, 2), "float16", buffer=2),
        tf.tensor("y", (3, 6)),
        tf.tensor("ids", (2,), "int32"),
        tf.tensor("rows", (2, 64)),
    ]
    graph = tf.subgraph(
        tensors,
        [0, 4],
        [3, 5],
        tf.operator("FULLY_CONNECTED", [0, 1, -1], [3]),
        tf.operator("EMBEDDING_LOOKUP", [4, 1], [5]),
    )
    buffers = [tf.buffer(packed[::2] | packed[1::2] << 4, "uint8"), tf.buffer(scales, "float16")]
    model = nnd.load(tf.write(tmp_path / "blocks.tflite", graph, buffers=buffers), [cpu_device])
    inputs = [normal(3, 64), np.int32([5, 1])]
    y, rows = model.run(inputs)
    np.testing.assert_allclose(y, inputs[0] @ real.T, atol=0.02 * np.abs(y).max())
    np.testing.assert_array_equal(rows, real[[5, 1]])
    assert "BLOCK_FULLY_CONNECTED" in operations(model, inputs)


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"scale": 0.5, "softcap": 2.0},
        {"local_window_size": 3},
        {"smooth_softmax": 1},
        {"do_rotary": 1},
        {"do_rotary": 1, "rotary_interleaved": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("packed", [False, True])
def test_group_query_attention(check_node, attributes, packed):
    # The lengths of the sequences, the new tokens, and the room of the past.
    steps = [([5], 5, 0), ([8, 3], 1, 7), ([9], 3, 6), ([6, 6], 1, 12)]
    for (lengths, tokens, room), extras in itertools.product(steps, [False, True]):
        batch, total = len(lengths), max(lengths)
        parts = [normal(batch, tokens, heads * 32) for heads in (4, 2, 2)]
        used = np.arange(room)[:, None] < np.reshape(lengths, (-1, 1, 1, 1)) - tokens
        rotary = "do_rotary" in attributes
        arrays = [
            *([np.concatenate(parts, -1), None, None] if packed else parts),
            *(normal(batch, 2, room, 32) * used for _ in range(2)),
            np.int32(lengths) - 1,
            np.int32([total]),
            *(normal(16, 8 if extras else 16) if rotary else None for _ in range(2)),
            None,
            normal(batch, 1, tokens, total) if extras else None,
            normal(4) if extras else None,
        ]
        heads = {"num_heads": 4, "kv_num_heads": 2}
        check_node("GroupQueryAttention", arrays, "y keys values", [7, 8], **heads, **attributes)


MASKS = {
    "none": lambda keys: None,
    "lengths": lambda keys: np.int32([keys, keys - 2]),
    "keys": lambda keys: np.int32([[1] * keys, [1, 0] + [1] * (keys - 2)]),
    "pairs": lambda keys: np.int32(np.arange(2 * 3 * keys).reshape(2, 3, keys) % keys != 1),
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("past", [0, 4])
def test_multi_head_attention(check_node, mask, causal, past):
    for biased in (False, True):
        arrays = [
            *(normal(2, 3, 16) for _ in range(3)),
            normal(48) if biased else None,
            MASKS[mask](past + 3),
            normal(1, 2, 3, past + 3) if biased else None,
            *(normal(2, 2, past, 8) if past else None for _ in range(2)),
        ]
        outputs = "y keys values" if past else "y"
        check_node("MultiHeadAttention", arrays, outputs, [3], num_heads=2, unidirectional=causal)


def test_multi_head_attention_across_sequences(check_node):
    query = normal(2, 3, 16)
    for keys, values in [((2, 7, 16), (2, 7, 24)), ((2, 2, 7, 8), (2, 2, 7, 8))]:
        arrays = [query, normal(*keys), normal(*values)]
        check_node("MultiHeadAttention", arrays, "y", num_heads=2, scale=0.3)


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("past", [0, 4])
def test_attention(check_node, mask, causal, past):
    widths = [16, 16, 16 if past else 24]
    arrays = [
        normal(2, 3, 12),
        normal(12, sum(widths)) / 3,
        normal(sum(widths)),
        MASKS[mask](past + 3),
        normal(2, 2, 2, past, 8) if past else None,
        None if past else normal(2, 2, 3, 3),
    ]
    attributes = {"num_heads": 2, "unidirectional": causal, "qkv_hidden_sizes": widths}
    check_node("Attention", arrays, "y present" if past else "y", [1, 2], **attributes)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 32), (2, 2, 3, 16)])
@pytest.mark.parametrize("turned", [16, 8])
def test_rotary_embedding(check_node, interleaved, shape, turned):
    part = {"rotary_embedding_dim": turned, "num_heads": 2} if turned < 16 else {}
    for positions in ([4], [[0, 1, 2], [7, 3, 3]]):
        arrays = [normal(*shape), np.int64(positions), *normal(2, 9, turned // 2)]
        check_node("RotaryEmbedding", arrays, "y", [2, 3], interleaved=interleaved, **part)
