"""nnd-serve as a real process, and small models for it."""

import http.client
import json
import re
import subprocess
import threading
from contextlib import contextmanager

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


class Server:
    """nnd-serve on loopback ports of its own choosing."""

    def __init__(self, daemon, models, *flags):
        self._log = daemon.directory / "serve.log"
        command = [BUILD / "bin/nnd-serve", "--models", models, *map(str, flags)]
        command += ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, env=daemon.env, stderr=log)
        wait_until(lambda: "HTTP is on port" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        self.grpc, self.http = (
            f"127.0.0.1:{port}" for port in re.findall(r"port (\d+)", self.log())
        )
        if "--tls-cert" not in flags:
            wait_until(lambda: self.request("/v2/health/ready")[0] == 200)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()

    def log(self):
        return self._log.read_text()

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
