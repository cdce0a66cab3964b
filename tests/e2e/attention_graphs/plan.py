"""The choices that several stretches of a block depend on: its layout, sizes, cache and scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .draft import Draft


@dataclass(frozen=True)
class Layout:
    """The axes of both products. The result is laid out like the queries, and the values like the keys."""

    queries: str
    keys: str
    scores: str
    op: str = "MatMul"

    @property
    def has_head_axis(self) -> bool:
        """Otherwise nothing in the graph tells heads from batch."""
        return self.scores.startswith("b g")


LAYOUTS = {
    "heads": Layout("b gr s d", "b gr t d", "b gr s t"),
    "batch times heads": Layout("bgr s d", "bgr t d", "bgr s t"),
    "one head": Layout("b s d", "b t d", "b s t"),
    "matrix": Layout("s d", "t d", "s t"),
    "Gemm": Layout("s d", "t d", "s t", "Gemm"),
    "groups": Layout("b g r s d", "b g r t d", "b g r s t"),
    "windows": Layout("b w gr s d", "b w gr t d", "b w gr s t"),
    "heads among queries": Layout("b g rs d", "b g t d", "b g rs t"),
    "keys first": Layout("b gr s d", "b gr t d", "b gr t s"),
    "Einsum heads first": Layout("b gr s d", "b gr t d", "b gr s t", "Einsum"),
    "Einsum heads last": Layout("b s gr d", "b t gr d", "b gr s t", "Einsum"),
    "Einsum channels first": Layout("bgr d s", "bgr d t", "bgr s t", "Einsum"),
    "Einsum groups": Layout("b s g r d", "b t g d", "b g r s t", "Einsum"),
}


@dataclass(frozen=True)
class Plan:
    layout: Layout
    sizes: dict[str, int]  # t counts all the keys, and d is the width of queries and keys
    value_width: int
    new_keys: int
    past_keys: int
    cache: str
    scale: float
    scale_place: str
    precision: str


def make_plan(g: Draft) -> Plan:
    layout = LAYOUTS[g.choose("layout", *LAYOUTS, usual=0.3)]
    g.opset = g.choose("opset", 18, 12, 14, 17, 21, 24)
    b = g.choose("batch", 2, 1, 3) if "b" in layout.scores else 1
    groups, repeats = (
        g.choose("heads", (2, 1), (1, 1), (3, 1), (2, 2), (2, 3), (1, 4)) if "g" in layout.scores else (1, 1)
    )
    s = g.choose("queries", 32, 1, 7, 16, 37, 70)
    d = g.choose("head size", 32, 16, 24, 64)
    new = {"as many": s, "more": s + 13, "fewer": s // 2 + 2}[g.choose("keys", "as many", "more", "fewer", usual=0.5)]

    caches = ["Concat", "empty", "transposed", "two products", "ScatterND", g.opset >= 24 and "TensorScatter"]
    cache = g.choose("cache", "none", *caches, usual=0.6)
    past = 0 if cache in ("none", "empty") else g.choose("past", 32, 5, 90)
    t = past + new + (9 if "Scatter" in cache else 0)

    place = g.choose(
        "scale", "scores", "none", "q", "k", "early q", "early k", "transposed k", "q and k", "q and scores"
    )
    scale = 1.0 if place == "none" else g.choose("scale value", d**-0.5, 0.3, usual=0.5)
    precision = g.choose("precision", "f32", "f16 with f32 softmax", "f16 with f32 scores", usual=0.8)
    if precision != "f32":
        g.dtype = np.float16
        g.loosen(1e-2)
    if layout.has_head_axis:
        g.truth.kv_heads = groups
    sizes = {"b": b, "w": 2 if "w" in layout.scores else 1, "g": groups, "r": repeats, "s": s, "t": t, "d": d}
    return Plan(layout, sizes, g.choose("value width", d, 48, usual=0.7), new, past, cache, scale, place, precision)
