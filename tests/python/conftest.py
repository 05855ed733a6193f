import nnd
import numpy as np
import pytest


@pytest.fixture
def load_onnx(module_daemon, tmp_path):
    def write_and_load(content, **options):
        (tmp_path / "model.onnx").write_bytes(content)
        return nnd.load(tmp_path / "model.onnx", **options)

    return write_and_load


@pytest.fixture(params=["nnd-cpu", "nnapi-reference"])
def cpu_device(request):
    return request.param


@pytest.fixture
def check_onnx(load_onnx, cpu_device):
    def run_and_compare(content, inputs, *expected):
        outputs = load_onnx(content, devices=[cpu_device]).run(inputs)
        for output, wanted in zip(outputs, expected, strict=True):
            assert output.shape == np.shape(wanted)
            np.testing.assert_allclose(output, wanted, rtol=1e-5, atol=1e-6)

    return run_and_compare
