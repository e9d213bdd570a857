"""The raw state: arrays of jobs, nodes, GPUs and candidates, as internal/rawstate lays them out."""

import math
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
        self.width = math.prod(self.shape[1:])
        self._size = math.prod(self.shape)
        self._dtype = np.int64 if self.index else np.float32
        self._slots = np.arange(self.shape[0])

    def space(self) -> spaces.Box:
        return spaces.Box(-1, 1 << 24, self.shape, np.int64) if self.index else float_space(self.shape)

    def _blank(self, size: int) -> NDArray[Any]:
        if not self.index:
            return np.zeros(size, np.float32)
        blank = np.empty(size, np.int64)
        blank.fill(-1)
        return blank

    def pad(self, values: NDArray[np.float32], counts: NDArray[np.uint32]) -> NDArray[Any]:
        """Place the rows of some environments, which have so many each."""
        n = len(counts)
        if len(values) == n * self._size:
            return values.astype(self._dtype).reshape(n, *self.shape)
        padded = self._blank(n * self._size)
        if n == 1:
            padded[: len(values)] = values
        else:
            most = counts.max()
            padded.reshape(n, -1, self.width)[:, :most][self._slots[:most] < counts[:, None]] = values.reshape(
                -1, self.width
            )
        return padded.reshape(n, *self.shape)


def float_space(shape: tuple[int, ...]) -> spaces.Box:
    return spaces.Box(-_FINITE, _FINITE, shape, np.float32)


def space(arrays: Sequence[Array], features: spaces.Box) -> spaces.Dict:
    clock = spaces.Box(-_LATEST, _LATEST, (1,), np.float64)
    return spaces.Dict({"features": features, "clock": clock} | {array.name: array.space() for array in arrays})


def read(process: Process, arrays: Sequence[Array], n: int) -> dict[str, NDArray[Any]]:
    """Read the raw states of n environments."""
    head = process.read(n * (8 + 4 * len(arrays)))
    counts = np.frombuffer(head, "<u4", offset=8 * n).reshape(n, len(arrays)).T
    sizes = [rows * array.width for rows, array in zip(counts.sum(1).tolist(), arrays, strict=True)]
    values, at = np.frombuffer(process.read(4 * sum(sizes)), "<f4"), 0
    state: dict[str, NDArray[Any]] = {"clock": np.frombuffer(head, "<f8", n).reshape(n, 1).copy()}
    for array, size, rows in zip(arrays, sizes, counts, strict=True):
        state[array.name] = array.pad(values[at : at + size], rows)
        at += size
    return state
