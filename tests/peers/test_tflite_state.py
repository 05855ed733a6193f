"""Recurrent layers, variables and control flow, over several runs, give what LiteRT does."""

import numpy as np
import pytest
from tflite_cases import data, layer, reals
from tflite_files import (
    DEVICES,
    Graph,
    LiteRt,
    Op,
    Tensor,
    assert_close,
    const,
    fed,
    load,
    options,
    state,
    to_bytes,
    to_model,
)

BATCH, TIME, FEATURES, CELLS = 2, 3, 5, 4
RELU, TANH = 1, 4


def matrix(kind, *shape):
    return layer(kind, *shape, per_channel=False)[0]


def lstm_weights(kind, full):
    """With `full`, there are peepholes and a projection; without, no input gate."""
    gates = [full, True, True, True]
    return [
        *(matrix(kind, CELLS, FEATURES) if gate else None for gate in gates),
        *(matrix(kind, CELLS, CELLS) if gate else None for gate in gates),
        *(matrix(kind, CELLS) if full else None for _ in range(3)),
        *(reals(CELLS) / 4 if gate else None for gate in gates),
        *((matrix(kind, CELLS, CELLS), reals(CELLS)) if full else (None, None)),
    ]


def states(count):
    return [state(BATCH, CELLS) for _ in range(count)]


def sequence(time_major, dtype="float32"):
    return data(dtype, *((TIME, BATCH) if time_major else (BATCH, TIME)), FEATURES)


def lstm(kind, variant):
    norms = [reals(CELLS) if variant else None for _ in range(4)]
    inputs = [data("float32", BATCH, FEATURES), *lstm_weights(kind, variant), *states(2), *norms]
    settings = options("LSTM", fusedActivationFunction=TANH, cellClip=0.9)
    return [Graph.of(Op("LSTM", inputs, [Tensor()], settings))]


def sequence_lstm(kind, variant):
    inputs = [sequence(variant), *lstm_weights(kind, variant), *states(2)]
    settings = options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, timeMajor=variant
    )
    return [Graph.of(Op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [Tensor()], settings))]


def plain_lstm(kind, variant):
    """As the converter writes it."""
    weights = [matrix(kind, CELLS, size) for size in [FEATURES] * 4 + [CELLS] * 4]
    biases = [reals(CELLS) / 4 for _ in range(4)]
    inputs = [sequence(variant), *weights, *[None] * 3, *biases, None, None, *states(2)]
    settings = options("UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, cellClip=0.6)
    settings.timeMajor = settings.asymmetricQuantizeInputs = variant
    return [Graph.of(Op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [Tensor()], settings))]


def bidirectional_lstm(kind, variant):
    weights = lstm_weights(kind, variant) + lstm_weights(kind, variant)
    inputs = [sequence(variant), *weights, *states(4), *[None] * 9]
    settings = options("BidirectionalSequenceLSTM", timeMajor=variant, mergeOutputs=variant)
    settings.fusedActivationFunction = TANH
    outputs = [Tensor() for _ in range(2 - variant)]
    return [Graph.of(Op("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, outputs, settings))]


def integer_lstm(variant):
    hidden = {"scale": 1 / 128, "zero": 0}
    x = sequence(variant, "int8")
    weights = [matrix("int8", CELLS, size) for size in [FEATURES] * 4 + [CELLS] * 4]
    biases = [const(reals(CELLS) * 1000, "int32", scale=x.scale * 0.003) for _ in range(4)]
    kept = [
        state(BATCH, CELLS, dtype="int8", **hidden),
        state(BATCH, CELLS, dtype="int16", scale=2**-11),
    ]
    inputs = [x, *weights, None, None, None, *biases, None, None, *kept, *[None] * 4]
    settings = options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=TANH, timeMajor=variant
    )
    op = Op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [Tensor("int8", **hidden)], settings)
    op.intermediates = [*(Tensor(shape=(0,)) for _ in range(4)), Tensor("int8", **hidden)]
    return [Graph.of(op)]


def rnn_cell(kind):
    return [matrix(kind, CELLS, FEATURES), matrix(kind, CELLS, CELLS), reals(CELLS), *states(1)]


def rnn(kind, variant):
    settings = options("RNN", fusedActivationFunction=TANH if variant else RELU)
    inputs = [data("float32", BATCH, FEATURES), *rnn_cell(kind)]
    return [Graph.of(Op("RNN", inputs, [Tensor()], settings))]


def sequence_rnn(kind, variant):
    settings = options("SequenceRNN", fusedActivationFunction=TANH, timeMajor=variant)
    inputs = [sequence(variant), *rnn_cell(kind)]
    return [Graph.of(Op("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, [Tensor()], settings))]


def bidirectional_rnn(kind, variant):
    settings = options("BidirectionalSequenceRNN", timeMajor=variant, mergeOutputs=variant)
    inputs = [sequence(variant), *rnn_cell(kind), *rnn_cell(kind), None, None, None]
    outputs = [Tensor() for _ in range(2 - variant)]
    return [Graph.of(Op("BIDIRECTIONAL_SEQUENCE_RNN", inputs, outputs, settings))]


def svdf(kind, variant):
    filters = CELLS * (1 + variant)
    weights = [matrix(kind, filters, FEATURES), matrix(kind, filters, TIME), reals(CELLS)]
    inputs = [data("float32", BATCH, FEATURES), *weights, state(BATCH, TIME * filters)]
    settings = options("SVDF", rank=1 + variant, fusedActivationFunction=RELU * variant)
    return [Graph.of(Op("SVDF", inputs, [Tensor()], settings))]


def integer_svdf():
    x = data("int8", BATCH, FEATURES)
    by_time = const(reals(CELLS, TIME) * 5000, "int16", scale=2**-15)
    bias = const(reals(CELLS) * 2**24, "int32", scale=2**-27)
    kept = state(BATCH, TIME * CELLS, dtype="int16", scale=2**-12)
    inputs = [x, matrix("int8", CELLS, FEATURES), by_time, bias, kept]
    settings = options("SVDF", rank=1, fusedActivationFunction=RELU)
    return [Graph.of(Op("SVDF", inputs, [Tensor("int8", scale=0.02, zero=5)], settings))]


def handle():
    resource = Tensor("resource")
    return resource, Op("VAR_HANDLE", [], [resource], options("VarHandle", sharedName="sum"))


def running_sum(dtype):
    (resource, find), (same, find_again) = handle(), handle()
    x, first = data(dtype, 2, 3), data(dtype, 2, 3)
    first.constant = True
    before, after = x.like(), x.like()
    before.shape = x.shape
    main = [
        Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1)),
        find,
        Op("READ_VARIABLE", [resource], [before]),
        Op("SUB", [x, before], [after]),
        Op("ASSIGN_VARIABLE", [resource, after], []),
    ]
    initializer = Graph([], [find_again, Op("ASSIGN_VARIABLE", [same, first], [])], [])
    return [Graph([x], main, [before, after]), initializer]


def branches():
    x, total, positive = fed(reals(2, 3)), Tensor(), Tensor("bool")
    main = Graph.of(
        Op("SUM", [x, [0, 1]], [total], options("Reducer")),
        Op("GREATER", [total, 0.0], [positive]),
        Op(
            "IF", [positive, x], [Tensor()], options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
        ),
    )
    tile = Graph.of(Op("TILE", [fed(x.value), [2, 1]], [Tensor()]))
    return [main, tile, Graph.of(Op("NEG", [fed(x.value)], [Tensor()]))]


def growing_loop():
    def arguments():
        return [fed(0), fed(reals(1, 3)), fed(reals(3, 3))]

    settings = options("While", condSubgraphIndex=1, bodySubgraphIndex=2)
    loop = Op("WHILE", arguments(), [Tensor("int32"), Tensor(), Tensor()], settings)
    inputs, verdict = arguments(), Tensor("bool")
    condition = Graph(inputs, [Op("LESS", [inputs[0], 3], [verdict])], [verdict])
    count, rows, weights = inputs = arguments()
    more, product, joined = Tensor("int32"), Tensor(), Tensor(shape=(2, 3))
    body = [
        Op("ADD", [count, 1], [more]),
        Op("FULLY_CONNECTED", [rows, weights, None], [product], options("FullyConnected")),
        Op("CONCATENATION", [rows, product], [joined], options("Concatenation")),
    ]
    return [Graph.of(loop), condition, Graph(inputs, body, [more, joined, weights])]


def composite():
    settings = options("StableHLOComposite", name="example.twice", decompositionSubgraphIndex=1)
    settings.compositeAttributes = [0, 0, 1]
    main = Graph.of(Op("STABLEHLO_COMPOSITE", [fed(reals(4))], [Tensor()], settings))
    return [main, Graph.of(Op("MUL", [fed(reals(4)), 2.0], [Tensor()]))]


def case(build, *arguments):
    name = "-".join([build.__name__, *map(str, arguments)])
    unrounded = "hybrid" in arguments and build not in (plain_lstm, svdf)
    return pytest.param(build(*arguments), 0.03 if unrounded else 1e-4, id=name)


CASES = [
    *(
        case(build, kind, variant)
        for build in (lstm, sequence_lstm, plain_lstm, bidirectional_lstm)
        + (rnn, sequence_rnn, bidirectional_rnn, svdf)
        for kind in ("float32", "hybrid")
        for variant in (False, True)
        if (build, kind, variant) != (bidirectional_rnn, "hybrid", True)  # LiteRT crashes.
    ),
    *(case(integer_lstm, variant) for variant in (False, True)),
    *(case(running_sum, dtype) for dtype in ("float32", "int32", "int8")),
    *map(case, (integer_svdf, branches, growing_loop, composite)),
]


@pytest.mark.usefixtures("module_daemon")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("graphs", "tolerance"), CASES)
def test_runs_match_litert_before_and_after_a_reset(graphs, tolerance, device, tmp_path):
    content = to_bytes(to_model(*graphs))
    ours = load(content, tmp_path, device)
    for _ in range(2):
        peer = LiteRt(content)
        for sign in (1, -1, 1, 1):
            arrays = [np.asarray(sign * x.value) for x in graphs[0].inputs]
            assert_close(ours.run(arrays), peer.run(arrays), tolerance, steps=1)
        ours.reset_state()
