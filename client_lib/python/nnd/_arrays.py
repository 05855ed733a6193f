"""The arrays that go into a run, and come out of it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex, overload

import numpy as np
import numpy.typing as npt

from . import _native
from ._native import Error

Array = npt.NDArray[Any]


class Outputs(list[Array]):
    """A list of arrays in the order of `Model.outputs`, which their names index too."""

    __slots__ = ("_positions",)
    _positions: dict[str, int]

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Array: ...
    @overload
    def __getitem__(self, key: slice) -> list[Array]: ...
    def __getitem__(self, key: Any) -> Any:
        return list.__getitem__(
            self, position(self._positions, key) if isinstance(key, str) else key
        )


def position(positions: dict[str, int], name: str) -> int:
    if name not in positions:
        raise Error(f"the model has no output {name!r}; it has {list(positions)}")
    return positions[name]


def dense(value: npt.ArrayLike) -> Array:
    """In C order and native byte order."""
    try:
        array = np.asarray(value, order="C")
    except ValueError as error:
        raise Error(f"an input is not an array: {error}") from None
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def snapshot(value: npt.ArrayLike) -> Array:
    """What `value` holds now, unless it is shared with the devices."""
    array = dense(value)
    return array if _native.is_shared(array) else array.copy()


def shared_array(shape: int | Sequence[int], dtype: npt.DTypeLike = np.float32) -> Array:
    """A zeroed array that devices read and write in place, as they do its contiguous slices.

    A forked child shares it with its parent.
    """
    kind = np.dtype(dtype)
    if kind.kind not in "biuf" or kind.itemsize > 8 or not kind.isnative:
        raise Error(f"the dtype is {kind}, expected a boolean, integer or float of up to 64 bits")
    dims = (shape,) if isinstance(shape, (int, np.integer)) else tuple(shape)
    return _native.shared_array(dims, kind, kind.itemsize)
