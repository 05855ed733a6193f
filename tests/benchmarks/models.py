#!/usr/bin/env python3
"""Times models through nnd, beside the fastest of OpenVINO, and LiteRT or ONNX Runtime.

Prints Markdown tables, and fails if nnd gives a wrong answer. Needs a release build, the packages
of `scripts/setup python-peers apart-openvino-runtime`, and the models of scripts/export-models.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import engines
import numpy as np
import timing
from chart import ratio_chart
from engines import Case
from timing import Method, Timer, Timing

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import harness  # noqa: E402

untyped: Any = harness

OPENVINO = untyped.TOOLS / "apart-openvino-runtime"
LOADS = 3
CLIENTS = 10
MB = 1 << 20


@contextmanager
def daemon(config: str = "") -> Iterator[int]:
    """Runs a new daemon for the clients of this process, and gives its pid."""
    with tempfile.TemporaryDirectory() as folder, untyped.Daemon(folder, config=config) as started:
        os.environ["NND_RUNTIME_DIR"] = folder
        yield started.process.pid


def memory_bytes(pid: int, field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    assert found, f"the kernel does not report {field}"
    return int(found[1]) << 10


def measure_peaks() -> list[float]:
    """Multiply-adds per second of one core, in float32 and in 8 bits. Empty if unknown."""
    done = untyped.run(untyped.BUILD / "bench/gemm_bench", "--peak", check=False)
    return [float(word) * 1e9 for word in done.stdout.split()]


def load_engines(case: Case, threads: int, daemon_pid: int) -> dict[str, Timer]:
    ours = engines.load_nnd(case, threads)
    if (index := engines.wrong_output(case, ours)) is not None:
        sys.exit(f"{case.name}: output {index} of nnd is wrong")
    timers = {
        "nnd": timing.here(ours, daemon_pid),
        case.peer: timing.here(engines.load_peer(case, threads)),
    }
    openvino = timing.openvino(case, threads, OPENVINO) if OPENVINO.exists() else None
    return timers | ({"OpenVINO": openvino} if openvino else {})


@dataclass
class Race:
    ours: Timing
    peer: str
    """The fastest."""
    theirs: Timing

    @property
    def ratio(self) -> float:
        return self.ours.seconds / self.theirs.seconds


def time_cases(
    cases: Sequence[Case], threads: Sequence[int], turns: int, method: Method
) -> tuple[dict[tuple[str, int], Race], list[float]]:
    """By model and thread count, and the machine's peaks.

    Each figure is the best of its turns. Those are spread over the whole run, so that a busy spell
    of the machine spoils only some.
    """
    if not OPENVINO.exists():
        print("OpenVINO is left out, since it is not installed.")
    with daemon() as pid:
        loaded = {(case.name, n): load_engines(case, n, pid) for case in cases for n in threads}
        timings: dict[Timer, list[Timing]] = defaultdict(list)
        peaks = []
        for turn in range(turns):
            print(f"Turn {turn + 1} of {turns}", file=sys.stderr)
            peaks.append(measure_peaks())
            for timer in (timer for timers in loaded.values() for timer in timers.values()):
                timings[timer].append(timer(method))
    for child in multiprocessing.active_children():
        child.kill()

    def race(timers: dict[str, Timer]) -> Race:
        best = {
            name: Timing(*np.min([astuple(x) for x in timings[timer]], axis=0))
            for name, timer in timers.items()
        }
        ours = best.pop("nnd")
        return Race(ours, *min(best.items(), key=lambda item: item[1].seconds))

    return {key: race(timers) for key, timers in loaded.items()}, np.max(peaks, axis=0).tolist()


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
    races, peaks = time_cases(cases, threads, turns, timing.back_to_back)
    print_machine(peaks)

    labels = {n: f"{n} thread{'s' * (n > 1)}" for n in threads}
    print_header(
        [x for n in threads for x in (f"{labels[n]}: nnd, µs", "fastest peer, µs", "ratio")]
        + ["Of peak"]
    )
    ratios = {labels[n]: {x.name: races[x.name, n].ratio for x in cases} for n in threads}
    for case in cases:
        cells = [case.name, *(cell for n in threads for cell in race_cells(races[case.name, n]))]
        seconds = races[case.name, threads[0]].ours.seconds * threads[0]
        rate = engines.multiply_adds(case) / seconds
        print_row([*cells, f"{rate / peaks[case.integer]:.0%}" if peaks and rate else ""])
    cells = [x for by_model in ratios.values() for x in ("", "", mean_cell(by_model.values()))]
    print_row(["**Geometric mean**", *cells, ""])
    return ratios


def race_cells(race: Race) -> list[str]:
    theirs = f"{race.peer} {race.theirs.seconds * 1e6:.1f}"
    return [f"{race.ours.seconds * 1e6:.1f}", theirs, f"{race.ratio:.2f}"]


def mean_cell(ratios: Iterable[float]) -> str:
    return f"**{statistics.geometric_mean(ratios):.2f}**"


def print_paced(cases: Sequence[Case], turns: int) -> None:
    races, _ = time_cases(cases, [1], turns, timing.paced)
    print_header(["nnd, µs", "fastest peer, µs", "ratio", "CPU time: nnd, µs", "peer", "ratio"])
    shares = [race.ours.cpu_seconds / race.theirs.cpu_seconds for race in races.values()]
    for case, race, share in zip(cases, races.values(), shares, strict=True):
        used = [f"{side.cpu_seconds * 1e6:.0f}" for side in (race.ours, race.theirs)]
        print_row([case.name, *race_cells(race), *used, f"{share:.2f}"])
    mean = mean_cell(race.ratio for race in races.values())
    print_row(["**Geometric mean**", "", "", mean, "", "", mean_cell(shares)])


def print_instruction_sets(cases: Sequence[Case], names: Sequence[str], turns: int) -> None:
    print_header([f"{name}: nnd, µs" for name in names])
    for case in cases:
        cells = []
        for name in names:
            with daemon(f"devices.instruction_set = '{name}'"):
                # A process keeps to its first daemon.
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    cells.append(f"{pool.apply(time_alone, (case, turns)) * 1e6:.0f}")
        print_row([case.name, *cells])


def time_alone(case: Case, turns: int) -> float:
    timer = timing.here(engines.load_nnd(case, 1))
    return min(timer(timing.back_to_back).seconds for _ in range(turns))


def print_reference_shares(cases: Sequence[Case]) -> None:
    print_header(["On reference kernels", "Most of that"])
    with daemon(), tempfile.TemporaryDirectory() as folder:
        for case in cases:
            files = [f"{folder}/{index}.npy" for index in range(len(case.inputs))]
            for file, array in zip(files, case.inputs, strict=True):
                np.save(file, array)
            plan = untyped.nnctl_json("profile", case.path, *files, "--threads", 1, "--runs", 5)
            shares: dict[str, float] = defaultdict(float)
            for operation in (x for step in plan["steps"] for x in step["operations"]):
                if operation["kernel"] == "reference":
                    shares[operation["type"]] += operation["measured_us"] / plan["measured_us"]
            if shares:
                print_row(
                    [case.name, f"{sum(shares.values()):.1%}", max(shares, key=shares.__getitem__)]
                )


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
    parser.add_argument("--vision", action="store_true", help="the vision set, and no others")
    parser.add_argument("--match", default="", help="a regular expression on the models' names")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--turns", type=int, default=30, help="how often each engine is timed")
    parser.add_argument(
        "--only",
        choices=["speed", "paced", "reference", "loading", "sharing"],
        help="one measurement",
    )
    parser.add_argument(
        "--instruction-sets", nargs="+", metavar="NAME", help="only time nnd, on each of these"
    )
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the ratios in")
    args = parser.parse_args()
    cases = engines.corpus_cases(args.corpus) if args.corpus else []
    cases += engines.exported_cases(args.exported)
    cases = engines.vision_cases(args.exported) if args.vision else cases
    cases = [case for case in cases if re.search(args.match, case.name)]
    if not cases:
        parser.error(f"no model's name matches {args.match!r}")
    if missing := [case.path for case in cases if not case.path.exists()]:
        parser.error(f"{missing[0]} is missing; run scripts/export-models")

    if args.instruction_sets:
        return print_instruction_sets(cases, args.instruction_sets, args.turns)
    if args.only in (None, "speed"):
        ratios = print_speed(cases, args.threads, args.turns)
        if args.chart:
            title = "Time through nnd over the fastest peer's in-process (shorter is faster)"
            args.chart.write_text(ratio_chart(title, ratios))
        print()
    if args.only in (None, "paced"):
        print_paced(cases, -(-args.turns // 8))
        print()
    if args.only in (None, "reference"):
        print_reference_shares(cases)
        print()
    if args.only in (None, "loading"):
        print_loading(cases)
        print()
    if args.only in (None, "sharing"):
        print_sharing(max(cases, key=lambda case: case.path.stat().st_size))


if __name__ == "__main__":
    main()
