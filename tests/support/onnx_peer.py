"""ONNX Runtime as the judge of what an ONNX file means."""

import numpy as np
import onnxruntime

DEVICES = ["nnd-cpu", "nnapi-reference"]


def session(path):
    """Without graph optimizations, which approximate."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(path, options)


def difference(actual, expected, rtol, atol):
    """Says how two lists of arrays differ, or returns None. Only floats have a tolerance."""
    if len(actual) != len(expected):
        return f"there are {len(actual)} outputs, expected {len(expected)}"
    for index, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"output {index} is {got.dtype} {got.shape}, not {wanted.dtype} {wanted.shape}"
        floats = wanted.dtype.kind == "f"
        close = np.isclose(got, wanted, rtol, atol, equal_nan=True) if floats else got == wanted
        if not close.all():
            return f"output {index} has {got[~close][:4]} for {wanted[~close][:4]}"
    return None
