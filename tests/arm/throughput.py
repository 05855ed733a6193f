#!/usr/bin/env python3
"""Estimates how near the inner loops of products on Arm come to the peak, with llvm-mca.

The peak is that of the loop's multiplications alone, by the same model of the core. Fails if a
loop is too slow or touches the stack. Needs `scripts/build --for arm64 nnd_tuned`.
"""

import re
import subprocess
import sys
from pathlib import Path

OBJECTS = Path(__file__).resolve().parents[2] / "build-arm64/cpu_backend/tuned"
# The name, the instruction set, the value of Arithmetic, and the instruction that multiplies.
LOOPS = [
    ("float32", "neon", 0, "fmla"),
    ("8-bit, plain NEON", "neon", 3, "smlal"),
    ("8-bit, dot products", "neondot", 4, "sdot"),
    ("8-bit, i8mm", "neoni8mm", 4, "smmla"),
]
FLOORS = {"neoverse-n1": 0.85, "cortex-a55": 0.70}
I8MM_FLOORS = {"neoverse-n2": 0.85}
TURNS = 200


def output(*command: str | Path, text: str = "") -> str:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


def tiles(isa: str, arithmetic: int) -> dict[tuple[int, int], str]:
    """The code of each tile, by its rows and vectors."""
    [path] = OBJECTS.rglob(f"product_kernels_{isa}.cc.o")
    listing = output("llvm-objdump-22", "-dC", "--no-show-raw-insn", "--mattr=+all", path)
    header = rf"Tile<\(\S+\){arithmetic}, (\d), (\d)>::Run\([^\n]*>:\n(.*?)(?:\n\n|\Z)"
    return {(int(r), int(v)): code for r, v, code in re.findall(header, listing, re.DOTALL)}


def inner_loop(code: str, multiply: str) -> list[str]:
    """Of the innermost loops, the one that multiplies most, less its branch."""
    lines = {int(at, 16): text for at, text in re.findall(r"^ *(\w+):\s+(.*)", code, re.MULTILINE)}
    loops = []
    for end, text in lines.items():
        if (branch := re.match(r"b\.\w+\s+0x(\w+)", text)) and int(branch[1], 16) < end:
            body = [lines[at] for at in range(int(branch[1], 16), end, 4)]
            if not any(re.match(r"(b|b\.\w+|[ct]bn?z)\s", line) for line in body):
                loops.append(body)
    return max(loops, key=lambda body: sum(line.startswith(multiply) for line in body))


def cycles(body: list[str], core: str) -> tuple[float, float]:
    """Of one turn: as simulated, and the least that the core's units allow."""
    flags = ["-mtriple=aarch64", f"-mcpu={core}", f"-iterations={TURNS}"]
    report = output("llvm-mca-22", *flags, text="\n".join(["turn:", *body]))
    total, least = re.findall(r"(?:Total Cycles|Block RThroughput): +(\S+)", report)
    return float(total) / TURNS, float(least)


def main() -> int:
    faults = []
    print("| Loop | Core | Of its peak |\n| --- | --- | ---: |")
    for name, isa, arithmetic, multiply in LOOPS:
        loops = {tile: inner_loop(code, multiply) for tile, code in tiles(isa, arithmetic).items()}
        for tile, body in loops.items():
            if any(re.match(r"st|.*\b(sp|x29)\b", line) for line in body):
                faults.append(f"{name}: the tile of {tile} spills")
        body = loops[max(loops, key=lambda tile: tile[0] * tile[1])]
        for core, floor in (I8MM_FLOORS if isa == "neoni8mm" else FLOORS).items():
            _, least = cycles([line for line in body if line.startswith(multiply)], core)
            share = least / cycles([*body, "b.ne turn"], core)[0]
            print(f"| {name} | {core} | {share:.0%} |")
            if share < floor:
                faults.append(f"{name}: {share:.0%} on {core}, expected at least {floor:.0%}")
    print(*faults, sep="\n", file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
