"""What nnctl, grpcurl and Prometheus show of a daemon at work."""

import contextlib
import json
import re
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

import nnd
import numpy as np
import pytest
from harness import BUILD, ROOT, grpcurl_path, nnctl, nnctl_json, run, wait_until

DIGITS = ROOT / "examples/digits/digits.tflite"
SEVEN = ROOT / "examples/digits/seven.png"


@pytest.fixture
def client(daemon):
    """A program that runs the bundled model until the test ends."""
    command = [BUILD / "bin/nnctl", "bench", DIGITS, "--runs", "10000000"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: daemon.device("nnd-cpu")["executions"])
            yield process
        finally:
            process.kill()


def test_sessions_and_compilations_show_a_client(client):
    (session,) = (entry for entry in nnctl_json("sessions")["sessions"] if entry["compilations"])
    assert session["pid"] == client.pid
    assert session["memory_bytes"] > 0
    assert [usage["device"] for usage in session["usage"]] == ["nnd-cpu"]
    (compilation,) = nnctl_json("compilations")["compilations"]
    assert compilation["session"] == session["id"]
    assert [step["device"] for step in compilation["plans"][0]["steps"]] == ["nnd-cpu"]
    assert re.search(rf"{client.pid} +nnctl", nnctl("sessions").stdout)
    assert "nnd-cpu (" in nnctl("compilations").stdout


def test_top_shows_rates_and_latency(client):
    (row,) = (row for row in nnctl_json("top", "--interval-ms", 500) if row["pid"] == client.pid)
    assert row["device"] == "nnd-cpu"
    assert row["executions_per_second"] > 0
    assert row["latency_us"] > row["queue_wait_us"] >= 0
    assert nnctl("top", "--count", 2, "--interval-ms", 10).stdout.count("nnd-cpu") == 2


def test_a_trace_nests_kernels_in_steps_in_calls(client, tmp_path):
    nnctl("trace", "--duration-ms", 300, "--output", tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = [event for event in events if event["ph"] == "X" and event["pid"] == client.pid]
    first_call = next(index for index, span in enumerate(spans) if span["cat"] == "call")
    kernel, step, call = (
        next(span for span in spans[first_call + 1 :] if span["cat"] == category)
        for category in ("kernel", "step", "call")
    )
    assert call["ts"] <= step["ts"] <= kernel["ts"]
    assert call["dur"] >= step["dur"] >= kernel["dur"]
    assert step["name"] == "nnd-cpu"


def test_events_list_errors_as_text(daemon):
    nnctl("run", DIGITS, SEVEN, "--device", "no\x1b[2Jsuch", check=False)
    (event,) = nnctl_json("events")["events"]
    assert (event["kind"], event["subject"]) == ("error", "Compile")
    assert "there is no device" in event["message"]
    assert "\x1b" not in nnctl("events").stdout + daemon.log()


def test_the_log_level_can_be_set(daemon):
    nnctl("log-level", "error")
    assert nnctl_json("status")["log_level"] == "error"
    nnctl("run", DIGITS, SEVEN, "--device", "missing", check=False)
    assert "missing" not in daemon.log()


def test_without_telemetry_nothing_is_kept(start_daemon):
    start_daemon(config="daemon.telemetry = false")
    nnctl("run", DIGITS, SEVEN, "--device", "missing", check=False)
    assert nnctl_json("events")["events"] == []


def test_every_grpcurl_line_of_the_manual_works(daemon, client):
    text = "".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    lines = re.findall(r"(?m)^ *grpcurl (.*/run/nnd/nnd\.sock.*)$", text)
    assert len(lines) >= 8
    for line in lines:
        command = f"{grpcurl_path()} {line.replace('/run/nnd', str(daemon.directory))}"
        assert run("sh", "-c", command).stdout


def tcp_sockets(pid):
    table = "".join(path.read_text() for path in Path("/proc/net").glob("tcp*"))
    links = [str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir()]
    return [link for link in links if link.startswith("socket:") and f" {link[8:-1]} " in table]


def test_metrics_are_served_only_where_configured(start_daemon):
    assert not tcp_sockets(start_daemon().process.pid)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    daemon = start_daemon(config=f"daemon.metrics_address = '{address}'")
    assert tcp_sockets(daemon.process.pid)
    nnctl("run", DIGITS, SEVEN)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"http://{address}/metrics") as reply:
        text = reply.read().decode()
    assert 'nnd_executions_total{device="nnd-cpu"} 1\n' in text
    assert 'nnd_execution_seconds_bucket{device="nnd-cpu",le="+Inf"} 1\n' in text
    manual = (ROOT / "docs/operating.md").read_text()
    assert all(f"`{name}`" in manual for name in re.findall(r"# TYPE (nnd_\w+)", text))


def doctor():
    done = nnctl("doctor", "--json", check=False)
    faults = [entry for entry in json.loads(done.stdout) if entry["result"] == "fault"]
    assert done.returncode == bool(faults)
    return " ".join(f"{fault['subject']}: {fault['finding']} {fault['advice']}" for fault in faults)


def test_doctor_finds_a_missing_stopped_or_dead_daemon(daemon, tmp_path, monkeypatch):
    assert not doctor()
    daemon.process.send_signal(signal.SIGSTOP)
    assert "stopped or stuck" in doctor()
    daemon.kill()
    assert "has died" in doctor()
    monkeypatch.setenv("NND_RUNTIME_DIR", str(tmp_path))
    assert "Start one" in doctor()


def test_doctor_runs_a_model(daemon):
    (model,) = (entry for entry in nnctl_json("doctor") if entry["subject"] == "model")
    assert model["result"] == "ok"
    assert daemon.device("nnd-cpu")["executions"] == 1


def test_doctor_finds_a_daemon_that_answers_but_cannot_run_a_model(start_daemon):
    start_daemon(config="limits.session.descriptors = 1")
    assert re.search("model: .* fails: .*limits.session.descriptors", doctor())


def test_doctor_finds_a_dead_driver(daemon):
    driver = daemon.start_driver("npu")
    assert not doctor()
    driver.kill()
    wait_until(lambda: "npu: the driver has gone" in doctor())
    daemon.kill()
    daemon.start()
    assert "npu: a dead driver has left" in doctor()


def test_doctor_does_not_blame_a_driver_that_was_stopped(daemon):
    daemon.start_driver("npu").terminate()
    wait_until(lambda: daemon.device("npu")["state"] == "gone")
    assert not doctor()


@pytest.mark.parametrize("in_the_way", ["cache", "cache/compilations"])
def test_doctor_finds_a_cache_that_cannot_be_written(start_daemon, tmp_path, in_the_way):
    (tmp_path / in_the_way).parent.mkdir(exist_ok=True)
    (tmp_path / in_the_way).write_text("a file")
    daemon = start_daemon("--cache-dir", tmp_path / "cache")
    assert re.match(rf"cache: .*{tmp_path / in_the_way}: Not a directory", doctor())
    assert "Not a directory" in daemon.log()
    (tmp_path / in_the_way).unlink()
    assert not doctor()


@pytest.mark.parametrize("devices", [None, ["npu"]], ids=["placed", "named"])
def test_a_dead_driver_is_not_logged_for_every_run(start_daemon, devices):
    daemon = start_daemon("--placement", "declared")
    driver = daemon.start_driver("npu")
    model = nnd.load(DIGITS, devices=devices)
    driver.kill()
    wait_until(lambda: "is gone" in daemon.log())
    before = daemon.log().count("\n")
    for _ in range(200):
        with contextlib.suppress(nnd.Error):
            model.run([np.zeros((1, 8, 8, 1), np.float32)])
    assert daemon.log().count("\n") - before == 1
    assert len(nnctl_json("events")["events"]) == 200
