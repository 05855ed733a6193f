"""nnd-serve's REST side, with nothing but an HTTP client."""

import gzip
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import BUILD, nnctl_json, run, wait_until
from serving import Server, counting, counting_model, load, post, scaling_model, stopped

X = {"name": "x", "datatype": "FP32", "shape": [1, 3], "data": [1, 2, 3]}
INFER = "/v2/models/scale/infer"


@pytest.fixture
def models(tmp_path):
    (tmp_path / "scale.onnx").write_bytes(scaling_model(2))
    (tmp_path / "count.ONNX").write_bytes(counting_model())
    return tmp_path


@pytest.fixture
def server(daemon, models):
    with Server(daemon, models, "--max-request-mb", 1) as running:
        yield running


def factor(server):
    status, reply = server.request(INFER, {"inputs": [X]})
    assert status == 200, reply
    return reply["outputs"][0]["data"][0]


def count(server, n, **parameters):
    return server.request("/v2/models/count/infer", counting(n, **parameters))


def test_metadata_and_inference(daemon, server):
    assert server.request("/v2/health/live") == (200, {"live": True})
    assert server.request("/v2")[1]["name"] == "nnd-serve"
    assert server.request("/v2/models/scale/versions/1/ready")[0] == 200
    assert server.request("/v2/models/scale/versions/2")[0] == 404
    metadata = server.request("/v2/models/scale")[1]
    assert metadata["inputs"] == [{"name": "x", "datatype": "FP32", "shape": [-1, 3]}]
    nested = {**X, "shape": [2, 3], "data": [[1, 2, 3], [4, 5, 6.5]]}
    reply = server.request(INFER, {"id": "a", "inputs": [nested], "outputs": [{"name": "z"}]})[1]
    assert reply["id"] == "a"
    assert reply["outputs"] == [{**X, "name": "z", "shape": [2, 3], "data": [3, 4, 5, 6, 7, 8.5]}]
    assert daemon.device("nnd-cpu")["executions"] == 1
    assert 'nnd_serve_requests_total{model="scale",result="OK"} 1' in server.request("/metrics")[1]


def test_bad_requests_name_their_cause(server):
    for body, cause in [
        ({"inputs": [{**X, "name": "w"}]}, "no input 'w'; it has 'x'"),
        ({"inputs": [{**X, "datatype": "INT32"}]}, "INT32, expected FP32"),
        ({"inputs": [{**X, "datatype": "BYTES"}]}, "BYTES"),
        ({"inputs": [{**X, "datatype": "UINT8", "data": [256]}]}, "256 is not a value of UINT8"),
        ({"inputs": [{**X, "shape": [3]}]}, "shape [3], expected [?, 3]"),
        ({"inputs": [{**X, "shape": [-1, 3]}]}, "negative"),
        ({"inputs": [{**X, "shape": [2**30, 3]}]}, "12 bytes (3 elements), expected"),
        ({"inputs": [{**X, "data": ["1"]}]}, "expected numbers"),
        ({"inputs": [{**X, "parameters": {"binary_data_size": 12}}]}, "only 0 bytes follow"),
        ({"inputs": [X, X]}, "twice"),
        ({"inputs": []}, "'x' is missing"),
        ({"inputs": [X], "outputs": [{"name": "w"}]}, "no output 'w'"),
        ({"inputs": [X], "parameters": {"timeout": -1}}, "'timeout'"),
        (b"\xff{", "not JSON"),
        (b'{"inputs": []} {', "not JSON: extra data at byte 15"),
        (b"[" * 400_000 + b"]" * 400_000, "no list of 'inputs'"),
        (b'{"more":' + b"[" * 400_000, "nests more than 64 deep"),
        (b'{"inputs": [{"data":' + b"[" * 11, "'data' nests more than 10 deep"),
        ({"inputs": [{**X, "shape": [1] * 11}]}, "more than 10 dimensions"),
        ({"inputs": [{**X, "shape": [1.5]}]}, "not a list of whole numbers"),
        ({"inputs": [{**X, "data": [0] * 4}]}, "4 elements, expected 3"),
        ({"inputs": [{**X, "data": None}]}, "no 'data'"),
        ({"inputs": [{**X, "name": "x" * 70_000}]}, "longer than 65536 bytes"),
        ({"inputs": [X], "outputs": [{"name": "y"}] * 20_000}, "more than 16384 outputs"),
        ({"inputs": [X], "outputs": [{}]}, "no 'name'"),
        ({"inputs": [1]}, "expected objects"),
    ]:
        status, reply = server.request(INFER, body)
        assert status == 400, cause
        assert cause in reply["error"]
    assert server.request("/v2/models/no/infer", {"inputs": [X]})[0] == 404
    assert server.request("/v3")[0] == 404
    assert factor(server) == 2


def test_the_size_limit_applies_after_decompression(server):
    spaces = b" " * 2**21
    for body, headers in [(spaces, {}), (gzip.compress(spaces), {"Content-Encoding": "gzip"})]:
        status, reply = server.request(INFER, body, headers)
        assert status == 413
        assert "--max-request-mb" in reply["error"]


def test_timeout_and_priority(server):
    assert count(server, 10**12, timeout=20_000)[0] == 504
    for priority in (1, 3):
        assert count(server, 4, priority=priority)[1]["outputs"][0]["data"] == [5]
    assert len(nnctl_json("compilations")["compilations"]) == 4


def test_files_come_change_and_go_without_a_failed_request(server, models):
    with load(lambda: factor(server)) as factors:
        (models / "scale.onnx").write_bytes(scaling_model(3))
        wait_until(lambda: 3 in factors)
        (models / "scale.onnx").write_bytes(scaling_model(4)[:-9])
        (models / "broken.tflite").write_bytes(b"\0" * 99)
        (models / "new.onnx").write_bytes(scaling_model(5))
        (models / "count.ONNX").unlink()
        wait_until(lambda: server.request("/v2/models/new")[0] == 200)
        wait_until(lambda: server.request("/v2/models/count")[0] == 404)
        wait_until(lambda: "its last version stays" in server.log())
        assert "did not load" in server.request("/v2/models/broken")[1]["error"]
    assert factor(server) == 3
    assert server.ready()


@pytest.mark.parametrize("fault", ["bytes", "link"])
@pytest.mark.parametrize("cure", ["repair", "remove"])
def test_it_is_ready_once_its_first_models_have_loaded(daemon, models, fault, cure):
    broken = models / "broken.onnx"
    broken.write_bytes(b"\0") if fault == "bytes" else broken.symlink_to("nowhere")
    with Server(daemon, models, ready=False) as server:
        wait_until(lambda: server.request("/v2/models/scale/ready")[0] == 200)
        status, reply = server.request("/v2/health/ready")
        assert (status, "'broken' did not load" in reply["error"]) == (503, True)
        assert factor(server) == 2
        (models / "later.onnx").write_bytes(b"\0")
        wait_until(lambda: "cannot load later" in server.log())
        broken.write_bytes(scaling_model(1)) if cure == "repair" else broken.unlink()
        wait_until(server.ready)


def test_a_stuck_daemon_holds_up_no_timeout_and_no_probe(daemon, server):
    assert factor(server) == 2
    with stopped(daemon):
        start = time.monotonic()
        for priority in (0, 0, 3):
            assert count(server, 1, timeout=50_000, priority=priority)[0] == 504
        status, reply = server.request("/v2/health/ready")
        assert (status, "the daemon did not answer" in reply["error"]) == (503, True)
        assert server.request("/v2/health/live")[0] == 200
        assert time.monotonic() - start < 10
    wait_until(server.ready)
    assert count(server, 4, priority=3)[1]["outputs"][0]["data"] == [5]


def test_waiting_work_is_dropped_when_its_caller_hangs_up(daemon, models):
    with Server(daemon, models, "--max-requests", 1) as server, ThreadPoolExecutor() as pool:
        with stopped(daemon):
            held = pool.submit(factor, server)
            wait_until(server.running)
            server.connect(post("count", counting(1))).close()
            wait_until(lambda: '{model="count",result="CANCELLED"} 1' in server.metrics())
        assert held.result() == 2
        assert daemon.device("nnd-cpu")["executions"] == 1


def test_it_is_not_ready_without_the_daemon_and_outlives_it(daemon, server):
    daemon.kill()
    assert server.request("/v2/health/ready")[0] == 503
    assert server.request(INFER, {"inputs": [X]})[0] == 503
    daemon.start()
    assert factor(server) == 2


def test_requests_past_the_limit_are_refused_and_begun_ones_drain(daemon, models):
    with Server(daemon, models, "--max-requests", 1) as server, ThreadPoolExecutor() as pool:
        with stopped(daemon):
            held = pool.submit(factor, server)
            wait_until(server.running)
            status, reply = server.request(INFER, {"inputs": [X]})
            assert status == 503
            assert "--max-requests" in reply["error"]
            assert 'result="RESOURCE_EXHAUSTED_TRANSIENT"} 1' in server.metrics()
            server.process.terminate()
            wait_until(lambda: "draining" in server.log())
        assert held.result() == 2


def test_a_port_in_use_is_reported(server, models):
    for flags in (["--http", server.http, "--grpc", ""], ["--grpc", server.grpc, "--http", ""]):
        done = run(BUILD / "bin/nnd-serve", "--models", models, *flags, check=False)
        assert done.returncode == 1
        assert "cannot serve" in done.stderr


@pytest.mark.parametrize("flag", ["--grpc", "--http"])
@pytest.mark.parametrize("address", ["8000", "localhost", ":8000", "localhost:70000", "::1"])
def test_an_address_needs_a_host_and_a_port(models, flag, address):
    done = run(BUILD / "bin/nnd-serve", "--models", models, flag, address, check=False)
    assert (done.returncode, f"{flag}: expected HOST:PORT" in done.stderr) == (2, True)


def test_a_model_waits_for_its_device_and_asks_ever_less_often(daemon, models):
    (models / "count.ONNX").unlink()
    with Server(daemon, models, "--device", "late", ready=False) as server:
        assert server.request(INFER, {"inputs": [X]})[0] == 503
        wait_until(lambda: len(nnctl_json("events")["events"]) >= 3)
        times = [int(event["unix_ms"]) for event in nnctl_json("events")["events"]]
        assert times[2] - times[1] >= 900
        assert not server.ready()
        daemon.start_driver("late", "--feature-level", 9)
        wait_until(server.ready)
        assert factor(server) == 2
