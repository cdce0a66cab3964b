"""Graphs that come close to attention, or to a simpler attention than they are, and whether each may be fused."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

Needs = dict[str, Any]  # for some parts, a list of the spellings that they may have

FUSE, REFUSE, EITHER = True, False, None


@dataclass(frozen=True)
class NearMiss:
    fusable: bool | None
    needs: Needs  # what makes the departure a real one


def miss(fusable: bool | None, *needs: Needs) -> NearMiss:
    always: Needs = {"queries": [32, 7, 37], "precision": ["f32"]}
    return NearMiss(fusable, always | {part: options for need in needs for part, options in need.items()})


HEADS = {"layout": ["heads"], "heads": [(2, 1), (3, 1), (2, 2)]}
GROUPS = {"layout": ["heads"], "heads": [(2, 2), (2, 3)]}
SQUARE = {"keys": ["as many"], "cache": ["none"]}
SOFTMAX_OP = {"softmax": ["Softmax"], "sink": ["none"], "guard": ["none"]}
DECOMPOSED = SOFTMAX_OP | {"softmax": ["Div"]}
UNMASKED = {"causal": ["none"], "window": ["none"], "padding": ["none"], "cache": ["none"]}
CAUSAL = {"causal": ["bottom-right"]}
TRIANGLE = SQUARE | CAUSAL | {"window": ["none"], "causal spelling": ["constant"]}
SCALED_SCORES = {"scale": ["scores"], "softcap": ["none"]}
CAPPED = {"softcap": ["after the scale"]}
EXACT_SCORES = SCALED_SCORES | {"scale value": [0.25], "source": ["inputs"], "rotary": ["none"], "bias": ["none"]}

NEAR_MISSES = {
    "softmax over queries": miss(REFUSE, HEADS, SOFTMAX_OP, UNMASKED, {"opset": [18]}),
    "softmax over heads": miss(REFUSE, HEADS, SOFTMAX_OP, UNMASKED, {"opset": [18]}),
    "old softmax over several axes": miss(REFUSE, HEADS, SOFTMAX_OP, {"opset": [12]}),
    "weights transposed": miss(REFUSE, HEADS, SOFTMAX_OP, SQUARE),
    "mask before the scale": miss(FUSE, SCALED_SCORES, CAUSAL),
    "mask before a negative scale": miss(EITHER, SCALED_SCORES, CAUSAL, SOFTMAX_OP, {"scale value": [-0.25]}),
    "softcap after the mask": miss(EITHER, CAPPED, CAUSAL),
    "softcap with unequal constants": miss(FUSE, CAPPED),
    "scale per head": miss(FUSE, HEADS),
    "scale per query": miss(FUSE),
    "scale per key": miss(FUSE),
    "scale per score": miss(REFUSE),
    "constant divided by scores": miss(REFUSE, EXACT_SCORES, SOFTMAX_OP),
    "negative scale": miss(FUSE, {"scale": ["scores", "q", "k"], "scale value": [-0.25]}),
    "zero scale": miss(EITHER),
    "scores times mask": miss(FUSE, UNMASKED, TRIANGLE),
    "weights masked": miss(REFUSE, SOFTMAX_OP),
    "weights gated per query": miss(EITHER, SOFTMAX_OP),
    "weights gated per key": miss(EITHER, SOFTMAX_OP),
    "weights clipped": miss(REFUSE, SOFTMAX_OP, UNMASKED),
    "weights quantised": miss(REFUSE, SOFTMAX_OP),
    "weights mixed across heads": miss(REFUSE, HEADS, SOFTMAX_OP),
    "weights are an output": miss(EITHER, SOFTMAX_OP),
    "scores are an output": miss(EITHER, UNMASKED),
    "shape of the weights is read": miss(FUSE, SOFTMAX_OP),
    "heads tiled": miss(FUSE, GROUPS, {"repeat": ["tiled", "concatenated", "outer Expand"]}),
    "only keys tiled": miss(FUSE, GROUPS, {"repeat": ["Expand"]}),
    "strict triangle": miss(FUSE, TRIANGLE, {"softmax": ["Softmax", "Div"], "sink": ["none"]}),
    "upper triangle": miss(FUSE, TRIANGLE),
    "shifted triangle": miss(FUSE, TRIANGLE),
    "triangle with an odd entry": miss(FUSE, TRIANGLE),
    "triangle is an input": miss(FUSE, TRIANGLE),
    "triangle is an input's default": miss(FUSE, TRIANGLE),
    "bias enlarges the scores": miss(EITHER, HEADS, UNMASKED, {"batch": [1]}),
    "bias of rank 3": miss(
        FUSE, HEADS, {"heads": [(2, 1)], "batch": [2], "bias": ["table"], "broadcast rank": ["least"]}
    ),
    "queries reshaped into heads": miss(FUSE, HEADS, {"source layout": ["bw s grd"], "rotary": ["none"]}),
    "keys reshaped instead of transposed": miss(FUSE, HEADS),
    "softmax over a reshaped key axis": miss(REFUSE, HEADS, SOFTMAX_OP, UNMASKED, {"keys": ["more"]}),
    "scores cast to integers": miss(REFUSE, EXACT_SCORES, UNMASKED),
    "scores cast to f16": miss(EITHER, SOFTMAX_OP),
    "weights cast to f16": miss(EITHER, SOFTMAX_OP),
    "sum without keepdims": miss(REFUSE, DECOMPOSED, SQUARE, UNMASKED, {"layout": ["matrix"]}),
    "sum over queries": miss(REFUSE, HEADS, DECOMPOSED, UNMASKED),
    "maximum over queries": miss(EITHER, HEADS, DECOMPOSED, UNMASKED),
    "epsilon in the sum": miss(REFUSE, DECOMPOSED),
    "slice keeps the sink": miss(REFUSE, SOFTMAX_OP, {"sink": ["column"]}),
    "Sigmoid weights": miss(REFUSE, SOFTMAX_OP, UNMASKED),
    "Relu weights": miss(REFUSE, SOFTMAX_OP, UNMASKED),
    "LogSoftmax weights": miss(REFUSE, HEADS, SOFTMAX_OP, UNMASKED, {"opset": [18]}),
    "Identity weights": miss(REFUSE, SOFTMAX_OP, UNMASKED),
}
