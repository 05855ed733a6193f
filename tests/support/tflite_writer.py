"""Writes .tflite files, damaged ones included, with flatc and the importer's schema."""

import json
import re

import numpy as np
from harness import ROOT, run

SCHEMA = ROOT / "client_lib/importers/tflite/schema.fbs"


def tensor(name, shape=(2,), dtype="float32", **fields):
    return {"name": name, "shape": list(shape), "type": dtype.upper(), **fields}


def buffer(values, dtype="float32"):
    return {"data": list(np.asarray(values, dtype).tobytes())}


def operator(name, inputs, outputs, kind=None, **options):
    """`kind` names the table of `options`. A name that is not in capitals is a custom one."""
    entry = {"name": name, "inputs": inputs, "outputs": outputs}
    return {**entry, "options_type": kind, "options": options} if kind else entry


def subgraph(tensors, inputs, outputs, *operators):
    return {"tensors": tensors, "inputs": inputs, "outputs": outputs, "operators": operators}


def write(path, *subgraphs, buffers=(), **fields):
    """`buffers` are numbered from 1."""
    codes = []
    for entry in (entry for graph in subgraphs for entry in graph["operators"]):
        entry["code_index"] = len(codes)
        name = entry["name"]
        codes.append(
            {"code": name if re.fullmatch(r"[A-Z\d_]+", name) else "CUSTOM", "custom_name": name}
        )
    model = {"version": 3, "operator_codes": codes, "subgraphs": subgraphs}
    source = path.with_suffix(".json")
    source.write_text(json.dumps({**model, "buffers": [{}, *buffers], **fields}))
    run("flatc", "--binary", "--unknown-json", "-o", path.parent, SCHEMA, source)
    return path.with_suffix(".bin").rename(path)
