"""Well-known models against ONNX Runtime. scripts/export-models makes each at its first use."""

import re
import sys
from pathlib import Path

import nnd
import numpy as np
import pytest
from harness import BUILD, ROOT, TOOLS, run
from onnx_peer import difference, session

MODELS = TOOLS / "models"


def exported(name):
    run(sys.executable, ROOT / "scripts/export-models", "--folder", MODELS, "--only", name)
    return MODELS / f"{name}.onnx"


def sentences(random, batch, length):
    """The later ones are padded."""
    lengths = np.linspace(length, 1, batch, dtype=int)
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    ids = random.integers(1000, 30000, (batch, length)) * mask
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def tokens(random, *shape):
    return {"input": random.integers(0, 50257, shape)}


def noise(random, *shape):
    return {"input": random.uniform(-1, 1, shape).astype(np.float32)}


IMAGES = [(1, 3, 224, 224), (3, 3, 224, 224)]
# How inputs are made, their shapes, and whether the tolerance is relative to the largest output.
CASES = {
    "minilm": (sentences, [(1, 1), (1, 16), (3, 37), (8, 128), (1, 512)], False),
    "mobilenet_v2": (noise, IMAGES, True),
    "resnet18": (noise, IMAGES, True),
    "vit_base": (noise, IMAGES, True),
    "whisper_tiny_encoder": (noise, [(1, 80, 3000), (2, 80, 3000)], False),
    "distilgpt2": (tokens, [(1, 1), (1, 16), (3, 37), (2, 128)], True),
}
# Whisper's outputs reach 20, and PyTorch's own in float32 are up to 3.4e-4 from those in float64.
TOLERANCES = {"whisper_tiny_encoder": 4e-4}


@pytest.mark.parametrize("name", CASES)
def test_outputs_equal_onnx_runtimes(name, module_daemon):
    make_inputs, shapes, logits = CASES[name]
    path = exported(name)
    model, peer = nnd.load(path), session(path)
    for shape in shapes:
        inputs = make_inputs(np.random.default_rng(0), *shape)
        outputs, expected = model.run(inputs), peer.run(None, inputs)
        scale = np.abs(expected[0]).max() if logits else 1
        print(f"{name} {shape}: {np.abs(outputs[0] - expected[0]).max() / scale:.1e}")
        assert difference(outputs, expected, 0, TOLERANCES.get(name, 1e-4) * scale) is None, shape


def peak_bytes(status):
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) * 1024


@pytest.mark.parametrize("name", ["minilm", "vit_base", "distilgpt2"])
def test_loading_and_a_first_run_peak_under_three_times_the_file(name, daemon, tmp_path):
    """The interpreter's own memory does not count."""
    path = exported(name)
    make_inputs, shapes, _ = CASES[name]
    inputs = tmp_path / "inputs.npz"
    np.savez(inputs, **make_inputs(np.random.default_rng(0), *shapes[0]))
    script = """if True:
        import sys, numpy, nnd
        inputs = dict(numpy.load(sys.argv[2]))
        print(open("/proc/self/status").read(), end="\\0")
        nnd.load(sys.argv[1]).run(inputs)
        print(open("/proc/self/status").read())
    """
    env = {**daemon.env, "PYTHONPATH": str(BUILD / "python")}
    before, after = run(sys.executable, "-c", script, path, inputs, env=env).stdout.split("\0")
    client = peak_bytes(after) - peak_bytes(before)
    server = peak_bytes(Path(f"/proc/{daemon.process.pid}/status").read_text())
    size = path.stat().st_size
    print(f"{name}: client {client / size:.2f}, daemon {server / size:.2f} times the file")
    assert client + server < 3 * size
    # They peak in turn, and the pool of weights takes memory even while neither has it mapped.
    assert max(client, server) + size < 3 * size
