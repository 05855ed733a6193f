"""Run TFLite and ONNX models on the devices of the nnd daemon.

model = nnd.load("model.onnx")
outputs = model.run({"input": array})
"""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from . import _native
from ._native import Error

__all__ = ["Error", "Model", "Port", "load"]
__version__ = _native.version

_PRIORITIES = {"low": 90, "medium": 100, "high": 110}


@dataclass(frozen=True)
class Port:
    """An input or output of a model."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...] | None
    """None for a dimension that is not fixed, or for the whole shape if the rank is not."""
    scale: float | None
    """Of a quantized tensor, whose real values are `scale * (stored - zero_point)`."""
    zero_point: int


def _port(described: _native._Port) -> Port:
    name, _, dtype, dims, scale, zero_point = described
    shape = None if dims is None else tuple(None if dim < 0 else dim for dim in dims)
    return Port(name, np.dtype(dtype), shape, scale or None, zero_point)


def _dense(value: npt.ArrayLike) -> npt.NDArray[Any]:
    try:
        array = np.asarray(value, order="C")
    except ValueError as error:
        raise Error(f"an input is not an array: {error}") from None
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


class Model:
    """A compiled model, made by `load`.

    Threads may share one. It keeps working in a forked child, and pickles as the arguments of
    `load`; both the child and the copy start from the initial state.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    def __init__(
        self, path: bytes, devices: tuple[str, ...], threads: int, priority: int, signature: str
    ) -> None:
        self._runners, inputs, outputs, self._stateful = _native.load(
            path, devices, threads, priority, signature
        )
        self._arguments = (os.path.abspath(path), devices, threads, priority, signature)
        self.inputs = tuple(map(_port, inputs))
        self.outputs = tuple(map(_port, outputs))
        self._names = [port.name for port in self.inputs]
        self._aliases = {alias: name for name, alias, *_ in inputs if alias not in self._names}
        self._dtypes = [port.dtype for port in self.outputs]
        # By process: a child has its own state, and a lock held during a fork would stay held.
        self._states: dict[int, tuple[threading.Lock, object]] = {}

    def run(
        self, inputs: Sequence[npt.ArrayLike] | Mapping[str, npt.ArrayLike] | npt.NDArray[Any]
    ) -> list[npt.NDArray[Any]]:
        """Run the model, and return new arrays in the order of `outputs`.

        `inputs` is a list in the order of `inputs`, a dict by name, or the only input itself. Each
        must have its port's dtype. Other Python threads run meanwhile.
        """
        values = inputs if isinstance(inputs, list) else self._in_order(inputs)
        if self._stateful:
            lock, runners = self._state()
            with lock:
                outputs = _native.run(runners, values, self._dtypes)
        else:
            outputs = _native.run(self._runners, values, self._dtypes)
        return self.run(list(map(_dense, values))) if outputs is None else outputs

    def reset_state(self) -> None:
        """Make the next run start from the model's initial state."""
        lock, runners = self._state()
        with lock:
            _native.reset_state(runners)

    def __reduce__(self) -> tuple[type[Model], tuple[bytes, tuple[str, ...], int, int, str]]:
        return Model, self._arguments

    def __repr__(self) -> str:
        return f"<nnd.Model {os.fsdecode(self._arguments[0])!r}>"

    def _in_order(self, inputs: Any) -> list[Any]:
        if isinstance(inputs, np.ndarray):
            return [inputs]
        if not isinstance(inputs, (dict, Mapping)):
            return list(inputs) if isinstance(inputs, Sequence) else [inputs]
        if len(inputs) == len(self._names):
            try:
                return [inputs[name] for name in self._names]
            except KeyError:
                named = {self._aliases.get(key, key): value for key, value in inputs.items()}
                if named.keys() == set(self._names):
                    return [named[name] for name in self._names]
        raise Error(f"the inputs are named {list(inputs)}, expected {self._names}")

    def _state(self) -> tuple[threading.Lock, object]:
        pid = os.getpid()
        return self._states.get(pid) or self._states.setdefault(
            pid, (threading.Lock(), _native.afresh(self._runners))
        )


def load(
    path: str | os.PathLike[str],
    devices: Sequence[str] | None = None,
    threads: int | None = None,
    *,
    priority: Literal["low", "medium", "high"] = "medium",
    signature: str | None = None,
) -> Model:
    """Import and compile a .tflite or .onnx file.

    If `devices` are named, no others are used. `threads` caps the CPU threads of one run.
    `priority` ranks its runs among the daemon's other work.
    `signature` names the TFLite signature to run; by default it is the first.
    """
    if threads is not None and not 0 < threads < 2**32:
        raise Error(f"threads is {threads}, expected 1 to {2**32 - 1}")
    if priority not in _PRIORITIES:
        raise Error(f"priority is {priority!r}, expected one of {list(_PRIORITIES)}")
    names = (devices,) if isinstance(devices, str) else tuple(devices or ())
    return Model(os.fsencode(path), names, threads or 0, _PRIORITIES[priority], signature or "")
