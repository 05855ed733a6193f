#!/usr/bin/env python3
"""Measures what sharing one daemon costs, and what a priority is worth. Prints Markdown tables."""

import argparse
import multiprocessing
import os
import re
import socket
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import harness  # noqa: E402, I001
import nnd  # noqa: E402

PROCESSES = multiprocessing.get_context("fork")
CORES = len(os.sched_getaffinity(0))
PERIOD_SECONDS = 0.01


def through_nnd(path, priority="medium"):
    model = nnd.load(path, threads=1, priority=priority)
    zeros = [np.zeros([dim or 1 for dim in port.shape], port.dtype) for port in model.inputs]
    return partial(model.run, zeros)


def in_litert(path, priority="medium"):
    """It has no priorities."""
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    return interpreter.invoke


@contextmanager
def daemon(config=""):
    with tempfile.TemporaryDirectory() as folder, harness.Daemon(folder, config=config) as running:
        os.environ["NND_RUNTIME_DIR"] = folder
        yield running


@contextmanager
def clients(count, load, busy=True):
    """Processes that have each run once, and then repeat or sleep. Gives their counts of runs."""
    runs = PROCESSES.RawArray("q", count)
    go = PROCESSES.Event()

    def work(index):
        run = load()
        while True:
            run()
            runs[index] += 1
            if runs[index] == 1:
                go.wait()

    processes = [PROCESSES.Process(target=work, args=[index]) for index in range(count)]
    try:
        for process in processes:
            process.start()
        harness.wait_until(lambda: all(runs) or any(process.exitcode for process in processes))
        assert all(runs)
        if busy:
            go.set()
        time.sleep(2)
        yield runs
        assert all(process.is_alive() for process in processes)
    finally:
        for process in processes:
            process.kill()
            process.join()


def rate(runs, seconds):
    before, start = sum(runs), time.perf_counter()
    time.sleep(seconds)
    return (sum(runs) - before) / (time.perf_counter() - start)


def throughput(models, seconds):
    print(f"| Model | {CORES} clients, runs/s | 64 clients, runs/s | Ratio |")
    print("| --- | ---: | ---: | ---: |")
    for path in models:
        rates = []
        for count in (CORES, 64):
            with daemon(), clients(count, partial(through_nnd, path)) as runs:
                rates.append(rate(runs, seconds))
        print(f"| {path.stem} | {rates[0]:.0f} | {rates[1]:.0f} | {rates[1] / rates[0]:.2f} |")


def cpu_seconds(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9


def resident_kb(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def idle(models, seconds):
    print("| 500 idle clients, each holding | Share of a core, together | Memory for each, KB |")
    print("| --- | ---: | ---: |")
    for path in models:
        load = partial(through_nnd, path)
        with daemon() as running, clients(1, load, busy=False):
            pid = running.process.pid
            before_kb = resident_kb(pid)
            with clients(500, load, busy=False):
                before = cpu_seconds(pid)
                time.sleep(max(seconds, 10))
                share = (cpu_seconds(pid) - before) / max(seconds, 10)
                each_kb = (resident_kb(pid) - before_kb) / 500
        print(f"| {path.stem} | {share:.3%} | {each_kb:.0f} |")


def p99_ms(run, seconds):
    """Of a call every 10 ms."""
    times = []
    for _ in range(int(seconds / PERIOD_SECONDS)):
        time.sleep(PERIOD_SECONDS)
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return np.percentile(times, 99) * 1000


def priority(urgent, heavy, seconds):
    print("| | Idle p99, ms | Loaded p99, ms | Added, ms | The others' runs/s |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name, load in (("nnd", through_nnd), ("Separate LiteRT processes", in_litert)):
        with daemon():
            run = load(urgent, "high")
            alone = p99_ms(run, seconds)
            with clients(2 * CORES, partial(load, heavy, "low")) as runs:
                before, start = sum(runs), time.perf_counter()
                loaded = p99_ms(run, seconds)
                others = (sum(runs) - before) / (time.perf_counter() - start)
        print(f"| {name} | {alone:.2f} | {loaded:.2f} | {loaded - alone:.2f} | {others:.0f} |")


def diagnostics(path, seconds):
    """Daemons take turns, and each is given its best median."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = {
        "Telemetry off": "daemon.telemetry = false",
        "The default: no metrics port, no trace": "",
        "Metrics served": f"daemon.metrics_address = '{address}'",
    }
    best = dict.fromkeys(settings, float("inf"))
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for name, config in settings.items():
            with daemon(config):
                timed = harness.nnctl_json("bench", path, "--runs", 2000, "--threads", 1)
            best[name] = min(best[name], timed["median_us"])
    print(f"| {path.stem} | Median, us | Ratio |\n| --- | ---: | ---: |")
    for name, median in best.items():
        print(f"| {name} | {median:.2f} | {median / best['Telemetry off']:.3f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("urgent", type=Path, help="a small .tflite model: a keyword spotter")
    parser.add_argument("heavy", type=Path, help="a larger one: MobileNet")
    parser.add_argument("--seconds", type=float, default=8, help="for each figure")
    parser.add_argument("--only", choices=["throughput", "idle", "priority", "diagnostics"])
    args = parser.parse_args()
    for part in (
        partial(throughput, [args.heavy, args.urgent]),
        partial(idle, [harness.ROOT / "examples/digits/digits.tflite", args.urgent]),
        partial(priority, args.urgent, args.heavy),
        partial(diagnostics, args.urgent),
    ):
        if args.only in (None, part.func.__name__):
            part(args.seconds)
            print(flush=True)


if __name__ == "__main__":
    main()
