"""The Python package beyond a plain run: loading, deadlines, futures, shared arrays and reports."""

import asyncio
import concurrent.futures
import os
import pickle
import re
import shutil
import signal
import sys

import nnd
import numpy as np
import pytest
from harness import BUILD, ROOT, nnctl, nnctl_json, run, wait_until
from loader_models import counting_loop, doubler, running_sum
from onnx_files import external_tensor, field, model, node, value

pytestmark = pytest.mark.usefixtures("module_daemon")
DIGITS = ROOT / "examples/digits/digits.tflite"
X = np.arange(6, dtype=np.float32).reshape(2, 3)
ENDLESS = np.int64(2**60)


def test_only_the_documented_names_are_exposed():
    script = "import nnd; print(sorted(name for name in dir(nnd) if name[0] != '_'))"
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    assert run(sys.executable, "-c", script, env=env).stdout.strip() == str(sorted(nnd.__all__))
    manual = (ROOT / "docs/python.md").read_text()
    assert [name for name in nnd.__all__ if f"`nnd.{name}" not in manual] == []


def test_the_samples_in_the_manual_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(DIGITS, tmp_path)
    names = {}
    for sample in re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/python.md").read_text()):
        exec(sample, names)
        for promised in re.findall(r"print\(.*  # (.*)", sample):
            names.setdefault("promised", []).append(promised)
    assert capsys.readouterr().out.splitlines() == names["promised"]


def test_outputs_are_a_list_that_names_index_too():
    outputs = nnd.load(doubler()).run(X)
    assert isinstance(outputs, list) and len(outputs) == 2
    assert outputs["twice"] is outputs[0] and outputs["negated"] is outputs[-1] is outputs[1:][0]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(outputs))["negated"], -X)
    with pytest.raises(nnd.Error, match="no output 'thrice'.*twice"):
        outputs["thrice"]


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
def test_a_model_loads_from_bytes_and_pickles(kind):
    picture = np.ones((1, 8, 8, 1), np.float32)
    copy = pickle.loads(pickle.dumps(nnd.load(kind(DIGITS.read_bytes()))))
    np.testing.assert_array_equal(copy.run(picture)[0], nnd.load(DIGITS).run(picture)[0])


def test_bytes_that_are_no_model_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "w.bin").write_bytes(bytes(4))
    weights = [external_tensor("w", [1], location="w.bin")]
    external = model([node("Add", "x w", "y")], [value("x", [1])], [value("y")], weights)
    for content, message in [
        (b"", "no bytes"),
        (b"model.onnx", "not a .tflite or .onnx"),
        (DIGITS.read_bytes()[:500], "truncated"),
        (external, "'w.bin', so load the model from its path"),
        (None, "NoneType, expected a path or bytes"),
    ]:
        with pytest.raises(nnd.Error, match=message):
            nnd.load(content)


def test_metadata(tmp_path):
    entry = field(14, field(1, "rate") + field(2, "22 050 é"))
    assert nnd.load(doubler() + entry).metadata == {"rate": "22 050 é"}
    stored = nnd.load(running_sum(tmp_path)).metadata["note"]
    assert stored.encode(errors="surrogateescape") == b"\xff\0ok"


def test_an_input_is_reshaped_or_opened_at_load():
    with pytest.raises(nnd.Error, match=r"expected float32 \[2, 3\]"):
        nnd.load(doubler([2, 3])).run(X[:1])
    reshaped = nnd.load(doubler([2, 3]), shapes={"x": (6,)})
    assert reshaped.outputs[0].shape == (6,)
    np.testing.assert_array_equal(reshaped.run(X.ravel())[0], 2 * X.ravel())

    fixed = nnd.load(DIGITS)
    opened = nnd.load(DIGITS, shapes={fixed.inputs[0].name: (None, 8, 8, 1)})
    assert opened.inputs[0].shape == (None, 8, 8, 1)
    for batch in (3, 1, 5):
        pictures = np.random.default_rng(batch).random((batch, 8, 8, 1), np.float32)
        singly = np.concatenate([fixed.run(picture[None])[0] for picture in pictures])
        np.testing.assert_allclose(opened.run(pictures)[0], singly, atol=1e-5)


def test_a_fixed_tflite_input_is_reshaped(tmp_path):
    from tflite_writer import operator, subgraph, tensor, write

    main = subgraph([tensor("x", [2]), tensor("y", [2])], [0], [1], operator("NEG", [0], [1]))
    path = write(tmp_path / "neg.tflite", main)
    assert nnd.load(path, shapes={"x": [None]}).outputs[0].shape == (None,)
    np.testing.assert_array_equal(nnd.load(path, shapes={"x": [2, 3]}).run(X)[0], -X)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [({"z": [1]}, "no input 'z'.*'x'"), ({"x": [-2]}, "'x'.*-2"), ({"x": [1.5]}, "not an integer")],
)
def test_a_wrong_shape_is_named(shapes, message):
    with pytest.raises(nnd.Error, match=message):
        nnd.load(doubler(), shapes=shapes)


def test_nnctl_reshapes_too(tmp_path):
    (tmp_path / "m.onnx").write_bytes(doubler([2, 3]))
    np.save(tmp_path / "x.npy", np.ones((5, 3), np.float32))
    for shape in ("x=5,3", "x=-1,3", "?,3"):
        report = nnctl_json("run", tmp_path / "m.onnx", tmp_path / "x.npy", "--shape", shape)
        assert report["outputs"][0]["shape"] == [5, 3]
    assert nnctl_json("inspect", tmp_path / "m.onnx", "--shape", "7")["inputs"][0]["shape"] == [7]
    for shape, message in [("x=5x3", "'5x3', expected a number"), ("z=1", "no input 'z'")]:
        done = nnctl("bench", tmp_path / "m.onnx", "--shape", shape, check=False)
        assert done.returncode == 1 and message in done.stderr


def test_a_timeout_ends_a_run_and_leaves_the_model_usable():
    count = nnd.load(counting_loop())
    with pytest.raises(nnd.Timeout):
        count.run(ENDLESS, timeout=0.05)
    assert isinstance(count.start(ENDLESS, 0.05).exception(60), TimeoutError)
    assert count.run(np.int64(3), timeout=float("inf"))[0] == 3
    for timeout in (0, -1, float("nan")):
        with pytest.raises(nnd.Error, match="timeout is"):
            count.run(np.int64(3), timeout)


def test_a_signals_handler_ends_a_run_as_ctrl_c_does():
    count = nnd.load(counting_loop())
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            count.run(ENDLESS)
    finally:
        signal.signal(signal.SIGALRM, before)
    assert count.run(np.int64(3))[0] == 3


def test_started_runs_have_the_inputs_of_the_moment():
    double, x = nnd.load(doubler()), X.copy()
    futures = []
    for step in range(30):
        x[:] = step
        futures.append(double.start({"x": x}))
    assert isinstance(futures[0], concurrent.futures.Future)
    assert [future.result(60)["twice"][1, 2] for future in futures] == list(range(0, 60, 2))
    assert "float64" in str(double.start(X.astype(float)).exception(60))


def test_asyncio_awaits_a_run_and_cancels_it():
    count = nnd.load(counting_loop())

    async def main():
        endless = count.start(ENDLESS)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(endless, 0.1)
        # A cancelled future counts as done for this only once its run has ended.
        await asyncio.sleep(0)
        assert endless.cancelled() and concurrent.futures.wait([endless], 60).done
        return await count.start(np.int64(4)), await asyncio.wrap_future(count.start(np.int64(5)))

    assert asyncio.run(main()) == ([4], [5])


def test_runs_of_a_model_with_state_keep_their_order(tmp_path):
    total, one = nnd.load(running_sum(tmp_path)), np.ones(2, np.float32)
    futures = [total.start(one) for _ in range(20)]
    assert total.run(one)[0][0] == 21
    futures.append(total.start(one))
    total.reset_state()
    total.profile(runs=3)
    assert total.run(one)[0][0] == 1
    assert [future.result(60)[0][0] for future in futures] == [*range(1, 21), 22]


def test_a_forked_child_starts_runs_of_its_own():
    double = nnd.load(doubler())
    double.start(X).result(60)
    if (child := os.fork()) == 0:
        try:
            os._exit(not np.array_equal(double.start(X).result(60)[0], 2 * X))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_shared_arrays_are_read_and_written_in_place(module_daemon):
    double = nnd.load(doubler())
    frames, twice = nnd.shared_array((2, 2, 3)), nnd.shared_array((2, 3))
    frames[1] = X
    outputs = double.run(frames[1], out={"twice": twice})
    assert outputs["twice"] is twice
    np.testing.assert_array_equal(outputs, [2 * X, -X])

    def inode(array):
        for line in open("/proc/self/maps"):
            if int(line.split("-")[0], 16) == array.ctypes.data:
                return line.split()[4]

    mapped = {line.split()[4] for line in open(f"/proc/{module_daemon.process.pid}/maps")}
    assert {inode(frames), inode(twice)} <= mapped

    shorter = double.start(frames[0, :1], out={"twice": twice}).result(60)[0]
    assert shorter.shape == (1, 3) and np.shares_memory(shorter, twice)
    double.run(X + 9)
    np.testing.assert_array_equal(twice, [[0, 0, 0], 2 * X[1]])


def test_a_wrong_shared_array_is_named_and_does_no_harm():
    double, x = nnd.load(doubler()), nnd.shared_array((2, 3))
    for inputs, out, message in [
        (nnd.shared_array((2, 3), np.int32), None, r"int32 \[2, 3\], expected float32"),
        (x, {"twice": X.copy()}, "from nnd.shared_array"),
        (x, {"twice": nnd.shared_array((2, 3), np.int32)}, "int32, expected float32"),
        (x, {"twice": nnd.shared_array(5)}, "too large for its 20 bytes"),
        (x, {"twice": x}, "overlaps"),
        (x, {"thrice": x}, "no output 'thrice'"),
    ]:
        with pytest.raises(nnd.Error, match=message):
            double.run(inputs, out=out)
        np.testing.assert_array_equal(double.run(X)[0], 2 * X)
    for shape, dtype in [(-1, "f4"), (1, object), ((2**31 - 1,) * 2, "f4")]:
        with pytest.raises(nnd.Error):
            nnd.shared_array(shape, dtype)


def test_devices_plans_and_profiles_are_data():
    def cpu():
        return next(device for device in nnd.devices() if device.name == "nnd-cpu")

    before = cpu()
    assert (before.type, before.state) == ("cpu", "ready")
    digits = nnd.load(DIGITS, devices=["nnd-cpu"])
    (step,) = digits.plan()["steps"]
    (printed,) = nnctl_json("explain", DIGITS, "--device", "nnd-cpu")["steps"]
    assert step["device"] == "nnd-cpu" and step["measured_us"] is None
    assert set(printed) <= set(step)
    assert [op["type"] for op in step["operations"]] == [op["type"] for op in printed["operations"]]
    assert nnd.load(doubler()).plan(X)["input_shapes"] == [[2, 3]]

    before = cpu()
    profile = digits.profile(runs=5)
    assert profile["measured_us"] > 0
    assert any(op["kernel"] for op in profile["steps"][0]["operations"])
    assert cpu().executions == before.executions + 5


def test_closing_frees_the_model():
    def descriptors():
        return len(os.listdir("/proc/self/fd"))

    with nnd.load(doubler()) as double:
        double.run(X)
        future = double.start(X)
        loaded = descriptors()
    np.testing.assert_array_equal(future.result(60)[0], 2 * X)
    wait_until(lambda: descriptors() < loaded)
    double.close()
    for call in (double.run, double.start, double.plan, lambda _: double.reset_state()):
        with pytest.raises(nnd.Error, match="closed"):
            call(X)
