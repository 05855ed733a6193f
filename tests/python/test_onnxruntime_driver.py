"""nnd-driver-onnxruntime with ONNX Runtime's CPU provider. tests/providers has the others."""

import time
from pathlib import Path
from typing import Any

import harness
import hosting
import nnd
import numpy as np
import onnx_files
import pytest

tools: Any = harness
ox: Any = onnx_files


def refusal(*flags: object) -> str:
    """The one line with which the driver ends."""
    hosting.library()
    done = tools.run(hosting.DRIVER, *flags, check=False)
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return str(line)


def test_list_shows_the_version_and_the_providers() -> None:
    lines = tools.run(hosting.DRIVER, "--library", hosting.library(), "--list").stdout.splitlines()
    assert lines[0].startswith("ONNX Runtime 1.")
    assert "CPUExecutionProvider: built in" in lines


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--library", "/missing.so"], "pip install onnxruntime"),
        (["--library", "libm.so.6"], "is not ONNX Runtime"),
        (["--provider", "Abacus"], "no provider 'Abacus'; it has "),
        (["--plugin", "/missing.so"], "cannot load the plugin /missing.so"),
        (["--plugin", __file__], "cannot load the plugin"),
        (["--plugin-device", "1"], "is built in"),
        (["--option", "speed"], "expected KEY=VALUE"),
        (["--option", "session.a=1", "--option", "b=2"], "'b=2', but the CPU provider has no"),
        (["--exclude", "CONV_2D:"], "expected a name like"),
    ],
)
def test_what_is_missing_gives_one_message(flags: list[str], words: str, tmp_path: Path) -> None:
    own = [] if "--library" in flags else ["--library", hosting.library()]
    assert words in refusal("--runtime-dir", tmp_path, *own, *flags)


def test_telemetry_is_off_before_the_library_loads(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    # An old release, whose version is what it found in its environment as it was loaded.
    (tmp_path / "old.c").write_text("""
        #include <stdlib.h>
        static const char* seen;
        __attribute__((constructor)) static void load(void) {
          seen = getenv("ORT_DISABLE_TELEMETRY");
        }
        static void* api(int version) { return 0; }
        static const char* version(void) { return seen && *seen == '1' ? "quiet" : "loud"; }
        static void* base[] = {api, version};
        void* OrtGetApiBase(void) { return base; }""")
    tools.run("cc", "-shared", "-fPIC", "-o", tmp_path / "libonnxruntime.so", tmp_path / "old.c")
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    assert "is ONNX Runtime quiet, expected 1.24 or later" in refusal("--library", tmp_path)


def test_it_conforms(daemon: Any) -> None:
    hosting.host(daemon, "--threads", 1, "--concurrency", 2)
    hosting.check_conformance(graphs=40, seconds=8)


def test_one_compilation_serves_every_shape(daemon: Any) -> None:
    hosting.host(daemon)
    weights = np.random.default_rng(0).uniform(-1, 1, (64, 32)).astype(np.float32)
    content = ox.model(
        [ox.node("MatMul", "x w", "y")],
        [ox.value("x", ["n", 64])],
        [ox.value("y")],
        [ox.tensor("w", weights)],
    )
    model = nnd.load(content, devices=["ort"])
    for rows in (1, 300, 7, 0):
        x = np.ones((rows, 64), np.float32)
        np.testing.assert_allclose(model.run([x])[0], x @ weights, atol=1e-4)
    assert daemon.device("ort")["compilations"] == 1


def test_a_saved_step_is_a_model_of_its_own(daemon: Any, tmp_path: Path) -> None:
    hosting.host(daemon, "--save-models", tmp_path)
    picture = np.linspace(0, 1, 64, dtype=np.float32).reshape(1, 8, 8, 1)
    [hosted] = nnd.load(hosting.DIGITS, devices=["ort"]).run([picture])
    [saved] = tmp_path.glob("*.onnx")
    [again] = nnd.load(saved, devices=["nnd-cpu"]).run([picture])
    np.testing.assert_allclose(again, hosted, rtol=1e-3, atol=1e-6)


def test_it_claims_neither_what_has_no_kernel_nor_what_is_excluded(start_daemon: Any) -> None:
    daemon = start_daemon("--placement", "declared")
    hosting.host(daemon, "--exclude", "SIN:TENSOR_FLOAT64", "--exclude", "TANH:TENSOR_FLOAT16")
    chain = ["Tanh", "Acosh", "Exp", "Sin"]
    nodes = [ox.node(name, f"v{at}", f"v{at + 1}") for at, name in enumerate(chain)]
    content = ox.model(nodes, [ox.value("v0", [4], "float64")], [ox.value("v4", None, "float64")])
    steps = nnd.load(content).plan()["steps"]
    assert [step["device"] for step in steps] == ["ort", "nnd-cpu", "ort", "nnd-cpu"]
    assert "Could not find an implementation for Acosh" in steps[1]["reason"]
    assert "--exclude leaves it out" in steps[3]["reason"]


def test_a_deadline_stops_the_provider(daemon: Any) -> None:
    hosting.host(daemon, "--threads", 1)
    count = 2000
    nodes = [ox.node("MatMul", f"v{at} v0", f"v{at + 1}") for at in range(count)]
    content = ox.model(nodes, [ox.value("v0", ["n", "n"])], [ox.value(f"v{count}")])
    model = nnd.load(content, devices=["ort"])
    # Left alone, this would hold the device for more than a minute.
    with pytest.raises(nnd.Error, match="in time|deadline"):
        model.run([np.eye(1200, dtype=np.float32)], timeout=0.3)
    started = time.monotonic()
    small = np.eye(2, dtype=np.float32)
    np.testing.assert_array_equal(model.run([small])[0], small)
    assert time.monotonic() - started < 10


def test_an_empty_sequence_is_an_error_and_no_crash(daemon: Any) -> None:
    driver = hosting.host(daemon)
    constants = [ox.tensor(name, np.ones((1, 6, 2), np.float32)) for name in "wr"]
    node = ox.node("GRU", "x w r", "y", hidden_size=2)
    content = ox.model([node], [ox.value("x", ["t", "b", 2])], [ox.value("y")], constants)
    model = nnd.load(content, devices=["ort"])
    for shape in ((0, 1, 2), (3, 0, 2)):
        with pytest.raises(nnd.Error, match="Reshape"):
            model.run([np.zeros(shape, np.float32)])
    assert model.run([np.zeros((3, 1, 2), np.float32)])[0].shape == (3, 1, 1, 2)
    assert driver.poll() is None


def test_four_processes_share_it_and_outlive_it(start_daemon: Any) -> None:
    daemon = start_daemon("--placement", "declared")
    hosting.check_sharing_and_a_kill(daemon, hosting.host(daemon))
