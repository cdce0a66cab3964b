# == Layers that bf16 is too coarse for, on the host ==

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from host import wide


class Window(NamedTuple):
    """Images come and go as they do on the device, with one row for each pixel."""

    image: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    before: Sequence[int]
    after: Sequence[int]

    def planes(self, x: np.ndarray, fill: float = 0) -> torch.Tensor:
        pads = self.before[1], self.after[1], self.before[0], self.after[0]
        return torch.nn.functional.pad(torch.tensor(wide(x)).reshape(*self.image, -1).movedim(3, 1), pads, value=fill)


def pixel_rows(planes: torch.Tensor) -> np.ndarray:
    return planes.movedim(1, 3).reshape(1, 1, -1, planes.shape[1]).numpy()


def linear(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
    y = wide(x) @ wide(weight)
    return y if bias is None else y + wide(bias).ravel()


def conv2d(x: np.ndarray, weight: np.ndarray, bias: np.ndarray, window: Window, groups: int) -> np.ndarray:
    planes = window.planes(x)
    filters, offsets = (torch.tensor(wide(part), dtype=planes.dtype) for part in (weight, bias.ravel()))
    return pixel_rows(torch.nn.functional.conv2d(planes, filters, offsets, window.strides, 0, window.dilations, groups))


def max_pool2d(x: np.ndarray, kernel: Sequence[int], window: Window) -> np.ndarray:
    planes = window.planes(x, -np.inf)
    return pixel_rows(torch.nn.functional.max_pool2d(planes, kernel, window.strides, 0, window.dilations))


def avg_pool2d(x: np.ndarray, kernel: Sequence[int], window: Window) -> np.ndarray:
    return pixel_rows(torch.nn.functional.avg_pool2d(window.planes(x), kernel, window.strides))
