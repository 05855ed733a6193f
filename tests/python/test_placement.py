"""Plans across real drivers, as `nnctl explain` and `nnctl profile` tell of them."""

from xml.etree import ElementTree

import numpy as np
import pytest
from harness import nnctl, nnctl_json
from onnx_files import model, node, value

X = np.float32([[1, 2, 3], [4, 5, 6]])


@pytest.fixture
def chain(tmp_path):
    """The words that name a model of tanh(2x) * x + s, and its inputs."""
    nodes = [
        node("Add", "x x", "a"),
        node("Tanh", "a", "b"),
        node("Mul", "b x", "c"),
        node("Add", "c s", "y"),
    ]
    path = tmp_path / "<a> & b.onnx"
    path.write_bytes(model(nodes, [value("x", ["n", 3]), value("s", [])], [value("y")]))
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "s.npy", np.float32(1))
    return path, tmp_path / "x.npy", tmp_path / "s.npy"


def outline(plan):
    return [(step["device"], [op["type"] for op in step["operations"]]) for step in plan["steps"]]


def expect_the_answer(chain):
    nnctl("run", *chain, "--output-dir", chain[0].parent)
    np.testing.assert_allclose(
        np.load(chain[0].parent / "output_0.npy"), np.tanh(2 * X) * X + 1, rtol=1e-5
    )


def test_explain_gives_steps_bytes_and_reasons_without_running(start_daemon, chain, tmp_path):
    daemon = start_daemon("--placement", "declared")
    daemon.start_driver("npu", "--ops", "ADD,MUL")
    plan = nnctl_json("explain", *chain, "--svg", tmp_path / "plan.svg")
    assert outline(plan)[:2] == [("npu", ["ADD"]), ("nnd-cpu", ["TANH"])]
    assert (plan["steps"][1]["input_bytes"], plan["input_shapes"]) == (24, [[2, 3], []])
    assert "not on npu: unsupported, as it is not among" in plan["steps"][1]["reason"]
    assert daemon.device("npu")["executions"] == 0
    texts = {element.text for element in ElementTree.parse(tmp_path / "plan.svg").iter()}
    assert {"<a> & b.onnx", "npu", "nnd-cpu", plan["steps"][1]["reason"]} <= texts
    assert "Step 1: not on npu" in nnctl("explain", chain[0]).stdout
    assert "cannot write" in nnctl("explain", chain[0], "--svg", tmp_path, check=False).stderr


def test_cost_ignores_claims_unless_power_matters(daemon, chain):
    daemon.start_driver("npu", "--exec-time", 0.001, "--call-us", 2000)
    (step,) = nnctl_json("explain", *chain)["steps"]
    assert step["device"] == "nnd-cpu"
    assert "not on npu" in step["reason"]
    assert (daemon.device("npu")["executions"], daemon.device("npu")["compilations"]) == (0, 0)
    frugal = nnctl_json("explain", *chain, "--preference", "low-power")
    assert frugal["steps"][0]["device"] == "npu"


def test_profile_times_steps_and_the_cpus_operations(start_daemon, chain):
    daemon = start_daemon("--placement", "declared")
    daemon.start_driver("npu", "--ops", "MUL", "--call-us", 2000)
    plan = nnctl_json("profile", *chain, "--runs", 3)
    first, driven, _ = plan["steps"]
    assert min(driven["measured_us"], driven["predicted_us"]) > 1000
    assert plan["measured_us"] >= sum(step["measured_us"] for step in plan["steps"])
    assert 0 < sum(op["measured_us"] or 0 for op in first["operations"]) <= first["measured_us"]
    assert "step 1 on npu" in nnctl("profile", *chain).stdout


@pytest.mark.parametrize("fault", ["prepare", "execute", "crash", "hang"])
def test_a_fallback_is_counted_and_logged(start_daemon, chain, fault):
    daemon = start_daemon("--placement", "declared", "--driver-timeout-ms", 1000)
    daemon.start_driver("npu", "--ops", "MUL", "--fail", fault)
    expect_the_answer(chain)
    assert daemon.device("npu")["fallbacks"] == 1
    assert any("npu" in line and "fall" in line for line in daemon.log().splitlines())


def test_each_step_is_compiled_once_per_version_across_restarts(start_daemon, chain, tmp_path):
    for version, compilations in (("1", 2), ("1", 0), ("2", 2)):
        daemon = start_daemon("--placement", "declared", "--cache-dir", tmp_path / "cache")
        daemon.start_driver("npu", "--ops", "ADD,MUL", "--driver-version", version)
        expect_the_answer(chain)
        assert daemon.device("npu")["compilations"] == compilations
        daemon.stop()


def test_a_trial_is_remembered_and_counts_as_no_execution(start_daemon, tmp_path):
    path = tmp_path / "product.onnx"
    inputs = [value("x", [64, 256]), value("w", [256, 256])]
    path.write_bytes(model([node("MatMul", "x w", "y")], inputs, [value("y")]))
    for compilations in (2, 1):
        daemon = start_daemon("--cache-dir", tmp_path / "cache")
        daemon.start_driver("npu", "--tuned-threads", 1, "--feature-level", 9)
        nnctl("explain", path, "--threads", 1)
        devices = [daemon.device(name) for name in ("nnd-cpu", "npu")]
        assert sum(device["compilations"] for device in devices) <= compilations
        assert [device["executions"] for device in devices] == [0, 0]
        assert len((tmp_path / "cache/winners").read_text().splitlines()) == 2
        daemon.stop()


def test_a_large_model_is_drawn_by_steps(start_daemon, tmp_path):
    start_daemon("--placement", "declared").start_driver("npu", "--ops", "ADD")
    nodes = [
        node("Tanh", f"x{i}", f"x{i + 1}") if i == 200 else node("Add", f"x{i} x0", f"x{i + 1}")
        for i in range(400)
    ]
    path = tmp_path / "long.onnx"
    path.write_bytes(model(nodes, [value("x0", [4])], [value("x400")]))
    nnctl("explain", path, "--svg", tmp_path / "plan.svg")
    picture = ElementTree.parse(tmp_path / "plan.svg").getroot()
    assert int(picture.get("height")) < 400
    assert {"200 ADD", "1 TANH", "199 ADD"} <= {element.text for element in picture.iter()}
