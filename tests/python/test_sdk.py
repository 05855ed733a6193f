"""The SDK as a vendor uses it: from an installed copy, and for precompiled models."""

import json
import shutil
import subprocess
from pathlib import Path

import nnd
import numpy as np
import onnx_files as ox
import pytest
from harness import BUILD, ROOT, Daemon, nnctl, nnctl_json, run, wait_until
from vendor_models import FACTORS, VENDOR_DRIVER, X, context_node, precompiled

# The simulator runs nnd's own kernels, which are not installed.
SAMPLES = sorted(path.name for path in (ROOT / "sample_drivers").iterdir() if path.name != "sim")


@pytest.fixture(scope="module")
def sdk(tmp_path_factory: pytest.TempPathFactory) -> Path:
    prefix = tmp_path_factory.mktemp("sdk")
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def build_outside(sdk: Path, source: Path, build: Path) -> Path:
    """Returns the one program of the project."""
    lines = (BUILD / "CMakeCache.txt").read_text().splitlines()
    # A sanitized library needs a sanitized program.
    sanitize = dict(line.split("=", 1) for line in lines if "=" in line)["NND_SANITIZE:STRING"]
    run(
        *("cmake", "-G", "Ninja", "-S", source, "-B", build),
        *(f"-D{line}" for line in lines if line.startswith("ONNXRUNTIME_INCLUDE_DIR:")),
        f"-DCMAKE_PREFIX_PATH={sdk}",
        f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY={build}/bin",
        f"-DCMAKE_CXX_FLAGS={'-fsanitize=' + sanitize if sanitize else ''}",
    )
    run("cmake", "--build", build)
    (program,) = (build / "bin").iterdir()
    return program


@pytest.mark.parametrize("sample", SAMPLES)
def test_a_sample_builds_outside_the_tree(
    daemon: Daemon, sdk: Path, tmp_path: Path, sample: str
) -> None:
    if not (BUILD / f"bin/nnd-driver-{sample}").exists():
        pytest.skip("the build lacks what this sample needs")
    source = shutil.copytree(ROOT / "sample_drivers" / sample, tmp_path / "vendor")
    if (source / "standalone").exists():
        source /= "standalone"
    elif "project(" not in (source / "CMakeLists.txt").read_text():
        shutil.copy(ROOT / "driver_sdk/standalone/CMakeLists.txt", source)
    program = build_outside(sdk, source, tmp_path / "build")
    usage = run(program, "--help").stdout
    assert "--runtime-dir" in usage
    # One that hosts a library cannot start without it, and has tests of its own.
    if "--library" not in usage:
        daemon.start_driver("npu", kind=program)
        nnctl("conform", "--device", "npu", "--graphs", 5, "--seconds", 1)


def test_the_installed_sdk_imports_memory_and_reads_attributes(
    daemon: Daemon, sdk: Path, tmp_path: Path
) -> None:
    source = shutil.copytree(ROOT / "driver_sdk/standalone", tmp_path / "vendor")
    shutil.copy(ROOT / "tests/drivers/vendor_driver.cc", source / "main.cc")
    daemon.start_driver("npu", kind=build_outside(sdk, source, tmp_path / "build"))
    (y,) = nnd.load(precompiled(gain=0.5, shift=-3)).run([X])
    np.testing.assert_array_equal(y, X * FACTORS * 0.5 - 3)


def test_a_custom_node_needs_a_driver_that_has_its_extension(
    daemon: Daemon, tmp_path: Path
) -> None:
    path = tmp_path / "model.onnx"
    path.write_bytes(precompiled())
    assert nnctl_json("inspect", path)["unsupported"] == [
        "com.microsoft.EPContext (no device has the extension onnx.com.microsoft.epcontext)"
    ]
    daemon.start_driver("npu", kind=VENDOR_DRIVER)
    assert nnctl_json("inspect", path)["unsupported"] == []
    with pytest.raises(nnd.Error, match="compiled for another device"):
        nnd.load(precompiled(source="OtherNpu"), devices=["npu"])


def test_a_custom_node_runs_between_standard_ones(daemon: Daemon) -> None:
    daemon.start_driver("npu", kind=VENDOR_DRIVER)
    nodes = [
        ox.node("Neg", "x", "a"),
        context_node("a", "b"),
        ox.node("SequenceConstruct", "b x", "both"),
        ox.node("ConcatFromSequence", "both", "y", axis=0),
    ]
    ports = [ox.value("x", [64])], [ox.value("y", [128])]
    (y,) = nnd.load(ox.model(nodes, *ports, values=[ox.value("b", [64])])).run([X])
    np.testing.assert_array_equal(y, np.concatenate([-X * FACTORS, X]))
    with pytest.raises(nnd.Error, match="declares no type for its output"):
        nnd.load(ox.model(nodes, *ports))


def test_float16_reaches_a_custom_node_as_it_is(daemon: Daemon) -> None:
    daemon.start_driver("npu", kind=VENDOR_DRIVER)
    x = X.astype("float16")
    (y,) = nnd.load(precompiled("float16"), devices=["npu"]).run([x])
    np.testing.assert_array_equal(y, x, strict=True)


def test_a_context_in_a_file_reaches_the_driver_as_bytes(daemon: Daemon, tmp_path: Path) -> None:
    daemon.start_driver("npu", kind=VENDOR_DRIVER)
    (tmp_path / "models").mkdir()
    path = tmp_path / "models/model.onnx"
    for folder in (tmp_path, path.parent):
        (folder / "model.bin").write_bytes((2 * FACTORS).tobytes())
    path.write_bytes(precompiled(ep_cache_context="model.bin", embed_mode=0))
    np.testing.assert_array_equal(nnd.load(path).run([X])[0], 2 * X * FACTORS)
    path.write_bytes(precompiled(ep_cache_context="../model.bin", embed_mode=0))
    with pytest.raises(nnd.Error, match="outside the model's folder"):
        nnd.load(path)


def test_a_driver_with_only_an_extension_conforms(daemon: Daemon, tmp_path: Path) -> None:
    daemon.start_driver("npu", kind=VENDOR_DRIVER)
    assert "promises need a --model" in nnctl("conform", "--device", "npu").stdout
    path = tmp_path / "model.onnx"
    path.write_bytes(precompiled())
    report = nnctl_json("conform", "--device", "npu", "--model", path)
    assert (report["passed"], report["planned"], report["checks_promises"]) == (9, 9, True)
    assert daemon.device("npu")["executions"] > 100


def test_a_model_exposes_a_broken_promise(daemon: Daemon, tmp_path: Path) -> None:
    daemon.start_driver("npu", "--flaw", "stale", kind=BUILD / "tests/nnd-driver-flawed")
    path = tmp_path / "model.onnx"
    path.write_bytes(ox.model([ox.node("Tanh", "x", "y")], [ox.value("x", [8])], [ox.value("y")]))
    flags = ["conform", "--device", "npu", "--graphs", 0, "--json"]
    first = json.loads(nnctl(*flags, check=False).stdout)["planned"]
    done = nnctl(*flags, "--model", path, "--case", first, check=False)
    assert f"{path}: asynchronous execution" in done.stderr


def test_a_driver_stops_preparing_when_the_client_leaves(daemon: Daemon, tmp_path: Path) -> None:
    state, path = tmp_path / "state", tmp_path / "model.onnx"
    state.touch()
    path.write_bytes(precompiled())
    daemon.start_driver("npu", "--stall", state, kind=VENDOR_DRIVER)
    with subprocess.Popen([BUILD / "bin/nnctl", "bench", path], env=daemon.env) as client:
        try:
            wait_until(lambda: state.read_text() == "preparing")
        finally:
            client.kill()
    # Well before the daemon would give up by itself.
    wait_until(lambda: state.read_text() == "cancelled", 10)


def test_the_opencl_driver_heeds_its_device(daemon: Daemon, tmp_path: Path) -> None:
    fault = tmp_path / "fault"
    daemon.env |= {"LD_PRELOAD": BUILD / "tests/libfaulty_opencl.so", "NND_TEST_FAULT": fault}
    daemon.start_driver("npu", kind="opencl")

    def load(size: int) -> nnd.Model:
        ports = [ox.value("x", [size])], [ox.value("y", [size])]
        return nnd.load(ox.model([ox.node("Add", "x x", "y")], *ports), devices=["npu"])

    with pytest.raises(nnd.Error, match="4100 bytes, but the device allocates at most 4096"):
        load(1025)
    model, x = load(1024), np.ones(1024, "float32")
    fault.touch()
    with pytest.raises(nnd.Error, match="a command on the device failed with OpenCL error -5"):
        model.run([x])
    fault.unlink()
    np.testing.assert_array_equal(model.run([x])[0], 2 * x)
