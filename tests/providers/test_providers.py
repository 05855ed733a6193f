"""Real execution providers behind nnd-driver-onnxruntime, on simulated hardware.

`.ci/run providers` installs them. The trained models come from the folder NND_CORPUS names, which
has a manifest.json.
"""

import json
import os
from pathlib import Path
from typing import Any

import harness
import hosting
import nnd
import numpy as np
import pytest

tools: Any = harness
CORPUS = Path(os.environ.get("NND_CORPUS", tools.ROOT.parent / "shared/models"))
PLUGINS: Path = tools.TOOLS / "apart-providers"
QNN = [
    *("--plugin", PLUGINS / "onnxruntime_qnn/libonnxruntime_providers_qnn.so"),
    *("--option", f"backend_path={PLUGINS}/onnxruntime_qnn/libQnnHtp.so"),
]
WEBGPU = ["--plugin", PLUGINS / "onnxruntime_ep_webgpu/libonnxruntime_providers_webgpu.so"]
OPENVINO = [
    *("--library", tools.TOOLS / "apart-openvino/onnxruntime", "--provider", "openvino"),
    *("--option", "device_type=CPU"),
]
FLAGS = {"cpu": [], "qnn": QNN, "webgpu": WEBGPU, "openvino": OPENVINO}


@pytest.fixture
def daemon(start_daemon: Any, tmp_path: Path) -> Any:
    started = start_daemon("--placement", "declared", "--driver-timeout-ms", 120_000)
    started.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    return started


def host(daemon: Any, provider: str) -> Any:
    if provider == "webgpu":
        lavapipe = list(tools.TOOLS.glob("mesa-lavapipe/share/vulkan/icd.d/lvp_icd*.json"))
        if not lavapipe:
            pytest.skip("Without micromamba, lavapipe is not installed")
        daemon.env["VK_DRIVER_FILES"] = daemon.env["VK_ICD_FILENAMES"] = str(lavapipe[0])
        daemon.env["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    return hosting.host(daemon, *FLAGS[provider])


def corpus() -> dict[str, Any]:
    if not (CORPUS / "manifest.json").exists():
        pytest.skip(f"there is no corpus in {CORPUS}")
    return {model["name"]: model for model in json.loads((CORPUS / "manifest.json").read_text())}


def run_and_check(model: Any, devices: list[str] | None) -> set[str]:
    """Fails on a wrong answer. Returns the devices that had a step."""
    inputs = [np.load(CORPUS / port["file"]) for port in model["inputs"]]
    with nnd.load(CORPUS / model["file"], devices=devices) as loaded:
        for actual, port in zip(loaded.run(inputs), model["outputs"], strict=True):
            expected = np.load(CORPUS / port["file"])
            assert actual.shape == expected.shape, model["name"]
            close = np.isclose(actual.astype(float), expected, port["rtol"], port["atol"])
            assert 1 - close.mean() <= port.get("max_mismatch_fraction", 0), model["name"]
        return {step["device"] for step in loaded.plan(inputs)["steps"]}


def test_the_cpu_provider_runs_most_models_whole_and_none_wrongly(daemon: Any) -> None:
    models = corpus()
    host(daemon, "cpu")
    whole = []
    for name, model in models.items():
        run_and_check(model, None)
        try:
            assert run_and_check(model, ["ort"]) == {"ort"}
            whole.append(name)
        except nnd.Error as error:
            assert "no device supports" in str(error)
    assert len(whole) >= 15, whole
    assert daemon.device("ort")["fallbacks"] == 0


@pytest.mark.parametrize(
    ("provider", "name"),
    [
        ("qnn", "mobilenet_v2_uint8"),
        ("qnn", "shufflenet_v2_int8"),
        ("webgpu", "blazeface_fp16"),
        ("webgpu", "ultraface_rfb320"),
        ("webgpu", "gtcrn"),
        ("openvino", "ultraface_rfb320"),
    ],
)
def test_a_trained_model_runs_whole(daemon: Any, provider: str, name: str) -> None:
    model = corpus()[name]
    host(daemon, provider)
    assert run_and_check(model, ["ort"]) == {"ort"}
    assert daemon.device("ort")["executions"] == 1


@pytest.mark.parametrize(("provider", "graphs"), [("cpu", 300), ("qnn", 60), ("webgpu", 100)])
def test_it_conforms(daemon: Any, provider: str, graphs: int) -> None:
    host(daemon, provider)
    hosting.check_conformance(graphs)


def test_what_a_provider_leaves_to_the_cpu_is_not_claimed(daemon: Any) -> None:
    model = corpus()["mlperf_tiny_kws_int8"]
    host(daemon, "webgpu")
    with pytest.raises(nnd.Error, match="WebGpuExecutionProvider would leave it to the CPU"):
        run_and_check(model, ["ort"])
    assert "nnd-cpu" in run_and_check(model, None)


def test_a_restarted_driver_compiles_nothing_again(daemon: Any) -> None:
    model = corpus()["mobilenet_v2_uint8"]
    for _ in range(2):
        driver = host(daemon, "qnn")
        run_and_check(model, ["ort"])
        driver.terminate()
        assert driver.wait() == 0
        tools.wait_until(lambda: daemon.device("ort")["state"] == "gone")
    assert daemon.device("ort")["compilations"] == 1


def test_four_processes_share_the_npu_and_outlive_it(daemon: Any) -> None:
    hosting.check_sharing_and_a_kill(daemon, host(daemon, "qnn"))


def test_list_shows_a_plugins_devices() -> None:
    listing = tools.run(hosting.DRIVER, "--library", hosting.library(), *QNN, "--list").stdout
    assert "QNNExecutionProvider: plugin, device 0" in listing


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (WEBGPU, "no device"),
        ([*QNN[:2], "--option", "backend_path=/missing.so"], "seems to have no device"),
        ([*QNN, "--plugin-device", 9], "has no device 9"),
    ],
)
def test_a_missing_device_is_said_to_be_missing(
    flags: list[Any], words: str, tmp_path: Path
) -> None:
    environment = {**os.environ, "VK_DRIVER_FILES": "/missing", "NND_RUNTIME_DIR": str(tmp_path)}
    command = [hosting.DRIVER, "--library", hosting.library(), *flags]
    done = tools.run(*command, check=False, env=environment, timeout=60)
    assert done.returncode == 1
    assert words in done.stderr.splitlines()[-1]


def test_it_builds_on_the_installed_sdk_alone(tmp_path: Path) -> None:
    tools.run("cmake", "--install", tools.BUILD, "--prefix", tmp_path / "sdk")
    tools.run(
        *(
            "cmake",
            "-S",
            tools.ROOT / "sample_drivers/onnxruntime/standalone",
            "-B",
            tmp_path / "b",
        ),
        f"-DCMAKE_PREFIX_PATH={tmp_path}/sdk",
        f"-DONNXRUNTIME_INCLUDE_DIR={tools.TOOLS}/headers-onnxruntime",
    )
    tools.run("cmake", "--build", tmp_path / "b", "--parallel", 2)
    program = tmp_path / "b/nnd-driver-onnxruntime"
    assert "CPU" in tools.run(program, "--library", hosting.library(), "--list").stdout
