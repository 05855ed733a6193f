"""The units, and the daemon's side of systemd's protocols."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, ROOT, nnctl, nnctl_json, run

UNITS = ROOT / "deploy/systemd"
NOBODY = 65534


def test_the_units_verify(tmp_path):
    for unit in UNITS.glob("*.s[eo]*"):
        text = re.sub(r"(?m)^(Exec\w+=)(?=nnd)", rf"\1{BUILD}/bin/", unit.read_text())
        (tmp_path / unit.name).write_text(text)
    units = ["nnd.socket", "nnd.service", "nnd-driver@sim.service", "nnd-serve.service"]
    verify = ["systemd-analyze", "verify", "--man=no", "--recursive-errors=no"]
    assert run(*verify, *(tmp_path / unit for unit in units)).stderr == ""


@pytest.mark.parametrize("unit", ["nnd.service", "nnd-serve.service"])
def test_the_sandbox_scores_at_most_2(unit):
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", UNITS / unit)


def test_activation_readiness_watchdog_and_reload(monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        program = shutil.copy(BUILD / "bin/nnd", folder / "program")
        notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        notices.bind(f"{folder}/notify")
        notices.settimeout(60)
        (folder / "notify").chmod(0o666)
        kinds = {"SequentialPacket": socket.SOCK_SEQPACKET, "Stream": socket.SOCK_STREAM}
        listeners = []
        for kind, path in re.findall(
            r"Listen(\w+)=/run/nnd(.*)", (UNITS / "nnd.socket").read_text()
        ):
            listeners.append(socket.socket(socket.AF_UNIX, kinds[kind]))
            listeners[-1].bind(f"{folder}{path}")
            listeners[-1].listen()
        inode = (folder / "nnd.sock").stat().st_ino

        def wait_for(notice):
            while notice not in notices.recv(4096).decode():
                pass

        # The client comes first, and waits in the socket's backlog.
        monkeypatch.setenv("NND_RUNTIME_DIR", name)
        client = subprocess.Popen([BUILD / "bin/nnctl", "devices"], stdout=subprocess.PIPE)
        env = {"NOTIFY_SOCKET": f"{folder}/notify", "WATCHDOG_USEC": "100000", "LISTEN_FDS": "2"}
        daemon = subprocess.Popen(
            ["sh", "-c", f"LISTEN_PID=$$ exec {program} --runtime-dir {folder} 3<&0 4<&1 <&2 >&2"],
            stdin=listeners[0],
            stdout=listeners[1],
            env=env,
            user=None if os.geteuid() else NOBODY,
        )
        try:
            wait_for("READY=1")
            assert b"nnd-cpu" in client.communicate(timeout=60)[0]
            assert nnctl_json("status")["uid"] != 0
            assert nnctl("bench", ROOT / "examples/digits/digits.tflite", "--runs", 1).stdout
            wait_for("WATCHDOG=1")
            daemon.send_signal(signal.SIGHUP)
            wait_for("RELOADING=1")
            wait_for("READY=1")
            daemon.terminate()
            wait_for("STOPPING=1")
            assert daemon.wait(60) == 0
            assert (folder / "nnd.sock").stat().st_ino == inode
        finally:
            daemon.kill()
            client.kill()
