"""The raw state: arrays of jobs, nodes, GPUs and candidates, as internal/rawstate lays them out."""

import functools
import io
import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from roost_gym._process import Process

_FINITE = float(np.finfo(np.float32).max)
_LATEST = 1e18  # seconds; beyond any schedule


def code(name: str) -> int:
    """Return the number that stands for a name in the raw state, such as a user's. That of no name is 0."""
    hashed = 2166136261
    for byte in name.encode():
        hashed = (hashed ^ byte) * 16777619 & 0xFFFFFFFF
    return 1 + (hashed & 0xFFFFFF) if name else 0


class Array:
    """One array, as the program describes it."""

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.name: str = description["name"]
        self.shape: tuple[int, ...] = tuple(description["shape"])
        self.columns: tuple[str, ...] = tuple(description.get("columns", ()))
        self.index: bool = description.get("index", False)

    def space(self) -> spaces.Box:
        return spaces.Box(-1, 1 << 24, self.shape, np.int64) if self.index else float_space(self.shape)

    def blank(self) -> NDArray[Any]:
        """Return one that is all padding."""
        return np.full(self.shape, -1, "<i8") if self.index else np.zeros(self.shape, "<f4")


def float_space(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(-_FINITE, _FINITE, shape, np.float32)


class Reader:
    """Reads raw states into padded arrays, with a first axis for the environments unless there is only ever one."""

    def __init__(self, descriptions: Sequence[Mapping[str, Any]], batched: bool) -> None:
        self.arrays = [Array(description) for description in descriptions]
        self._block = functools.lru_cache(4)(functools.partial(_Block, self.arrays, batched))

    def space(self, features: spaces.Box) -> spaces.Dict:
        clock = spaces.Box(-_LATEST, _LATEST, (1,), np.float64)
        return spaces.Dict({"features": features, "clock": clock} | {a.name: a.space() for a in self.arrays})

    def read(self, process: Process, n: int) -> dict[str, NDArray[Any]]:
        """Read the raw states of n environments."""
        return self._block(n).read(process)


class _Block:
    """The arrays of n environments, as views of one piece of memory. That is filled as bytes, since NumPy's calls
    would take most of a step."""

    def __init__(self, arrays: Sequence[Array], batched: bool, n: int) -> None:
        first = (n,) if batched else ()
        self._clocks, self._sizes = 8 * n, struct.Struct(f"<{n * len(arrays)}I")
        self._views: list[tuple[str, tuple[int, ...], np.dtype[Any], int]] = [
            ("clock", (*first, 1), np.dtype("<f8"), 0)
        ]
        places, self._length, self._indexes = {}, self._clocks, self._clocks
        for array in sorted(arrays, key=lambda array: array.index):  # so that all padding with -1 lies together
            blank = array.blank()
            self._views.append((array.name, (*first, *array.shape), blank.dtype, self._length))
            places[array] = self._length, blank.nbytes
            self._length += -(-n * blank.nbytes // 8) * 8
            if not array.index:
                self._indexes = self._length
        self._starts = [start + i * stride for i in range(n) for start, stride in map(places.__getitem__, arrays)]

    def read(self, process: Process) -> dict[str, NDArray[Any]]:
        head = process.read(self._clocks + self._sizes.size)
        sizes, memory = self._sizes.unpack_from(head, self._clocks), np.zeros(self._length, np.int8)
        memory[self._indexes :].fill(-1)
        take, block = io.BytesIO(process.read(sum(sizes))).readinto, memory.data.cast("B")
        block[: self._clocks] = head[: self._clocks]
        for start, size in zip(self._starts, sizes, strict=True):
            take(block[start : start + size])
        return {name: np.ndarray(shape, dtype, memory, offset) for name, shape, dtype, offset in self._views}
