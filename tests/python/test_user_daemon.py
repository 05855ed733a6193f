"""The daemon that the library starts: what it inherits, who shares it, and how it leaves."""

import contextlib
import json
import os
import re
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, nnctl, run, wait_until

NOBODY = 65534


class Home:
    """A user without privileges, and with no daemon yet."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.shared = self.folder / "nnd"
        self.uid = os.geteuid() or NOBODY
        os.chown(folder, self.uid, -1)
        for program in ("nnd", "nnctl"):
            (self.folder / "bin").mkdir(exist_ok=True)
            shutil.copy(BUILD / "bin" / program, self.folder / "bin")
        self.env = {"XDG_RUNTIME_DIR": folder, "XDG_CACHE_HOME": f"{folder}/cache"}

    def doctor(self, prepare=None, **env):
        """Returns the directory of the daemon that served a program which began with `prepare`."""
        done = self.nnctl("doctor", prepare, **env)
        (finding,) = (entry["finding"] for entry in done if entry["subject"] == "daemon")
        return Path(re.search(r"answers in (\S+),", finding)[1])

    def nnctl(self, command, prepare=None, **env):
        program = self.folder / "bin/nnctl"
        options = {"env": self.env | env, "user": self.uid, "preexec_fn": prepare}
        return json.loads(run(program, command, "--json", **options).stdout)

    def daemons(self):
        found = []
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if f"--runtime-dir\0{self.shared}".encode() in path.read_bytes():
                    found.append(int(path.parent.name))
        return found


@pytest.fixture
def home():
    assert not Path("/run/nnd/nnd.sock").exists(), "this needs a machine without a system daemon"
    with tempfile.TemporaryDirectory() as folder:
        made = Home(folder)
        yield made
        for pid in made.daemons():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_it_sheds_all_that_a_user_may(home):
    def batch_job():
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        soft = {resource.RLIMIT_CPU: 5, resource.RLIMIT_AS: 1 << 34, resource.RLIMIT_STACK: 1 << 19}
        for kind, value in soft.items():
            resource.setrlimit(kind, (value, resource.getrlimit(kind)[1]))
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGQUIT])
        os.umask(0)

    directory = home.doctor(batch_job, MALLOC_PERTURB_="1")
    assert directory == home.doctor()
    (pid,) = home.daemons()
    assert os.sched_getscheduler(pid) == os.SCHED_OTHER
    assert os.sched_getaffinity(pid) >= os.sched_getaffinity(0)
    limits = Path(f"/proc/{pid}/limits").read_text()
    for name, soft in [
        ("cpu time", "unlimited"),
        ("address space", "unlimited"),
        ("stack size", 8 << 20),
    ]:
        assert re.search(rf"Max {name} +{soft} ", limits)
    status = dict(re.findall(r"(\w+):\s*(.*)", Path(f"/proc/{pid}/status").read_text()))
    assert not int(status["SigIgn"], 16) & 1 << signal.SIGUSR2 - 1
    assert not int(status["SigBlk"], 16) & 1 << signal.SIGQUIT - 1
    assert status["Umask"] == "0077"
    assert Path(f"/proc/{pid}/environ").read_bytes() == b""


def without_leave_to_speed_up(slow_down):
    def prepare():
        limit(resource.RLIMIT_NICE, 0)()
        slow_down()

    return prepare


@pytest.mark.parametrize(
    "prepare",
    [
        without_leave_to_speed_up(lambda: os.nice(19)),
        without_leave_to_speed_up(
            lambda: os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        ),
        limit(resource.RLIMIT_NOFILE, 256),
        limit(resource.RLIMIT_FSIZE, 1 << 24),
    ],
    ids=["nice", "idle", "nofile", "fsize"],
)
def test_one_that_stays_held_back_serves_only_programs_like_its_first(home, prepare):
    limited = home.doctor(prepare)
    assert limited == home.doctor(prepare)
    assert home.nnctl("status", prepare)["runtime_dir"] == str(limited)
    assert home.doctor() != limited


@pytest.mark.parametrize(
    "prepare", [limit(resource.RLIMIT_CPU, 30), limit(resource.RLIMIT_AS, 1 << 46)], ids=["t", "v"]
)
def test_one_with_an_allowance_serves_one_program_and_is_cleared_away(home, prepare):
    first = home.doctor(prepare)
    assert home.doctor(prepare) != first
    wait_until(lambda: not home.daemons(), seconds=20)
    os.utime(first, (0, 0))
    home.doctor(prepare)
    assert not first.exists()
    assert home.doctor() == home.shared == home.doctor(prepare)


def test_one_that_is_held_back_has_the_users_drivers(home):
    prepare = limit(resource.RLIMIT_NOFILE, 256)
    home.doctor(prepare)
    command = [BUILD / "bin/nnd-driver-sim", "--runtime-dir", home.shared, "--name", "npu"]
    with subprocess.Popen(command) as driver:
        try:
            wait_until(lambda: "npu" in str(home.nnctl("devices", prepare)))
        finally:
            driver.kill()


@contextlib.contextmanager
def by_hand(folder, *flags):
    with subprocess.Popen([BUILD / "bin/nnd", "--runtime-dir", folder, *flags]) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_successor_waits_for_one_that_is_leaving(daemon):
    daemon.process.send_signal(signal.SIGSTOP)
    daemon.socket.unlink()
    with by_hand(daemon.directory) as successor:
        with pytest.raises(subprocess.TimeoutExpired):
            successor.wait(0.5)
        daemon.kill()
        wait_until(daemon.socket.exists)
        assert "nnd-cpu" in nnctl("devices").stdout


def test_leaving_spares_a_successors_sockets(daemon):
    for path in daemon.directory.glob("nnd.[ls]*"):
        path.unlink()
    with by_hand(daemon.directory):
        wait_until(daemon.socket.exists)
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        assert "nnd-cpu" in nnctl("devices").stdout


def test_a_driver_that_leaves_spares_its_successors_too(daemon):
    old = daemon.start_driver("npu")
    sockets = list(daemon.directory.glob("drivers/npu.s*"))
    for path in sockets:
        path.unlink()
    daemon.start_driver("npu")
    wait_until(lambda: all(path.exists() for path in sockets))
    old.terminate()
    assert old.wait(60) == 0
    assert [path.exists() for path in sockets] == [True, True]
