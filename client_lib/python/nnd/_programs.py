"""The commands that the wheel installs, which start the programs inside it."""

import os
import signal
import sys
from pathlib import Path


def _become(name: str) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "bin" / name, [name, *sys.argv[1:]])


def nnd() -> None:
    _become("nnd")


def nnctl() -> None:
    _become("nnctl")
