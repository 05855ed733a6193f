#!/usr/bin/env python3
"""Times models under `cost`, beside the CPU alone and `declared`, with three accelerators.

Prints a Markdown table of milliseconds. Inputs are any input_N.npy files beside a model.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import harness  # noqa: E402

# The CPU device is held to one thread, so the same kernels on every core are really faster.
TUNED = ["--tuned-threads", str(len(os.sched_getaffinity(0))), "--feature-level", "9"]
GAPS = "CONV_2D,FULLY_CONNECTED,ADD,MUL,RELU,RESHAPE,CONCATENATION,MAX_POOL_2D"
ACCELERATORS = {
    "fast": ("sim", TUNED),
    "gaps": ("sim", [*TUNED, "--call-us", "1000", "--ops", GAPS]),
    "opencl": ("opencl", []),
}
SECONDS_PER_ROUND = 0.05
SECONDS_TO_SETTLE = 0.7

Environment = dict[str, str]


@contextmanager
def daemon_with(placement: str, accelerator: str) -> Iterator[Environment]:
    """Gives the environment that leads to it."""
    kind, flags = ACCELERATORS[accelerator]
    with (
        tempfile.TemporaryDirectory() as directory,
        harness.Daemon(directory, "--placement", placement) as daemon,
    ):
        daemon.start_driver("npu", *flags, kind=kind)
        yield daemon.env
        assert daemon.device("npu")["fallbacks"] == 0, daemon.log()


def nnctl(env: Environment, command: str, model: Path, *flags: object) -> Any:
    inputs = sorted(model.parent.glob("input_*.npy"), key=lambda path: int(path.stem[6:]))
    done = harness.nnctl(command, model, *inputs, "--threads", 1, "--json", *flags, env=env)
    return json.loads(done.stdout)


def time_ms(model: Path, setups: list[tuple[Environment, list[str]]], rounds: int) -> list[float]:
    """The setups take turns, so that a machine whose speed drifts treats them all alike."""
    medians: list[list[float]] = [[] for _ in setups]
    for _ in range(rounds):
        for times, (env, flags) in zip(medians, setups, strict=True):
            runs = max(3, round(SECONDS_PER_ROUND * 1000 / times[-1])) if times else 3
            result = nnctl(env, "bench", model, "--runs", runs, "--warmup", 1, *flags)
            times.append(result["median_us"] / 1000)
    return [statistics.geometric_mean(times) for times in medians]


def compare(model: Path, daemons: list[Environment], rounds: int) -> list[str]:
    """`daemons` has one for `declared` and then one for `cost`, for each accelerator."""
    # A model with open shapes has its trial only after some real runs.
    first = nnctl(daemons[0], "bench", model, "--runs", 3, "--device", "nnd-cpu")
    for env in daemons[1::2]:
        nnctl(env, "bench", model, "--runs", round(SECONDS_TO_SETTLE * 1e6 / first["median_us"]))
    setups = [(daemons[0], ["--device", "nnd-cpu"]), *((env, []) for env in daemons)]
    cpu, *times = time_ms(model, setups, rounds)
    pairs = list(zip(times[::2], times[1::2], strict=True))
    worst = max(cost / min(cpu, declared) for declared, cost in pairs)
    return [f"{cpu:.3g}", *(f"{old:.3g} / {new:.3g}" for old, new in pairs), f"{worst:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+", type=Path, help="models, or folders to search for them")
    parser.add_argument("--accelerator", action="append", choices=list(ACCELERATORS))
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    found = [file for path in args.paths for file in [path, *sorted(path.rglob("*"))]]
    models = [file for file in found if file.suffix.lower() in (".tflite", ".onnx")]
    names = args.accelerator or list(ACCELERATORS)
    print(f"| Model | CPU alone | {' | '.join(names)} | Worst ratio |")
    print("| --- |" + " ---: |" * (len(names) + 2))
    with ExitStack() as stack:
        daemons = [
            stack.enter_context(daemon_with(placement, name))
            for name in names
            for placement in ("declared", "cost")
        ]
        for model in models:
            cells = [model.stem, *compare(model, daemons, args.rounds)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
