#!/usr/bin/env python3
"""Times SmolLM2-135M in 4 bits through nnd, in ONNX Runtime and in llama.cpp. Prints Markdown.

Each turn has new processes, and a new daemon. Needs what models.py needs, and
`scripts/export-models --only smollm2_int4 --only smollm2_q4_0`.
"""

import argparse
import multiprocessing
import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from models import MB, daemon, print_machine, print_row, untyped
from talkers import LlamaCpp, Nnd, OnnxRuntime, Talker

PROCESSES = multiprocessing.get_context("spawn")
TALKERS: list[type[Talker]] = [Nnd, OnnxRuntime, LlamaCpp]
PROMPT, LONG, GENERATED = 128, 2048, 64
PHASES = [
    f"The first prompt of {PROMPT}",
    f"A later prompt of {PROMPT}",
    "A token after it",
    f"A prompt of {LONG}, in pieces of 512",
    "A token after that",
]
CACHE_BYTES_PER_TOKEN = 30 * 2 * 3 * 64 * 4


def seconds(action: Callable[..., object], *arguments: int) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def generate(talker: Talker, first: int) -> None:
    for position in range(first, first + GENERATED):
        talker.say(position, position + 1)


def converse(kind: type[Talker], folder: Path, threads: int) -> list[float]:
    """The seconds of each of PHASES."""
    talker = kind(folder, threads)
    return [
        seconds(talker.say, 0, PROMPT),
        min(seconds(talker.say, 0, PROMPT) for _ in range(2)),
        seconds(generate, talker, PROMPT) / GENERATED,
        sum(seconds(talker.say, first, first + 512) for first in range(0, LONG, 512)),
        seconds(generate, talker, LONG) / GENERATED,
    ]


def read_seconds(size_bytes: int, threads: int) -> float:
    parts = np.array_split(np.ones(size_bytes // 4, np.int32), threads)
    with ThreadPoolExecutor(threads) as pool:
        return min(seconds(lambda: list(pool.map(np.max, parts))) for _ in range(30))


def print_speed(folder: Path, threads: int, turns: int) -> None:
    times = np.empty((turns, len(TALKERS), len(PHASES)))
    for turn, side in np.ndindex(times.shape[:2]):
        with daemon(), PROCESSES.Pool(1) as pool:
            times[turn, side] = pool.apply(converse, (TALKERS[side], folder, threads))
    best = times.min(axis=0).T
    print_row([f"Threads: {threads}", "nnd, ms", "ONNX Runtime", "Ratio", "llama.cpp", "Ratio"])
    print_row(["---", *["---:"] * 5])
    for phase, (ours, *peers) in zip(PHASES, best, strict=True):
        cells = [text for peer in peers for text in (f"{peer * 1e3:.1f}", f"{ours / peer:.2f}")]
        print_row([phase, f"{ours * 1e3:.1f}", *cells])
    size_bytes = (folder / "smollm2_int4.onnx").stat().st_size
    reading = read_seconds(size_bytes, threads)
    print(
        f"\nMemory is read at {size_bytes / reading / 1e9:.1f} GB/s, and generating uses"
        f" {reading / best[2, 0]:.0%} of that.\n"
    )


def share_bytes(pid: int) -> int:
    """Pages that processes share are divided among them."""
    found = re.search(r"Pss:\s*(\d+) kB", Path(f"/proc/{pid}/smaps_rollup").read_text())
    assert found
    return int(found[1]) << 10


def hold_conversation(folder: Path, steps: Any) -> None:
    import nnd  # noqa: F401  Its import does not count.

    steps.wait()
    steps.wait()
    talker = Nnd(folder, 1)
    talker.say(0, PROMPT)
    generate(talker, PROMPT)
    steps.wait()
    time.sleep(3600)


def print_memory(folder: Path) -> None:
    with daemon() as pid:
        barriers = [PROCESSES.Barrier(2) for _ in range(2)]
        programs = [
            PROCESSES.Process(target=hold_conversation, args=(folder, steps), daemon=True)
            for steps in barriers
        ]
        for program, steps in zip(programs, barriers, strict=True):
            program.start()
            steps.wait()
        pids = [pid, *(program.pid or 0 for program in programs)]
        held = [sum(map(share_bytes, pids))]
        for steps in barriers:
            steps.wait()
            steps.wait()
            held.append(sum(map(share_bytes, pids)))
        for program in programs:
            program.kill()
    first, second = np.diff(held) / MB
    file = (folder / "smollm2_int4.onnx").stat().st_size / MB
    cache = (PROMPT + GENERATED) * CACHE_BYTES_PER_TOKEN / MB
    print(
        f"With a file of {file:.0f} MB and a cache of {cache:.0f}, client and daemon grow by"
        f" {first:.0f} MB, and by {second:.0f} for a second program.\n"
    )


def chatter(kind: type[Talker], folder: Path, count: Any) -> None:
    talker = kind(folder, len(os.sched_getaffinity(0)), "low")
    while True:
        talker.say(0, PROMPT)
        generate(talker, PROMPT)
        count.value += 1


def p99_ms(run: Callable[[], object], duration: float) -> float:
    """Of a call at each of 30 frames a second."""
    times, start = [], time.perf_counter()
    for frame in range(int(duration * 30)):
        time.sleep(max(start + frame / 30 - time.perf_counter(), 0))
        times.append(seconds(run))
    return float(np.percentile(times, 99)) * 1e3


def camera(path: Path, through_nnd: bool) -> Callable[[], object]:
    import nnd
    from ai_edge_litert.interpreter import Interpreter

    if through_nnd:
        model = nnd.load(path, threads=1, priority="high")
        frame = [np.zeros([dim or 1 for dim in x.shape or ()], x.dtype) for x in model.inputs]
        return partial(model.run, frame)
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    return partial(interpreter.invoke)


def print_priority(folder: Path, path: Path, duration: float) -> None:
    print_row([path.stem, "Idle p99, ms", "Loaded p99, ms", "Added, ms", "Answers"])
    print_row(["---", *["---:"] * 4])
    sides: dict[str, type[Talker]] = {"nnd": Nnd, "llama.cpp and LiteRT": LlamaCpp}
    for name, kind in sides.items():
        with daemon():
            run, count = camera(path, kind is Nnd), PROCESSES.RawValue("q")
            run()
            alone = p99_ms(run, duration)
            talking = PROCESSES.Process(target=chatter, args=(kind, folder, count), daemon=True)
            talking.start()
            untyped.wait_until(partial(getattr, count, "value"))
            loaded = p99_ms(run, duration)
            talking.kill()
        figures = (f"{value:.2f}" for value in (alone, loaded, loaded - alone))
        print_row([name, *figures, str(count.value - 1)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camera", type=Path, help="MobileNetV2, as a .tflite file")
    parser.add_argument("--exported", type=Path, default=untyped.TOOLS / "models")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=20, help="of frames, for each figure")
    parser.add_argument("--only", choices=["speed", "memory", "priority"])
    args = parser.parse_args()
    print_machine([])
    for threads in args.threads if args.only in (None, "speed") else ():
        print_speed(args.exported, threads, args.turns)
    if args.only in (None, "memory"):
        print_memory(args.exported)
    if args.only in (None, "priority"):
        print_priority(args.exported, args.camera, args.seconds)


if __name__ == "__main__":
    main()
