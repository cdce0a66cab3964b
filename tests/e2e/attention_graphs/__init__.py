"""Seeded ONNX graphs of one attention block each, in every spelling, together with what a compiler should find.

`plan` picks the sizes; `operands`, `scores`, `masks` and `weights` each spell one stretch of the block.
`near_misses` lists the departures from attention that those stretches can be asked to make.
"""

from __future__ import annotations

from collections.abc import Collection

from .draft import Draft, Truth
from .operands import make_operands
from .plan import make_plan
from .scores import make_scores
from .weights import mix_values

__all__ = ["Draft", "Truth", "generate"]


def generate(seed: int, plain: Collection[str] = ()) -> Draft:
    """The parts named in `plain` take their simplest spelling, which lets a failing graph be reduced."""
    g = Draft(seed, plain)
    plan = make_plan(g)
    q, keys, values = make_operands(g, plan)
    y = mix_values(g, plan, make_scores(g, plan, q, keys), values)
    if g.choose("result", "as computed", "heads joined") == "heads joined":
        y = g.arrange(y, "bw s grd")
    g.result("y", y)
    if plan.sizes["s"] == 1:  # a single query has no future to tell it by
        g.truth.causal = None
    return g
