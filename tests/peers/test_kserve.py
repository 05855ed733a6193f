"""nnd-serve with Triton's own clients, and behind nginx."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import grpc
import numpy as np
import pytest
import tritonclient.grpc
import tritonclient.http
from gevent import ssl
from harness import ROOT, TOOLS, run, wait_until
from serving import Server, counting_model, load, scaling_model, stopped
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

X = np.arange(6, dtype=np.float32).reshape(2, 3)
transports = pytest.mark.parametrize("name", ["grpc", "http"])


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_grpc_proxy", "127.0.0.1,localhost")


@pytest.fixture
def models(tmp_path):
    (tmp_path / "scale.onnx").write_bytes(scaling_model(2))
    (tmp_path / "count.onnx").write_bytes(counting_model())
    shutil.copy(ROOT / "examples/digits/digits.tflite", tmp_path)
    return tmp_path


@pytest.fixture
def server(daemon, models):
    with Server(daemon, models) as running:
        yield running


class Client:
    def __init__(self, name, address, **options):
        self.api = getattr(tritonclient, name)
        self.triton = self.api.InferenceServerClient(address, **options)

    def infer(self, array, model="scale", name="x", **options):
        tensor = self.api.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
        tensor.set_data_from_numpy(array)
        return self.triton.infer(model, [tensor], **options)

    def check(self, array=X):
        np.testing.assert_array_equal(self.infer(array).as_numpy("y"), array * 2)


@transports
def test_the_whole_protocol(daemon, server, name):
    client = Client(name, getattr(server, name))
    triton, as_json = client.triton, {"as_json": True} if name == "grpc" else {}
    assert triton.is_server_live()
    assert triton.is_server_ready()
    assert triton.is_model_ready("digits")
    assert not triton.is_model_ready("missing")
    assert triton.get_server_metadata(**as_json)["name"] == "nnd-serve"
    (tensor,) = triton.get_model_metadata("scale", **as_json)["inputs"]
    assert (tensor["datatype"], [int(dim) for dim in tensor["shape"]]) == ("FP32", [-1, 3])
    config = triton.get_model_config("scale", **as_json)
    assert config.get("config", config)["output"][1]["data_type"] == "TYPE_FP32"

    client.check()
    client.check(np.ones((1_000_000, 3), np.float32))
    result = client.infer(X, outputs=[client.api.InferRequestedOutput("z")], priority=1)
    np.testing.assert_array_equal(result.as_numpy("z"), X + 2)
    assert result.as_numpy("y") is None
    assert daemon.device("nnd-cpu")["executions"] >= 3


@transports
def test_errors_have_the_protocols_codes(server, name):
    client = Client(name, getattr(server, name))
    short = client.api.InferInput("x", [2, 3], "FP32").set_data_from_numpy(X).set_shape([3, 3])
    endless = np.array(10**12)
    for call, status, cause in [
        (lambda: client.infer(X, "missing"), "NOT_FOUND|404", "no model 'missing'"),
        (lambda: client.infer(X, name="w"), "INVALID_ARGUMENT|400", "no input 'w'"),
        (lambda: client.infer(X.T), "INVALID_ARGUMENT|400", "shape [3, 2], expected [?, 3]"),
        (lambda: client.infer(X.astype(int)), "INVALID_ARGUMENT|400", "INT64, expected FP32"),
        (lambda: client.triton.infer("scale", [short]), "INVALID_ARGUMENT|400", "24 bytes"),
        (lambda: client.infer(endless, "count", "n", timeout=9000), "DEADLINE|504", "deadline"),
    ]:
        with pytest.raises(InferenceServerException, match=re.escape(cause)) as caught:
            call()
        assert re.search(status, caught.value.status())


def test_grpc_takes_typed_contents(server):
    request = tritonclient.grpc.service_pb2.ModelInferRequest(model_name="scale")
    request.inputs.add(name="x", datatype="FP32", shape=X.shape).contents.fp32_contents.extend(
        X.flat
    )
    with grpc.insecure_channel(server.grpc) as channel:
        stub = tritonclient.grpc.service_pb2_grpc.GRPCInferenceServiceStub(channel)
        reply = stub.ModelInfer(request)
    assert reply.raw_output_contents[0] == (X * 2).tobytes()


@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_http_compresses_both_ways(server, coding):
    client, array = Client("http", server.http), np.ones((1000, 3), np.float32)
    options = {"request_compression_algorithm": coding, "response_compression_algorithm": coding}
    for binary in (True, False):
        outputs = [client.api.InferRequestedOutput("y", binary_data=binary)]
        result = client.infer(array, outputs=outputs, **options)
        np.testing.assert_array_equal(result.as_numpy("y"), array * 2)


def test_grpc_reports_a_stuck_daemon_and_a_broken_model(daemon, models):
    (models / "broken.onnx").write_bytes(b"\0")
    with Server(daemon, models, ready=False) as server:
        client = Client("grpc", server.grpc)
        wait_until(lambda: client.triton.is_model_ready("scale"))
        assert not client.triton.is_server_ready()
        (models / "broken.onnx").unlink()
        wait_until(client.triton.is_server_ready)
        with stopped(daemon):
            assert not client.triton.is_server_ready(client_timeout=10)
            # This priority has yet to be compiled.
            with pytest.raises(InferenceServerException, match="the deadline has passed"):
                client.infer(X, priority=3, timeout=50_000, client_timeout=10)
        wait_until(client.triton.is_server_ready)


def test_tls(daemon, models):
    key, certificate = models / "key.pem", models / "certificate.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext".split()
    run(*make, "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    with Server(daemon, models, "--tls-cert", certificate, "--tls-key", key, ready=False) as server:
        secure = Client("grpc", server.grpc, ssl=True, root_certificates=str(certificate))
        wait_until(secure.triton.is_server_ready)
        secure.check()
        options = {"ssl_context_factory": ssl.create_default_context}
        options["ssl_options"] = {"ca_certs": str(certificate)}
        Client("http", server.http, ssl=True, **options).check()
        with pytest.raises(InferenceServerException):
            Client("grpc", server.grpc).check()


@transports
def test_perf_analyzer(daemon, server, name):
    folder = TOOLS / "apart-perf-analyzer"
    env = {**os.environ, "LD_LIBRARY_PATH": str(folder / "nvidia/cuda_runtime/lib")}
    command = [
        folder / "bin/perf_analyzer",
        "-m",
        "digits",
        "-i",
        name,
        "-u",
        getattr(server, name),
    ]
    done = run(*command, "-p", 500, "-s", 999, "--percentile", 50, env=env)
    summary = re.search(r"throughput: ([\d.]+) infer/sec, latency \d+ usec", done.stdout)
    print(name, summary[0])
    assert daemon.device("nnd-cpu")["executions"] >= float(summary[1]) / 2 > 0


def test_the_manuals_example(daemon, server):
    manual = (ROOT / "docs/integrations.md").read_text()
    (example,) = re.findall(r"```python\n([^`]*tritonclient[^`]*)```", manual)
    done = run(sys.executable, "-c", example.replace("127.0.0.1:8001", server.grpc), cwd=ROOT)
    assert done.stdout == "7\n"
    assert daemon.device("nnd-cpu")["executions"] == 1


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@contextmanager
def nginx(folder, servers):
    """Runs the shipped configuration, with only its addresses changed."""
    front = {"http": free_address(), "grpc": free_address()}
    text = (ROOT / "deploy/nginx.conf").read_text()
    text = text.replace("127.0.0.1:9000", front["http"]).replace("127.0.0.1:9001", front["grpc"])
    for number, server in enumerate(servers, 1):
        text = text.replace(f"192.0.2.{number}:8000", server.http)
        text = text.replace(f"192.0.2.{number}:8001", server.grpc)
    assert "192.0.2." not in text
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    paths = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
    alone = "daemon off; master_process off; pid pid; events {}"
    (folder / "nginx.conf").write_text(f"{alone} http {{access_log off; {paths}\n{text}}}")
    command = ["/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: (folder / "pid").exists() or process.poll() is not None)
            yield front
        finally:
            process.kill()


def test_nginx_loses_no_request_when_a_machine_stops(start_daemon, models, tmp_path_factory):
    def caller(name, array):
        clients = []

        def call():
            # The HTTP client belongs to the thread that made it.
            clients[:] = clients or [Client(name, front[name])]
            clients[0].check(array)

        return call

    def executions(daemon):
        return daemon.device("nnd-cpu")["executions"]

    daemons = [start_daemon(), start_daemon()]
    with ExitStack() as stack:
        doomed = Server(daemons[0], models)
        stack.callback(doomed.process.kill)
        servers = [doomed, stack.enter_context(Server(daemons[1], models))]
        front = stack.enter_context(nginx(tmp_path_factory.mktemp("nginx"), servers))
        # The large ones exceed nginx's default buffer for a body.
        arrays = [X, np.ones((5_000, 3), np.float32), np.ones((50_000, 3), np.float32)]
        with load(*(caller(name, array) for name in front for array in arrays)) as done:
            wait_until(lambda: min(map(executions, daemons)) > 100)
            doomed.process.terminate()
            assert doomed.process.wait(60) == 0
            daemons[0].kill()
            before = len(done)
            wait_until(lambda: len(done) > before + 200)
