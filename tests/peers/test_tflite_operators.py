"""Each TFLite operator gives what LiteRT's reference kernel does."""

import pytest
from tflite_cases import CASES
from tflite_files import DEVICES, LiteRt, assert_close, load, to_bytes, to_model


@pytest.mark.usefixtures("module_daemon")
@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_operator_matches_litert(case, tmp_path):
    model = to_model(case.graph)
    arrays = [x.value for x in case.graph.inputs]
    expected = LiteRt(to_bytes(model), case.resolver).run(arrays)
    fixed = to_bytes(model)
    # The converter leaves the batch of a model's inputs open.
    tensors = model.subgraphs[0].tensors
    for index in model.subgraphs[0].inputs:
        if len(tensors[index].shape) > 1:
            tensors[index].shapeSignature = [-1, *tensors[index].shape[1:]]
    for content, device in [*((fixed, name) for name in DEVICES), (to_bytes(model), DEVICES[-1])]:
        found = load(content, tmp_path, device).run(arrays)
        assert_close(found, expected, case.tolerance, case.steps)
