#!/usr/bin/env python3
"""Times whole jobs whose shapes change, through nnd and in ONNX Runtime, first calls included.

Each turn has new processes, and a new daemon. Prints Markdown, and fails if nnd gives a wrong
answer. Needs what models.py needs.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import jobs
import numpy as np
import onnxruntime
from jobs import Array, Call, Job
from models import MB, daemon, memory_bytes, print_header, print_machine, print_row, untyped


def load(path: Path, threads: int, through_nnd: bool) -> Call:
    if through_nnd:
        import nnd

        model = nnd.load(path, threads=threads)
        names = [port.name for port in model.outputs]
        return lambda inputs: dict(zip(names, model.run(inputs), strict=True))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [port.name for port in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


@dataclass
class Turn:
    load_seconds: float
    seconds: float
    peak_bytes: int
    answers: list[Array]


def take_turn(job: Job, path: Path, threads: int, daemon_pid: int | None) -> Turn:
    """With no daemon, it is the peer's turn."""
    pids = [os.getpid(), *([daemon_pid] if daemon_pid else [])]
    before = sum(memory_bytes(pid, "VmRSS") for pid in pids)
    start = time.perf_counter()
    call = load(path, threads, daemon_pid is not None)
    loaded = time.perf_counter()
    answers = job.run(call)
    seconds = time.perf_counter() - loaded
    peak = sum(memory_bytes(pid, "VmHWM") for pid in pids) - before
    return Turn(loaded - start, seconds, peak, answers)


def check_answers(job: Job, ours: Turn, peer: Turn) -> None:
    errors = []
    for index, (actual, expected) in enumerate(zip(ours.answers, peer.answers, strict=True)):
        if actual.shape != expected.shape:
            sys.exit(f"{job.name}: answer {index} has shape {actual.shape}, not {expected.shape}")
        error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
        if not error <= job.tolerance * job.outlier_factor:
            sys.exit(f"{job.name}: answer {index} of nnd is off by {error:.2g}")
        errors.append(error)
    if np.median(errors) > job.tolerance:
        sys.exit(f"{job.name}: the median answer of nnd is off by {np.median(errors):.2g}")


def time_job(job: Job, path: Path, threads: int, turns: int) -> tuple[Turn, Turn]:
    """The fastest turn of nnd, and that of the peer."""

    def in_new_process(daemon_pid: int | None) -> Turn:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(take_turn, (job, path, threads, daemon_pid))

    rounds = []
    for _ in range(turns):
        with daemon() as pid:
            ours = in_new_process(pid)
        rounds.append((ours, in_new_process(None)))
        check_answers(job, *rounds[-1])
    ours, peer = (min(side, key=lambda turn: turn.seconds) for side in zip(*rounds, strict=True))
    return ours, peer


def print_new_shapes(path: Path, threads: int) -> None:
    with daemon():
        call = load(path, threads, True)
        ratios = []
        for tokens in np.random.default_rng(0).permutation(np.arange(4, 161)):
            inputs, times = jobs.sentence(tokens), []
            for _ in range(2):
                start = time.perf_counter()
                call(inputs)
                times.append(time.perf_counter() - start)
            ratios.append((tokens, times[0] / times[1]))
    overall, short = (
        statistics.median(ratio for tokens, ratio in ratios if tokens <= most) for most in (160, 16)
    )
    print(
        f"On {path.stem}, a length never seen takes a median {overall:.2f} times the same one"
        f" repeated, and {short:.2f} up to 16 tokens."
    )


def print_many_shapes(path: Path, threads: int) -> None:
    shapes = [(batch, tokens) for batch in range(1, 11) for tokens in range(1, 101)]
    # All share their words, or the embedding table would be paged in for one side only.
    longest = jobs.sentence(100)
    held = []
    for chosen in (shapes[-1:], np.random.default_rng(0).permutation(shapes)):
        with daemon() as pid:
            call = load(path, threads, True)
            for batch, tokens in [*chosen, shapes[-1]]:
                call({name: x[:, :tokens].repeat(batch, 0) for name, x in longest.items()})
            held.append(memory_bytes(pid, "VmRSS") / MB)
    print(
        f"After {len(shapes)} shapes of {path.stem} the daemon holds {held[1]:.0f} MB, and after"
        f" the largest alone {held[0]:.0f} MB."
    )


def print_jobs(chosen: list[Job], folder: Path, threads: int, turns: int) -> None:
    print_header(["nnd, s", "peer", "Ratio", "Load: nnd, s", "peer", "Peak: nnd, MB", "peer"])
    ratios = []
    for job in chosen:
        sides = time_job(job, folder / f"{job.name}.onnx", threads, turns)
        ratios.append(sides[0].seconds / sides[1].seconds)
        print_row(
            [
                job.name,
                *(f"{side.seconds:.2f}" for side in sides),
                f"{ratios[-1]:.2f}",
                *(f"{side.load_seconds:.2f}" for side in sides),
                *(f"{side.peak_bytes / MB:.0f}" for side in sides),
            ]
        )
    mean = statistics.geometric_mean(ratios)
    print_row(["**Geometric mean**", "", "", f"**{mean:.2f}**", "", "", "", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--exported",
        type=Path,
        default=untyped.TOOLS / "models",
        help="where scripts/export-models wrote",
    )
    parser.add_argument("--match", default="", help="a regular expression on the jobs' names")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--turns", type=int, default=5, help="how often each engine is timed")
    parser.add_argument("--only", choices=["jobs", "new", "many"], help="one measurement")
    args = parser.parse_args()
    chosen = [job for job in jobs.JOBS if re.search(args.match, job.name)]
    if not chosen:
        parser.error(f"no job's name matches {args.match!r}")
    for job in chosen:
        if not (args.exported / f"{job.name}.onnx").exists():
            parser.error(f"{job.name}.onnx is missing; run scripts/export-models")

    print_machine([])
    if args.only in (None, "jobs"):
        print_jobs(chosen, args.exported, args.threads, args.turns)
        print()
    if args.only in (None, "new"):
        print_new_shapes(args.exported / "minilm.onnx", args.threads)
    if args.only in (None, "many"):
        print_many_shapes(args.exported / "minilm.onnx", args.threads)


if __name__ == "__main__":
    main()
