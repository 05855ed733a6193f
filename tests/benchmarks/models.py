#!/usr/bin/env python3
"""Times models through nnd, beside LiteRT or ONNX Runtime in this process.

Prints Markdown tables, and fails if nnd gives a wrong answer. Needs a release build, the packages
in scripts/packages/python-peers.txt, and the models of scripts/export-models.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import engines
import numpy as np
from chart import ratio_chart
from engines import Case, Expected, Run

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import harness  # noqa: E402

untyped: Any = harness

SECONDS_PER_TURN = 0.025
LOADS = 3
CLIENTS = 10
MB = 1 << 20


@contextmanager
def daemon() -> Iterator[int]:
    """Runs a new daemon for the clients of this process, and gives its pid."""
    with tempfile.TemporaryDirectory() as folder, untyped.Daemon(folder) as started:
        os.environ["NND_RUNTIME_DIR"] = folder
        yield started.process.pid


def memory_bytes(pid: int, field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert found, f"the kernel does not report {field}"
    return int(found[1]) << 10


def wait_for_quiet() -> None:
    """A peer's threads spin after a run, and would slow down the next engine."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def median_seconds(run: Run) -> float:
    wait_for_quiet()
    run()
    times: list[float] = []
    end = time.perf_counter() + SECONDS_PER_TURN
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def check_answers(case: Case, ours: Run, peer: Run) -> None:
    theirs = peer()
    expected = case.expected or [Expected(x, 1e-4 * float(np.abs(x).max()), 1e-4) for x in theirs]
    for index, (right, actual) in enumerate(zip(expected, ours(), strict=True)):
        if not right.accepts(actual):
            sys.exit(f"{case.name}: output {index} of nnd is wrong")
        if not right.accepts(theirs[index]):
            print(f"{case.name}: output {index} of {case.peer} is wrong", file=sys.stderr)


def measure_peaks() -> list[float]:
    """Multiply-adds per second of one core, in float32 and in 8 bits. Empty if unknown."""
    done = untyped.run(untyped.BUILD / "bench/gemm_bench", "--peak", check=False)
    return [float(word) * 1e9 for word in done.stdout.split()]


def time_cases(
    cases: Sequence[Case], threads: Sequence[int], turns: int
) -> tuple[dict[tuple[str, int], list[float]], list[float]]:
    """Seconds for nnd and for the peer, by model and thread count, and the machine's peaks.

    Each is the best of its turns. Those are spread over the whole run, so that a busy spell of the
    machine spoils only some.
    """
    runs = {}
    for case in cases:
        for n in threads:
            runs[case.name, n] = engines.load_nnd(case, n), engines.load_peer(case, n)
            check_answers(case, *runs[case.name, n])
    rounds, peaks = [], []
    for turn in range(turns):
        print(f"Turn {turn + 1} of {turns}", file=sys.stderr)
        peaks.append(measure_peaks())
        rounds.append({key: [*map(median_seconds, pair)] for key, pair in runs.items()})
    best = {key: np.min([times[key] for times in rounds], axis=0).tolist() for key in runs}
    return best, np.max(peaks, axis=0).tolist()


@dataclass
class Loading:
    compile_seconds: float
    first_answer_seconds: float
    peak_bytes: int


def load_once(case: Case, daemon_pid: int | None) -> Loading:
    """In a process that has loaded no model. With no daemon, it is the peer that loads."""
    import nnd  # noqa: F401  Neither side pays for its import.

    pids = [os.getpid(), *([daemon_pid] if daemon_pid else [])]
    for pid in pids:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak.
    before = sum(memory_bytes(pid, "VmRSS") for pid in pids)
    start = time.perf_counter()
    run = (engines.load_nnd if daemon_pid else engines.load_peer)(case, 1)
    compiled = time.perf_counter()
    run()
    answered = time.perf_counter()
    peak = sum(memory_bytes(pid, "VmHWM") for pid in pids) - before
    return Loading(compiled - start, answered - start, peak)


def time_loading(case: Case) -> list[Loading]:
    """For nnd and for the peer: the fastest of some loads, each by new processes."""

    def in_new_process(daemon_pid: int | None) -> Loading:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(load_once, (case, daemon_pid))

    rounds = []
    for _ in range(LOADS):
        with daemon() as pid:
            rounds.append((in_new_process(pid), in_new_process(None)))
    return [min(side, key=lambda x: x.first_answer_seconds) for side in zip(*rounds, strict=True)]


def hold_model(case: Case, loaded: Any, finished: Any) -> None:
    run = engines.load_nnd(case, 1)
    run()
    loaded.release()
    finished.wait()


def print_sharing(case: Case) -> None:
    context = multiprocessing.get_context("spawn")
    loaded, finished = context.Semaphore(0), context.Event()
    with daemon() as pid:
        sizes = [memory_bytes(pid, "RssAnon")]
        clients = [
            context.Process(target=hold_model, args=(case, loaded, finished), daemon=True)
            for _ in range(CLIENTS)
        ]
        for client in clients:
            client.start()
            assert loaded.acquire(timeout=120), "a client could not load the model"
            sizes.append(memory_bytes(pid, "RssAnon"))
        finished.set()
        for client in clients:
            client.join()
    print(
        f"With {CLIENTS} processes holding {case.name} ({case.path.stat().st_size / MB:.1f} MB),"
        f" the first adds {(sizes[1] - sizes[0]) / MB:.1f} MB to the daemon's private memory, and"
        f" each other one {(sizes[-1] - sizes[1]) / (CLIENTS - 1) / MB:.1f} MB."
    )


def print_row(cells: Sequence[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def print_header(cells: Sequence[str]) -> None:
    print_row(["Model", *cells])
    print_row(["---", *["---:"] * len(cells)])


def print_machine(peaks: Sequence[float]) -> None:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{cpu[1] if cpu else 'Unknown CPU'}, {len(os.sched_getaffinity(0))} cores;"
        f" LiteRT {version('ai-edge-litert')}, ONNX Runtime {version('onnxruntime')}."
    )
    if peaks:
        floats, integers = (round(rate / 1e9) for rate in peaks)
        print(f"One core's peak: {floats} float32 or {integers} 8-bit multiply-adds per ns.")
    print()


def print_speed(
    cases: Sequence[Case], threads: Sequence[int], turns: int
) -> dict[str, dict[str, float]]:
    """Returns the ratios, by thread count and model."""
    with daemon():
        times, peaks = time_cases(cases, threads, turns)
    print_machine(peaks)

    labels = {n: f"{n} thread{'s' * (n > 1)}" for n in threads}
    columns = [x for n in threads for x in (f"{labels[n]}: nnd, µs", "peer, µs", "ratio")]
    print_header(["Peer", *columns, "Of peak"])
    ratios: dict[str, dict[str, float]] = {label: {} for label in labels.values()}
    for case in cases:
        cells = [case.name, case.peer]
        for n in threads:
            ours, peer = times[case.name, n]
            ratios[labels[n]][case.name] = ours / peer
            cells += [f"{ours * 1e6:.1f}", f"{peer * 1e6:.1f}", f"{ours / peer:.2f}"]
        rate = engines.multiply_adds(case) / times[case.name, threads[0]][0] / threads[0]
        print_row([*cells, f"{rate / peaks[case.integer]:.0%}" if peaks and rate else ""])
    means = [statistics.geometric_mean(by_model.values()) for by_model in ratios.values()]
    cells = [x for mean in means for x in ("", "", f"**{mean:.2f}**")]
    print_row(["**Geometric mean**", "", *cells, ""])
    return ratios


def print_loading(cases: Sequence[Case]) -> None:
    print_header(
        [
            "Load: nnd, ms",
            "peer",
            "To first answer: nnd, ms",
            "peer",
            "Peak memory: nnd, MB",
            "peer",
        ]
    )
    for case in cases:
        sides = time_loading(case)
        print_row(
            [
                case.name,
                *(f"{side.compile_seconds * 1e3:.1f}" for side in sides),
                *(f"{side.first_answer_seconds * 1e3:.1f}" for side in sides),
                *(f"{side.peak_bytes / MB:.0f}" for side in sides),
            ]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="a folder of more models, with a manifest.json")
    parser.add_argument(
        "--exported",
        type=Path,
        default=untyped.TOOLS / "models",
        help="where scripts/export-models wrote",
    )
    parser.add_argument("--match", default="", help="a regular expression on the models' names")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--turns", type=int, default=30, help="how often each engine is timed")
    parser.add_argument("--only", choices=["speed", "loading", "sharing"], help="one measurement")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    args = parser.parse_args()
    cases = engines.corpus_cases(args.corpus) if args.corpus else []
    cases += engines.exported_cases(args.exported)
    cases = [case for case in cases if re.search(args.match, case.name)]
    if not cases:
        parser.error(f"no model's name matches {args.match!r}")
    if missing := [case.path for case in cases if not case.path.exists()]:
        parser.error(f"{missing[0]} is missing; run scripts/export-models")

    if args.only in (None, "speed"):
        ratios = print_speed(cases, args.threads, args.turns)
        if args.chart:
            title = "Time through nnd over the peer's time in-process (shorter is faster)"
            args.chart.write_text(ratio_chart(title, ratios))
        print()
    if args.only in (None, "loading"):
        print_loading(cases)
        print()
    if args.only in (None, "sharing"):
        print_sharing(max(cases, key=lambda case: case.path.stat().st_size))


if __name__ == "__main__":
    main()
