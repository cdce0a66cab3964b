"""A graph under construction: its seeded choices, its ground truth, and data movement by named axes.

Axes are lettered: b batch, w window, g key/value head, r query head within its group, s query, t key, d channel.
A layout such as "b gr s d" has one word per ONNX axis, so that `gr` is all the query heads.
"""

from __future__ import annotations

import math
import random
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx
from graph_builder import GraphBuilder
from onnx import helper

from .near_misses import NEAR_MISSES


@dataclass
class Truth:
    """None means that either answer is right."""

    fusable: bool | None = True
    causal: bool | None = False
    kv_heads: int | None = None
    tolerance: float = 1e-4  # of the relative error, in the graph's own types
    survives_bf16: bool = True  # False where the result hangs on rounding that a device does differently


@dataclass(frozen=True)
class Tensor:
    name: str
    axes: Sequence[str]
    sizes: Mapping[str, int]

    @property
    def letters(self) -> str:
        return "".join(self.axes)

    @property
    def shape(self) -> list[int]:
        return [math.prod(self.sizes[letter] for letter in axis) for axis in self.axes]

    def axis(self, letter: str) -> int:
        return next(index for index, axis in enumerate(self.axes) if letter in axis)

    def like(self, name: str, **sizes: int) -> Tensor:
        """Another value with these axes."""
        return Tensor(name, self.axes, {**self.sizes, **sizes})


class Draft(GraphBuilder):
    def __init__(self, seed: int, plain: Collection[str]) -> None:
        super().__init__()
        self.seed, self.plain = seed, plain
        self.rng = np.random.default_rng(seed)
        self.parts: dict[str, Any] = {}
        self.unusual: dict[str, Any] = {}  # the parts that did not take their simplest spelling
        self.inputs: dict[str, np.ndarray] = {}
        self.dtype: Any = np.float32  # of the stretch being written
        self.dead_row_fills: list[float] = []  # the masks' fills, if they leave some query with no key
        self.miss = ""
        self.miss = self.choose("near miss", "", *NEAR_MISSES, usual=0.7)
        self.truth = Truth(NEAR_MISSES[self.miss].fusable if self.miss else True)

    def choose(self, part: str, *options: Any, usual: float = 0) -> Any:
        """Picks among the options that are not False. The first is the simplest, and has the added chance `usual`."""
        if part not in self.parts:
            needed = NEAR_MISSES[self.miss].needs.get(part) if self.miss else None
            allowed = needed or [option for option in options if option is not False]
            dice = random.Random(f"{self.seed} {part}")  # one per part, so that changing one leaves the others alone
            self.parts[part] = allowed[0] if part in self.plain or dice.random() < usual else dice.choice(allowed)
            if self.parts[part] != allowed[0]:
                self.unusual[part] = self.parts[part]
        return self.parts[part]

    def model(self) -> onnx.ModelProto:
        """Leaves out what a spelling turned out not to need."""
        live = {output.name for output in self.graph.output}
        for index in reversed(range(len(self.graph.node))):
            if live.isdisjoint(self.graph.node[index].output):
                del self.graph.node[index]
            else:
                live.update(self.graph.node[index].input)
        return super().model()

    def loosen(self, tolerance: float) -> None:
        self.truth.tolerance = max(self.truth.tolerance, tolerance)

    def real(self, value: Any) -> np.ndarray:
        return np.asarray(value, self.dtype)

    def noise(self, shape: Sequence[int], spread: float = 1) -> np.ndarray:
        """Values on a coarse grid, which every float type holds exactly."""
        step = 2.0 ** math.floor(math.log2(spread) - 3)
        return self.real(np.round(self.rng.normal(0, spread / step, shape)) * step)

    def feed(self, name: str, value: np.ndarray) -> str:
        self.inputs[name] = value
        return self.input(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)

    def random(self, layout: str, sizes: Mapping[str, int], spread: float = 1, input_name: str = "") -> Tensor:
        """A constant, or a graph input if it is given a name."""
        x = Tensor("", layout.split(), sizes)
        value = self.noise(x.shape, spread)
        return x.like(self.feed(input_name, value) if input_name else self.constant(value))

    def result(self, name: str, x: Tensor) -> None:
        self.output(name, x.name, x.shape, helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype)))

    def cast(self, x: str, dtype: Any) -> str:
        return self.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def commuted(self, op: str, left: Any, right: Any) -> str:
        swap = self.choose(f"{op} operands", "in order", "swapped") == "swapped"
        return self.node(op, right, left) if swap else self.node(op, left, right)

    def over_axes(self, op: str, x: str, axes: list[int], **attributes: int) -> str:
        """An op whose axes turned from an attribute into an input."""
        if self.opset >= (18 if op == "ReduceMax" else 13):
            return self.node(op, x, axes, **attributes)
        return self.node(op, x, axes=axes, **attributes)

    def split(self, x: str, widths: list[int], axis: int) -> list[str]:
        if self.choose("split", "Split", "Slice") == "Slice":
            ends = np.cumsum(widths).tolist()
            return [self.Slice(x, [end - width], [end], [axis]) for end, width in zip(ends, widths, strict=True)]
        if self.opset >= 13:
            return self.Split(x, widths, axis=axis, results=len(widths))
        return self.Split(x, split=widths, axis=axis, results=len(widths))

    def reshape(self, x: Tensor, axes: Sequence[str]) -> Tensor:
        y = replace(x, axes=axes)
        if y.shape == x.shape:
            return y
        shape: Any = np.array(y.shape, np.int64)
        spelling = self.choose("shapes", "constant", "inferred", "computed")
        if spelling == "inferred" and y.shape:
            shape[-1] = -1
        elif spelling == "computed" and len(shape) > 1 and shape[0] == x.shape[0]:
            first = self.over_axes("Unsqueeze", self.Gather(self.Shape(x.name), 0), [0])
            shape = self.Concat(first, shape[1:], axis=0)
        return y.like(self.Reshape(x.name, shape))

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return Tensor(self.Transpose(x.name, perm=order), [x.axes[index] for index in order], x.sizes)

    def swap_last(self, x: Tensor) -> Tensor:
        rank = len(x.axes)
        return self.transpose(x, [*range(rank - 2), rank - 1, rank - 2])

    def arrange(self, x: Tensor, layout: str | Sequence[str]) -> Tensor:
        """Reshape, Transpose, Reshape, as far as needed. A letter on one side only stands for a size of 1."""
        words = layout.split() if isinstance(layout, str) else layout
        target = ["".join(letter for letter in word if letter in x.letters) for word in words]
        joined = " ".join(target)
        pieces: list[str] = []  # runs of letters that stay together
        for axis in x.axes:
            previous = "?"
            for letter in (letter for letter in axis if letter in joined):
                if previous + letter in joined:
                    pieces[-1] += letter
                else:
                    pieces.append(letter)
                previous = letter
        order = sorted(range(len(pieces)), key=lambda index: joined.index(pieces[index]))
        if order != sorted(order):
            x = self.transpose(self.reshape(x, pieces), order)
        return self.reshape(x, target)

    def fit(self, x: Tensor, other: Tensor) -> str:
        """Makes `x` broadcast against `other`, expanding it where it has only a part of a merged axis."""
        touched = "".join(axis for axis in other.axes if set(axis) & set(x.letters))
        missing = {letter: other.sizes[letter] for letter in touched if letter not in x.letters}
        if math.prod(missing.values()) > 1:
            x = self.arrange(x, list(touched))
            full = Tensor("", list(touched), {**x.sizes, **missing})
            x = full.like(self.Expand(x.name, full.shape))
        axes = list(other.axes)
        if self.choose("broadcast rank", "full", "least") == "least":
            while axes and not set(axes[0]) & set(x.letters):
                del axes[0]
        return self.arrange(x, axes).name
