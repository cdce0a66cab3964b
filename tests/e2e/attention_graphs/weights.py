"""From the scores to the result: softmax, sink, the guard for queries with no key left, and the second product."""

from __future__ import annotations

import numpy as np

from .draft import Draft, Tensor
from .masks import LOWEST
from .plan import Plan
from .scores import einsum

WEIGHT_FACTORS = {"weights masked": "s t", "weights gated per query": "s", "weights gated per key": "t"}


def cluttered(g: Draft, x: Tensor) -> Tensor:
    op = g.choose("clutter", "none", "Identity", "Cast", "Dropout", usual=0.5)
    if op == "none":
        return x
    return x.like(g.cast(x.name, g.dtype) if op == "Cast" else g.node(op, x.name))


def odd_softmax(g: Draft, s: Tensor) -> str:
    """The near misses that take the place of the softmax, or no name."""
    if g.miss in ("softmax over queries", "softmax over heads"):
        return g.Softmax(s.name, axis=s.axis("s" if "queries" in g.miss else "g"))
    if g.miss == "old softmax over several axes":
        return g.Softmax(s.name, **g.choose("old axis", {}, {"axis": 2}))
    if g.miss == "softmax over a reshaped key axis":
        return g.Reshape(g.Softmax(g.reshape(s, ["b", "gr", "t", "s"]).name, axis=-1), s.shape)
    if g.miss.endswith(" weights") and g.miss[0].isupper():
        return g.node(g.miss.split()[0], s.name)
    return ""


def softmax(g: Draft, s: Tensor, sink: str, may_divide_late: bool) -> tuple[Tensor, Tensor | None]:
    """The weights, and the sums that they are still to be divided by."""
    if name := odd_softmax(g, s):
        return s.like(name), None
    axis = s.axis("t") - g.choose("softmax axis", len(s.axes), 0)
    has_op = g.opset >= 13 or s.axes[-1] == "t"  # the old Softmax takes in all the axes that follow
    with_op = ["Softmax", "Exp of LogSoftmax", "maximum subtracted twice"] if has_op else []
    by_hand = ["Div", "Reciprocal", not g.dead_row_fills and "no maximum", may_divide_late and "late Div"]
    spelling = "no maximum" if sink == "one in the sum" else g.choose("softmax", *with_op, *by_hand, usual=0.4)
    if spelling == "Softmax":
        if not has_op:
            g.truth.fusable = None  # a near miss has forced the op, which then normalises more than the keys
        return s.like(g.Softmax(s.name, axis=axis)), None
    if s.sizes["t"] == 1:
        g.truth.fusable = None  # sums and maxima over one key vanish, and with them the softmax
    if spelling == "Exp of LogSoftmax":
        return s.like(g.Exp(g.LogSoftmax(s.name, axis=axis))), None

    shifted = s.name
    if spelling != "no maximum":
        shifted = g.Sub(s.name, g.over_axes("ReduceMax", s.name, [-2 if g.miss == "maximum over queries" else axis]))
    if spelling == "maximum subtracted twice":
        return s.like(g.Softmax(shifted, axis=axis)), None
    powers = g.Exp(shifted)
    summed_axis = -2 if g.miss == "sum over queries" else axis
    total = g.over_axes("ReduceSum", powers, [summed_axis], keepdims=int(g.miss != "sum without keepdims"))
    if sink == "one in the sum" or g.miss == "epsilon in the sum":
        total = g.commuted("Add", total, 0.1 if g.miss == "epsilon in the sum" else 1.0)
    if spelling == "late Div":
        return s.like(powers), s.like(total, t=1)
    return s.like(g.Mul(powers, g.Reciprocal(total)) if spelling == "Reciprocal" else g.Div(powers, total)), None


def guarded(g: Draft, guard: str, p: Tensor, s: Tensor) -> Tensor:
    if guard == "IsNaN":
        return p.like(g.Where(g.IsNaN(p.name), 0.0, p.name))
    kept = g.cast(g.Not(g.Equal(s.name, -np.inf)), np.int32)
    return p.like(g.Where(g.Not(g.cast(g.over_axes("ReduceMax", kept, [s.axis("t")]), bool)), 0.0, p.name))


def tampered(g: Draft, p: Tensor) -> Tensor:
    """The near misses between the softmax and the second product."""
    if g.miss in WEIGHT_FACTORS:
        return p.like(g.Mul(p.name, g.fit(g.random(WEIGHT_FACTORS[g.miss], p.sizes), p)))
    if g.miss == "weights transposed":
        return p.like(g.swap_last(p).name)
    if g.miss == "weights clipped":
        return p.like(g.Clip(p.name, 0.01, 0.1))
    if g.miss == "weights quantised":
        g.loosen(5e-3)  # a weight on the edge between two steps may fall either way
        return p.like(g.Div(g.Round(g.Mul(p.name, 1024.0)), 1024.0))
    if g.miss == "weights mixed across heads":
        return p.like(g.Einsum(p.name, g.noise([p.shape[1]] * 2), equation="bhst,hk->bkst"))
    if g.miss == "weights cast to f16":
        g.loosen(2e-3)
        return p.like(g.cast(g.cast(p.name, np.float16), np.float32))
    if g.miss == "weights are an output":
        g.result("weights", p)
    if g.miss == "shape of the weights is read":
        return p.like(g.Reshape(p.name, g.Shape(p.name)))
    return p


def product(g: Draft, plan: Plan, p: Tensor, v: Tensor) -> str:
    if plan.layout.op == "Einsum":
        return einsum(g, p, v, plan.layout.queries)
    return g.node(plan.layout.op, (p if p.axes[-1] == "t" else g.swap_last(p)).name, v.name)


def mix_values(g: Draft, plan: Plan, s: Tensor, values: list[Tensor]) -> Tensor:
    if list(s.axes) != plan.layout.scores.split() and g.choose("view ends", "before softmax", "after") != "after":
        s = g.arrange(s, plan.layout.scores)
    s = cluttered(g, s)
    axis, t = s.axis("t"), plan.sizes["t"]
    sink = g.choose("sink", "none", "column", not g.dead_row_fills and "one in the sum", usual=0.75)
    guard = g.choose("guard", "none", "IsNaN", "all keys masked", usual=0.4) if sink == "none" else "none"
    if g.dead_row_fills not in ([], [LOWEST], guard != "none" and [-np.inf]):
        g.truth.survives_bf16 = False

    if sink == "column":
        logits = g.Expand(g.fit(g.random("gr", s.sizes), s), s.like("", t=1).shape)
        p, sums = softmax(g, s.like(g.Concat(s.name, logits, axis=axis), t=t + 1), sink, may_divide_late=False)
        start = int(g.miss == "slice keeps the sink")
        p = s.like(g.Slice(p.name, [start], [t + start], [axis]))
    else:
        p, sums = softmax(g, s, sink, may_divide_late=guard == "none" and plan.precision == "f32")
    if guard != "none":
        p = guarded(g, guard, p, s)
    p = cluttered(g, g.arrange(tampered(g, p), plan.layout.scores))
    if plan.precision != "f32":
        g.dtype = np.float16
        p = p.like(g.cast(p.name, g.dtype))

    if len(values) == 1:
        name = product(g, plan, p, values[0])
    else:
        past, new = g.split(p.name, [v.sizes["t"] for v in values], p.axis("t"))
        name = g.Add(product(g, plan, p.like(past), values[0]), product(g, plan, p.like(new), values[1]))
    y = Tensor(name, plan.layout.queries.split(), {**p.sizes, "d": plan.value_width})
    return y.like(g.Div(y.name, g.arrange(sums, y.axes).name)) if sums else y
