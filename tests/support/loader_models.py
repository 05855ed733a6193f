"""Small models for the tests of the loader, in each language."""

import numpy as np
import onnx_files as onnx
import tflite_writer as tflite


def doubler(shape=("rows", 3)):
    nodes = [onnx.node("Add", "x x", "twice"), onnx.node("Neg", "x", "negated")]
    return onnx.model(nodes, [onnx.value("x", shape)], [onnx.value("twice"), onnx.value("negated")])


def counting_loop():
    """Counts up to its input, one step at a time."""
    body = onnx.graph(
        [onnx.node("Identity", "go", "again"), onnx.node("Add", "sum one", "next")],
        [onnx.value("i", [], "int64"), onnx.value("go", [], "bool"), onnx.value("sum", [])],
        [onnx.value("again", [], "bool"), onnx.value("next", [])],
    )
    constants = [onnx.tensor("zero", np.float32(0)), onnx.tensor("one", np.float32(1))]
    constants.append(onnx.tensor("yes", np.bool_(True)))
    nodes = [onnx.node("Loop", "steps yes zero", "count", body=body)]
    return onnx.model(nodes, [onnx.value("steps", [], "int64")], [onnx.value("count")], constants)


def running_sum(folder):
    """Adds its two inputs to its state, and returns that. It has the metadata "note"."""
    tensor, operator = tflite.tensor, tflite.operator
    main = tflite.subgraph(
        [tensor("x"), tensor("handle", [], "resource"), tensor("before"), tensor("after")],
        [0],
        [3],
        operator("VAR_HANDLE", [], [1]),
        operator("READ_VARIABLE", [1], [2]),
        operator("ADD", [0, 2], [3]),
        operator("ASSIGN_VARIABLE", [1, 3], []),
    )
    note = {"buffers": [{"data": list(b"\xff\0ok")}], "metadata": [{"name": "note", "buffer": 1}]}
    return tflite.write(folder / "sum.tflite", main, **note)
