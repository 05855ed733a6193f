"""Writes .tflite files, damaged ones included, with flatc and the importer's schema."""

import json

import numpy as np
from harness import ROOT, run

TYPES = {"float32": 0, "int32": 2, "string": 5, "bool": 6, "int8": 9, "resource": 13, "int4": 17}
CODES = {
    "ADD": 0,
    "DEQUANTIZE": 6,
    "MUL": 18,
    "SKIP_GRAM": 30,
    "NEG": 59,
    "IF": 118,
    "DENSIFY": 124,
    "CALL_ONCE": 129,
    "VAR_HANDLE": 142,
    "READ_VARIABLE": 143,
    "ASSIGN_VARIABLE": 144,
    "RANDOM_UNIFORM": 148,
}
OPTION_KINDS = {"IF": 92, "CALL_ONCE": 103}
CUSTOM = 32


def tensor(name, shape=(2,), dtype="float32", **fields):
    return {"name": name, "shape": list(shape), "type": TYPES[dtype], **fields}


def buffer(values, dtype="float32"):
    return {"data": list(np.asarray(values, dtype).tobytes())}


def operator(name, inputs, outputs, *subgraphs):
    """A name that is not in CODES is a custom operator's."""
    entry = {"name": name, "inputs": inputs, "outputs": outputs}
    if subgraphs:
        entry["options_kind"] = OPTION_KINDS[name]
        entry["options"] = dict(zip(("first", "second"), subgraphs, strict=False))
    return entry


def subgraph(tensors, inputs, outputs, *operators):
    return {"tensors": tensors, "inputs": inputs, "outputs": outputs, "operators": operators}


def write(path, *subgraphs, buffers=(), **fields):
    """`buffers` are numbered from 1."""
    codes = []
    for entry in (entry for graph in subgraphs for entry in graph["operators"]):
        entry["code_index"] = len(codes)
        codes.append({"code": CODES.get(entry["name"], CUSTOM), "custom_name": entry["name"]})
    model = {"version": 3, "operator_codes": codes, "subgraphs": subgraphs}
    path.with_suffix(".json").write_text(json.dumps({**model, "buffers": [{}, *buffers], **fields}))
    schema = (ROOT / "client_lib/importers/tflite/schema.fbs").read_text()
    schema = schema.replace("Opaque {}", "Opaque { first: int; second: int; }")
    path.with_suffix(".fbs").write_text(schema)
    sources = [path.with_suffix(".fbs"), path.with_suffix(".json")]
    run("flatc", "--binary", "--unknown-json", "-o", path.parent, *sources)
    return path.with_suffix(".bin").rename(path)
