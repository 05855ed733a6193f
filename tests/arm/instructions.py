#!/usr/bin/env python3
"""Counts the Arm instructions of one inference of MobileNetV2, in nnd and in LiteRT's wheel.

Both run on one thread under QEMU, which logs each block of code that it runs. All of nnd's daemon
is counted, and of LiteRT only its own libraries. Fails if a ratio is above its limit. Needs both
builds, and `scripts/setup python-peers arm64-litert`.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from harness import BUILD, ROOT, TOOLS, wait_until  # noqa: E402
from mobilenet import mobilenet_v2  # noqa: E402

LIBRARIES = TOOLS / "roots/arm64"
# Any other is 1. Our depthwise sums are in floats, which take more instructions than bytes.
LIMITS = {("int8", "cortex-a76"): 1.1}
ENGINE = Path(__file__).with_name("engine.py")


class Log:
    """Follows what QEMU writes to a pipe."""

    def __init__(self, path: Path) -> None:
        os.mkfifo(path)
        self.flags = ["-d", "in_asm,exec,nochain", "-D", str(path)]
        self.sizes: dict[int, int] = {}
        self.runs: Counter[bytes] | None = None
        self.last_read = time.monotonic()
        threading.Thread(target=self.follow, args=[path], daemon=True).start()

    def follow(self, path: Path) -> None:
        text = b""
        with path.open("rb", buffering=0) as pipe:
            while chunk := pipe.read(1 << 20):
                text += chunk
                # A listing is whole once a block runs after it.
                end = max(text.rfind(b"\nTrace "), 0)
                whole, text = text[:end], text[end:]
                for listing in whole.split(b"\nIN:")[1:]:
                    places = re.findall(rb"\n0x(\w+): ", listing.partition(b"\nTrace ")[0])
                    self.sizes[int(places[0], 16)] = len(places)
                if self.runs is not None:
                    self.runs.update(re.findall(rb"\nTrace \S+ \S+ \[\w+/(\w+)/", whole))
                self.last_read = time.monotonic()
                if len(chunk) < 1 << 15:
                    time.sleep(0.0005)

    def settle(self) -> None:
        self.last_read = time.monotonic()
        wait_until(lambda: time.monotonic() > self.last_read + 0.2)

    def count(self, engine: "subprocess.Popen[str]", model: Path) -> int:
        """Of a second run."""
        assert engine.stdin and engine.stdout
        for runs in (None, Counter[bytes]()):
            self.runs = runs
            print(model, file=engine.stdin, flush=True)
            assert engine.stdout.readline(), "the engine has died"
            self.settle()
        self.runs = None
        assert runs
        return sum(self.sizes[int(place, 16)] * count for place, count in runs.items())


def emulated(cpu: str, *command: str | Path) -> list[str | Path]:
    """In an address space of its own, which is laid out alike each time."""
    qemu = TOOLS / "roots/emulator/usr/bin/qemu-aarch64"
    return [qemu, "-R", "0x4000000000", "-L", LIBRARIES, "-cpu", cpu, *command]


@contextmanager
def started(command: list[str | Path], **env: str) -> Iterator["subprocess.Popen[str]"]:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, env=os.environ | env
    ) as child:
        try:
            yield child
        finally:
            child.kill()


def first_line(engine: "subprocess.Popen[str]") -> str:
    assert engine.stdout
    return str(engine.stdout.readline().strip())


def count_litert(cpu: str, models: list[Path], folder: Path) -> list[int]:
    # Logging all of Python's start would take minutes, so a first run finds where LiteRT lies.
    log = Log(folder / "litert.log")
    script = [LIBRARIES / "usr/bin/python3", ENGINE, "litert", *models]
    env = {
        "PYTHONPATH": str(TOOLS / "arm64-litert"),
        "PYTHONHASHSEED": "0",
        "OPENBLAS_NUM_THREADS": "1",
    }
    with started(emulated(cpu, *script), **env) as engine:
        ranges = first_line(engine)
    with started(emulated(cpu, *log.flags, "-dfilter", ranges, *script), **env) as engine:
        assert first_line(engine) == ranges, "LiteRT has moved"
        return [log.count(engine, model) for model in models]


def count_nnd(cpu: str, models: list[Path], folder: Path) -> list[int]:
    log = Log(folder / "nnd.log")
    env = {"NND_RUNTIME_DIR": str(folder), "PYTHONPATH": str(BUILD / "python")}
    with started(emulated(cpu, *log.flags, ROOT / "build-arm64/bin/nnd"), **env):
        wait_until((folder / "nnd.sock").exists, 600)
        with started([sys.executable, ENGINE, "nnd", *models], **env) as engine:
            first_line(engine)
            return [log.count(engine, model) for model in models]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cpus", nargs="*", default=["cortex-a53", "cortex-a76"])
    lost = False
    print("| MobileNetV2 | Emulated as | nnd, millions | LiteRT | Ratio |")
    print("| --- | --- | ---: | ---: | ---: |")
    for cpu in parser.parse_args().cpus:
        with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
            folder = Path(name)
            models = [folder / f"{dtype}.tflite" for dtype in ("float32", "int8")]
            for model in models:
                model.write_bytes(mobilenet_v2(model.stem))
            counts = [
                pool.submit(count, cpu, models, folder) for count in (count_nnd, count_litert)
            ]
            for model, ours, theirs in zip(models, *(x.result() for x in counts), strict=True):
                cells = f"{ours / 1e6:.1f} | {theirs / 1e6:.1f} | {ours / theirs:.2f}"
                print(f"| {model.stem} | {cpu} | {cells} |", flush=True)
                lost |= ours / theirs > LIMITS.get((model.stem, cpu), 1)
    return int(lost)


if __name__ == "__main__":
    sys.exit(main())
