from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

class Error(RuntimeError): ...
class Timeout(Error, TimeoutError): ...

version: str

# Name, second name, dtype, dimensions (-1 if unknown; None if the rank is), scale (0 if none) and
# zero point.
_Port: TypeAlias = tuple[str, str, str, list[int] | None, float, int]
# Devices, threads, priority, signature, the new shapes of inputs, and the ties of the state.
_Options: TypeAlias = tuple[
    tuple[str, ...],
    int,
    int,
    str,
    tuple[tuple[str, tuple[int, ...] | None], ...],
    tuple[tuple[str, str], ...],
]

def load(
    source: bytes, is_path: bool, options: _Options, /
) -> tuple[object, list[_Port], list[_Port], list[tuple[str, str]], bool]:
    """Returns the model's runners, inputs, outputs and metadata, and whether it has state.

    A runner holds arguments and state. There are as many as there have been concurrent runs. To
    the functions below, None stands for the runners of a closed model.
    """

def afresh(runners: object, /) -> object:
    """Separate runners for the same model."""

def state_length(runners: object, /) -> int: ...
def truncate_state(runners: object, length: int, /) -> None: ...
def run(
    runners: object,
    inputs: list[Any],
    output_dtypes: list[np.dtype[Any]],
    targets: list[Any] | None = None,
    timeout_ns: int = 0,
    stop: object = None,
    /,
) -> list[Any] | None:
    """Returns None, without running, unless all inputs are arrays in C and native byte order.

    `targets` has a shared array, or None, for each output. In place of an output that went to
    one, the result has its dimensions.
    """

def report(runners: object, inputs: list[npt.NDArray[Any]], runs: int, /) -> dict[str, Any]:
    """The plan, with the times of the fastest of `runs` if that is not 0."""

def new_stop() -> object: ...
def request_stop(stop: object, /) -> bool: ...
def devices() -> list[tuple[str, str, str, int, str, int, int, int]]: ...
def shared_array(
    shape: tuple[Any, ...], dtype: np.dtype[Any], element_bytes: int, /
) -> npt.NDArray[Any]: ...
def is_shared(array: object, /) -> bool: ...
