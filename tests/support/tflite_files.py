"""Writes .tflite files with LiteRT's own schema, and runs them on LiteRT and on nnd."""

from dataclasses import dataclass, field

import flatbuffers
import harness  # noqa: F401 (it puts nnd on the path)
import nnd
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

DEVICES = ["nnapi-reference", "nnd-cpu"]


@dataclass(eq=False)
class Tensor:
    """`value` is a constant's data, or what is fed to an input. `extra` goes to the schema."""

    type: str = "float32"
    value: np.ndarray | None = None
    constant: bool = False
    scale: object = None
    zero: int = 0
    axis: int = 0
    shape: tuple | None = None
    extra: dict = field(default_factory=dict)

    def like(self):
        return Tensor(self.type, scale=self.scale, zero=self.zero)


def fed(value, dtype=None, **fields):
    """Python's floats and integers become float32 and int32."""
    if dtype is None and not isinstance(value, np.ndarray):
        dtype = {"f": "float32", "i": "int32", "b": "bool"}[np.asarray(value).dtype.kind]
    value = np.asarray(value, dtype)
    return Tensor(value.dtype.name, value, shape=value.shape, **fields)


def const(value, dtype=None, **fields):
    return fed(value, dtype, constant=True, **fields)


def state(*shape, dtype="float32", **fields):
    return Tensor(dtype, shape=shape, extra={"isVariable": True}, **fields)


def options(kind, **fields):
    return getattr(schema, f"{kind}OptionsT")(**fields)


@dataclass
class Op:
    """Plain values among `inputs` are constants, and None is omitted."""

    name: str
    inputs: list
    outputs: list
    options: object = None
    custom: bytes | None = None
    intermediates: list = field(default_factory=list)

    def __post_init__(self):
        self.inputs = [x if x is None or isinstance(x, Tensor) else const(x) for x in self.inputs]


@dataclass
class Graph:
    inputs: list
    ops: list
    outputs: list

    @staticmethod
    def of(*ops):
        """Takes whatever is fed, and returns the last operator's outputs."""
        used = dict.fromkeys(x for op in ops for x in op.inputs if x)
        inputs = [x for x in used if x.value is not None and not x.constant]
        return Graph(inputs, list(ops), ops[-1].outputs)

    def tensors(self):
        used = [x for op in self.ops for x in op.inputs + op.outputs + op.intermediates if x]
        return list(dict.fromkeys(self.inputs + used + self.outputs))


def add_tensor(model, tensor, name):
    entry = schema.TensorT(**{"name": name, "shape": tensor.shape, **tensor.extra})
    entry.type = getattr(schema.TensorType, tensor.type.upper())
    if tensor.scale is not None:
        scales = np.atleast_1d(tensor.scale).astype("f4")
        entry.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=[tensor.zero] * len(scales), quantizedDimension=tensor.axis
        )
    if tensor.constant:
        entry.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=np.frombuffer(tensor.value.tobytes(), "u1")))
    return entry


def add_operator(model, op, index):
    code = getattr(schema.BuiltinOperator, "CUSTOM" if op.custom is not None else op.name)
    entry = schema.OperatorT(len(model.operatorCodes), index(op.inputs), index(op.outputs))
    version = 2 if op.name == "BROADCAST_TO" else 1
    model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), None, version, code))
    entry.intermediates = index(op.intermediates)
    kind = type(op.options).__name__.removesuffix("T")
    if op.custom is not None:
        model.operatorCodes[-1].customCode = op.name
        entry.customOptions = list(op.custom)
    elif hasattr(schema.BuiltinOptions, kind):
        entry.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        entry.builtinOptions = op.options
    elif op.options:
        entry.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
        entry.builtinOptions2 = op.options
    return entry


def to_model(*graphs):
    model = schema.ModelT(3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
    for graph in graphs:
        tensors = graph.tensors()

        def index(some, tensors=tensors):
            return [tensors.index(x) if x else -1 for x in some]

        entries = [add_tensor(model, tensor, f"t{i}") for i, tensor in enumerate(tensors)]
        operators = [add_operator(model, op, index) for op in graph.ops]
        model.subgraphs.append(
            schema.SubGraphT(entries, index(graph.inputs), index(graph.outputs), operators)
        )
    return model


def to_bytes(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


class LiteRt:
    """With its reference kernels, unless another resolver is named."""

    def __init__(self, content, resolver="BUILTIN_REF"):
        self.interpreter = Interpreter(
            model_content=content, experimental_op_resolver_type=OpResolverType[resolver]
        )
        self.shapes = None

    def run(self, arrays):
        inputs = [entry["index"] for entry in self.interpreter.get_input_details()]
        if self.shapes != (shapes := [array.shape for array in arrays]):
            for index, shape in zip(inputs, shapes, strict=True):
                self.interpreter.resize_tensor_input(index, shape)
            self.interpreter.allocate_tensors()
            self.shapes = shapes
        for index, array in zip(inputs, arrays, strict=True):
            self.interpreter.set_tensor(index, array)
        self.interpreter.invoke()
        outputs = self.interpreter.get_output_details()
        # LiteRT cannot copy out a tensor that has no elements.
        return [
            self.interpreter.get_tensor(entry["index"])
            if all(entry["shape"])
            else np.zeros(entry["shape"], entry["dtype"])
            for entry in outputs
        ]


def load(content, folder, device, **arguments):
    (folder / "model.tflite").write_bytes(content)
    return nnd.load(folder / "model.tflite", [device], **arguments)


def assert_close(found, expected, tolerance=2e-5, steps=0):
    """Floats within `tolerance` of the largest value, and integers within `steps`."""
    assert [(x.dtype, x.shape) for x in found] == [(x.dtype, x.shape) for x in expected]
    for ours, theirs in zip(found, expected, strict=True):
        largest = np.abs(theirs.astype("f8")).max(initial=0, where=np.isfinite(theirs))
        allowed = tolerance * (largest if largest < 1e30 else 1)
        np.testing.assert_allclose(
            ours.astype("f8"), theirs, 0, allowed if theirs.dtype.kind == "f" else steps
        )
