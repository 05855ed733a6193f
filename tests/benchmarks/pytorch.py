#!/usr/bin/env python3
"""Times MobileNetV2 through PyTorch's NNAPI backend, beside eager PyTorch.

Both have every core that this process may use. Prints a Markdown table of milliseconds: the best of
several rounds' medians, with the two taking turns.
"""

import os
import statistics
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import harness  # noqa: E402
import torch  # noqa: E402
import torch_models  # noqa: E402

ROUNDS, CALLS = 5, 15
# The name of the row, whether it is channels-last, and eager PyTorch's engine if it is quantized.
ROWS = [
    ("float32, NCHW", False, None),
    ("float32, channels-last", True, None),
    ("uint8, channels-last", True, "qnnpack"),
    ("uint8, channels-last", True, "x86"),
]


def round_ms(call: Callable[[], object]) -> float:
    time.sleep(0.2)  # The other side's threads stop spinning.
    return statistics.median(timeit.repeat(call, number=1, repeat=CALLS)) * 1000


def measure(daemon: harness.Daemon, last: bool, engine: str | None) -> tuple[float, float]:
    picture = torch.rand(1, 3, 224, 224)
    if last:
        picture = torch_models.channels_last(picture)
    ours = torch_models.convert(torch_models.mobilenet_v2(engine and "qnnpack"), [picture])
    eager = torch_models.mobilenet_v2(engine)
    if last and not engine:
        eager.to(memory_format=torch.channels_last)
    before = daemon.device("nnd-cpu")["executions"]
    with torch.no_grad():
        rounds = [[round_ms(partial(m, picture)) for m in (ours, eager)] for _ in range(ROUNDS)]
    assert daemon.device("nnd-cpu")["executions"] == before + ROUNDS * CALLS
    return min(times[0] for times in rounds), min(times[1] for times in rounds)


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    print("| MobileNetV2 | Eager engine | nnd (ms) | Eager (ms) | Eager / nnd |")
    print("| --- | --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as directory, harness.Daemon(directory) as daemon:
        os.environ.update(daemon.env)
        for name, last, engine in ROWS:
            if engine in (None, *torch.backends.quantized.supported_engines):
                ours, eager = measure(daemon, last, engine)
                cells = [name, engine or "", f"{ours:.2f}", f"{eager:.2f}", f"{eager / ours:.1f}"]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
