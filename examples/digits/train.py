#!/usr/bin/env python3
"""Trains the digit classifier, and writes digits.tflite, labels.txt and seven.png beside itself.

Needs: pip install scikit-learn pillow ai-edge-litert

The data is scikit-learn's copy of "Optical Recognition of Handwritten Digits" (E. Alpaydin and
C. Kaynak, UCI Machine Learning Repository, CC BY 4.0): 1,797 pictures of 8 by 8 pixels.
"""

from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from PIL import Image, ImageDraw
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).resolve().parent
LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SIDE = 8


def varied(pictures: Any) -> Any:
    """Each picture as it is, moved left and right, and each of those with a lighter pen."""
    moved = np.concatenate([np.roll(pictures, shift, axis=2) for shift in (0, -1, 1)])
    return np.concatenate([moved, 0.6 * moved]).reshape(-1, SIDE * SIDE)


def train() -> list[tuple[Any, Any]]:
    """Each layer's weights and biases, for pictures of dark ink (0) on white (1)."""
    digits = load_digits()
    ink, test_ink, classes, test_classes = train_test_split(
        digits.images / 16, digits.target, test_size=0.2, random_state=0
    )
    network = MLPClassifier((48,), alpha=0.05, max_iter=400, random_state=0)
    network.fit(varied(ink), np.tile(classes, 6))
    accuracy = network.score(test_ink.reshape(-1, SIDE * SIDE), test_classes)
    print(f"accuracy on {len(test_classes)} unseen digits: {accuracy:.1%}")
    (hidden, last), (hidden_bias, last_bias) = network.coefs_, network.intercepts_
    # ink = 1 - brightness
    return [(-hidden.T, hidden_bias + hidden.sum(axis=0)), (last.T, last_bias)]


def to_tflite(layers: list[tuple[Any, Any]]) -> bytes:
    graph = schema.SubGraphT(tensors=[], operators=[])
    buffers = [schema.BufferT()]
    codes = [schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.SOFTMAX]

    def tensor(name: str, shape: tuple[int, ...], values: Any = None) -> int:
        data = None if values is None else np.frombuffer(values.astype("<f4").tobytes(), np.uint8)
        graph.tensors.append(schema.TensorT(name=name, shape=shape, buffer=len(buffers)))
        buffers.append(schema.BufferT(data=data))
        return len(graph.tensors) - 1

    def operator(code_index: int, options: Any, inputs: list[int], output: int) -> int:
        kind = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        graph.operators.append(schema.OperatorT(code_index, inputs, [output], kind, options))
        return output

    x = tensor("picture", (1, SIDE, SIDE, 1))
    graph.inputs = [x]
    activations = [schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.NONE]
    for index, ((weights, bias), activation) in enumerate(zip(layers, activations, strict=True)):
        inputs = [
            x,
            tensor(f"weights_{index}", weights.shape, weights),
            tensor(f"bias_{index}", bias.shape, bias),
        ]
        options = schema.FullyConnectedOptionsT(fusedActivationFunction=activation)
        x = operator(0, options, inputs, tensor(f"layer_{index}", (1, len(bias))))
    scores = tensor("scores", (1, len(LABELS)))
    graph.outputs = [operator(1, schema.SoftmaxOptionsT(beta=1), [x], scores)]

    model = schema.ModelT(version=3, subgraphs=[graph], buffers=buffers)
    model.operatorCodes = [schema.OperatorCodeT(code, builtinCode=code) for code in codes]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def draw_seven() -> Image.Image:
    picture = Image.new("L", (512, 512), 255)
    pen = ImageDraw.Draw(picture)
    pen.line([(120, 60), (250, 48), (385, 52), (290, 260), (195, 480)], 0, 72, joint="curve")
    pen.line([(150, 272), (410, 252)], 0, 60)
    return picture.resize((128, 128), Image.Resampling.LANCZOS)


if __name__ == "__main__":
    (HERE / "digits.tflite").write_bytes(to_tflite(train()))
    (HERE / "labels.txt").write_text("\n".join(LABELS) + "\n")
    draw_seven().save(HERE / "seven.png")
