"""Writes ONNX files, damaged ones included, without the onnx package."""

import struct

import numpy as np

ELEMENT_TYPES = {
    "float32": 1,
    "uint8": 2,
    "int8": 3,
    "int32": 6,
    "int64": 7,
    "bool": 9,
    "float16": 10,
    "float64": 11,
    "complex64": 14,
}


class Graph(bytes):
    pass


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, *values):
    encoded = []
    for value in values:
        if isinstance(value, int):
            encoded += [varint(number << 3), varint(value)]
        elif isinstance(value, float):
            encoded += [varint(number << 3 | 5), struct.pack("<f", value)]
        else:
            data = value.encode() if isinstance(value, str) else value
            encoded += [varint(number << 3 | 2), varint(len(data)), data]
    return b"".join(encoded)


def tensor_header(name, shape, dtype="float32"):
    return field(1, *shape) + field(2, ELEMENT_TYPES[dtype]) + field(8, name)


def tensor(name, array):
    array = np.asarray(array)
    return tensor_header(name, array.shape, array.dtype.name) + field(9, array.tobytes())


def nibble_tensor(name, array):
    """An int8 or uint8 array as int4 or uint4."""
    halves = np.append(array.ravel().view(np.uint8) & 15, [0] * (array.size % 2)).astype(np.uint8)
    packed = (halves[::2] | halves[1::2] << 4).tobytes()
    kind = {"uint8": 21, "int8": 22}[array.dtype.name]
    return field(1, *array.shape) + field(2, kind) + field(8, name) + field(9, packed)


def external_tensor(name, shape, **entries):
    pairs = [field(1, key) + field(2, str(text)) for key, text in entries.items()]
    return tensor_header(name, shape) + field(13, *pairs) + field(14, 1)


def value(name, shape=None, dtype="float32"):
    """A dimension may be a name. With no `dtype`, nothing is said of the value."""
    if dtype is None:
        return field(1, name)
    described = field(1, ELEMENT_TYPES[dtype])
    if shape is not None:
        dims = [field(2 if isinstance(dim, str) else 1, dim) for dim in shape]
        described += field(2, field(1, *dims))
    return field(1, name) + field(2, field(1, described))


def attribute(name, content):
    """Field 20 says which other one holds the content."""
    if isinstance(content, np.ndarray):
        return field(1, name) + field(5, tensor("", content)) + field(20, 4)
    if isinstance(content, list):
        number, kind = {float: (7, 6), int: (8, 7)}[type(content[0])]
        return field(1, name) + field(number, *content) + field(20, kind)
    if isinstance(content, Graph):
        content = Graph(content + field(2, name))
    number = {float: 2, int: 3, str: 4, bytes: 4, Graph: 6}[type(content)]
    return field(1, name) + field(number, content) + field(20, number - 1)


def node(operator, inputs, outputs, name="", **attributes):
    """Names are separated by spaces, and "_" is an omitted one."""
    domain, _, kind = operator.rpartition(".")
    return (
        field(1, *[word.strip("_") for word in inputs.split()])
        + field(2, *outputs.split())
        + field(3, name)
        + field(4, kind)
        + field(5, *[attribute(*pair) for pair in attributes.items()])
        + field(7, domain)
    )


def graph(nodes, inputs, outputs, constants=()):
    return Graph(field(1, *nodes) + field(5, *constants) + field(11, *inputs) + field(12, *outputs))


def model(nodes, inputs, outputs, constants=(), opset=21, values=(), domains=()):
    body = graph(nodes, inputs, outputs, constants) + field(13, *values)
    opsets = [field(2, opset), *(field(1, domain) + field(2, 1) for domain in domains)]
    return field(1, 10) + field(7, body) + field(8, *opsets)
