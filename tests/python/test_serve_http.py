"""nnd-serve's HTTP: many, slow and faulty connections, compression, and the memory of JSON."""

import gzip
import json
import resource
import zlib
from contextlib import ExitStack, suppress

import numpy as np
import pytest
from harness import wait_until
from serving import Server, identity_model, post, read_reply, tensor

INFER = "/v2/models/same/infer"
LIVE = b"GET /v2/health/live HTTP/1.1\r\n\r\n"
CHUNKED = f"POST {INFER} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n".encode()


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "same.onnx").write_bytes(identity_model())
    (folder / "whole numbers.onnx").write_bytes(identity_model("int64"))
    return folder


@pytest.fixture(scope="module")
def server(module_daemon, models):
    with Server(module_daemon, models, descriptors="1024:") as running:
        yield running


def data_of(body):
    return json.loads(body)["outputs"][0]["data"]


def test_thousands_of_connections_are_kept_and_served_at_once(server):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    with ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in range(2500)]
        for _ in range(2):
            for number, connection in enumerate(connections):
                connection.sendall(post("same", tensor([number])))
            assert server.request("/v2/health/live")[0] == 200
            for number, connection in enumerate(connections):
                status, _, body = read_reply(connection)
                assert status == 200, body
                assert data_of(body) == [number]


@pytest.mark.parametrize("sent", [b"", b"GET /", CHUNKED + b"9\r\n"])
def test_the_quietest_connection_makes_room_for_a_new_one(daemon, models, sent):
    with Server(daemon, models, descriptors="128:128") as server, ExitStack() as stack:
        connections = [stack.enter_context(server.connect(sent)) for _ in range(200)]
        assert server.ready()
        assert server.request(INFER, tensor([1]))[0] == 200
        try:
            assert connections[0].recv(1) == b""
        except ConnectionResetError:
            assert sent


def test_a_stalled_request_is_cut_off_but_an_idle_connection_is_not(server):
    with server.connect() as idle, server.connect(b"GET /") as head:
        with server.connect(post("same", tensor([1]))[:-1]) as body:
            for stalled in (head, body):
                status, _, reply = read_reply(stalled)
                assert (status, b"less than 10 KB" in reply) == (408, True)
                assert stalled.recv(1) == b""
        idle.sendall(LIVE)
        assert read_reply(idle)[0] == 200


def test_faulty_requests_name_their_cause(server):
    def head(lines):
        return f"POST {INFER} HTTP/1.1\r\n{lines}\r\n\r\n".encode()

    for sent, expected, cause in [
        (b"\x16\x03\x01 hello\r\n\r\n", 400, "malformed"),
        (head("Content-Length: many"), 400, "Content-Length"),
        (head("Content-Length: 1\r\nContent-Length: 2"), 400, "Content-Length"),
        (head("Transfer-Encoding: gzip"), 400, "Transfer-Encoding"),
        (head(f"Content-Length: {2**40}\r\nExpect: 100-continue"), 413, "--max-request-mb"),
        (head("Cookie: " + "x" * 100_000), 431, "32 KB"),
        (head("Content-Encoding: lzma"), 415, "lzma"),
        (head("Content-Encoding: gzip\r\nContent-Length: 2") + b"{}", 400, "encoding 'gzip'"),
        (head("Content-Encoding: br\r\nContent-Length: 2") + b"{}", 400, "encoding 'br'"),
        (head("Inference-Header-Content-Length: 1"), 400, "up to the body's 0 bytes"),
        (CHUNKED + b"zz\r\n", 400, "chunk"),
        (CHUNKED + b"ffffffffff\r\n", 413, "--max-request-mb"),
        (CHUNKED + b"1;" + b"x" * 200_000, 431, "32 KB"),
        (b"PUT /v2 HTTP/1.1\r\n\r\n", 405, "only GET"),
        (b"GET /v2/models/%ff%0 HTTP/1.1\r\n\r\n", 404, "no model"),
        (b"GET /v2/models/ HTTP/1.1\r\n\r\n", 404, "no such route"),
    ]:
        with server.connect(sent) as connection:
            status, _, body = read_reply(connection)
        assert (status, cause in json.loads(body)["error"]) == (expected, True), body


def test_chunks_continuation_pipelining_and_old_clients(server):
    body = json.dumps(tensor([7])).encode()
    chunks = b"".join(b"1\r\n%c\r\n" % byte for byte in body) + b"0\r\n\r\n"
    with server.connect(CHUNKED[:-2] + b"Expect: 100-continue\r\n\r\n") as connection:
        assert connection.recv(99) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(chunks)
        assert data_of(read_reply(connection)[2]) == [7]
        last = b"HEAD /v2/health/live?probe=1 HTTP/1.0\r\n\r\n"
        connection.sendall(post("same", tensor([8])) + post("same", tensor([9])) + last)
        replies = b"".join(iter(lambda: connection.recv(9999), b""))
    assert replies.index(b"[8.0]") < replies.index(b"[9.0]") < replies.index(b"HTTP/1.0 200")
    assert replies.endswith(b"\r\n\r\n")


def test_bodies_that_never_end_do_not_pile_up(daemon, models):
    unfinished = f"POST {INFER} HTTP/1.1\r\nContent-Length: {2**20}\r\n\r\n".encode()
    unfinished += b" " * (2**20 - 1)
    with Server(daemon, models, "--max-requests", 1, "--max-request-mb", 1) as server:
        with ExitStack() as stack:
            for _ in range(65):
                stack.enter_context(server.connect(unfinished))
            request = tensor([0] * 1000)

            def refusal():
                # An earlier probe may have had the room that one of those needed.
                with suppress(ConnectionError):
                    stack.enter_context(server.connect(unfinished))
                return server.request(INFER, request)[1].get("error")

            reply = wait_until(refusal, 5)
            assert "holds 65 MB" in reply
            assert server.ready()
        wait_until(lambda: server.request(INFER, request)[0] == 200)


@pytest.mark.parametrize(
    ("accepted", "length", "expected"),
    [
        ("gzip, deflate, br", 1000, "gzip"),
        ("gzip, deflate, br", 1, None),
        ("gzip, deflate, br", 300_000, None),
        ("gzip, identity;q=0", 300_000, "gzip"),
        ("deflate, *;q=0", 1, "deflate"),
        ("GZIP ; Q=0.5, deflate;q=0.8", 1000, "deflate"),
        ("gzip;q=0, br;q=0.000", 1000, None),
        ("gzip;q=0.5, identity", 1000, None),
        ("gzip;q=0, *", 1000, "br"),
        ("zstd, brie", 1000, None),
        ("", 1000, None),
    ],
)
def test_replies_are_compressed_as_asked_where_it_is_quick(server, accepted, length, expected):
    header = f"\r\nAccept-Encoding: {accepted}\r\n".encode()
    with server.connect(post("same", tensor([1] * length)).replace(b"\r\n", header, 1)) as caller:
        status, headers, body = read_reply(caller)
    assert (status, headers["Content-Encoding"]) == (200, expected)
    if expected == "br":
        # Python has no Brotli. The server has, and reads its own reply as a request.
        error = server.request(INFER, body, {"Content-Encoding": "br"})[1]["error"]
        assert error == "the request has no list of 'inputs'"
    else:
        decompress = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}[expected]
        assert data_of(decompress(body)) == [1] * length


def test_requests_may_be_compressed(server):
    body = json.dumps(tensor([3] * 50_000)).encode()
    halves = gzip.compress(body[:99]) + gzip.compress(body[99:])
    for coding, packed in [("gzip", halves), ("deflate", zlib.compress(body))]:
        reply = server.request(INFER, packed, {"Content-Encoding": coding})[1]
        assert reply["outputs"][0]["data"] == [3] * 50_000
        assert server.request(INFER, packed[:-1], {"Content-Encoding": coding})[0] == 400


def test_numbers_survive_json_in_any_order_of_keys(server):
    bits = np.random.default_rng(0).integers(0x7F800000, size=9999, dtype=np.uint32)
    reals = [*bits.view(np.float32).tolist(), None, -1.5]
    for path, request in [
        (INFER, tensor(reals)),
        (INFER, tensor([])),
        ("/v2/models/whole%20numbers/infer", tensor([2**63 - 1, -(2**63), 0], "INT64")),
    ]:
        request |= {"id": 'é"\n', "extra": [{"data": [1, "2"]}]}
        for sort_keys in (False, True):
            reply = server.request(path, json.dumps(request, sort_keys=sort_keys))[1]
            assert reply["outputs"][0]["data"] == request["inputs"][0]["data"]
            assert reply["id"] == request["id"]
    spelled = json.dumps(tensor(["N"]))
    assert server.request(INFER, spelled.replace('"N"', "1e-999"))[1]["outputs"][0]["data"] == [0]
    assert "too large" in server.request(INFER, spelled.replace('"N"', "1e999"))[1]["error"]


def test_json_takes_little_memory_and_gives_it_back(daemon, models):
    count = 4 << 20
    zeros = json.dumps(tensor([0] * count), separators=(",", ":"))
    body_mb, tensor_mb = len(zeros) / 2**20, 4 * count / 2**20
    with Server(daemon, models) as server:
        idle = server.megabytes("VmRSS")
        for filler in ("[],", '{"a":0},', "\n\n"):
            body = '{"extra":[' + filler * (len(zeros) // len(filler)) + "!"
            assert server.request(INFER, body)[0] == 400
        assert server.megabytes("VmHWM") - idle < 2 * body_mb
        for _ in range(3):
            with server.connect() as caller:
                caller.sendall(CHUNKED + b"%x\r\n%s\r\n0\r\n\r\n" % (len(zeros), zeros.encode()))
                assert read_reply(caller)[0] == 200
        assert server.megabytes("VmHWM") - idle < 3 * (body_mb + tensor_mb)
        wait_until(lambda: server.megabytes("VmRSS") - idle < body_mb / 2, 10)


def test_draining_finishes_a_request_that_is_still_arriving(daemon, models):
    request = post("same", tensor([5]))
    with Server(daemon, models) as server, server.connect(LIVE) as idle:
        with server.connect(LIVE + request[:-1]) as begun:
            assert [read_reply(connection)[0] for connection in (idle, begun)] == [200, 200]
            server.process.terminate()
            assert idle.recv(1) == b""
            begun.sendall(request[-1:])
            _, headers, body = read_reply(begun)
        assert (headers["Connection"], data_of(body)) == ("close", [5])
        assert server.process.wait(10) == 0
