"""What the daemon holds for a model whose input keeps changing size."""

import re
from pathlib import Path

import nnd
import numpy as np
import onnx_files as onnx
from harness import wait_until

CHANNELS = 32
SIDE = 600
ARENA_MB = CHANNELS * SIDE * SIDE * 4 >> 20


def memory_mb(daemon, kind):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(rf"{kind}:\s*(\d+)", status)[1]) >> 10


def test_sizes_share_one_arena_which_is_freed_when_idle(daemon, tmp_path):
    content = onnx.model(
        [onnx.node("Conv", "x w", "wide"), onnx.node("GlobalMaxPool", "wide", "y")],
        [onnx.value("x", [1, 1, "height", "width"])],
        [onnx.value("y")],
        [onnx.tensor("w", np.ones((CHANNELS, 1, 3, 3), np.float32))],
    )
    (tmp_path / "model.onnx").write_bytes(content)
    model = nnd.load(tmp_path / "model.onnx")
    before = memory_mb(daemon, "VmRSS")
    for width in range(SIDE, SIDE + 10):
        (output,) = model.run(np.full((1, 1, SIDE, width), width, np.float32))
        np.testing.assert_array_equal(output, np.full((1, CHANNELS, 1, 1), 9 * width))
    assert ARENA_MB / 2 < memory_mb(daemon, "VmHWM") - before < 3 * ARENA_MB
    wait_until(lambda: memory_mb(daemon, "VmRSS") - before < ARENA_MB / 2)
