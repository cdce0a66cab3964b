"""From the first product to the input of the softmax: key transpose, scale, softcap, bias and masks, in some order."""

from __future__ import annotations

import numpy as np

from .draft import Draft, Tensor
from .masks import masked
from .operands import scaled
from .plan import Plan

CAP = 3.0
SCALE_AXES = {"scale per head": "gr", "scale per query": "s", "scale per key": "t", "scale per score": "s t"}


def einsum(g: Draft, left: Tensor, right: Tensor, result: str) -> str:
    if g.choose("Einsum operands", "in order", "swapped") == "swapped":
        left, right = right, left
    first, second, output = ("".join(axis[0] for axis in axes) for axes in (left.axes, right.axes, result.split()))
    return g.Einsum(left.name, right.name, equation=f"{first},{second}->{output}")


def transposed_keys(g: Draft, plan: Plan, k: Tensor) -> Tensor:
    *lead, _, _ = plan.layout.keys.split()
    if g.miss == "keys reshaped instead of transposed":
        g.truth.kv_heads = None
        k = g.arrange(k, plan.layout.keys)
        return g.reshape(k, [*k.axes[:-2], "d", "t"])
    spelling = g.choose("key transpose", "last two", "merged", "sandwich", "twice")
    if spelling == "merged":
        return g.arrange(k, [*lead, "d", "t"])
    k = g.arrange(k, plan.layout.keys)
    if spelling == "sandwich":
        flat = g.swap_last(g.reshape(k, ["".join(k.axes[:-2]), "t", "d"]))
        return g.reshape(flat, [*k.axes[:-2], "d", "t"])
    if spelling == "twice" and lead:
        rank = len(k.axes)
        k = g.transpose(k, [rank - 2, *range(rank - 2), rank - 1])
        return g.transpose(k, [*range(1, rank), 0])
    return g.swap_last(k)


def product(g: Draft, plan: Plan, q: Tensor, k: Tensor) -> Tensor:
    layout = plan.layout
    keys_second = layout.op == "MatMul" and layout.scores.endswith("t")
    if plan.scale_place == "k":
        k = scaled(g, k, plan.scale)
    k = transposed_keys(g, plan, k) if keys_second else g.arrange(k, layout.keys)
    if plan.scale_place in ("transposed k", "q and k"):
        k = scaled(g, k, plan.scale if plan.scale_place == "transposed k" else plan.scale**0.5)
    if plan.precision == "f16 with f32 scores":
        q, k = (x.like(g.cast(x.name, np.float32)) for x in (q, k))
    if layout.op == "Einsum":
        name = einsum(g, q, k, layout.scores)
    elif layout.op == "Gemm":
        name = g.Gemm(q.name, k.name, transB=1)
    else:
        name = g.MatMul(q.name, k.name) if keys_second else g.MatMul(k.name, g.swap_last(q).name)
    return Tensor(name, layout.scores.split(), plan.sizes | {"t": k.sizes["t"]})


def capped(g: Draft, s: Tensor, scale: float = 1) -> Tensor:
    inner = 2 * CAP if g.miss == "softcap with unequal constants" else CAP
    return s.like(g.commuted("Mul", g.Tanh(g.Div(s.name, g.real(inner / scale))), g.real(CAP)))


def make_bias(g: Draft, plan: Plan, s: Tensor, q: Tensor) -> str:
    """A value to add to the scores, or no name."""
    from_queries = plan.precision == "f32" and plan.layout.op == "MatMul" and list(s.axes[:-1]) == list(q.axes[:-1])
    kind = g.choose("bias", "none", "scalar", "ALiBi", "table", "input", from_queries and "from queries", usual=0.5)
    if kind == "scalar":
        return g.constant(0.75)
    if kind == "ALiBi":
        slopes = g.real(0.5 ** (4 + np.arange(s.sizes["g"] * s.sizes["r"]))[:, None])
        ramps = g.Mul(slopes, g.cast(g.Range(0, s.sizes["t"], 1), g.dtype))
        return g.fit(Tensor(ramps, ["gr", "t"], s.sizes), s)
    if kind == "table":
        return g.fit(g.random("gr s t", s.sizes), s)
    if kind == "input":
        return g.fit(g.random(g.choose("bias axes", "b gr s t", "s t", "b t", "t"), s.sizes, input_name="bias"), s)
    if kind == "from queries":
        g.truth.kv_heads = None  # either product may be taken for the one with the keys
        return g.MatMul(q.name, g.random("d t", s.sizes, 0.1).name)
    return ""


def with_odd_scale(g: Draft, s: Tensor) -> Tensor:
    """The near misses among scales."""
    if g.miss in SCALE_AXES:
        factor = Tensor("", SCALE_AXES[g.miss].split(), s.sizes)
        return s.like(g.Mul(s.name, g.fit(factor.like(g.constant(g.real(g.rng.uniform(0.5, 1.5, factor.shape)))), s)))
    if g.miss == "zero scale":
        return s.like(g.Mul(s.name, 0.0))
    if g.miss == "constant divided by scores":
        g.truth.survives_bf16 = False
        return s.like(g.Div(0.5, g.Add(s.name, 2.0**-12)))  # exact scores are never minus this
    return s


def make_scores(g: Draft, plan: Plan, q: Tensor, keys: list[Tensor]) -> Tensor:
    place = plan.scale_place
    if place in ("q", "q and k", "q and scores"):
        q = scaled(g, q, plan.scale if place == "q" else plan.scale**0.5)
    s, *rest = (product(g, plan, q, k) for k in keys)
    if rest:
        s = s.like(g.Concat(s.name, rest[0].name, axis=s.axis("t")), t=plan.sizes["t"])
    if plan.precision == "f16 with f32 softmax":
        s = s.like(g.cast(s.name, np.float32))
    g.dtype = np.float32
    if "rs" in s.axes or ("bgr" in s.axes and g.choose("mask view", "3-D", "4-D") == "4-D"):
        s = g.arrange(s, "b gr s t")

    mask_first = g.miss.startswith("mask before")
    if mask_first:
        s = masked(g, plan, s, make_bias(g, plan, s, q))
    scale = {"scores": plan.scale, "q and scores": abs(plan.scale) ** 0.5}.get(place, 1)
    softcap = g.choose("softcap", "none", "after the scale", "merged with the scale", usual=0.75)
    if softcap == "merged with the scale":
        s = capped(g, with_odd_scale(g, s), scale)
    else:
        s = with_odd_scale(g, s if scale == 1 else scaled(g, s, scale))
    if softcap == "after the scale" and g.miss != "softcap after the mask":
        s = capped(g, s)
    if not mask_first:
        s = masked(g, plan, s, make_bias(g, plan, s, q))

    if g.miss == "softcap after the mask":
        g.truth.causal = False  # masked keys come back at minus the cap
        return capped(g, s)
    if g.miss == "mask before a negative scale":
        g.truth.causal, g.truth.survives_bf16 = False, False
        g.loosen(3e-3)  # the masked keys win, with scores that were rounded when the fill was added
    if g.miss == "bias enlarges the scores":
        bias = g.random("b gr s t", plan.sizes | {"b": 3})
        return bias.like(g.Add(s.name, bias.name))
    if g.miss == "scores are an output":
        g.result("scores", s)
    if g.miss == "scores cast to integers":
        g.truth.survives_bf16 = False
        return s.like(g.cast(g.cast(s.name, np.int32), np.float32))
    if g.miss == "scores cast to f16":
        g.truth.causal, g.truth.survives_bf16 = None, False
        g.loosen(5e-3)
        return s.like(g.cast(g.cast(s.name, np.float16), np.float32))
    return s
