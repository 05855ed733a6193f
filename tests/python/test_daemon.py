"""The daemon as a process: its directory, its signals and its settings."""

import json
import os
import re
import signal
import subprocess

import pytest
import tomllib
from harness import BUILD, ROOT, grpcurl_path, nnctl, nnctl_json, run, wait_until

NND = BUILD / "bin/nnd"


def settings():
    return {entry["key"]: entry["value"] for entry in nnctl_json("status")["settings"]}


def test_a_second_daemon_is_refused_and_harms_nothing(daemon):
    second = run(NND, check=False)
    assert second.returncode == 1
    assert "already running" in second.stderr
    assert daemon.device("nnd-cpu")["state"] == "ready"


def test_stale_sockets_are_no_obstacle(daemon):
    daemon.kill()
    assert (daemon.directory / "nnd.session").exists()
    daemon.start()
    assert daemon.device("nnd-cpu")["state"] == "ready"


def test_sigterm_ends_it_cleanly(daemon):
    daemon.process.terminate()
    assert daemon.process.wait(60) == 0
    assert not list(daemon.directory.glob("nnd.s*"))


def test_grpcurl_lists_services_and_devices(daemon):
    grpcurl = [grpcurl_path(), "-plaintext", f"unix://{daemon.socket}"]
    services = set(run(*grpcurl, "list").stdout.split())
    assert {"nnd.v1.Admin", "nnd.v1.Runtime", "nnd.v1.Session", "grpc.health.v1.Health"} <= services
    assert "SERVING" in run(*grpcurl, "grpc.health.v1.Health/Check").stdout
    devices = json.loads(run(*grpcurl, "nnd.v1.Admin/ListDevices").stdout)["devices"]
    assert {device["info"]["name"] for device in devices} == {"nnd-cpu", "nnapi-reference"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[cache]\n\nsize = 1", ":3: cache.size: there is no such setting"),
        ("[limit]\nx = 1", ":1: limit: there is no such setting"),
        ("[cache]\nsize_mb = -1", ":2: cache.size_mb: expected a whole number"),
        ("placement.policy = 'fast'", ":1: placement.policy: expected one of cost, declared"),
        ("devices.drivers = '('", ":1: devices.drivers: expected a regular expression"),
        ("access.clients = ['no-such-user']", "no-such-user"),
        ("\n[daemon", ":2: "),
        (
            "cpu_only = true",
            ":1: cpu_only: there is no such setting, but there is devices.cpu_only",
        ),
        ("placement = 'cost'", ":1: placement: expected a table of settings"),
        ("daemon.metrics_address = '9464'", ":1: daemon.metrics_address: expected HOST:PORT"),
        ("[cache]".encode("utf-16-le").decode(), "save it as UTF-8"),
    ],
)
def test_a_bad_setting_is_reported_with_its_line(tmp_path, text, message):
    (tmp_path / "nnd.toml").write_text(text)
    done = run(NND, "--config", tmp_path / "nnd.toml", "--check-config", check=False)
    assert done.returncode == 1
    assert message in done.stderr


def test_a_config_file_may_have_a_bom_and_crlf(start_daemon):
    start_daemon(config="\ufeff[cache]\r\nsize_mb = 7\r\n")
    assert settings()["cache.size_mb"] == "7"


def test_the_shipped_file_holds_every_setting_at_its_default(start_daemon):
    shipped = re.sub(r"(?m)^#(?=\w+ = )", "", (ROOT / "deploy/nnd.toml").read_text())
    start_daemon()
    defaults = tomllib.loads(nnctl("status").stdout)
    defaults["cache"]["directory"] = ""
    assert tomllib.loads(shipped) == defaults


def test_a_reload_applies_a_good_file_and_ignores_a_bad_one(daemon):
    daemon.config.write_text("limits.compile_seconds = 9")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: settings()["limits.compile_seconds"] == "9")
    daemon.config.write_text("limits.compile_seconds = 8\nbad = 1")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "nnd.toml:2: bad" in daemon.log())
    assert settings()["limits.compile_seconds"] == "9"


def test_a_reload_names_the_settings_that_need_a_restart(daemon):
    daemon.config.write_text("cache.size_mb = 7")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "reloaded" in daemon.log())
    assert re.findall(r"(\S+) stays (\S+) until", daemon.log()) == [("cache.size_mb", "1024")]


def test_there_must_be_a_file_to_check():
    done = run(NND, "--check-config", check=False)
    assert (done.returncode, "requires --config" in done.stderr) == (2, True)


def test_closed_standard_streams_are_not_reused(tmp_path):
    closing = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "-"]
    with subprocess.Popen([*closing, NND, "--runtime-dir", tmp_path]) as process:
        try:
            wait_until((tmp_path / "nnd.sock").exists)
            # gRPC takes the lowest free number before main begins.
            assert {os.readlink(f"/proc/{process.pid}/fd/{fd}") for fd in (1, 2)} == {"/dev/null"}
        finally:
            process.terminate()


def test_flags_override_the_file(start_daemon):
    start_daemon("--placement", "declared", config="placement.policy = 'cost'")
    assert settings()["placement.policy"] == '"declared"'
