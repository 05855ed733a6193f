"""Loading a model, and running it."""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Union

import numpy as np
import numpy.typing as npt

from . import _native
from ._arrays import Array, Outputs, dense, position, snapshot
from ._native import Error, Timeout

if TYPE_CHECKING:
    from ._started import StartedRun, Starter

Inputs = Union[Sequence[npt.ArrayLike], Mapping[str, npt.ArrayLike], Array]

_Result = TypeVar("_Result")

_USUAL_TIES = {"past_key_values.*": "present.*"}
_PRIORITIES = {"low": 90, "medium": 100, "high": 110}
_LONGEST_TIMEOUT = 1e9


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


def _deadline(timeout: float | None) -> float | None:
    if timeout is None:
        return None
    if not timeout > 0:
        raise Error(f"timeout is {timeout}, expected a positive number of seconds, or None")
    return time.monotonic() + min(timeout, _LONGEST_TIMEOUT)


def _seconds_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 1e-9)


@dataclass
class _InProcess:
    """What a forked child must not share: the state, a lock that may be held, and threads."""

    runners: object
    turn: threading.Lock
    starter: Starter | None = None
    making_starter: threading.Lock = field(default_factory=threading.Lock)


class Model:
    """A compiled model, made by `load`.

    Threads may share one. It keeps working in a forked child, and pickles as the arguments of
    `load`; both the child and the copy start from the initial state.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    metadata: dict[str, str]
    """ONNX's `metadata_props`, or TFLite's metadata. Bytes that are not UTF-8 become surrogates."""

    def __init__(self, source: bytes, is_path: bool, options: _native._Options) -> None:
        self._runners, inputs, outputs, metadata, self._stateful = _native.load(
            source, is_path, options
        )
        self._arguments = (os.path.abspath(source) if is_path else source, is_path, options)
        self.inputs = tuple(map(_port, inputs))
        self.outputs = tuple(map(_port, outputs))
        self.metadata = dict(metadata)
        self._names = [port.name for port in self.inputs]
        self._aliases = {alias: name for name, alias, *_ in inputs if alias not in self._names}
        self._dtypes = [port.dtype for port in self.outputs]
        self._positions: dict[str, int] = {}
        for index, port in enumerate(self.outputs):
            self._positions.setdefault(port.name, index)
        for index, (_, alias, *_) in enumerate(outputs):
            if alias:
                self._positions.setdefault(alias, index)
        self._processes: dict[int, _InProcess] = {}

    def run(
        self,
        inputs: Inputs,
        timeout: float | None = None,
        *,
        out: Mapping[str, Array] | None = None,
    ) -> Outputs:
        """Run the model, and return new arrays in the order of `outputs`.

        `inputs` is a list in the order of `inputs`, a dict by name, or the only input itself. Each
        must have its port's dtype. `timeout` is in seconds. The outputs that `out` names are
        written to those arrays, which come from `shared_array`, and are returned as views of them.
        Other Python threads run meanwhile.
        """
        values = inputs if isinstance(inputs, list) else self._in_order(inputs)
        if not self._stateful and timeout is None and out is None:
            arrays = _native.run(self._runners, values, self._dtypes)
            if arrays is None:
                return self.run(list(map(dense, values)))
            outputs = Outputs(arrays)
            outputs._positions = self._positions
            return outputs
        here = self._here()
        if self._stateful and here.starter and here.starter.busy():
            return self._run_after_started(values, timeout, out)
        return self._run(here, values, self._targets(out), _deadline(timeout))

    def start(
        self,
        inputs: Inputs,
        timeout: float | None = None,
        *,
        out: Mapping[str, Array] | None = None,
    ) -> StartedRun:
        """Like `run`, but return at once a `concurrent.futures.Future`, which asyncio can await.

        Inputs are copied first, unless they come from `shared_array`. Cancelling the future ends
        the run, unless the model has state and the run has begun.
        """
        deadline, targets, here = _deadline(timeout), self._targets(out), self._here()
        values = list(map(snapshot, self._in_order(inputs)))
        return self._starter(here).start(
            lambda stop: self._run(here, values, targets, deadline, stop)
        )

    def reset_state(self) -> None:
        """Make the next run start from the model's initial state."""
        here = self._here()

        def reset(_: object = None) -> Outputs:
            with here.turn:
                _native.truncate_state(here.runners, 0)
            return Outputs()

        if self._stateful and here.starter and here.starter.busy():
            here.starter.start(reset)
        else:
            reset()

    @property
    def state_length(self) -> int:
        """How many positions, such as tokens, a state that grows holds."""
        return self._in_turn(_native.state_length)

    def truncate_state(self, length: int) -> None:
        """Forget all but the first `length` of those."""
        if not 0 <= length < 2**63:
            raise Error(f"length is {length}, expected 0 to {self.state_length}")
        self._in_turn(lambda runners: _native.truncate_state(runners, length))

    def conversation(self) -> Model:
        """The same compiled model with a state of its own, which starts afresh."""
        other = object.__new__(Model)
        vars(other).update(vars(self), _runners=_native.afresh(self._runners), _processes={})
        return other

    def plan(self, inputs: Inputs | None = None) -> dict[str, Any]:
        """Which device runs which operation, and why, as `nnctl explain --json` gives it.

        Only the shapes of `inputs` matter. Without any, open dimensions are 1.
        """
        return _native.report(self._runners, self._given_or_zeros(inputs), 0)

    def profile(self, inputs: Inputs | None = None, runs: int = 20) -> dict[str, Any]:
        """The plan with the times of the fastest of `runs`, which leave the state alone."""
        if not 0 < runs < 2**31:
            raise Error(f"runs is {runs}, expected 1 to {2**31 - 1}")
        return _native.report(self._runners, self._given_or_zeros(inputs), runs)

    def close(self) -> None:
        """Free the model, here and in the daemon, once the runs under way have ended."""
        self._runners = None
        self._processes.clear()

    def __enter__(self) -> Model:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[type[Model], tuple[bytes, bool, _native._Options]]:
        return Model, self._arguments

    def __repr__(self) -> str:
        source, is_path, _ = self._arguments
        origin = repr(os.fsdecode(source)) if is_path else f"of {len(source)} bytes"
        return f"<nnd.Model {origin}>"

    def _run(
        self,
        here: _InProcess,
        values: list[Any],
        targets: list[Array | None] | None,
        deadline: float | None,
        stop: object = None,
    ) -> Outputs:
        def attempt(arrays: list[Any]) -> list[Any] | None:
            limit = 0 if deadline is None else math.ceil(_seconds_left(deadline) * 1e9)
            return _native.run(here.runners, arrays, self._dtypes, targets, limit, stop)

        patience = -1 if deadline is None else _seconds_left(deadline)
        if self._stateful and not here.turn.acquire(timeout=patience):
            raise Timeout("the deadline passed while another run had the model's state")
        try:
            outputs = Outputs(attempt(values) or attempt(list(map(dense, values))) or ())
        finally:
            if self._stateful:
                here.turn.release()
        for index, target in enumerate(targets or ()):
            if target is not None:
                dims = tuple(outputs[index])
                fits = dims == target.shape
                outputs[index] = target if fits else target.ravel()[: math.prod(dims)].reshape(dims)
        outputs._positions = self._positions
        return outputs

    def _in_turn(self, action: Callable[[object], _Result]) -> _Result:
        """Act on the state, after the runs that have been started."""
        here = self._here()
        if self._stateful and here.starter and here.starter.busy():
            here.starter.start(lambda _: Outputs()).result()
        with here.turn:
            return action(here.runners)

    def _run_after_started(
        self, values: list[Any], timeout: float | None, out: Mapping[str, Array] | None
    ) -> Outputs:
        from concurrent.futures import wait

        future = self.start(values, timeout, out=out)
        if not wait([future], timeout and min(timeout, _LONGEST_TIMEOUT)).done and future.cancel():
            raise Timeout("the deadline passed while earlier runs had the model's state")
        return future.result()

    def _targets(self, out: Mapping[str, Array] | None) -> list[Array | None] | None:
        if out is None:
            return None
        if not isinstance(out, Mapping):
            raise Error(f"out is a {type(out).__name__}, expected a dict of arrays by output name")
        named = {position(self._positions, name): array for name, array in out.items()}
        return [named.get(index) for index in range(len(self.outputs))]

    def _given_or_zeros(self, inputs: Inputs | None) -> list[Array]:
        if inputs is not None:
            return list(map(dense, self._in_order(inputs)))
        return [
            np.zeros([1 if dim is None else dim for dim in port.shape or ()], port.dtype)
            for port in self.inputs
        ]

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

    def _here(self) -> _InProcess:
        pid = os.getpid()
        return self._processes.get(pid) or self._processes.setdefault(
            pid, _InProcess(_native.afresh(self._runners), threading.Lock())
        )

    def _starter(self, here: _InProcess) -> Starter:
        # Its imports would slow down every program that never starts a run.
        from ._started import Starter

        with here.making_starter:
            here.starter = here.starter or Starter(self._stateful)
        return here.starter


def load(
    path: str | os.PathLike[str] | bytes | bytearray | memoryview,
    devices: Sequence[str] | None = None,
    threads: int | None = None,
    *,
    priority: Literal["low", "medium", "high"] = "medium",
    signature: str | None = None,
    shapes: Mapping[str, Sequence[int | None] | None] | None = None,
    state: bool | Mapping[str, str] = False,
) -> Model:
    """Import and compile a .tflite or .onnx file, given its path or its bytes.

    If `devices` are named, no others are used. `threads` caps the CPU threads of one run.
    `priority` ranks its runs among the daemon's other work.
    `signature` names the TFLite signature to run; by default it is the first.
    `shapes` replaces those of the inputs that it names; None leaves a dimension open.
    `state` maps inputs to the outputs that feed them; True is `{"past_key_values.*": "present.*"}`.
    """
    if threads is not None and not 0 < threads < 2**32:
        raise Error(f"threads is {threads}, expected 1 to {2**32 - 1}")
    if priority not in _PRIORITIES:
        raise Error(f"priority is {priority!r}, expected one of {list(_PRIORITIES)}")
    names = (devices,) if isinstance(devices, str) else tuple(devices or ())
    reshaped = tuple(
        (name, None if dims is None else tuple(-1 if dim is None else dim for dim in dims))
        for name, dims in (shapes or {}).items()
    )
    if not isinstance(state, (bool, Mapping)):
        raise Error(f"state is a {type(state).__name__}, expected True or a dict of names")
    ties = tuple((_USUAL_TIES if state is True else state or {}).items())
    options = (names, threads or 0, _PRIORITIES[priority], signature or "", reshaped, ties)
    if isinstance(path, (bytes, bytearray, memoryview)):
        return Model(bytes(path), False, options)
    if not isinstance(path, (str, os.PathLike)):
        raise Error(f"the model is a {type(path).__name__}, expected a path or bytes")
    return Model(os.fsencode(path), True, options)
