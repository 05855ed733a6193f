"""libnnd_onnxruntime.so, in the unmodified onnxruntime of PyPI."""

import io
import json
import os
import re
import sys
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import huggingface_hub
import nnd
import nnd.onnxruntime
import numpy as np
import onnxruntime
import pytest
from harness import BUILD, ROOT, run
from loader_models import counting_loop, doubler
from onnx_files import graph, model, node, tensor, value
from onnx_peer import difference, session
from test_onnx_models import exported, sentences
from vendor_models import FACTORS, VENDOR_DRIVER, precompiled

CORPUS = Path(os.environ.get("NND_CORPUS", ROOT.parent / "shared/models"))
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module", autouse=True)
def registered(module_daemon):
    nnd.onnxruntime.register()
    nnd.onnxruntime.register()


def on_nnd(source, whole=True, **options):
    """With `whole`, it is an error if any node is left to ONNX Runtime."""
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(whole)))
    providers = [(nnd.onnxruntime.PROVIDER, options)]
    return onnxruntime.InferenceSession(source, settings, providers, enable_fallback=0)


def executions(name=None):
    return sum(device.executions for device in nnd.devices() if name in (None, device.name))


def check(source, feeds, calls=1, device=None, **options):
    """The answer is ONNX Runtime's own, and takes `calls` executions in the daemon."""
    ours = on_nnd(source, **options, **({"device": device} if device else {}))
    # The first run may be repeated, to learn how large the outputs are.
    ours.run(None, feeds)
    before = executions(device)
    outputs = ours.run(None, feeds)
    assert executions(device) - before == calls
    assert difference(outputs, session(source).run(None, feeds), 1e-5, 1e-6) is None


def test_every_onnx_model_of_the_corpus():
    if not (CORPUS / "manifest.json").exists():
        pytest.skip(f"there is no corpus in {CORPUS}")
    entries = json.loads((CORPUS / "manifest.json").read_text())
    entries = [entry for entry in entries if entry["format"] == "onnx"]
    assert entries
    for entry in entries:
        ours, before = on_nnd(CORPUS / entry["file"]), executions()
        feeds = {port["name"]: np.load(CORPUS / port["file"]) for port in entry["inputs"]}
        for output, port in zip(ours.run(None, feeds), entry["outputs"], strict=True):
            expected = [np.load(CORPUS / port["file"])]
            assert difference([output], expected, port["rtol"], port["atol"]) is None, entry["name"]
        assert executions() > before, entry["name"]


def test_minilm_at_changing_lengths():
    path = exported("minilm")
    ours, peer = on_nnd(path), session(path)
    for shape in [(1, 16), (3, 37), (1, 1), (2, 128), (1, 16)]:
        feeds, before = sentences(np.random.default_rng(0), *shape), executions()
        assert difference(ours.run(None, feeds), peer.run(None, feeds), 0, 1e-4) is None
        assert executions() > before


def test_piper_speaks():
    from piper import PiperVoice, SynthesisConfig

    path = exported("piper")
    config = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx.json"
    voice = PiperVoice.load(path, huggingface_hub.hf_hub_download("rhasspy/piper-voices", config))

    def speak(**settings):
        sound = io.BytesIO()
        with wave.open(sound, "wb") as file:
            voice.synthesize_wav("Hello there. Good day.", file, SynthesisConfig(**settings))
        return np.frombuffer(sound.getvalue()[44:], np.int16) / 32768

    expected = speak(noise_scale=0, noise_w_scale=0)
    voice.session, before = on_nnd(path), executions()
    spoken = speak(noise_scale=0, noise_w_scale=0)
    assert executions() >= before + 2
    assert spoken.size > 10_000 and np.std(spoken) > 0.02
    np.testing.assert_allclose(spoken, expected, atol=5e-3)
    assert 0.5 < np.std(speak()) / np.std(expected) < 2


def around_an_operator_that_nnd_lacks():
    """Abs and Neg come before it, and Mul and Add after. The weights are Mul's."""
    nodes = [
        node("Abs", "x", "a"),
        node("Cast", "a", "text", to=8),
        node("Neg", "a", "beside"),
        node("Cast", "text", "b", to=1),
        node("DequantizeLinear", "stored scale", "w"),
        node("Mul", "b w", "c"),
        node("Add", "c beside", "y"),
    ]
    constants = [tensor("stored", np.int8([1, 2, 3])), tensor("scale", np.float32(0.5))]
    return model(nodes, [value("x", ["rows", 3])], [value("y")], constants)


def test_what_nnd_lacks_is_left_to_onnx_runtime():
    content = around_an_operator_that_nnd_lacks()
    with pytest.raises(nnd.Error, match="unsupported"):
        nnd.load(content)
    check(content, {"x": -X}, calls=2, whole=False)


def test_a_custom_node_is_taken_only_if_a_driver_wants_it(module_daemon):
    nodes = [node("Exp", "x", "a"), node("com.microsoft.Inverse", "a", "b"), node("Neg", "b", "y")]
    inverse = model(nodes, [value("x", [2, 2])], [value("y")], domains=["com.microsoft"])
    feeds = {"x": np.eye(2, dtype=np.float32)}
    check(inverse, feeds, calls=2, whole=False)

    driver = module_daemon.start_driver("vendor", kind=VENDOR_DRIVER)
    check(inverse, feeds, calls=2, whole=False)
    np.testing.assert_array_equal(on_nnd(precompiled()).run(None, {"x": FACTORS})[0], FACTORS**2)
    # Left to ONNX Runtime, which has no provider for it.
    with pytest.raises(Exception, match="NOT_IMPLEMENTED"):
        on_nnd(precompiled(source="OtherNpu"), whole=False)
    driver.terminate()


def test_control_flow_is_taken_whole():
    check(counting_loop(), {"steps": np.array(7)})
    branches = {
        "then_branch": graph([node("Add", "a w", "p")], [], [value("p")]),
        "else_branch": graph([node("Mul", "x w", "q")], [], [value("q")]),
    }
    nodes = [node("Neg", "x", "a"), node("If", "flag", "y", **branches)]
    inputs = [value("x", ["rows", 3]), value("flag", [], "bool")]
    content = model(nodes, inputs, [value("y")], [tensor("w", X[1])])
    for flag in (True, False):
        check(content, {"x": X, "flag": np.array(flag)})


@pytest.mark.parametrize("size", [3, 3000])
def test_an_initializer_that_is_an_input_may_be_replaced(size):
    x = np.arange(size, dtype=np.float32)
    ports = [value("x", [size]), value("w", [size])], [value("y")]
    nodes = [node("Add", "x w", "s"), node("Mul", "s k", "y")]
    ours = on_nnd(model(nodes, *ports, [tensor("w", 2 * x), tensor("k", x)]))
    w, before = 2 * x, executions()
    for _ in range(3):
        np.testing.assert_array_equal(ours.run(None, {"x": x, "w": w})[0], (x + w) * x)
        np.testing.assert_array_equal(ours.run(None, {"x": x})[0], 3 * x * x)
        w[-1] += 1
    assert executions() == before + 6


def test_empty_and_unknown_shapes():
    check(doubler(), {"x": X[:0]})
    check(doubler(None), {"x": X})


def test_a_named_device_gets_only_what_it_supports(module_daemon):
    module_daemon.start_driver("adder", "--ops", "ADD")
    check(doubler([2, 3]), {"x": X}, device="adder", whole=False, priority="low", threads="1")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "npu"}, "no device 'npu' is ready.*nnd-cpu"),
        ({"threads": "many"}, "threads is 'many'"),
        ({"priority": "top"}, "priority is 'top'"),
        ({"colour": "red"}, "no option 'colour'"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(Exception, match=message):
        on_nnd(doubler(), **options)


def test_a_failed_run_names_its_cause_and_leaves_the_session_usable():
    ports = [value("x", ["n"]), value("z", ["m"])], [value("y")]
    ours = on_nnd(model([node("Add", "x z", "y")], *ports))
    with pytest.raises(Exception, match=r"nnd: .*\[3\].*\[2\]"):
        ours.run(None, {"x": X[0], "z": X[0, :2]})
    np.testing.assert_array_equal(ours.run(None, {"x": X[1], "z": X[1]})[0], 2 * X[1])


def test_threads_share_a_session():
    ours = on_nnd(doubler())

    def right(step):
        x = np.full((step % 5 + 1, 3), step, np.float32)
        return np.array_equal(ours.run(["twice"], {"x": x})[0], 2 * x)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(right, range(200)))


def test_a_session_survives_a_restart_of_the_daemon(module_daemon):
    ours = on_nnd(doubler())
    ours.run(None, {"x": X})
    module_daemon.kill()
    module_daemon.start()
    np.testing.assert_array_equal(ours.run(None, {"x": X})[0], 2 * X)
    assert executions() == 1


def run_the_manuals_sample(folder, **env):
    (folder / "model.onnx").write_bytes(doubler())
    section = (ROOT / "docs/integrations.md").read_text().partition("## ONNX Runtime")[2]
    script = re.search(r"(?s)```python\n(.*?)```", section)[1] + (
        "import numpy\n"
        "print(session.get_providers()[0], session.run(None, {'x': numpy.ones((1, 3), 'f')})[0])"
    )
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python"), **env}
    return run(sys.executable, "-c", script, cwd=folder, env=env)


def test_the_sample_in_the_manual_runs(tmp_path):
    before = executions()
    assert run_the_manuals_sample(tmp_path).stdout == "NndExecutionProvider [[2. 2. 2.]]\n"
    assert executions() == before + 1


def test_with_no_daemon_onnx_runtime_says_why_and_falls_back(tmp_path):
    done = run_the_manuals_sample(tmp_path, NND_RUNTIME_DIR=str(tmp_path))
    assert done.stdout.endswith("CPUExecutionProvider [[2. 2. 2.]]\n")
    assert re.search(f"nnd: .*{tmp_path}", done.stdout + done.stderr)
