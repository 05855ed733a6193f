"""Nobody waits for ever for a daemon or a driver that is stuck, or for work that nobody wants."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import nnd
import numpy as np
import onnx_files as onnx
import pytest
from harness import grpcurl_path, wait_until
from serving import Server, counting, counting_model, post, stopped

WIDE = 1 << 16


def doubling_model(length=WIDE):
    ports = ([onnx.value(name, [length])] for name in "xy")
    return onnx.model([onnx.node("Add", "x x", "y")], *ports)


def written(directory, name, content):
    directory.mkdir(exist_ok=True)
    (directory / f"{name}.onnx").write_bytes(content)
    return directory / f"{name}.onnx"


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / 100


def wait_until_busy(process):
    before = cpu_seconds(process)
    wait_until(lambda: cpu_seconds(process) > before + 0.1)


def wait_until_idle(process):
    def rests():
        before = cpu_seconds(process)
        time.sleep(0.2)
        return cpu_seconds(process) - before < 0.02

    wait_until(rests, seconds=10)


@contextmanager
def program(*command, **options):
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def python(script, *arguments, **options):
    return program(
        sys.executable,
        "-c",
        f"import sys; sys.path[:0] = {sys.path}\n{script}",
        *arguments,
        **options,
    )


INTERRUPTED = """
import os, signal, threading, nnd, numpy as np
path, call, name = sys.argv[1:]
def ring(*_):
    raise TimeoutError
signal.signal(signal.SIGALRM, ring)
signal.signal(signal.SIGINT, signal.default_int_handler)
x = np.ones(1 << 16, np.float32)
if call != "connect":
    model = nnd.load(path)
    model.run(x)
print(flush=True)
input()
threading.Timer(0.1, os.kill, [os.getpid(), getattr(signal, name)]).start()
try:
    model.run(x) if call == "run" else nnd.load(path)
except (KeyboardInterrupt, TimeoutError) as error:
    print(type(error).__name__, flush=True)
input()
model = model if call == "run" else nnd.load(path)
assert (model.run(3 * x)[0] == 6).all()
"""


@pytest.mark.parametrize("call", ["run", "load", "connect"])
@pytest.mark.parametrize(
    "name,error", [("SIGINT", "KeyboardInterrupt"), ("SIGALRM", "TimeoutError")]
)
def test_a_signal_ends_a_wait_for_a_stopped_daemon(daemon, tmp_path, call, name, error):
    path = written(tmp_path, "model", doubling_model())
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with ThreadPoolExecutor() as reader, python(INTERRUPTED, path, call, name, **pipes) as client:
        assert client.stdout.readline() == "\n"
        with stopped(daemon):
            print(file=client.stdin, flush=True)
            assert reader.submit(client.stdout.readline).result(10) == f"{error}\n"
        print(file=client.stdin, flush=True)
        assert client.wait(60) == 0


def test_a_hung_driver_costs_no_answer_however_large(start_daemon, tmp_path):
    daemon = start_daemon("--placement", "declared", "--driver-timeout-ms", 500)
    daemon.start_driver("npu", "--fail", "hang", "--fail-after", 1)
    model = nnd.load(written(tmp_path, "model", doubling_model()))
    for value in range(4):
        assert (model.run(np.full(WIDE, value, np.float32))[0] == 2 * value).all()
    npu = daemon.device("npu")
    assert npu["executions"] >= 1 and npu["fallbacks"] >= 1


def test_a_departed_clients_compilation_stops_on_the_cpu(daemon, tmp_path):
    # Sorts of constants, which are folded while compiling.
    nodes = [onnx.node("Sin", "ramp", "m0")]
    for i in range(20):
        nodes += [onnx.node("TopK", f"m{i} k", f"m{i + 1} i{i}", largest=i % 2)]
    nodes += [onnx.node("Add", "x m20", "y")]
    count = 2_000_000
    constants = [
        onnx.tensor("ramp", np.arange(count, dtype=np.float32)),
        onnx.tensor("k", np.int64([count])),
    ]
    content = onnx.model(nodes, [onnx.value("x", [1])], [onnx.value("y", [count])], constants)
    with python("import nnd; nnd.load(sys.argv[1])", written(tmp_path, "slow", content)) as client:
        wait_until_busy(daemon.process)
        assert client.poll() is None
    before = cpu_seconds(daemon.process)
    wait_until_idle(daemon.process)
    assert cpu_seconds(daemon.process) - before < 0.3


@pytest.mark.parametrize("fault", ["slow", "stopped"])
def test_a_departed_clients_compilation_stops_waiting_for_a_driver(daemon, tmp_path, fault):
    driver = daemon.start_driver("npu", "--compile-ms", 25000)
    if fault == "stopped":
        driver.send_signal(signal.SIGSTOP)
    side = 256
    weights = onnx.tensor("w", np.ones(side, np.float32))
    ports = ([onnx.value(name, [side])] for name in "xy")
    path = written(tmp_path, "model", onnx.model([onnx.node("Add", "x w", "y")], *ports, [weights]))
    maps = Path(f"/proc/{daemon.process.pid}/maps")
    with python("import nnd; nnd.load(sys.argv[1], devices=['npu'])", path) as client:
        wait_until(lambda: "nnd-weights" in maps.read_text())
        with pytest.raises(subprocess.TimeoutExpired):
            client.wait(0.3)
    wait_until(lambda: "nnd-weights" not in maps.read_text(), seconds=10)
    assert daemon.device("npu")["state"] == "ready"


@pytest.fixture
def server(daemon, tmp_path):
    written(tmp_path / "models", "count", counting_model())
    with Server(daemon, tmp_path / "models") as running:
        yield running


def grpc_count(server, n, *flags):
    inputs = [{"name": "n", "datatype": "INT64", "contents": {"int64_contents": [n]}}]
    request = json.dumps({"model_name": "count", "inputs": inputs})
    method = "inference.GRPCInferenceService/ModelInfer"
    command = [grpcurl_path(), "-plaintext", *flags, "-d", request, server.grpc, method]
    return program(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


@pytest.mark.parametrize("protocol", ["http", "grpc"])
def test_a_caller_that_hangs_up_cancels_an_endless_loop(daemon, server, protocol):
    endless = 10**12
    with (
        server.connect(post("count", counting(endless)))
        if protocol == "http"
        else grpc_count(server, endless)
    ):
        wait_until(lambda: server.running() == 1)
        wait_until_busy(daemon.process)
    wait_until(lambda: server.running() == 0, seconds=10)
    wait_until_idle(daemon.process)
    assert server.request("/v2/models/count/infer", counting(3))[1]["outputs"][0]["data"] == [4]


def test_grpcs_timeout_is_kept_while_the_daemon_is_stopped(daemon, server):
    with stopped(daemon), grpc_count(server, 3, "-max-time", 1) as call:
        wait_until(lambda: server.running() == 1)
        assert "DeadlineExceeded" in call.communicate(timeout=10)[0]
        wait_until(lambda: server.running() == 0, seconds=10)
    assert server.request("/v2/models/count/infer", counting(3))[0] == 200
