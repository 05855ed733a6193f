"""The sample drivers, and the tools that check a driver."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile

import numpy as np
import onnx_files as ox
import pytest
from harness import BUILD, Daemon, grpcurl_path, nnctl, nnctl_json, run, wait_until


@pytest.fixture
def launch(daemon):
    """Starts any program as the driver "npu"."""
    return lambda program, *flags: daemon.start_driver("npu", *flags, kind=program)


def conform(*flags):
    return nnctl("conform", "--device", "npu", "--seconds", 500, *flags, check=False)


@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("minimal", []),
        ("sim", []),
        ("sim", ["--takes-fences", "--feature-level", 1]),
        ("sim", ["--tuned-threads", 2, "--exclusive", "--ops", "CONV_2D,ADD,SOFTMAX"]),
        ("opencl", []),
    ],
)
def test_samples_conform(daemon, kind, flags):
    daemon.start_driver("npu", *flags, kind=kind)
    done = conform("--graphs", 40, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    report = json.loads(done.stdout)
    assert report["passed"] == report["planned"] > 40
    assert daemon.device("npu")["executions"] > 4 * report["passed"]


@pytest.mark.parametrize(
    ("flaw", "finding"),
    [
        ("stale", "asynchronous execution"),
        ("overruns", "memory beside an output"),
        ("ignores-fences", "fence"),
        ("ignores-cache", "never prepares from them"),
        ("slow-clock", "for an execution that took"),
        ("needs-outputs", "omitted outputs"),
        ("races", "concurrent executions"),
        ("bad-fusion", ", wrong arithmetic in "),
        ("noisy", "wrong arithmetic in ADD: its results are noisy"),
        ("bad-cell", "wrong arithmetic in LSTM: "),
        ("bad-branch", "wrong arithmetic in IF: "),
        ("trusts-extension", "made-up operations of com.example.flawed"),
        ("throws", "out of tiles"),
    ],
)
def test_conform_finds(launch, flaw, finding):
    launch(BUILD / "tests/nnd-driver-flawed", "--flaw", flaw)
    done = conform()
    assert done.returncode == 1
    assert finding in done.stderr.splitlines()[-1]
    assert ("arithmetic" in done.stderr) == ("arithmetic" in finding)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("fault", "operation", "finding"),
    [
        ("high-channels", "CONV_2D", "elements are wrong"),
        ("high-channels", "FULLY_CONNECTED", "elements are wrong"),
        ("high-scales", "CONV_2D", "elements are wrong"),
        ("high-scales", "DEPTHWISE_CONV_2D", "elements are wrong"),
        ("round-down", "CONV_2D", "biased"),
        ("round-down", "FULLY_CONNECTED", "biased"),
        ("float16", "ADD", "elements are wrong"),
    ],
)
def test_conform_finds_wrong_arithmetic(daemon, fault, operation, finding, seed):
    daemon.start_driver("npu", "--fail", fault, "--ops", operation)
    failure = json.loads(conform("--seed", seed, "--graphs", 0, "--json").stdout)["failure"]
    assert failure["title"] == f"wrong arithmetic in {operation}"
    assert finding in failure["problem"]


@pytest.mark.parametrize(
    ("fault", "code"), [("float16", 0), ("round-down", 0), ("high-channels", 1), ("high-scales", 1)]
)
def test_a_declared_precision_excuses_rounding_and_no_more(daemon, fault, code):
    declared = ["--float32-error", 0.005, "--quantized-error-steps", 1]
    daemon.start_driver("npu", "--fail", fault, *declared, "--ops", "CONV_2D,ADD,FLOOR")
    done = conform("--graphs", 20)
    assert done.returncode == code, done.stdout + done.stderr


def test_a_failure_is_small_and_repeats(launch):
    launch(BUILD / "tests/nnd-driver-flawed", "--flaw", "bad-tanh")
    failure = json.loads(conform("--seed", 7, "--json").stdout)["failure"]
    assert "TANH(" in failure["graph"]
    assert "1 of 1 elements" in failure["problem"]
    again = nnctl(*shlex.split(failure["command"])[1:], "--json", check=False)
    assert json.loads(again.stdout)["failure"] == failure


@pytest.mark.parametrize("fault", ["supported", "prepare", "execute", "crash", "wrong-answer"])
def test_a_failing_driver_does_not_conform(daemon, fault):
    daemon.start_driver("npu", "--fail", fault, "--ops", "ADD")
    assert conform().returncode == 1


def test_grpcurl_describes_a_driver(daemon):
    daemon.start_driver("npu", kind="minimal")
    grpcurl = [grpcurl_path(), "-plaintext", f"unix://{daemon.directory}/drivers/npu.sock"]
    assert "nnd.v1.Driver" in run(*grpcurl, "list").stdout
    info = json.loads(run(*grpcurl, "nnd.v1.Driver/Describe").stdout)
    assert (info["name"], info["extensions"][0]["name"]) == ("npu", "com.example.minimal")
    assert "session" in run(*grpcurl, "nnd.v1.Driver/Prepare", check=False).stderr


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--name", "npu"], 1, "already running"),
        (["--name", "../up"], 1, "the name '../up'"),
        (["--ops", "ADD,FROB"], 1, "no operation named 'FROB'"),
        (["--fail", "sometimes"], 1, "no fault named"),
        (["--exec-time", "0"], 1, "above 0"),
        (["--float32-error", "1"], 1, "float32_error is 1"),
        (["--quantized-error-steps", "9"], 1, "expected 0 to 8"),
        (["--call-us", "soon"], 2, "--call-us"),
    ],
)
def test_a_driver_says_why_it_cannot_start(daemon, flags, code, words):
    daemon.start_driver("npu")
    done = run(BUILD / "bin/nnd-driver-sim", *flags, check=False)
    assert (done.returncode, words in done.stderr) == (code, True), done.stderr


def test_a_driver_leaves_cleanly_and_cannot_take_the_cpus_name(daemon):
    driver = daemon.start_driver("npu")
    driver.terminate()
    assert driver.wait() == 0
    assert not list((daemon.directory / "drivers").iterdir())
    wait_until(lambda: daemon.device("npu")["state"] == "gone")
    daemon.start_driver("nnd-cpu")
    wait_until(lambda: "driver nnd-cpu is not used" in daemon.log())
    assert [device["name"] for device in nnctl_json("devices")].count("nnd-cpu") == 1


def test_a_reload_can_disable_a_driver(daemon):
    daemon.start_driver("npu", kind="minimal")
    daemon.config.write_text('[devices]\ndrivers = "gpu.*"\n')
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: daemon.device("npu")["state"] == "disabled")
    assert "disable the driver npu" in conform().stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="running a driver as another user needs root")
def test_only_listed_users_may_be_drivers():
    with tempfile.TemporaryDirectory() as folder, Daemon(folder) as daemon:
        daemon.directory.chmod(0o755)
        (daemon.directory / "drivers").chmod(0o777)
        program = shutil.copy(BUILD / "bin/nnd-driver-minimal", folder)
        driver = subprocess.Popen([program], env=daemon.env, user=65534)
        try:
            wait_until(lambda: "access.drivers does not include user 65534" in daemon.log())
            assert not daemon.device("minimal")
            for users, state in (('["65534"]', "ready"), ("[]", "gone")):
                daemon.config.write_text(f"[access]\ndrivers = {users}\n")
                daemon.process.send_signal(signal.SIGHUP)
                wait_until(lambda state=state: daemon.device("minimal").get("state") == state)
        finally:
            driver.kill()
            driver.wait()


def verify(folder, operators, *flags):
    """Verifies a chain of operators on the driver."""
    names = ["x", *(f"t{i}" for i in range(len(operators)))]
    nodes = [
        ox.node(operator, f"{names[i]} x" if operator == "Add" else names[i], names[i + 1])
        for i, operator in enumerate(operators)
    ]
    model, x = folder / "chain.onnx", folder / "x.npy"
    model.write_bytes(ox.model(nodes, [ox.value("x", [8])], [ox.value(names[-1], [8])]))
    np.save(x, np.linspace(0.1, 0.8, 8, dtype="float32"))
    done = nnctl("run", model, x, "--device", "npu", *flags, "--verify", "--json", check=False)
    return done, json.loads(done.stdout)["verification"]


@pytest.mark.parametrize(
    ("flaw", "operation", "words"),
    [("bad-tanh", 1, "operation 1 (TANH"), ("bad-fusion", 2, "with the operations before it")],
)
def test_verify_names_the_first_operation_that_diverges(launch, tmp_path, flaw, operation, words):
    launch(BUILD / "tests/nnd-driver-flawed", "--flaw", flaw)
    done, report = verify(tmp_path, ["Add", "Tanh", "Add", "Tanh"])
    assert (done.returncode, report["divergence"]["operation"]) == (1, operation)
    assert words in done.stderr
    done, report = verify(tmp_path, ["Add", "Add"])
    assert (done.returncode, report["operations_compared"], report["divergence"]) == (0, 2, None)


@pytest.mark.parametrize(("flaw", "operation"), [("bad-tanh", 2), ("bad-fusion", 3)])
def test_verify_finds_a_flaw_in_a_driver_beside_the_cpu(launch, tmp_path, flaw, operation):
    launch(BUILD / "tests/nnd-driver-flawed", "--flaw", flaw)
    done, report = verify(tmp_path, ["Add", "Neg", "Tanh", "Add"], "--device", "nnd-cpu")
    assert (done.returncode, report["divergence"]["operation"]) == (1, operation)
    assert " on npu: " in done.stderr


def test_verify_counts_what_a_slow_driver_supports_and_fails_at_nothing(daemon, tmp_path):
    daemon.start_driver("npu", "--ops", "TANH", "--exec-time", 100)
    done, report = verify(tmp_path, ["Tanh", "Add", "Tanh"], "--device", "nnd-cpu")
    counts = {device["name"]: device["operations_compared"] for device in report["devices"]}
    assert (done.returncode, counts) == (0, {"npu": 2, "nnd-cpu": 3})
    assert "npu ran 2 of 3 operations" in done.stderr
    assert daemon.device("npu")["executions"] == 3
    for operators in (["Add", "Neg"], ["Identity"]):
        done, _ = verify(tmp_path, operators, "--device", "nnd-cpu")
        assert (done.returncode, "npu supports none of the model's" in done.stderr) == (1, True)


@pytest.mark.parametrize(("declared", "code"), [(0, 1), (0.005, 0)])
def test_verify_follows_the_declared_precision(daemon, tmp_path, declared, code):
    daemon.start_driver("npu", "--fail", "float16", "--float32-error", declared)
    done, _ = verify(tmp_path, ["Exp", "Exp", "Exp"])
    assert done.returncode == code, done.stderr
