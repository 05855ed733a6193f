"""Runs that go on while their caller does something else."""

from __future__ import annotations

from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from . import _native
from ._arrays import Outputs

MAX_CONCURRENT_RUNS = 8


class StartedRun(Future[Outputs]):
    def __await__(self) -> Generator[Any, None, Outputs]:
        import asyncio

        return asyncio.wrap_future(self).__await__()


class Starter:
    """The threads of one model. If it has state, runs keep their order."""

    def __init__(self, stateful: bool) -> None:
        self._stateful = stateful
        self._threads = ThreadPoolExecutor(1 if stateful else MAX_CONCURRENT_RUNS, "nnd")
        self._unfinished: set[StartedRun] = set()

    def busy(self) -> bool:
        return any(not future.done() for future in list(self._unfinished))

    def start(self, run: Callable[[object], Outputs]) -> StartedRun:
        """`run` is given what will ask it to stop."""
        future, stop = StartedRun(), _native.new_stop()
        self._unfinished.add(future)
        future.add_done_callback(lambda _: _native.request_stop(stop))
        self._threads.submit(self._carry, future, lambda: run(stop))
        return future

    def _carry(self, future: StartedRun, run: Callable[[], Outputs]) -> None:
        # A future that counts as running cannot be cancelled. That suits a run that may already
        # have advanced the state; any other counts as pending until its end.
        try:
            if self._stateful and not future.set_running_or_notify_cancel():
                return
            try:
                outcome: Outputs | Exception = run()
            except Exception as error:
                outcome = error
            if not self._stateful and not future.set_running_or_notify_cancel():
                return
            if isinstance(outcome, Exception):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)
        finally:
            self._unfinished.discard(future)
