"""Programs of one user that hold the same model."""

import os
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
