"""Runs .tflite files once for each line that it reads, for instructions.py.

engine.py litert|nnd FILE...

It first prints the addresses of LiteRT's code, and then one line after each run.
"""

import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np


def in_litert(path: str) -> Callable[[], object]:
    from ai_edge_litert.interpreter import Interpreter

    model = Interpreter(path, num_threads=1)
    model.allocate_tensors()
    run: Callable[[], object] = model.invoke
    return run


def in_nnd(path: str) -> Callable[[], object]:
    import nnd

    model = nnd.load(path, ["nnd-cpu"], threads=1)
    inputs = [np.zeros(port.shape, port.dtype) for port in model.inputs]
    return lambda: model.run(inputs)


def main() -> None:
    load = in_litert if sys.argv[1] == "litert" else in_nnd
    runs = {path: load(path) for path in sys.argv[2:]}
    maps = Path("/proc/self/maps").read_text()
    ranges = re.findall(r"^(\w+)-(\w+) r-x.*ai_edge_litert", maps, re.MULTILINE)
    print(",".join(f"0x{begin}..0x{end}" for begin, end in ranges), flush=True)
    for line in sys.stdin:
        runs[line.strip()]()
        print(flush=True)


if __name__ == "__main__":
    main()
