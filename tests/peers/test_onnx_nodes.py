"""The onnx package's backend node tests. With -s, this prints how many pass."""

import re
import warnings
from dataclasses import dataclass, replace

import nnd
import nnd.onnxruntime
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.backend.test.loader import load_model_tests
from onnx_peer import DEVICES, difference, session

OPSETS = range(9, 22)
# Tests whose tolerance is finer than the rounding of their own formula. They must come this close,
# and do not count as passing.
ROUNDING = {
    "test_dft_inverse.*": 1e-6,
    "test_logsoftmax_small_log_probability_float32_.*_expanded.*": 1e-7,
    "test_logsoftmax_small_log_probability_float64_.*_expanded.*": 1e-16,
    "test_attention_4d_causal_fp16_expanded": 1e-3,
}
# Their expected values are one random draw.
RANDOM = "test_bernoulli(_double)?_expanded"
# Where ONNX Runtime departs from the specification, or rounds far more than nnd.
NO_JUDGE = "averagepool_1d_dilations_same|mvn_zero_variance|onehot_(negative|out_of_range)|dft|stft"
# Where it computes some of a float64 operator in float32.
NARROWS = "attention|gelu_tanh|group_normalization|shrink"


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: list
    outputs: list
    rtol: float
    atol: float


def is_numeric(port):
    return port.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING)


def arrays(values):
    to_array = onnx.numpy_helper.to_array
    return [to_array(v) if isinstance(v, onnx.TensorProto) else np.asarray(v) for v in values]


@pytest.fixture(scope="module")
def cases():
    """Those on numeric tensors: without strings, sequences or optionals for inputs or outputs."""
    with warnings.catch_warnings(action="ignore"):
        tests = load_model_tests(kind="node")
    return [
        Case(test.name, test.model, *map(arrays, test.data_sets[0]), test.rtol, test.atol)
        for test in tests
        if all(map(is_numeric, [*test.model.graph.input, *test.model.graph.output]))
        and not re.fullmatch(RANDOM, test.name)
    ]


def judge(cases, device, path):
    """Returns the number that pass, and what went wrong with those that were not refused."""
    passed, wrong = 0, []
    for case in cases:
        path.write_bytes(case.model.SerializeToString())
        try:
            outputs = nnd.load(path, [device]).run(case.inputs)
        except nnd.Error as error:
            if not re.search("unsupported operations: .", str(error)):
                wrong.append(f"{case.name}: {error}")
            continue
        wider = [atol for pattern, atol in ROUNDING.items() if re.fullmatch(pattern, case.name)]
        passed += difference(outputs, case.outputs, case.rtol, case.atol) is None
        if problem := difference(outputs, case.outputs, case.rtol, max([case.atol, *wider])):
            wrong.append(f"{case.name}: {problem}")
    return passed, wrong


@pytest.mark.parametrize("device", DEVICES)
def test_each_passes_or_is_refused(cases, device, module_daemon, tmp_path):
    passed, wrong = judge(cases, device, tmp_path / "model.onnx")
    print(f"\nonnx {onnx.__version__} on {device}: {passed} of {len(cases)} pass")
    assert not wrong, "\n".join(wrong)
    assert passed >= 0.7 * len(cases)


def test_the_provider_passes_what_onnx_runtime_does(cases, module_daemon):
    nnd.onnxruntime.register()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4

    def problem(case, provider):
        content = case.model.SerializeToString()
        feeds = dict(zip((port.name for port in case.model.graph.input), case.inputs, strict=False))
        wider = [atol for pattern, atol in ROUNDING.items() if re.fullmatch(pattern, case.name)]
        try:
            made = onnxruntime.InferenceSession(content, options, [provider], enable_fallback=0)
            outputs = made.run(None, feeds)
        except Exception as error:
            return str(error)
        return difference(outputs, case.outputs, case.rtol, max([case.atol, *wider]))

    def executions():
        return sum(device.executions for device in nnd.devices())

    fair = [case for case in cases if not problem(case, "CPUExecutionProvider")]
    wrong, taken = [], 0
    for case in fair:
        before = executions()
        if found := problem(case, nnd.onnxruntime.PROVIDER):
            wrong.append(f"{case.name}: {found}")
        taken += executions() > before
    print(f"\nthe provider takes part in {taken} of the {len(fair)} that ONNX Runtime passes")
    assert not wrong, "\n".join(wrong)
    assert taken >= 0.85 * len(fair)


def in_other_opsets(case):
    """The same node under each other definition that accepts it, with ONNX Runtime's results."""
    (node, *others), (own, *other_domains) = case.model.graph.node, case.model.opset_import
    if others or other_domains or own.domain or re.search(NO_JUDGE, case.name):
        return
    defined = [opset for opset in OPSETS if onnx.defs.has(node.op_type, opset)]
    versions = {onnx.defs.get_schema(node.op_type, opset).since_version: opset for opset in defined}
    for opset in set(versions.values()) - {own.version}:
        model = onnx.helper.make_model(
            case.model.graph, opset_imports=[onnx.helper.make_opsetid("", opset)], ir_version=10
        )
        feeds = {port.name: x for port, x in zip(model.graph.input, case.inputs, strict=True)}
        try:
            onnx.checker.check_model(model, full_check=True)
            outputs = session(model.SerializeToString()).run(None, feeds)
        except Exception:  # Their errors have no other common class.
            continue
        yield Case(f"{case.name} in opset {opset}", model, case.inputs, outputs, 1e-3, 1e-5)


def test_each_opset_has_its_own_meaning(cases, module_daemon, tmp_path):
    variants = [variant for case in cases for variant in in_other_opsets(case)]
    passed, wrong = judge(variants, "nnd-cpu", tmp_path / "model.onnx")
    print(f"\nIn other opsets: {passed} of {len(variants)} pass")
    assert not wrong, "\n".join(wrong)
    assert passed >= 0.85 * len(variants) > 500


def with_open_ranks(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for port, x in zip(model.graph.input, case.inputs, strict=True):
        if x.dtype.kind == "f":
            port.type.tensor_type.ClearField("shape")
    return replace(case, model=model)


def test_ranks_need_not_be_known_at_load(cases, module_daemon, tmp_path):
    plain = [case for case in cases if "expanded" not in case.name]
    passed, wrong = judge(map(with_open_ranks, plain), "nnd-cpu", tmp_path / "model.onnx")
    assert not wrong, "\n".join(wrong)
    assert passed >= judge(plain, "nnd-cpu", tmp_path / "model.onnx")[0] - 20


def in_float64(case):
    """With inputs that float32 cannot hold, if ONNX Runtime has such a kernel."""
    floats = [x.dtype == np.float32 for x in case.inputs]
    if (
        len(case.model.graph.node) > 1
        or not any(floats)
        or re.search(f"{NO_JUDGE}|{NARROWS}", case.name)
    ):
        return
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    for port in [*model.graph.input, *model.graph.output]:
        if port.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            port.type.tensor_type.elem_type = onnx.TensorProto.DOUBLE
    inputs = [
        np.asarray(x.astype(np.float64) * (1 - 1e-9)) if real else x
        for x, real in zip(case.inputs, floats, strict=True)
    ]
    feeds = {port.name: x for port, x in zip(model.graph.input, inputs, strict=True)}
    try:
        outputs = session(model.SerializeToString()).run(None, feeds)
    except Exception:  # Their errors have no other common class.
        return
    yield Case(f"{case.name} in float64", model, inputs, outputs, 1e-11, 1e-14)


def test_float64_is_never_narrowed(cases, module_daemon, tmp_path):
    variants = [variant for case in cases for variant in in_float64(case)]
    passed, wrong = judge(variants, "nnd-cpu", tmp_path / "model.onnx")
    print(f"\nIn float64: {passed} of {len(variants)} pass")
    assert not wrong, "\n".join(wrong)
    assert passed >= 0.9 * len(variants) > 300
