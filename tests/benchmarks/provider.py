#!/usr/bin/env python3
"""Times .onnx models through nnd's execution provider, beside nnd's own Python module.

Prints a Markdown table, and fails if the provider gives a wrong answer. Needs a release build and
the packages in scripts/packages/python-peers.txt.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import engines  # noqa: E402
import harness  # noqa: E402
import onnxruntime  # noqa: E402

untyped: Any = harness

ROUNDS = 41
SECONDS_PER_TURN = 0.03


def load_provider(case: engines.Case, threads: int) -> engines.Run:
    import nnd.onnxruntime  # The harness has put it on the path.

    nnd.onnxruntime.register()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    providers = [(nnd.onnxruntime.PROVIDER, {"threads": str(threads)})]
    session = onnxruntime.InferenceSession(case.path, options, providers, enable_fallback=0)
    feeds = dict(zip((port.name for port in session.get_inputs()), case.inputs, strict=True))
    return lambda: session.run(None, feeds)


def turn_us(run: engines.Run) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS_PER_TURN:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with a manifest.json")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    print("| Model | Python module (µs) | Provider (µs) | Ratio |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder, untyped.Daemon(folder):
        os.environ["NND_RUNTIME_DIR"] = folder
        for case in engines.corpus_cases(args.corpus):
            if case.path.suffix != ".onnx":
                continue
            runs = engines.load_nnd(case, args.threads), load_provider(case, args.threads)
            for output, expected in zip(runs[1](), case.expected or [], strict=True):
                assert expected.accepts(output), f"{case.name} gives a wrong answer"
            rounds = [[turn_us(run) for run in runs] for _ in range(ROUNDS)]
            module, provider = sorted(rounds, key=lambda pair: pair[1] / pair[0])[ROUNDS // 2]
            print(f"| {case.name} | {module:.0f} | {provider:.0f} | {provider / module:.2f} |")


if __name__ == "__main__":
    main()
