"""The Python package in a process that also uses other engines, which bring their own copies of
protobuf, XNNPACK and more."""

import importlib.util
import sys

import onnx
import pytest
from harness import BUILD, run

MODEL = '<ir_version: 10, opset_import: ["": 21]> m (float[2] x) => (float[2] y) { y = Neg (x) }'
USES = {
    "nnd": "assert nnd.load(path).run(x)[0][1] == -2",
    "onnxruntime": "assert onnxruntime.InferenceSession(path).run(None, {'x': x})[0][1] == -2",
    "torch": "assert nnd.load(path).run(-torch.from_numpy(x))[0][1] == 2",
    "ai_edge_litert.interpreter": "ai_edge_litert.interpreter.Interpreter",
    "tensorflow": "assert nnd.load(path).run(-tensorflow.constant(x))[0][1] == 2",
}


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
@pytest.mark.parametrize("engine", list(USES)[1:])
def test_nnd_may_be_imported_before_or_after(engine, order, module_daemon, tmp_path):
    if not importlib.util.find_spec(engine.split(".")[0]):
        pytest.skip(f"{engine} is not installed")
    onnx.save(onnx.parser.parse_model(MODEL), tmp_path / "m.onnx")
    lines = [
        "import os, sys, numpy",
        "sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)" if engine == "onnxruntime" else "",
        "path, x = sys.argv[1], numpy.float32([1, 2])",
        *[f"import {name}" for name in ["nnd", engine][::order]],
        USES[engine],
        USES["nnd"],
    ]
    env = {**module_daemon.env, "PYTHONPATH": str(BUILD / "python")}
    run(sys.executable, "-c", "\n".join(lines), tmp_path / "m.onnx", env=env)
