# == What the host's ops need besides NumPy ==

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ml_dtypes
import numpy as np
import torch


def is_float(dtype: Any) -> bool:
    return "float" in np.dtype(dtype).name


def wide(x: np.ndarray) -> np.ndarray:
    """In a dtype that NumPy can sum in without loss."""
    if x.dtype in (np.float64, np.uint64):
        return x
    return x.astype(np.float32 if is_float(x.dtype) else np.int64)


def cast(value: Any, dtype: str, saturate: bool = True) -> np.ndarray:
    x = np.asarray(value)
    if x.dtype == dtype:
        return x
    x = wide(x)
    if saturate and dtype.startswith(("float8", "float4")):
        limits = ml_dtypes.finfo(dtype)
        x = np.clip(x, float(limits.min), float(limits.max))
    return np.asarray(x).astype(dtype)


def unary(name: str, x: np.ndarray, **options: Any) -> np.ndarray:
    function = getattr(torch.nn.functional, name, None) or getattr(torch, name)
    return function(torch.tensor(wide(x)), **options).numpy()


def divide(x: np.ndarray, y: Any) -> np.ndarray:
    return x / y if is_float(x.dtype) else (x - np.fmod(x, y)) // y


def power(x: np.ndarray, y: Any) -> np.ndarray:
    return x**y if is_float(x.dtype) else np.where((y < 0) & (np.abs(x) != 1), 0, x ** np.abs(y))


def count_to(count: np.ndarray) -> Iterator[np.ndarray]:
    return (np.array(i, np.int64) for i in range(count.item()))


def along(indices: np.ndarray, axis: int) -> tuple[np.ndarray, ...]:
    """Each index's own position, with the index in place of one coordinate."""
    position = np.indices(indices.shape, sparse=True)
    return (*position[:axis], indices, *position[axis + 1 :])


def coordinates(indices: np.ndarray, batch_axes: int) -> tuple[np.ndarray, ...]:
    return (*np.indices(indices.shape[:-1], sparse=True)[:batch_axes], *np.moveaxis(indices, -1, 0))


def checked_index(indices: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    if (outside := (indices < -sizes) | (indices >= sizes)).any():
        raise ValueError(f"the index {indices[outside][0]} is out of range")
    return indices % sizes


def scatter(x: np.ndarray, where: tuple[np.ndarray, ...], updates: np.ndarray, reduction: str = "") -> np.ndarray:
    result = x.copy()
    if reduction:
        {"add": np.add, "mul": np.multiply, "maximum": np.maximum, "minimum": np.minimum}[reduction].at(
            result, where, updates
        )
    else:
        result[where] = updates
    return result


def update_slice(x: np.ndarray, update: np.ndarray, start: np.ndarray, axis: int) -> np.ndarray:
    first, size = start.item(), update.shape[axis]
    if not 0 <= first <= x.shape[axis] - size:
        raise ValueError(f"{size} entries from {first} on do not fit into {x.shape[axis]}")
    result = x.copy()
    result.swapaxes(0, axis)[first : first + size] = update.swapaxes(0, axis)
    return result


def extreme(reduce: Callable[..., np.ndarray], x: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """The maximum of nothing is the lowest value, and the minimum the highest."""
    if is_float(x.dtype):
        low, high = -np.inf, np.inf
    else:
        low, high = (0, 1) if x.dtype == bool else (ml_dtypes.iinfo(x.dtype).min, ml_dtypes.iinfo(x.dtype).max)
    return reduce(wide(x), tuple(axes), keepdims=True, initial=low if reduce is np.max else high)


def search(find: Callable[..., np.ndarray], x: np.ndarray, axis: int, last: bool) -> np.ndarray:
    index = find(wide(np.flip(x, axis) if last else x), axis, keepdims=True)
    return x.shape[axis] - 1 - index if last else index


def topk(x: np.ndarray, k: int, axis: int, largest: bool) -> tuple[np.ndarray, np.ndarray]:
    keys = wide(x) if not largest else -wide(x) if is_float(x.dtype) else ~wide(x)
    indices = np.take(np.argsort(keys, axis, kind="stable"), np.arange(k), axis)
    return np.take_along_axis(x, indices, axis), indices
