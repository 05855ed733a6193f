"""Pins the stable interfaces to the lists in tests/compatibility.

With NND_PIN=1, new entries are added to the lists. None is ever to be removed.
"""

import os
import re

import pytest
from harness import BUILD, ROOT, nnctl_json, run


def check(name, entries):
    path = ROOT / f"tests/compatibility/{name}.txt"
    pinned = set(path.read_text().splitlines())
    if "NND_PIN" in os.environ:
        pinned |= entries
        path.write_text("".join(f"{entry}\n" for entry in sorted(pinned)))
    assert not pinned - entries, "these are promised, and have gone or changed"
    assert not entries - pinned, "these are new: pin them with NND_PIN=1 if they are to stay"


@pytest.mark.parametrize("library", ["libnnd", "libnnd-driver-sdk"])
def test_exported_symbols(library):
    listing = run("nm", "-DC", "--defined-only", BUILD / f"lib/{library}.so").stdout
    # Which inline functions are emitted depends on the optimizer.
    check(library, set(re.findall(r"(?m)^\w+ T (.*)$", listing)))


def test_the_provider_exports_only_its_entry_points():
    library = BUILD / "lib/libnnd_onnxruntime.so"
    if not library.exists():
        pytest.skip("the build found no headers of ONNX Runtime")
    check("libnnd_onnxruntime", set(run("nm", "-Dj", "--defined-only", library).stdout.split()))


def test_protocol_fields():
    entries = set()
    for path in (ROOT / "proto/nnd/v1").glob("*.proto"):
        scope = []
        for statement in re.findall(r"[^;{}]*[;{}]", re.sub(r"//.*", "", path.read_text())):
            words = statement[:-1].split()
            if statement.endswith("{"):
                scope.append(words[1])
            elif statement.endswith("}"):
                scope.pop()
            elif scope:
                entries.add(f"{'.'.join(scope)}: {' '.join(words)}")
    check("protocol", entries)


def test_flags():
    def text(program, *command):
        return run(BUILD / "bin" / program, *command, "--help").stdout

    commands = re.findall(r"(?m)^  ([a-z][a-z-]*) ", text("nnctl").split("Subcommands:")[1])
    programs = [["nnd"], ["nnd-serve"], ["nnd-driver-sim"], *(["nnctl", name] for name in commands)]
    check(
        "flags",
        {
            f"{' '.join(words)} {flag}"
            for words in programs
            for flag in re.findall(r"(?m)^  (--[a-z0-9-]+)", text(*words))
        },
    )


def test_settings(daemon):
    check("settings", {setting["key"] for setting in nnctl_json("status")["settings"]})
