import os
import re

import pytest
from harness import Daemon

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def refuse_skip(report):
    """NND_MAY_SKIP, where it is set, matches every reason that excuses a skip."""
    excuses = os.environ.get("NND_MAY_SKIP")
    if report.skipped and excuses is not None and not re.search(excuses, report.longrepr[2]):
        report.outcome = "failed"
        report.longrepr = f"The set-up should have prevented this. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


@pytest.fixture
def start_daemon(tmp_path_factory, monkeypatch):
    """Starts daemons, as `Daemon` takes them. NND_RUNTIME_DIR names the latest."""
    daemons = []

    def start(*flags, **options):
        daemons.append(Daemon(tmp_path_factory.mktemp("nnd"), *flags, **options))
        monkeypatch.setenv("NND_RUNTIME_DIR", str(daemons[-1].directory))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.stop()


@pytest.fixture
def daemon(start_daemon):
    return start_daemon()


@pytest.fixture(scope="module")
def module_daemon(tmp_path_factory):
    """One daemon for all of a file's tests."""
    with Daemon(tmp_path_factory.mktemp("nnd")) as shared, pytest.MonkeyPatch.context() as patch:
        patch.setenv("NND_RUNTIME_DIR", str(shared.directory))
        yield shared
