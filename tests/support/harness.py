"""Real daemons, drivers and tools, for the Python tests and benchmarks."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NND_BUILD_DIR", ROOT / "build")).resolve()
TOOLS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "nnd-dev"
sys.path.insert(0, str(BUILD / "python"))


def wait_until(condition, seconds=60):
    """Polls `condition`, and returns its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.005)
    return value


def run(*command, check=True, timeout=600, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, timeout=timeout, **options
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def nnctl(*words, **options):
    return run(BUILD / "bin/nnctl", *words, **options)


def nnctl_json(*words, **options):
    return json.loads(nnctl(*words, "--json", **options).stdout)


def grpcurl_path():
    found = shutil.which("grpcurl", path=f"{TOOLS}/grpcurl/bin:{os.environ['PATH']}")
    if not found:
        pytest.skip("grpcurl is not installed")
    return Path(found)


class Daemon:
    """A daemon in `directory`. `config` is the text of its config file."""

    def __init__(self, directory, *flags, config=""):
        self.directory = Path(directory)
        self.socket = self.directory / "nnd.sock"
        self.config = self.directory / "nnd.toml"
        self.config.write_text(config)
        self.env = {**os.environ, "NND_RUNTIME_DIR": str(directory)}
        self._command = [BUILD / "bin/nnd", "--config", self.config, *map(str, flags)]
        self._drivers = []
        self.start()

    def start(self):
        self.socket.unlink(missing_ok=True)
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(self._command, env=self.env, stderr=log)
        wait_until(lambda: self.socket.exists() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Ends it and its drivers, and fails if it had crashed."""
        for driver in self._drivers:
            driver.kill()
            driver.wait()
        self.process.terminate()
        assert self.process.wait(60) in (0, -signal.SIGKILL), self.log()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def log(self):
        return (self.directory / "log").read_text()

    def device(self, name):
        """Its entry in `nnctl devices`, or an empty one."""
        devices = nnctl_json("devices", env=self.env)
        return next((device for device in devices if device["name"] == name), {})

    def start_driver(self, name, *flags, kind="sim"):
        """`kind` is that of a sample, or the Path of any driver."""
        program = kind if isinstance(kind, Path) else BUILD / f"bin/nnd-driver-{kind}"
        command = [program, "--name", name, *map(str, flags)]
        self._drivers.append(subprocess.Popen(command, env=self.env))
        wait_until(lambda: self.device(name).get("state") == "ready")
        return self._drivers[-1]
