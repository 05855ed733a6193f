"""nnd-serve as a real process, and small models for it."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx_files as onnx
from harness import BUILD, wait_until


def scaling_model(factor):
    """y = x * factor and z = x + factor, for rows of 3 floats."""
    return onnx.model(
        [onnx.node("Mul", "x k", "y"), onnx.node("Add", "x k", "z")],
        [onnx.value("x", ["rows", 3])],
        [onnx.value("y", ["rows", 3]), onnx.value("z", ["rows", 3])],
        [onnx.tensor("k", np.float32([factor]))],
    )


def counting_model():
    """Counts to n, slowly."""
    body = onnx.graph(
        [onnx.node("Identity", "go", "again"), onnx.node("Add", "sum one", "next")],
        [onnx.value("i", [], "int64"), onnx.value("go", [], "bool"), onnx.value("sum", [1])],
        [onnx.value("again", [], "bool"), onnx.value("next", [1])],
    )
    return onnx.model(
        [onnx.node("Loop", "n _ one", "total", body=body)],
        [onnx.value("n", [], "int64")],
        [onnx.value("total", [1])],
        [onnx.tensor("one", np.float32([1]))],
    )


def identity_model(dtype="float32"):
    """y = x, for a list of any length."""
    ports = ([onnx.value(name, ["length"], dtype)] for name in "xy")
    return onnx.model([onnx.node("Identity", "x", "y")], *ports)


def tensor(data, datatype="FP32"):
    """A request for `identity_model`."""
    return {"inputs": [{"name": "x", "datatype": datatype, "shape": [len(data)], "data": data}]}


def counting(n, **parameters):
    """A request for `counting_model`."""
    inputs = [{"name": "n", "datatype": "INT64", "shape": [], "data": [n]}]
    return {"inputs": inputs, "parameters": parameters}


def post(model, request):
    """An inference as it goes over the wire."""
    body = json.dumps(request)
    head = f"POST /v2/models/{model}/infer HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n"
    return (head + body).encode()


def read_reply(connection):
    """The status, the headers and the body of the only reply on its way to a bare socket."""
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply.status, reply.headers, reply.read()


@contextmanager
def stopped(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    try:
        yield
    finally:
        daemon.process.send_signal(signal.SIGCONT)


class Server:
    """nnd-serve on loopback ports of its own choosing. `descriptors` is its limit, as SOFT:HARD."""

    def __init__(self, daemon, models, *flags, ready=True, descriptors=None):
        self._log = daemon.directory / "serve.log"
        command = [BUILD / "bin/nnd-serve", "--models", models, *map(str, flags)]
        command += ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        if descriptors:
            command = ["prlimit", f"--nofile={descriptors}", *command]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, env=daemon.env, stderr=log)
        wait_until(lambda: "HTTP is on port" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.grpc, self.http = (
            f"127.0.0.1:{port}" for port in re.findall(r"port (\d+)", self.log())
        )
        if ready:
            wait_until(self.ready)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()

    def log(self):
        return self._log.read_text()

    def ready(self):
        return self.request("/v2/health/ready")[0] == 200

    def running(self):
        return int(re.search(r"^nnd_serve_requests_running (\d+)", self.metrics(), re.M)[1])

    def metrics(self):
        return self.request("/metrics")[1]

    def megabytes(self, field):
        """A figure of its memory in /proc, such as VmRSS."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+)", status)[1]) / 1024

    def connect(self, sent=b""):
        """A bare socket to its HTTP port."""
        host, port = self.http.split(":")
        connection = socket.create_connection((host, int(port)), timeout=60)
        connection.sendall(sent)
        return connection

    def request(self, path, body=None, headers=None):
        """Returns the status and the body, parsed if it is JSON."""
        connection = http.client.HTTPConnection(self.http, timeout=60)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, headers or {})
        reply = connection.getresponse()
        text = reply.read()
        connection.close()
        return reply.status, json.loads(text) if text.startswith(b"{") else text.decode()


@contextmanager
def load(*calls):
    """Repeats each call on a thread of its own, and fails if any raises. Gives their results."""
    results, errors = [], []
    stop = threading.Event()

    def repeat(call):
        try:
            while not stop.is_set():
                results.append(call())
        except Exception as error:
            errors.append(error)

    threads = [threading.Thread(target=repeat, args=[call]) for call in calls]
    for thread in threads:
        thread.start()
    try:
        yield results
    finally:
        stop.set()
        for thread in threads:
            thread.join()
        assert not errors, list(map(str, errors))
