"""Unmodified LiteRT, with libnnd_delegate.so, gives what it does alone."""

import json
import os
import re
import sys

import numpy as np
import pytest
import test_tflite_state
from ai_edge_litert.interpreter import Interpreter, load_delegate
from harness import BUILD, ROOT, nnctl_json, run, wait_until
from tflite_cases import CASES, reals
from tflite_files import (
    Graph,
    LiteRt,
    Op,
    Tensor,
    assert_close,
    const,
    fed,
    options,
    to_bytes,
    to_model,
)

LIBRARY = str(BUILD / "lib/libnnd_delegate.so")
CORPUS = ROOT.parent / "shared/models"
MANIFEST = json.loads((CORPUS / "manifest.json").read_text()) if CORPUS.exists() else []
corpus = pytest.mark.parametrize(
    "model", [pytest.param(m, id=m["name"]) for m in MANIFEST if m["format"] == "tflite"]
)
pytestmark = pytest.mark.usefixtures("module_daemon")


class Delegated(LiteRt):
    def __init__(self, content, **settings):
        delegate = load_delegate(LIBRARY, settings)
        self.interpreter = Interpreter(model_content=content, experimental_delegates=[delegate])
        self.shapes = None
        # LiteRT appends a node for each partition, and adds its default delegate's later.
        nodes = self.interpreter._get_ops_details()
        self.partitions = [node for node in nodes if node["op_name"] == "DELEGATE"]
        self.computed = {index for node in nodes for index in node["outputs"]}

    def is_whole(self):
        """Whether one partition gives every result, from nothing that LiteRT computes."""
        outputs = {entry["index"] for entry in self.interpreter.get_output_details()}
        return [
            (self.computed & set(node["inputs"]), set(node["outputs"])) for node in self.partitions
        ] == [(set(), self.computed & outputs)]


@pytest.fixture
def executions(module_daemon):
    """Counts a device's executions since the test began."""
    before = {device["name"]: device["executions"] for device in nnctl_json("devices")}
    return lambda name="nnd-cpu": module_daemon.device(name)["executions"] - before.get(name, 0)


@pytest.fixture
def npu(module_daemon):
    """A device that lacks most operations."""
    flags = ["--ops", "ADD,MUL,CONV_2D,FULLY_CONNECTED", "--tuned-threads", 1]
    driver = module_daemon.start_driver("npu", *flags)
    yield "npu"
    driver.terminate()
    wait_until(lambda: module_daemon.device("npu")["state"] != "ready")


def content_of(*ops):
    return to_bytes(to_model(Graph.of(*ops)))


def check(ours, content, *arrays):
    assert_close(ours.run(arrays), LiteRt(content).run(arrays))


def dense(x, weights, y):
    return Op("FULLY_CONNECTED", [x, weights, None], [y], options("FullyConnected"))


def check_corpus_model(model, **settings):
    ours = Delegated((CORPUS / model["file"]).read_bytes(), **settings)
    outputs = ours.run([np.load(CORPUS / entry["file"]) for entry in model["inputs"]])
    for found, entry in zip(outputs, model["outputs"], strict=True):
        expected = np.load(CORPUS / entry["file"])
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        close = np.isclose(found.astype("f8"), expected, entry["rtol"], entry["atol"])
        assert 1 - close.mean() <= entry.get("max_mismatch_fraction", 0)
    return ours


@corpus
def test_corpus_model(model, executions):
    assert check_corpus_model(model).is_whole()
    assert executions() == 1


@corpus
def test_corpus_model_shared_with_litert(model, npu, executions):
    partitions = check_corpus_model(model, device=npu).partitions
    assert (executions(npu), executions()) == (len(partitions), 0)


@pytest.mark.parametrize("name", sorted({case.graph.ops[-1].name for case in CASES}))
def test_operator(name, executions):
    cases = [case for case in CASES if case.graph.ops[-1].name == name]
    for case in cases:
        content = to_bytes(to_model(case.graph))
        arrays = [x.value for x in case.graph.inputs]
        ours = Delegated(content)
        expected = LiteRt(content, case.resolver).run(arrays)
        assert_close(ours.run(arrays), expected, case.tolerance, case.steps)
        assert ours.is_whole()
    assert executions() >= len(cases)


@pytest.mark.parametrize(("graphs", "tolerance"), test_tflite_state.CASES)
def test_state_and_control_flow(graphs, tolerance, executions):
    content = to_bytes(to_model(*graphs))
    ours, peer = Delegated(content), LiteRt(content)
    for _ in range(2):
        for sign in (1, -1, 1):
            arrays = [np.asarray(sign * x.value) for x in graphs[0].inputs]
            assert_close(ours.run(arrays), peer.run(arrays), tolerance, steps=1)
        for runtime in (ours, peer):
            runtime.interpreter.reset_all_variables()
    assert executions() >= 6


def test_the_rest_is_left_to_litert(executions):
    """Both partitions, and LiteRT's uint32 between them, read the same packed weights."""
    x, weights = fed(reals(4, 4)), Tensor(shape=(4, 4))
    first, third, wide_weights = Tensor(shape=(4, 4)), Tensor(shape=(4, 4)), Tensor("uint32")
    wide, joined = Tensor("uint32", shape=(4, 4)), Tensor(shape=(4, 4))
    shared = [Op("CAST", [weights], [wide_weights]), Op("CAST", [wide_weights], [joined])]
    for more in ([], shared):
        content = content_of(
            Op("DEQUANTIZE", [const(reals(4, 4), "float16")], [weights]),
            dense(x, weights, first),
            Op("CAST", [first], [wide]),
            Op("CAST", [wide], [third]),
            *more,
            dense(third, weights, product := Tensor(shape=(4, 4))),
            Op("ADD", [product, joined if more else x], [Tensor()]),
        )
        ours = Delegated(content)
        for rows in (4, 4) if more else (4, 1, 7):
            check(ours, content, reals(rows, 4))
        assert len(ours.partitions) == 2
    assert executions() == 10


def test_a_model_with_nothing_to_claim(executions):
    content = content_of(Op("CAST", [fed(reals(3))], [Tensor("uint32")]))
    check(Delegated(content), content, reals(3))
    assert executions() == 0


def test_resized_inputs(executions):
    x, y = fed(reals(1, 1, 1, 3), extra={"shapeSignature": [-1, -1, -1, 3]}), Tensor()
    window = options("Conv2D", padding=1, strideW=1, strideH=1)
    content = content_of(
        Op("CONV_2D", [x, reals(5, 3, 3, 3), reals(5)], [y], window),
        Op("RESHAPE", [y, [-1, 5]], [Tensor(shape=(1, 5))]),
    )
    ours, compilations = Delegated(content), []
    for side in (3, 8, 5, 40, 4, 8):
        check(ours, content, reals(2, side, 6, 3))
        compilations += [entry["id"] for entry in nnctl_json("compilations")["compilations"]]
    assert executions() == 6
    assert len(set(compilations)) == 3

    ours.interpreter.resize_tensor_input(0, [1, 4, 4, 3])
    ours.interpreter.allocate_tensors()
    assert list(ours.interpreter.get_output_details()[0]["shape"]) == [4, 5]
    with pytest.raises(RuntimeError, match="nnd: "):
        ours.run([reals(1, 4, 4, 2)])
    check(ours, content, reals(1, 9, 3, 3))


def test_shapes_that_depend_on_values(executions):
    found, wide, narrow = Tensor("int64"), Tensor("uint32"), Tensor()
    content = content_of(
        Op("WHERE", [fed([True] * 6)], [found]),
        Op("CAST", [found], [wide]),
        Op("CAST", [wide], [narrow]),
        Op("NEG", [narrow], [Tensor()]),
    )
    ours = Delegated(content)
    for count in (2, 6, 0, 3, 1):
        check(ours, content, np.arange(6) < count)
    assert executions() >= 9


def test_an_empty_output_can_be_read():
    x, wanted, found = fed(reals(6)), fed([True] * 6), Tensor("int64")
    content = content_of(Op("WHERE", [wanted], [found]), Op("GATHER_ND", [x, found], [Tensor()]))
    ours = Delegated(content)
    for count in (0, 0, 2, 0, 6, 0):
        ours.run([np.arange(6) < count, x.value])
        (output,) = ours.interpreter.get_output_details()
        np.testing.assert_array_equal(ours.interpreter.get_tensor(output["index"]), x.value[:count])


def test_a_named_device_gets_only_what_it_supports(npu, executions):
    x, y, z = fed(reals(2, 3)), Tensor(shape=(2, 3)), Tensor(shape=(2, 3))
    content = content_of(
        Op("ADD", [x, x], [y]), Op("TANH", [y], [z]), Op("MUL", [z, x], [Tensor()])
    )
    ours = Delegated(content, device=npu, priority="low", threads=1)
    for rows in (2, 3, 4, 5):
        check(ours, content, reals(rows, 3))
    assert (executions(npu), executions()) == (8, 0)
    assert Delegated(content, device="npu,nnd-cpu").is_whole()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"devices": "npu"}, "no option 'devices'; there are device, priority and threads"),
        ({"device": "absent"}, "no device 'absent' is ready; there are .*nnd-cpu"),
        ({"priority": "urgent"}, "priority is 'urgent', expected low, medium or high"),
        *(({"threads": n}, f"threads is '{n}', expected") for n in (0, -1, "", "2x", 2**40)),
    ],
)
def test_a_bad_option_names_the_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        load_delegate(LIBRARY, settings)


def test_it_outlives_a_restart_of_the_daemon(module_daemon):
    content = content_of(dense(fed(reals(2, 4)), reals(3, 4), Tensor()))
    ours = Delegated(content)
    check(ours, content, reals(2, 4))
    module_daemon.kill()
    with pytest.raises(RuntimeError, match="nnd: "):
        ours.run([reals(2, 4)])
    with pytest.raises(ValueError, match="cannot reach the nnd daemon"):
        load_delegate(LIBRARY)
    module_daemon.start()
    check(ours, content, reals(2, 4))
    assert module_daemon.device("nnd-cpu")["executions"] == 1


def test_only_the_entry_points_are_exported():
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).stdout.split()
    assert symbols == ["tflite_plugin_create_delegate", "tflite_plugin_destroy_delegate"]


def test_the_manuals_example(executions):
    manual = (ROOT / "docs/integrations.md").read_text()
    (example,) = re.findall(r"```python\n([^`]*load_delegate[^`]*)```", manual)
    env = {**os.environ, "LD_LIBRARY_PATH": BUILD / "lib"}
    assert run(sys.executable, "-c", example, cwd=ROOT, env=env).stdout == "7\n"
    assert executions() == 1
