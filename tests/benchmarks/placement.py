#!/usr/bin/env python3
"""Times models under `cost` placement, beside the CPU alone and `declared`, with three accelerators.

Prints a Markdown table. Inputs are the input_N.npy files beside a model, or else are made up.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import harness  # noqa: E402

untyped: Any = harness

# The CPU device is held to one thread, so the same kernels on every core are really faster.
TUNED = ["--tuned-threads", str(len(os.sched_getaffinity(0))), "--feature-level", "9"]
GAPS = "CONV_2D,FULLY_CONNECTED,ADD,MUL,RELU,RESHAPE,CONCATENATION,MAX_POOL_2D"
ACCELERATORS = {
    "fast": ("sim", TUNED),
    "gaps": ("sim", [*TUNED, "--call-us", "1000", "--ops", GAPS]),
    "opencl": ("opencl", []),
}
SECONDS_PER_ROUND = 0.15


@contextmanager
def daemon_with(placement: str, accelerator: str) -> Iterator[dict[str, str]]:
    """Gives the environment that leads to it."""
    kind, flags = ACCELERATORS[accelerator]
    with (
        tempfile.TemporaryDirectory() as directory,
        untyped.Daemon(directory, "--placement", placement) as daemon,
    ):
        daemon.start_driver("npu", *flags, kind=kind)
        yield daemon.env


def nnctl(env: dict[str, str], command: str, model: Path, *flags: object) -> Any:
    inputs = sorted(model.parent.glob("input_*.npy"), key=lambda path: int(path.stem[6:]))
    done = untyped.nnctl(command, model, *inputs, "--threads", 1, "--json", *flags, env=env)
    return json.loads(done.stdout)


def compare(model: Path, cost: dict[str, str], declared: dict[str, str], rounds: int) -> list[str]:
    """The three take turns, and each is given its best median."""
    setups = [(cost, ["--device", "nnd-cpu"]), (declared, []), (cost, [])]
    best = [float("inf")] * len(setups)
    runs = [3] * len(setups)
    for _ in range(rounds + 1):
        for i, (env, flags) in enumerate(setups):
            median = nnctl(env, "bench", model, "--runs", runs[i], "--warmup", 1, *flags)[
                "median_us"
            ]
            best[i] = min(best[i], median)
            runs[i] = max(3, round(SECONDS_PER_ROUND * 1e6 / median))
    steps = nnctl(cost, "explain", model)["steps"]
    placed = sum(len(step["operations"]) for step in steps if step["device"] == "npu")
    total = sum(len(step["operations"]) for step in steps)
    times = [f"{microseconds / 1000:.3f}" for microseconds in best]
    return [*times, f"{best[2] / min(best[:2]):.2f}", f"{placed} of {total}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="models, or folders to search for them")
    parser.add_argument("--accelerator", action="append", choices=list(ACCELERATORS))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    found = [file for path in args.paths for file in [path, *sorted(path.rglob("*"))]]
    models = [file for file in found if file.suffix.lower() in (".tflite", ".onnx")]
    print("| Accelerator | Model | CPU, ms | `declared`, ms | `cost`, ms | Ratio | On the driver |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for name in args.accelerator or ACCELERATORS:
        with daemon_with("cost", name) as cost, daemon_with("declared", name) as declared:
            for model in models:
                cells = [name, model.stem, *compare(model, cost, declared, args.rounds)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
