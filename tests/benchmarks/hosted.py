#!/usr/bin/env python3
"""Times .onnx models through the daemon and nnd-driver-onnxruntime, beside the same provider in
this process, which is given the original file.

Prints a Markdown table, and fails if the two disagree. Needs a release build and the packages in
scripts/packages/python-peers.txt.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
import engines  # noqa: E402
import harness  # noqa: E402
import hosting  # noqa: E402
import numpy as np  # noqa: E402
import onnxruntime  # noqa: E402
from provider import turn_us  # noqa: E402

untyped: Any = harness


def load_in_process(case: engines.Case, args: argparse.Namespace) -> engines.Run:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = args.threads
    # As in the driver: 8-bit products must not saturate, nor idle threads take the other's turn.
    options.add_session_config_entry("session.x64quantprecision", "1")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if args.plugin:
        devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name != "CPUExecutionProvider"]
        options.add_provider_for_devices(devices[:1], dict(o.split("=", 1) for o in args.option))
    session = onnxruntime.InferenceSession(case.path, options)
    feeds = dict(zip((port.name for port in session.get_inputs()), case.inputs, strict=True))
    return lambda: session.run(None, feeds)


def measure(case: engines.Case, args: argparse.Namespace) -> tuple[float, float]:
    """In process and hosted, in the round whose ratio is the median."""
    import nnd  # The harness has put it on the path.

    model = nnd.load(case.path, devices=["ort"])
    runs = load_in_process(case, args), lambda: model.run(case.inputs)
    for index, (direct, hosted) in enumerate(zip(runs[0](), runs[1](), strict=True)):
        right = case.expected[index] if case.expected else engines.Expected(direct, 1e-3, 1e-3)
        assert right.accepts(np.asarray(hosted)), f"{case.name} gives a wrong answer"
    rounds = [(turn_us(runs[0]), turn_us(runs[1])) for _ in range(args.rounds)]
    return sorted(rounds, key=lambda times: times[1] / times[0])[args.rounds // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder with a manifest.json")
    parser.add_argument("--exported", type=Path, help="the folder of scripts/export-models")
    parser.add_argument("--match", default="", help="only models whose names hold this")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--plugin", type=Path, help="by default, the CPU provider")
    parser.add_argument("--option", action="append", default=[], help="KEY=VALUE, for both sides")
    args = parser.parse_args()
    cases = engines.corpus_cases(args.corpus)
    cases += engines.exported_cases(args.exported) if args.exported else []
    flags = ["--threads", args.threads, *(f"--option={option}" for option in args.option)]
    if args.plugin:
        onnxruntime.register_execution_provider_library("plugin", str(args.plugin.resolve()))
        flags += ["--plugin", args.plugin]
    print("| Model | In process (µs) | Hosted (µs) | Ratio |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder, untyped.Daemon(folder) as daemon:
        os.environ["NND_RUNTIME_DIR"] = folder
        hosting.host(daemon, *flags)
        for case in cases:
            if case.path.suffix == ".onnx" and args.match in case.name:
                direct, hosted = measure(case, args)
                print(f"| {case.name} | {direct:.0f} | {hosted:.0f} | {hosted / direct:.2f} |")


if __name__ == "__main__":
    main()
