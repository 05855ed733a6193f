"""Writes the models of guest/limits to the folder that is named."""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "support"))
import onnx_files as onnx

ROW = 1 << 16


def needing(megabytes):
    """Takes that much memory, and little arithmetic."""
    rows = (megabytes << 20) // (4 * ROW)
    return onnx.model(
        [onnx.node("Tile", "x repeats", "rows"), onnx.node("Gather", "rows last", "y")],
        [onnx.value("x", [1, ROW])],
        [onnx.value("y")],
        [onnx.tensor("repeats", np.array([rows, 1])), onnx.tensor("last", np.array([rows - 1]))],
    )


def product():
    """Worth a second thread."""
    return onnx.model(
        [onnx.node("MatMul", "x w", "y")],
        [onnx.value("x", [1024, 256])],
        [onnx.value("y")],
        [onnx.tensor("w", np.ones((256, 256), np.float32))],
    )


for name, content in {"60": needing(60), "300": needing(300), "product": product()}.items():
    Path(sys.argv[1], f"{name}.onnx").write_bytes(content)
