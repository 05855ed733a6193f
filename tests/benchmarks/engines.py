"""The models of the benchmark, and the engines that run them."""

import json
import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnxruntime
from ai_edge_litert import interpreter as litert

Array = npt.NDArray[Any]
Run = Callable[[], list[Array]]
"""One inference, from the caller's arrays to new ones."""

TOKENS = 128
VISION = {
    "yolo11n": 640,
    "yolov8n_nms": 640,
    "mobilenet_v3": 224,
    "mobilevit_s": 256,
    "vit_small": 224,
    "deeplab_v3": 512,
}
"""The side of each model's image."""


@dataclass(frozen=True)
class Expected:
    values: Array
    atol: float
    rtol: float
    max_mismatch_fraction: float = 0

    def accepts(self, actual: Array) -> bool:
        if actual.shape != self.values.shape:
            return False
        close = np.isclose(actual.astype(float), self.values.astype(float), self.rtol, self.atol)
        return bool(1 - close.mean() <= self.max_mismatch_fraction)


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    inputs: list[Array]
    expected: list[Expected] | None
    """If None, the peer's answer is the right one."""
    integer: bool = False
    float_path: Path | None = None
    """What it was quantized from. Rounding then decides the answers, and none is the right one."""

    @property
    def peer(self) -> str:
        return "LiteRT" if self.path.suffix == ".tflite" else "ONNX Runtime"


def corpus_cases(folder: Path) -> list[Case]:
    """The models that a manifest.json lists, with their inputs and answers."""
    return [
        Case(
            model["name"],
            folder / model["file"],
            [np.load(folder / port["file"]) for port in model["inputs"]],
            [
                Expected(
                    np.load(folder / port["file"]),
                    port["atol"],
                    port["rtol"],
                    port.get("max_mismatch_fraction", 0),
                )
                for port in model["outputs"]
            ],
            "int8" in model["numerics"],
        )
        for model in json.loads((folder / "manifest.json").read_text())
    ]


def exported_cases(folder: Path) -> list[Case]:
    """Models that scripts/export-models makes."""
    random = np.random.default_rng(0)
    image = [random.uniform(-1, 1, (1, 3, 224, 224)).astype(np.float32)]
    ids = random.integers(1000, 30000, (1, TOKENS))
    sentence = [ids, np.ones_like(ids), np.zeros_like(ids)]
    inputs = {"mobilenet_v2": image, "resnet18": image, "minilm": sentence}
    return [Case(name, folder / f"{name}.onnx", arrays, None) for name, arrays in inputs.items()]


def vision_cases(folder: Path) -> list[Case]:
    """Those of `scripts/export-models --vision`."""
    cases = []
    for name, side in VISION.items():
        image = [np.random.default_rng(0).standard_normal((1, 3, side, side), np.float32)]
        real = folder / f"{name}.onnx"
        cases.append(Case(name, real, image, None))
        cases.append(Case(f"{name}_qdq", real.with_stem(f"{name}_qdq"), image, None, True, real))
    return cases


def wrong_output(case: Case, run: Run) -> int | None:
    """The first output of `run` that is wrong."""
    theirs = load_peer(case, 1)()
    if case.float_path:
        real = load_peer(replace(case, path=case.float_path), 1)()
        right = [
            a.shape == b.shape and np.linalg.norm(a - r) <= 1.5 * np.linalg.norm(b - r)
            for a, b, r in zip(run(), theirs, real, strict=True)
        ]
    else:
        ours = run()
        if case.name.endswith("_nms"):
            # Boxes whose scores all but tie may come in either order.
            ours, theirs = ([x[:, x[0, :, 0].argsort()] for x in side] for side in (ours, theirs))
        expected = case.expected or [
            Expected(x, 1e-4 * float(np.abs(x).max()), 1e-4) for x in theirs
        ]
        right = [x.accepts(actual) for x, actual in zip(expected, ours, strict=True)]
    return None if all(right) else right.index(False)


def same_shapes(case: Case, answers: list[Array]) -> bool:
    return sorted(x.shape for x in answers) == sorted(x.shape for x in load_peer(case, 1)())


def load_nnd(case: Case, threads: int) -> Run:
    import nnd  # The caller has put it on the path.

    model = nnd.load(case.path, threads=threads)
    return lambda: model.run(case.inputs)


def onnx_session(case: Case, options: Any) -> tuple[Any, dict[str, Array]]:
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(case.path, options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return session, dict(zip(names, case.inputs, strict=True))


def load_peer(case: Case, threads: int) -> Run:
    if case.peer == "ONNX Runtime":
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        session, feeds = onnx_session(case, options)
        return lambda: session.run(None, feeds)

    model = litert.Interpreter(str(case.path), num_threads=threads)
    model.allocate_tensors()
    inputs = [
        (port["index"], x) for port, x in zip(model.get_input_details(), case.inputs, strict=True)
    ]
    outputs = [port["index"] for port in model.get_output_details()]

    def run() -> list[Array]:
        for index, array in inputs:
            model.set_tensor(index, array)
        model.invoke()
        return [model.get_tensor(index) for index in outputs]

    return run


def load_openvino(case: Case, threads: int) -> Run:
    import openvino  # The caller has put it on the path.

    # It would compute in 16 bits where the processor can, and keep to the first cores.
    settings = {"INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
    core = openvino.Core()
    model = core.read_model(case.path)
    model.reshape({port: x.shape for port, x in zip(model.inputs, case.inputs, strict=True)})
    compiled = core.compile_model(model, "CPU", {**settings, "INFERENCE_NUM_THREADS": threads})
    request = compiled.create_infer_request()
    return lambda: list(request.infer(case.inputs, share_inputs=True).values())


def multiply_adds(case: Case) -> int:
    """Of the convolutions and matrix products, done the plain way, as the peer reports them."""
    return tflite_multiply_adds(case) if case.peer == "LiteRT" else onnx_multiply_adds(case)


def tflite_multiply_adds(case: Case) -> int:
    model = litert.Interpreter(str(case.path))
    model.allocate_tensors()
    shapes = {tensor["index"]: tensor["shape"].tolist() for tensor in model.get_tensor_details()}
    axes = {
        "CONV_2D": slice(1, 4),
        "DEPTHWISE_CONV_2D": slice(1, 3),
        "FULLY_CONNECTED": slice(1, 2),
    }
    return sum(
        math.prod(shapes[op["outputs"][0]] + shapes[op["inputs"][1]][axes[op["op_name"]]])
        for op in model._get_ops_details()
        if op["op_name"] in axes
    )


def onnx_multiply_adds(case: Case) -> int:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session, feeds = onnx_session(case, options)
        session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    total = 0
    for node in (event["args"] for event in events if "output_type_shape" in event["args"]):
        kind = node["op_name"]
        if kind not in ("Conv", "QLinearConv", "MatMul", "QLinearMatMul", "Gemm"):
            continue
        inputs = [next(iter(typed.values())) for typed in node["input_type_shape"]]
        [output] = node["output_type_shape"][0].values()
        if kind.endswith("Conv"):
            depth = math.prod(inputs[1 if kind == "Conv" else 3][1:])
        else:
            depth = math.prod(inputs[0]) // output[0] if kind == "Gemm" else inputs[0][-1]
        total += math.prod(output) * depth
    return total
