"""The Python package, on small ONNX models."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import nnd
import numpy as np
import pytest
from harness import BUILD, run, wait_until
from onnx_files import model, node, value

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.float32([10, 20, 30])


@pytest.fixture(scope="module")
def path(module_daemon, tmp_path_factory):
    file = tmp_path_factory.mktemp("models") / "modèle.onnx"
    nodes = [node("Sub", "a b", "difference"), node("Greater", "a b", "greater")]
    inputs = [value("a", ["rows", 3]), value("b", [3])]
    file.write_bytes(model(nodes, inputs, [value("difference"), value("greater", dtype="bool")]))
    return file


@pytest.fixture
def subtract(path):
    return nnd.load(path)


def test_ports_describe_the_model(subtract):
    assert subtract.inputs == (
        nnd.Port("a", np.float32, (None, 3), None, 0),
        nnd.Port("b", np.float32, (3,), None, 0),
    )
    assert [(port.name, port.dtype) for port in subtract.outputs] == [
        ("difference", np.float32),
        ("greater", np.bool_),
    ]


@pytest.mark.parametrize("inputs", [[A, B], (A, B), {"b": B, "a": A}])
def test_inputs_go_in_order_or_by_name(subtract, inputs):
    difference, greater = subtract.run(inputs)
    np.testing.assert_array_equal(difference, A - B, strict=True)
    np.testing.assert_array_equal(greater, A > B, strict=True)


@pytest.mark.parametrize(
    "a",
    [
        np.asfortranarray(A),
        A[::-1],
        A.astype(">f4"),
        np.broadcast_to(A[0], (4, 3)),
        np.frombuffer(b"\0" + A.tobytes(), np.float32, offset=1).reshape(2, 3),
        memoryview(A),
        list(A),
        A[:0],
        np.tile(A, (50_000, 1)),
    ],
)
def test_any_layout_and_size_gives_the_same_values(subtract, a):
    np.testing.assert_array_equal(subtract.run([a, B])[0], np.asarray(a) - B)


@pytest.mark.parametrize("dtype", ["float16", "int8", "uint8", "int32", "int64", "bool"])
def test_scalars_and_other_types_pass_through(module_daemon, tmp_path, dtype):
    ports = [value("x", [], dtype)], [value("y", [], dtype)]
    (tmp_path / "m.onnx").write_bytes(model([node("Identity", "x", "y")], *ports))
    scalar = np.dtype(dtype).type(-3 if "u" not in dtype else 253)
    (y,) = nnd.load(tmp_path / "m.onnx").run(scalar)
    assert (y.shape, y.dtype, y) == ((), dtype, scalar)


def test_outputs_outlive_later_runs_and_the_model(path):
    subtract = nnd.load(path)
    first = subtract.run([A, B])[0]
    subtract.run([A * 2, B])
    del subtract
    first += B
    np.testing.assert_array_equal(first, A)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([A], "there are 1 inputs, expected 2"),
        ({"a": A, "c": B}, r"named \['a', 'c'\], expected \['a', 'b'\]"),
        ({"a": A, "b": B, "c": B}, "named"),
        ([A.astype(np.float64), B], r"'a'.* float64 \[2, 3\], expected float32 \[\?, 3\]"),
        ([A.T, B], r"float32 \[3, 2\], expected"),
        ([A, None], "input 1: its dtype"),
        ([A, "text"], "input 1: its dtype"),
        ([A, [[1], [2, 3]]], "not an array"),
        ([np.zeros((1,) * 11, np.float32), B], "input 0: .*11"),
    ],
)
def test_wrong_inputs_are_named_and_do_no_harm(subtract, inputs, message):
    with pytest.raises(nnd.Error, match=message):
        subtract.run(inputs)
    np.testing.assert_array_equal(subtract.run([A, B])[0], A - B)


def test_load_names_what_is_wrong(path):
    with pytest.raises(nnd.Error, match="missing.onnx.*No such file"):
        nnd.load(path.with_name("missing.onnx"))
    with pytest.raises(nnd.Error, match="no-such-device"):
        nnd.load(path, devices=["no-such-device"])
    with pytest.raises(nnd.Error, match="threads is 0"):
        nnd.load(path, threads=0)


def test_threads_share_a_model(subtract):
    def right(rows):
        a = np.full((rows % 5 + 1, 3), rows, np.float32)
        return np.array_equal(subtract.run([a, B])[0], a - B)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(right, range(200)))


def test_other_threads_go_on_during_a_run(subtract, module_daemon):
    started = threading.Event()

    def blocked():
        started.set()
        return subtract.run([A, B])[0]

    with ThreadPoolExecutor(1) as pool:
        module_daemon.process.send_signal(signal.SIGSTOP)
        try:
            os.waitpid(module_daemon.process.pid, os.WUNTRACED)
            result = pool.submit(blocked)
            started.wait()
            wait_until(lambda: "run" in {f.f_code.co_name for f in sys._current_frames().values()})
            assert not result.done()
        finally:
            module_daemon.process.send_signal(signal.SIGCONT)
        np.testing.assert_array_equal(result.result(), A - B)


def check_many_runs(subtract, offset):
    for step in range(50):
        a = A + offset + step
        np.testing.assert_array_equal(subtract.run([a, B])[0], a - B)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_children_run_beside_their_parent(subtract, method):
    check_many_runs(subtract, 0)
    context = multiprocessing.get_context(method)
    children = [context.Process(target=check_many_runs, args=(subtract, n)) for n in (100, 200)]
    for child in children:
        child.start()
    check_many_runs(subtract, 300)
    for child in children:
        child.join()
        assert child.exitcode == 0
    check_many_runs(subtract, 400)


def test_an_error_survives_pickling():
    assert type(pickle.loads(pickle.dumps(nnd.Error("why")))) is nnd.Error


def test_a_model_survives_a_restart_of_the_daemon(subtract, module_daemon):
    check_many_runs(subtract, 0)
    module_daemon.kill()
    module_daemon.start()
    check_many_runs(subtract, 100)


def test_the_module_exports_nothing_that_could_clash():
    symbols = run("nm", "-D", "--defined-only", BUILD / "python/nnd/_native.abi3.so").stdout
    assert symbols.split()[2::3] == ["PyInit__native"]
