"""Starts nnd-driver-onnxruntime, and checks what any provider must do behind it."""

import importlib.util
import subprocess
import sys
from pathlib import Path
from typing import Any

import harness
import pytest

untyped: Any = harness
DRIVER: Path = untyped.BUILD / "bin/nnd-driver-onnxruntime"
DIGITS: Path = untyped.ROOT / "examples/digits/digits.tflite"

# Runs a model on an input of its own until its stdin closes, and checks every answer.
CLIENT = """
import select, sys
import nnd, numpy as np
path, seed = sys.argv[1], int(sys.argv[2])
model = nnd.load(path)
random = np.random.default_rng(seed)
inputs = [random.uniform(0, 1, port.shape).astype(port.dtype) for port in model.inputs]
expected = nnd.load(path, devices=["nnapi-reference"]).run(inputs)
def check():
    for actual, wanted in zip(model.run(inputs), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-3, atol=1e-5)
check()
print(*{step["device"] for step in model.plan()["steps"]}, flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    check()
for _ in range(3):
    check()
"""


def library() -> Path:
    """The folder of the onnxruntime package. Skips the test if it or the driver is missing."""
    if not DRIVER.exists():
        pytest.skip("the build found no headers of ONNX Runtime")
    found = importlib.util.find_spec("onnxruntime")
    if found is None or found.origin is None:
        pytest.skip("onnxruntime is not installed")
    return Path(found.origin).parent


def host(daemon: Any, *flags: object) -> Any:
    """Starts the driver as the device "ort", and returns its process."""
    own = [] if "--library" in flags else ["--library", library()]
    return daemon.start_driver("ort", *own, *flags, kind="onnxruntime")


def check_conformance(graphs: int, seconds: int = 3000) -> None:
    flags = ["--graphs", graphs, "--seconds", seconds]
    untyped.nnctl("conform", "--device", "ort", *flags, timeout=seconds + 1800)


def check_sharing_and_a_kill(daemon: Any, driver: Any) -> None:
    """Four processes run a model on the driver, and carry on without it."""
    environment = {**daemon.env, "PYTHONPATH": str(untyped.BUILD / "python")}
    clients = [
        subprocess.Popen(
            [sys.executable, "-c", CLIENT, str(DIGITS), str(seed)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for seed in range(4)
    ]
    try:
        for client in clients:
            assert client.stdout is not None and client.stdout.readline() == "ort\n"
        before = daemon.device("ort")
        untyped.wait_until(lambda: daemon.device("ort")["executions"] > before["executions"] + 20)
        assert daemon.device("ort")["fallbacks"] == 0
        driver.kill()
        untyped.wait_until(lambda: daemon.device("ort")["state"] == "gone")
        for client in clients:
            client.communicate(timeout=60)
        assert [client.returncode for client in clients] == [0] * 4
        assert daemon.device("ort")["fallbacks"] >= 4
    finally:
        for client in clients:
            client.kill()
            client.wait()
