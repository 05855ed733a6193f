"""Times an engine's calls: in this process, or for OpenVINO in one of its own."""

import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import engines
from engines import Case, Run

SECONDS_PER_TURN = 0.025
FRAME_SECONDS = 0.03
FRAMES_PER_TURN = 8


@dataclass(frozen=True)
class Timing:
    """Of one call."""

    seconds: float
    cpu_seconds: float = 0


Method = Callable[[Run, Callable[[], float]], Timing]
"""Times some calls, given a clock of the CPU time that the engine uses."""
Timer = Callable[[Method], Timing]


def wait_for_quiet() -> None:
    """A peer's threads spin after a run, and would slow down the next engine."""
    for _ in range(200):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def seconds_of(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def back_to_back(run: Run, _: Callable[[], float]) -> Timing:
    run()
    times: list[float] = []
    end = time.perf_counter() + SECONDS_PER_TURN
    while len(times) < 3 or time.perf_counter() < end:
        times.append(seconds_of(run))
    wait_for_quiet()
    return Timing(statistics.median(times))


def paced(run: Run, cpu_clock: Callable[[], float]) -> Timing:
    """One call for each frame of a camera. The CPU time includes what is used between them."""

    def frame() -> float:
        seconds = seconds_of(run)
        time.sleep(FRAME_SECONDS - seconds % FRAME_SECONDS)
        return seconds

    frame(), frame()
    before = cpu_clock()
    times = [frame() for _ in range(FRAMES_PER_TURN)]
    used = cpu_clock() - before
    wait_for_quiet()
    return Timing(statistics.median(times), used / FRAMES_PER_TURN)


def here(run: Run, daemon_pid: int | None = None) -> Timer:
    # The clock of another process, as clock_getcpuclockid gives it.
    clocks = [time.CLOCK_PROCESS_CPUTIME_ID, *([~daemon_pid << 3 | 2] if daemon_pid else [])]
    return lambda method: method(run, lambda: sum(map(time.clock_gettime, clocks)))


def serve_openvino(case: Case, threads: int, packages: Path, pipe: Connection) -> None:
    sys.path.insert(0, str(packages))
    try:
        run = engines.load_openvino(case, threads)
        pipe.send(run())
    except Exception as error:
        sys.exit(f"{case.name}: OpenVINO fails with {type(error).__name__}")
    with suppress(EOFError):
        while True:
            pipe.send(here(run)(pipe.recv()))


def openvino(case: Case, threads: int, packages: Path) -> Timer | None:
    """None if it refuses the model, crashes in it, or gives other shapes."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    context.Process(
        target=serve_openvino, args=(case, threads, packages, theirs), daemon=True
    ).start()
    theirs.close()
    try:
        answers = ours.recv()
    except EOFError:
        print(f"{case.name}: OpenVINO gives no answer", file=sys.stderr)
        return None
    if not engines.same_shapes(case, answers):
        print(f"{case.name}: OpenVINO gives other shapes", file=sys.stderr)
        return None

    def timer(method: Method) -> Timing:
        try:
            ours.send(method)
            timing: Timing = ours.recv()
        except (EOFError, BrokenPipeError):
            return Timing(float("inf"), float("inf"))
        return timing

    return timer
