"""Programs of one user that hold the same model."""

import gc
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import nnd
import numpy as np
import onnx_files as onnx
from harness import nnctl_json

SIDE = 1024
WEIGHT_BYTES = 4 * SIDE * SIDE


def test_workers_and_second_loads_add_no_weights(start_daemon, tmp_path):
    daemon = start_daemon(config="limits.user.memory_mb = 16")
    weights = np.random.default_rng(1).integers(-4, 4, (SIDE, SIDE)).astype(np.float32)
    content = onnx.model(
        [onnx.node("MatMul", "x w", "y")],
        [onnx.value("x", [1, SIDE])],
        [onnx.value("y")],
        [onnx.tensor("w", weights)],
    )
    (tmp_path / "model.onnx").write_bytes(content)

    def is_right(model):
        return np.array_equal(model.run(np.ones((1, SIDE), np.float32))[0][0], weights.sum(0))

    models = [nnd.load(tmp_path / "model.onnx") for _ in range(4)]
    answers, answer = os.pipe()
    gate, opener = os.pipe()
    workers = []
    for _ in range(6):
        if (pid := os.fork()) == 0:
            right = False
            try:
                os.close(opener)
                right = is_right(models[0])
            finally:
                os.write(answer, bytes([right]))
                os.read(gate, 1)
                os._exit(0)
        workers.append(pid)
    try:
        assert [os.read(answers, 1) for _ in workers] == [b"\1"] * len(workers)
        held = sum(session["memory_bytes"] for session in nnctl_json("sessions")["sessions"])
        assert held < 3 * WEIGHT_BYTES  # As they were sent, and packed.
        assert Path(f"/proc/{daemon.process.pid}/maps").read_text().count("nnd-weights") == 1
    finally:
        for fd in (answers, answer, gate, opener):
            os.close(fd)
        for pid in workers:
            os.waitpid(pid, 0)
    del models[0]
    assert all(is_right(model) for model in models)


def weight_files(pid="self"):
    """The inodes of the weights that a process has mapped or open."""
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    inodes = {int(line.split()[4]) for line in maps if "nnd-weights" in line}
    for entry in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            if "nnd-weights" in str(entry.readlink()):
                inodes.add(entry.stat().st_ino)
    return inodes


def test_programs_that_load_one_file_hold_one_copy(daemon, tmp_path):
    def write(name, last):
        weights = np.float32([*range(4095), last])
        ports = ([onnx.value(port, [4096])] for port in "xy")
        content = onnx.model([onnx.node("Add", "x w", "y")], *ports, [onnx.tensor("w", weights)])
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    def last(model):
        return model.run(np.zeros(4096, np.float32))[0][-1]

    gc.collect()
    earlier = weight_files()
    path = write("model.onnx", 7)
    script = f"import sys; sys.path[:0] = {sys.path}; import nnd\n"
    script += f"model = nnd.load('{path}'); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", script], text=True, **pipes) as other:
        other.stdout.readline()
        models = [nnd.load(path), nnd.load(path)]
        shared = weight_files(other.pid)
        assert len(shared) == 1
        assert weight_files() - earlier == weight_files(daemon.process.pid) == shared
        other.communicate("\n", timeout=60)

    daemon.kill()
    daemon.start()
    if (pid := os.fork()) == 0:
        right = False
        try:
            right = last(models[1]) == 7
        finally:
            os._exit(not right)
    assert os.waitpid(pid, 0)[1] == 0
    assert [last(model) for model in models] == [7, 7]
    assert weight_files() - earlier == weight_files(daemon.process.pid) == shared

    different = nnd.load(write("different.onnx", 8))
    assert last(different) == 8
    assert len(weight_files() - earlier) == 2
