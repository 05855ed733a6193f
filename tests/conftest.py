import pytest
from harness import Daemon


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
