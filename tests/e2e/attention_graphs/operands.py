"""Queries, keys and values, from the graph's inputs to the first product: packing, rotary embedding, cache, repeat."""

from __future__ import annotations

import numpy as np

from .draft import Draft, Tensor
from .plan import Plan

HIDDEN = 64
SCORE_SPREAD = 1.5  # wide enough for a wrong scale or mask to show, narrow enough for bf16


def scaled(g: Draft, x: Tensor, factor: float) -> Tensor:
    spelling = g.choose("scale spelling", "Mul", "Div", "shape [1]", "two factors", factor > 0 and "from Shape")
    if spelling == "Div":
        return x.like(g.Div(x.name, g.real(1 / factor)))
    if spelling == "two factors":
        return x.like(g.Div(g.Mul(x.name, g.real(2 * factor)), g.real(2)))
    if spelling == "from Shape" and x.shape[-1]:
        root = g.Sqrt(g.cast(g.Slice(g.Shape(x.name), [-1], [np.iinfo(np.int64).max]), np.float32))
        return x.like(g.Mul(x.name, g.cast(g.Div(factor * x.shape[-1] ** 0.5, root), g.dtype)))
    return x.like(g.commuted("Mul", x.name, g.real([factor] if spelling == "shape [1]" else factor)))


def source(g: Draft, name: str, layout: str, sizes: dict[str, int], spread: float | np.ndarray = 1) -> Tensor:
    """A graph input, or a linear layer over one. `spread` may differ along the last axis."""
    x = Tensor("", layout.split(), sizes)
    *rows, width = x.shape
    if g.choose("source", "inputs", "projections") == "inputs" or layout.endswith((" d", " s", " t")):
        return x.like(g.feed(name, g.real(g.noise(x.shape) * spread)))
    hidden = f"hidden_{'x'.join(map(str, rows))}"
    if hidden not in g.inputs:
        g.feed(hidden, g.noise([*rows, HIDDEN]))
    product = g.MatMul(hidden, g.real(g.noise([HIDDEN, width], HIDDEN**-0.5) * spread))
    return x.like(g.Add(product, g.noise([width], 0.05)))


def unpack(g: Draft, plan: Plan) -> list[Tensor]:
    groups, r, s, d = (plan.sizes[letter] for letter in "grsd")
    spread = 2.0 ** round(np.log2(SCORE_SPREAD / (abs(plan.scale) * d**0.5)))
    sizes = plan.sizes | {"t": plan.new_keys}
    value_sizes = sizes | {"d": plan.value_width}
    packable = plan.new_keys == s
    alike = packable and d == plan.value_width
    packings = [packable and "widths", alike and "per group", alike and r == 1 and "leading axis", "keys with values"]
    packing = g.choose("packing", "none", *packings, usual=0.5) if g.miss != "queries reshaped into heads" else "none"

    if packing == "none":
        layout = g.choose("source layout", "bw s grd", "bw gr s d", "s bw grd", "bws grd", "bw grd s", usual=0.3)
        key_layout = layout.replace("s", "t").replace("r", "")
        q = source(g, "q", layout, sizes, spread)
        return [q, source(g, "k", key_layout, sizes), source(g, "v", key_layout, value_sizes)]

    widths = [groups * r * d, groups * d, groups * plan.value_width]
    if packing == "keys with values":
        packed = source(g, "kv", "bw t c", sizes | {"c": sum(widths[1:])})
        names = [source(g, "q", "bw s grd", sizes, spread).name, *g.split(packed.name, widths[1:], -1)]
    elif packing == "widths":
        packed = source(g, "qkv", "bw s c", sizes | {"c": sum(widths)}, np.repeat([spread, 1, 1], widths))
        names = g.split(packed.name, widths, 2)
    elif packing == "per group":  # with one query head a group, this is packing per head
        spreads = np.tile(np.repeat([spread, 1], [r * d, 2 * d]), groups)
        packed = g.arrange(source(g, "qkv", "bw s gcd", sizes | {"c": r + 2}, spreads), "bw s g c d")
        q_name, k_name, v_name = g.split(packed.name, [r, 1, 1], 3)
        k = g.arrange(Tensor(k_name, ["bw", "t", "g", "", "d"], sizes), "bw t g d")
        v = g.arrange(Tensor(v_name, ["bw", "t", "g", "", "d"], sizes), "bw t g d")
        return [Tensor(q_name, ["bw", "s", "g", "r", "d"], sizes), k, v]
    else:
        packed = source(g, "qkv", "bw s cgd", sizes | {"c": 3}, np.repeat([spread, 1, 1], widths))
        stacked = g.arrange(packed, "c bw g s d").name
        if g.choose("unstack", "Gather", "Squeeze") == "Gather":
            names = [g.Gather(stacked, index) for index in range(3)]
        else:
            names = [g.over_axes("Squeeze", part, [0]) for part in g.split(stacked, [1, 1, 1], 0)]
        layouts = ["bw gr s d", "bw g t d", "bw g t d"]
        return [Tensor(name, layout.split(), sizes) for name, layout in zip(names, layouts, strict=True)]
    q = Tensor(names[0], ["bw", "s", "grd"], sizes)
    return [q, Tensor(names[1], ["bw", "t", "gd"], sizes), Tensor(names[2], ["bw", "t", "gd"], value_sizes)]


def rotated(g: Draft, x: Tensor, position: str) -> Tensor:
    x = g.arrange(x, f"bw gr {position} d")
    half = x.sizes["d"] // 2
    angles = np.tile(np.outer(np.arange(x.sizes[position]), 100 ** -(np.arange(half) / half)), 2)
    low, high = g.split(x.name, [half, half], -1)
    turned = g.Concat(g.Neg(high), low, axis=-1)
    return x.like(g.Add(g.Mul(x.name, g.real(np.cos(angles))), g.Mul(turned, g.real(np.sin(angles)))))


def cached(g: Draft, plan: Plan, new: Tensor, name: str) -> list[Tensor]:
    """All the keys or values: one tensor, or the past and the new ones where each gets its own product."""
    if plan.cache == "none":
        return [new]
    new = g.arrange(new, "bw g d t" if (plan.cache, name) == ("transposed", "key") else "bw g t d")
    length = plan.sizes["t"] if "Scatter" in plan.cache else plan.past_keys
    past = g.random(" ".join(new.axes), {**new.sizes, "t": length}, input_name=f"past_{name}")
    if plan.cache == "two products":
        return [past, new]
    if plan.cache == "ScatterND":
        slots = g.Add(np.arange(plan.new_keys)[:, None], "position")
        written = g.ScatterND(g.arrange(past, "t bw g d").name, slots, g.arrange(new, "t bw g d").name)
        present = g.arrange(Tensor(written, ["t", "bw", "g", "d"], past.sizes), new.axes)
    elif plan.cache == "TensorScatter":
        present = past.like(g.TensorScatter(past.name, new.name, g.Expand("position", new.shape[:1])))
    else:
        present = new.like(g.Concat(past.name, new.name, axis=new.axis("t")), t=plan.sizes["t"])
    g.result(f"present_{name}", present)
    return [present]


def repeated(g: Draft, plan: Plan, x: Tensor, name: str) -> Tensor:
    """Gives every query head its own key or value head, unless the product broadcasts."""
    groups, r, words = plan.sizes["g"], plan.sizes["r"], plan.layout.keys.split()
    if r == 1 or not any("gr" in word for word in words):
        return x
    broadcasts = groups == 1 and "gr" in words and plan.layout.op == "MatMul"
    spelling = g.choose("repeat", "Expand", "Tile", "Gather", broadcasts and "broadcast")
    if spelling == "broadcast":
        return x
    if (g.miss, name) == ("only keys tiled", "key"):
        spelling = "tiled"
    x = g.arrange(x, "bw t g d" if words[1] == "t" else "bw g t d")
    axis = x.axis("g")
    y = Tensor("", [word.replace("g", "gr") for word in x.axes], x.sizes)
    if spelling in ("tiled", "concatenated", "outer Expand"):  # query head h reads head h mod G: no grouping
        g.truth.kv_heads = groups * r
    if spelling == "Gather":
        return y.like(g.Gather(x.name, np.arange(groups).repeat(r), axis=axis))
    if spelling == "concatenated":
        return y.like(g.Concat(*[x.name] * r, axis=axis))
    if spelling == "tiled":
        return y.like(g.Tile(x.name, np.insert([1, 1, 1], axis, r)))
    new_axis = axis if spelling == "outer Expand" else axis + 1
    single = g.over_axes("Unsqueeze", x.name, [new_axis])
    if spelling == "Tile":
        return y.like(g.Reshape(g.Tile(single, np.insert([1, 1, 1, 1], new_axis, r)), y.shape))
    shape = g.constant(np.insert(x.shape, new_axis, r))
    if g.choose("shapes", "constant", "inferred", "computed") == "computed":  # as TorchScript resolves -1
        ones = g.cast(g.Add(g.ConstantOfShape([5]), 1.0), np.int64)
        shape = g.Where(g.Equal(shape, g.Mul(ones, -1)), ones, shape)
    return y.like(g.Reshape(g.Expand(single, shape), y.shape))


def make_operands(g: Draft, plan: Plan) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    q, k, v = unpack(g, plan)
    if "Scatter" in plan.cache:
        g.feed("position", np.array(plan.past_keys))
    if g.miss == "queries reshaped into heads":
        q = g.reshape(q, plan.layout.queries.split())
    if plan.scale_place == "early q":
        q = scaled(g, q, plan.scale)
    if plan.scale_place == "early k" and plan.cache == "none":
        k = scaled(g, k, plan.scale)
    elif plan.scale_place == "early k":  # this factor is stored in the cache, so it cannot become the block's scale
        q, k = scaled(g, q, 2 * plan.scale), scaled(g, k, 0.5)
    if g.choose("rotary", "none", "halves", usual=0.6) == "halves":
        q, k = rotated(g, q, "s"), rotated(g, k, "t")
    keys = [repeated(g, plan, part, "key") for part in cached(g, plan, k, "key")]
    values = [repeated(g, plan, part, "value") for part in cached(g, plan, v, "value")]
    return g.arrange(q, plan.layout.queries), keys, [g.arrange(part, plan.layout.keys) for part in values]
