"""The daemon's devices."""

from __future__ import annotations

from dataclasses import dataclass

from . import _native


@dataclass(frozen=True)
class Device:
    """A device as the daemon saw it when it was listed. Totals are since the daemon started."""

    name: str
    type: str
    version: str
    feature_level: int
    state: str
    """The word "ready" when the device is usable; otherwise a word that says why not."""
    compilations: int
    executions: int
    fallbacks: int


def devices() -> list[Device]:
    """Every device of the daemon, departed drivers included."""
    return [Device(*fields) for fields in _native.devices()]
