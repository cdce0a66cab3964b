"""Which keys each query keeps (causal, window, padding), and the ways of applying that to the scores."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np

from .draft import Draft, Tensor
from .plan import Plan

LOWEST = float(np.finfo(np.float32).min)
FILLS = {
    "lowest": LOWEST,
    "-inf": -np.inf,
    "-0.7 max": 0.7 * LOWEST,
    "-1e9": -1e9,
    "-3e4": -3e4,
    "-1e4": -1e4,
    "-100": -100.0,
}
WINDOW = 5


@dataclass(frozen=True)
class Condition:
    keep: Tensor  # boolean
    value: np.ndarray  # what `keep` holds on the graph's inputs, broadcastable to [b, s, t]
    constant: bool = True


def positions(g: Draft, plan: Plan, offset: int | str) -> tuple[str, str]:
    """Query positions as a column, and key positions as a row."""
    rows = g.Range(0, plan.sizes["s"], 1)
    if offset != 0:
        rows = g.Add(rows, offset)
    return g.over_axes("Unsqueeze", rows, [1]), g.over_axes("Unsqueeze", g.Range(0, plan.sizes["t"], 1), [0])


def distances(plan: Plan, offset: int) -> np.ndarray:
    """How far each key lies behind each query."""
    return np.arange(plan.sizes["s"])[:, None] + offset - np.arange(plan.sizes["t"])


def compared(g: Draft, columns: str, rows: str) -> str:
    spelling = g.choose("comparison", "LessOrEqual", "GreaterOrEqual", "Less", "Greater")
    if spelling == "LessOrEqual":
        return g.LessOrEqual(columns, rows)
    if spelling == "GreaterOrEqual":
        return g.GreaterOrEqual(rows, columns)
    return g.Less(columns, g.Add(rows, 1)) if spelling == "Less" else g.Not(g.Greater(columns, rows))


def triangle(g: Draft, plan: Plan, offset: int, upper: bool = False) -> str:
    shape = [plan.sizes["s"], plan.sizes["t"]]
    k = (
        g.Sub(offset + shape[0], g.Gather(shape, 0))
        if g.choose("Trilu k", "constant", "computed") != "constant"
        else offset
    )
    return g.cast(g.Trilu(g.Expand(1.0, shape), k, upper=int(upper)), bool)


def odd_triangle(g: Draft, lower: np.ndarray) -> tuple[str, np.ndarray]:
    """The near misses among causal masks."""
    odd = lower.copy()
    odd[0, -1] = True
    value = {
        "strict triangle": np.tril(lower, -1),
        "upper triangle": lower.T.copy(),
        "shifted triangle": np.tri(len(lower), k=2, dtype=bool),
        "triangle is an input": lower,
    }.get(g.miss, odd)
    g.truth.causal = None if g.miss in ("strict triangle", "shifted triangle") else False
    if g.miss == "triangle is an input's default":
        g.constant(lower, "triangle")
    return g.feed("triangle", value) if "input" in g.miss else g.constant(value), value


def causal(g: Draft, plan: Plan, offset: int, at_run_time: bool) -> Condition:
    s, t = plan.sizes["s"], plan.sizes["t"]
    value = distances(plan, offset) >= 0
    g.truth.causal = True if offset >= 0 else None
    spellings = ["Range"] if at_run_time else ["Range", "constant", g.opset >= 14 and "Trilu", offset >= 0 and "sliced"]
    spelling = g.choose("causal spelling", *spellings)
    if "triangle" in g.miss:
        name, value = odd_triangle(g, value)
    elif spelling == "Range":
        rows, columns = positions(g, plan, "position" if at_run_time else offset)
        name = compared(g, columns, rows)
    elif spelling == "Trilu":
        name = triangle(g, plan, offset)
    elif spelling == "sliced":
        name = g.Slice(np.tri(s + t + 3, dtype=bool), [offset, 0], [offset + s, t], [0, 1])
    else:
        name = g.constant(value)
    return Condition(Tensor(name, ["s", "t"], plan.sizes), value, not at_run_time and "input" not in g.miss)


def window(g: Draft, plan: Plan, kind: str, offset: int) -> Condition:
    behind = distances(plan, offset)
    rows, columns = np.indices(behind.shape)
    value = {
        "sliding": behind < WINDOW,
        "two-sided": abs(behind) <= WINDOW,
        "chunks": (rows + offset) // WINDOW == columns // WINDOW,
    }[kind]
    spelling = g.choose("window spelling", "Range", "constant", kind == "sliding" and g.opset >= 14 and "Trilu")
    if spelling == "constant":
        name = g.constant(value)
    elif spelling == "Trilu":
        name = triangle(g, plan, offset - WINDOW + 1, upper=True)
    else:
        i, j = positions(g, plan, offset)
        if kind == "sliding":
            name = g.Greater(j, g.Sub(i, WINDOW))
        elif kind == "two-sided":
            name = g.LessOrEqual(g.Abs(g.Sub(i, j)), WINDOW)
        else:
            name = g.Equal(g.Div(i, WINDOW), g.Div(j, WINDOW))
    return Condition(Tensor(name, ["s", "t"], plan.sizes), value)


def padding(g: Draft, plan: Plan, kind: str) -> Condition:
    b, t = plan.sizes["b"], plan.sizes["t"]
    value = np.ones((b, t), bool)
    value[-1] = {"right": np.arange(t) < t - t // 3, "left": np.arange(t) >= t // 3, "everything": False}[kind]
    dtype = g.choose("padding type", "int64", "bool", "float32")
    name = g.feed("attention_mask", value.astype(dtype))
    keep = Tensor(name if dtype == "bool" else g.cast(name, bool), ["b", "t"], plan.sizes)
    return Condition(keep, value[:, None, :], constant=False)


def conditions(g: Draft, plan: Plan) -> list[Condition]:
    s, t = plan.sizes["s"], plan.sizes["t"]
    found = []
    corner = g.choose("causal", "none", "top-left", "bottom-right", usual=0.1)
    at_run_time = corner == "bottom-right" and "Scatter" in plan.cache
    offset = plan.past_keys if at_run_time else t - s if corner == "bottom-right" else 0
    if corner != "none":
        found.append(causal(g, plan, offset, at_run_time))
    windows = [corner != "none" and "sliding", s == t > 2 * WINDOW and "two-sided", s == t and "chunks"]
    if (kind := g.choose("window", "none", *windows, usual=0.5)) != "none":
        found.append(window(g, plan, kind, offset))
    if (kind := g.choose("padding", "none", "right", "left", "everything", usual=0.3)) != "none":
        found.append(padding(g, plan, kind))
    return found


def applied(g: Draft, s: Tensor, group: list[Condition], label: str, bias: str) -> tuple[Tensor, float]:
    """Adds `bias`, and masks what any condition of the group drops. Also returns the fill."""
    fitted = [g.fit(condition.keep, s) for condition in group]
    if g.choose("conjunction", "And", "Or") == "Or" and len(fitted) > 1:
        keep = g.Not(reduce(g.Or, map(g.Not, fitted)))
    else:
        keep = reduce(g.And, fitted)
    if g.choose(f"{label} expanded", "no", "yes", usual=0.5) == "yes":
        keep = g.Expand(keep, s.shape)
    if g.miss == "scores times mask":
        return s.like(g.Mul(g.Add(s.name, bias) if bias else s.name, g.cast(keep, g.dtype))), 0.0

    fill = FILLS[g.choose(f"{label} fill", *FILLS, "-inf", "-inf", usual=0.25)]
    value = reduce(np.logical_and, (condition.value for condition in group))
    static = all(condition.constant for condition in group)
    finite = fill > -np.inf
    selects = ["Where keep", "Where drop", "Where equal 0", finite and label == "mask" and "blend"]
    sums = [finite and "(1 - m) * fill", static and "added constant", value.ndim == 3 and "added input"]
    spelling = g.choose(f"{label} spelling", "added Where", *sums, *selects)

    if spelling in selects:
        scores = g.commuted("Add", s.name, bias) if bias else s.name
        if spelling == "Where keep":
            return s.like(g.Where(keep, scores, fill)), fill
        if spelling == "blend":
            ones = g.cast(keep, g.dtype)
            return s.like(g.Sub(g.Mul(scores, ones), g.Mul(-fill, g.Sub(1.0, ones)))), fill
        drop = g.Not(keep) if spelling == "Where drop" else g.Equal(g.cast(keep, np.int64), 0)
        return s.like(g.Where(drop, fill, scores)), fill

    if spelling == "added Where":
        term = g.Where(keep, 0.0, fill)
    elif spelling == "(1 - m) * fill":
        term = g.Mul(g.Sub(1.0, g.cast(keep, g.dtype)), fill)
    elif static:
        term = g.fit(Tensor(g.constant(g.real(np.where(value, 0, fill))), ["s", "t"], s.sizes), s)
    else:
        # Nothing is known about an input, which may even undo an earlier mask.
        g.truth.causal = False if label == "mask" else g.truth.causal and None
        name = g.feed(f"additive_{label.replace(' ', '_')}", g.real(np.where(value, 0, fill)))
        term = g.fit(Tensor(name, ["b", "s" if value.shape[1] > 1 else "", "t"], s.sizes), s)
    if bias and g.choose("bias order", "first", "summed with the mask") != "first":
        term = g.Add(bias, term)
    elif bias:
        s = s.like(g.commuted("Add", s.name, bias))
    s = s.like(g.commuted("Add", s.name, term))
    if g.choose("clamp", "none", "Max", usual=0.8) == "Max":
        return s.like(g.Max(s.name, LOWEST)), max(fill, LOWEST)
    return s, fill


def masked(g: Draft, plan: Plan, s: Tensor, bias: str) -> Tensor:
    """Applies the bias and every mask, and notes whether some query is left with no key."""
    found = conditions(g, plan)
    if not found:
        return s.like(g.commuted("Add", s.name, bias)) if bias else s
    apart = len(found) > 1 and g.choose("masks", "combined", "apart") == "apart"
    s, fill = applied(g, s, found[:-1] if apart else found, "mask", bias)
    fills = [fill]
    if apart:
        s, second = applied(g, s, found[-1:], "second mask", "")
        fills.append(second)

    if fill == 0:
        g.truth.causal = False
        return s
    # Under a small fill, or a bias that could cancel a finite one, future keys are only very unlikely.
    if g.truth.causal and (max(fills) > -1e9 or (fill > -np.inf and g.parts["bias"] in ("input", "from queries"))):
        g.truth.causal = None
    if not reduce(np.logical_and, (condition.value for condition in found)).any(axis=-1).all():
        g.dead_row_fills = fills
        if any(-1e9 < fill < -100 for fill in fills):
            g.loosen(2e-3)  # adding such a fill leaves the scores about three decimal places
    return s
