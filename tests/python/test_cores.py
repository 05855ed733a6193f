"""Which cores the daemon's threads run on."""

import os
import subprocess
import sys
import time
from pathlib import Path

import nnd
import numpy as np
import onnx_files as onnx
import pytest
from harness import BUILD, ROOT, wait_until

CORES = sorted(os.sched_getaffinity(0))
pytestmark = pytest.mark.skipif(len(CORES) < 2, reason="there is only one core")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")
DIGITS = ROOT / "examples/digits/digits.tflite"
PICTURE = np.zeros((1, 8, 8, 1), np.float32)


def cores_of(pid, name):
    tasks = [
        x.parent for x in Path(f"/proc/{pid}/task").glob("*/comm") if x.read_text() == name + "\n"
    ]
    return [sorted(os.sched_getaffinity(int(task.name))) for task in tasks]


@pytest.fixture
def move_to():
    yield lambda core: os.sched_setaffinity(0, [core])
    os.sched_setaffinity(0, CORES)


def run_until_tied(daemon, model, core):
    def tied():
        model.run(PICTURE)
        time.sleep(0.005)
        return cores_of(daemon.process.pid, "nnd-mailbox") == [[core]]

    wait_until(tied)


def test_a_paced_caller_is_served_on_its_own_core(daemon, move_to):
    model = nnd.load(DIGITS)
    for core in CORES[:2]:
        move_to(core)
        run_until_tied(daemon, model, core)


@needs_root
def test_work_leaves_a_core_that_a_real_time_thread_has_taken(daemon, move_to):
    model = nnd.load(DIGITS)
    move_to(CORES[0])
    run_until_tied(daemon, model, CORES[0])
    move_to(CORES[1])
    hog = "import os; os.sched_setaffinity(0, [%d]); print(flush=True); all(iter(lambda: 1, 0))"
    with subprocess.Popen([sys.executable, "-c", hog % CORES[0]], stdout=subprocess.PIPE) as busy:
        try:
            busy.stdout.readline()
            os.sched_setscheduler(busy.pid, os.SCHED_FIFO, os.sched_param(1))
            # The kernel would let the tied thread run after 0.9 s.
            assert model.run(PICTURE, timeout=0.5)[0].sum() > 0.99
        except PermissionError:
            pytest.skip("it needs root that may use real-time priorities")
        finally:
            busy.kill()


@pytest.fixture
def mixed_daemon(tmp_path_factory, monkeypatch):
    """Its last core is big, and the others are little."""
    folder = tmp_path_factory.mktemp("nnd")
    for core in CORES:
        (folder / f"cpu/cpu{core}").mkdir(parents=True)
        (folder / f"cpu/cpu{core}/cpu_capacity").write_text("1024" if core == CORES[-1] else "400")
    for name in ("online", "possible", "present"):
        (folder / "cpu" / name).write_text(Path("/sys/devices/system/cpu", name).read_text())
    monkeypatch.setenv("NND_RUNTIME_DIR", str(folder))
    script = f"mount --bind {folder}/cpu /sys/devices/system/cpu && exec {BUILD}/bin/nnd"
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script]) as process:
        wait_until(lambda: (folder / "nnd.sock").exists() or process.poll() is not None)
        if process.poll() is not None and subprocess.run(["unshare", "--mount", "true"]).returncode:
            pytest.skip("it needs root that may mount")
        yield process
        process.terminate()


@needs_root
def test_on_mixed_cores_work_begins_on_a_big_one_and_little_ones_help(
    mixed_daemon, tmp_path, move_to
):
    side = 512
    weights = np.random.default_rng(0).standard_normal((side, side), np.float32)
    ports = ([onnx.value(name, [side, side])] for name in "xy")
    content = onnx.model([onnx.node("MatMul", "x w", "y")], *ports, [onnx.tensor("w", weights)])
    (tmp_path / "model.onnx").write_bytes(content)
    model = nnd.load(tmp_path / "model.onnx", ["nnd-cpu"])
    move_to(CORES[0])
    for _ in range(5):
        np.testing.assert_allclose(model.run(weights)[0], weights @ weights, atol=1e-3)
    assert cores_of(mixed_daemon.pid, "nnd-mailbox") == [CORES[-1:]]
    workers = cores_of(mixed_daemon.pid, "nnd-cpu")
    assert workers and all(cores == CORES[:-1] for cores in workers)
