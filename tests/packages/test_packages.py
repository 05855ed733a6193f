"""Each way of installing nnd, used outside the checkout with the build tree out of reach."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, ROOT, run

BUILD_SECONDS = 1800
DIGITS = "digits.tflite seven.png --labels labels.txt --top 1"
RUN_FROM_PYTHON = """
import numpy as np, nnd
from pathlib import Path
assert (Path(nnd.__file__).parent / "libnnd_delegate.so").exists()
model = nnd.load("digits.tflite")
assert model.run([np.zeros((1, 8, 8, 1), np.float32)])[0].sum() > 0.99
import ctypes, nnd.onnxruntime
assert ctypes.CDLL(nnd.onnxruntime.library_path()).CreateEpFactories
print(nnd.__file__)
"""


@pytest.fixture
def user(tmp_path):
    """Runs a shell command as a user with no daemon yet, in a folder with the bundled model."""
    shutil.copytree(ROOT / "examples/digits", tmp_path / "work")
    (tmp_path / "run").mkdir(mode=0o700)
    env = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "XDG_RUNTIME_DIR": str(tmp_path / "run")}
    yield lambda command: run("sh", "-ec", command, env=env, cwd=tmp_path / "work").stdout
    run("pkill", "-f", f"nnd --runtime-dir {tmp_path}", check=False)


def daemon_files(user, nnctl):
    """What the user's daemon has mapped: its program and its libraries."""
    pid = re.search(r"pid (\d+)", user(f"{nnctl} status"))[1]
    return set(re.findall(r" (/(?!memfd|dev/)\S+)\n", Path(f"/proc/{pid}/maps").read_text()))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_cmake_and_pkg_config_consumers(prefix, user, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "work/examples")
    user(f"cmake -S examples/standalone -B b -DCMAKE_PREFIX_PATH={prefix} && cmake --build b")
    assert "9 16 25" in user("b/shapes")
    assert "frame 5: 7" in user("b/camera digits.tflite")
    flags = f"$(PKG_CONFIG_PATH={prefix}/lib/pkgconfig pkg-config --cflags --libs nnd)"
    for compiler in ("cc examples/c/run_model.c", "c++ -std=c++20 examples/cpp/run_model.cc"):
        printed = user(f"{compiler} {flags}; LD_LIBRARY_PATH={prefix}/lib ./a.out digits.tflite")
        assert printed == user("b/run_model digits.tflite") and printed.endswith(" [1, 10]\n")
    flags = f"$(PKG_CONFIG_PATH={prefix}/lib/pkgconfig pkg-config --cflags --libs neuralnetworks)"
    user(f"cc examples/c/dense.c {flags}")
    assert user(f"LD_LIBRARY_PATH={prefix}/lib ./a.out") == user("b/dense") != ""
    assert user(f"{prefix}/bin/nnctl run {DIGITS}").startswith("seven")
    files = daemon_files(user, prefix / "bin/nnctl")
    assert str(prefix / "bin/nnd") in files
    assert not any(name.startswith(str(ROOT)) for name in files)


def test_installed_headers_need_no_others(prefix, user):
    headers = [path.relative_to(prefix / "include") for path in prefix.glob("include/*/*.h")]
    includes = " ".join(f"-include {header}" for header in headers)
    listed = user(f"c++ -std=c++20 -I{prefix}/include {includes} -M -x c++ /dev/null")
    assert len(headers) > 10
    assert not re.search("fmt|spdlog|grpc|proto", listed)


def test_every_command_has_a_man_page_and_completes(prefix, user):
    complete = (
        f"PATH={prefix}/bin:$PATH; . {prefix}/share/bash-completion/completions/nnctl; "
        'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _nnd $1; echo ${COMPREPLY[@]}'
    )
    commands = user(f"bash -c '{complete}' - nnctl ''").split()
    assert {"run", "doctor", "log-level"} <= set(commands)
    assert user(f"bash -c '{complete}' - nnctl run --lab") == "--labels\n"
    for name in ["nnd", "nnd-serve", *(f"nnctl-{command}" for command in commands)]:
        assert r"\-\-help" in (prefix / f"share/man/man1/{name}.1").read_text()


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree, committed to a repository of its own."""
    folder = tmp_path_factory.mktemp("source")
    listing = run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines()
    for name in (name for name in listing if (ROOT / name).exists()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    commit = "git -c user.name=test -c user.email=test@invalid commit -qm test"
    run("sh", "-ec", f"git init -q; git add .; {commit}", cwd=folder)
    return folder


def test_pip_install_is_enough_to_run_a_model(repository, user, tmp_path):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", venv)
    # Installing from git builds this same wheel.
    wheel = ["wheel", "--no-deps", "-w", tmp_path, f"git+file://{repository}"]
    run(
        venv / "bin/pip",
        *wheel,
        env={**os.environ, "CC": "cc", "CXX": "c++"},
        timeout=BUILD_SECONDS,
    )
    run(venv / "bin/pip", "install", *tmp_path.glob("nnd-*-abi3-*.whl"))
    assert user(f"{venv}/bin/python -c '{RUN_FROM_PYTHON}'").startswith(str(venv))
    assert user(f"{venv}/bin/nnctl run {DIGITS}").startswith("seven")
    outside = [name for name in daemon_files(user, venv / "bin/nnctl") if str(venv) not in name]
    runtimes = r"/(ld-|libc\.|libm\.|libpthread|libgcc_s|libstdc\+\+)"
    assert [name for name in outside if not re.search(runtimes, name)] == []


@pytest.mark.skipif(os.geteuid() != 0, reason="debootstrap needs root")
def test_debian_packages_in_a_new_root(tmp_path):
    root = tmp_path / "root"
    targets = run("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)").stdout.split()
    mirror, release = targets[:2]
    run("debootstrap", "--variant=minbase", "--include=systemd", release, root, mirror)
    run(ROOT / "scripts/package", root / "packages", timeout=BUILD_SECONDS)
    shutil.copytree("/etc/apt", root / "etc/apt", dirs_exist_ok=True)

    def inside(command):
        env = {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"}
        return run("/usr/sbin/chroot", root, "sh", "-ec", command, env=env).stdout

    install = "apt-get install -y --no-install-recommends"
    inside(f"apt-get update; {install} /packages/nnd_*.deb")
    assert not list(root.glob("usr/bin/*cc"))
    assert (root / "etc/systemd/system/sockets.target.wants/nnd.socket").is_symlink()
    inside(f"apt-get remove -y nnd; {install} /packages/nnd_*.deb; systemctl is-enabled nnd")
    inside("nnd --config /etc/nnd/nnd.toml --check-config")
    inside("systemd-analyze verify --man=no --recursive-errors=no nnd.service nnd-serve.service")
    inside(f"{install} /packages/nnd-*.deb")

    as_user = "setpriv --clear-groups --regid {0} --reuid {0}".format
    printed = inside(f"""
        mkdir -p /run/nnd/drivers; chown nnd /run/nnd; chown nnd-driver /run/nnd/drivers
        {as_user("nnd")} nnd --config /etc/nnd/nnd.toml & daemon=$!
        {as_user("nnd-driver")} nnd-driver-sim --name sim & trap "kill $daemon $!" EXIT
        export NND_RUNTIME_DIR=/run/nnd; cd /usr/share/nnd/digits
        timeout 60 sh -c 'until nnctl devices | grep -q "sim.*ready"; do sleep 0.1; done'
        {as_user(65534)} nnctl run {DIGITS} --device sim""")
    assert printed.startswith("seven")
    inside("apt-get purge -y nnd")
    assert not list(root.glob("usr/**/*nnd*"))
