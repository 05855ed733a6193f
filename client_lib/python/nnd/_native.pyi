from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

class Error(RuntimeError): ...

version: str

# Name, second name, dtype, dimensions (-1 if unknown; None if the rank is), scale (0 if none) and
# zero point.
_Port: TypeAlias = tuple[str, str, str, list[int] | None, float, int]

def load(
    path: bytes, devices: tuple[str, ...], threads: int, priority: int, signature: str, /
) -> tuple[object, list[_Port], list[_Port], bool]:
    """Returns the model's runners, its inputs, its outputs, and whether it has state.

    A runner holds arguments and state. There are as many as there have been concurrent runs.
    """

def afresh(runners: object, /) -> object:
    """Separate runners for the same model."""

def reset_state(runners: object, /) -> None: ...
def run(
    runners: object, inputs: list[Any], output_dtypes: list[np.dtype[Any]], /
) -> list[npt.NDArray[Any]] | None:
    """Returns None, without running, unless all inputs are arrays in C and native byte order."""
