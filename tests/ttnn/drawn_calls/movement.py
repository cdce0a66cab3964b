"""Ops that only move data."""

import math
from dataclasses import replace

from .call import TILE, Call, Dice, Tensor


def tensor(d: Dice) -> Tensor:
    dtype = d.any_dtype()
    return Tensor(d.shape(), dtype, page="row_major" if dtype != "bfp8" and d.chance(0.3) else "tile")


def placed(d: Dice, call: Call) -> Call:
    """Half of the calls stay in DRAM, where far more are legal."""
    if d.chance(0.5):
        call.operands = [x and d.interleaved(x) for x in call.operands]
        call.results = [d.interleaved(x) for x in call.results]
    return call


def resized(x: Tensor, axis: int, size: int) -> Tensor:
    return replace(x, shape=[*x.shape[:axis], size, *x.shape[axis + 1 :]])


def move(d: Dice) -> Call:
    x = tensor(d)
    return Call("move", [d.anywhere(x)], [d.anywhere(x)])


def copy(d: Dice) -> Call:
    x = Tensor(d.shape(), d.any_dtype())
    return placed(d, Call("copy", [x], [x]))


def fill_padding(d: Dice) -> Call:
    x = d.anywhere(Tensor(d.shape(), d.one_of("bf16", "bf16", "f32", "bfp8")))
    return Call("fill_padding", [x], [x], {"value": d.one_of(0.0, -1.5 * 2.0**114)})


def to_layout(d: Dice) -> Call:
    x = tensor(d)
    return placed(d, Call("to_layout", [x], [replace(x, page="row_major" if x.page == "tile" else "tile")]))


def reshape(d: Dice) -> Call:
    x = d.anywhere(tensor(d))
    keeps_rows = d.chance(0.5)
    rest, shape = math.prod(x.shape[:-1] if keeps_rows else x.shape), x.shape[-1:] if keeps_rows else []
    for _ in range(d.randint(0, 2)):
        shape = [d.divisor(rest, 512), *shape]
        rest //= shape[0]
    result = replace(x, shape=[rest, *shape])
    return Call("reshape", [x], [result if keeps_rows else d.interleaved(result)], {"shape": result.shape})


def transpose(d: Dice) -> Call:
    x = tensor(d)
    perm = d.sample(range(len(x.shape)), len(x.shape))
    return placed(d, Call("transpose", [x], [replace(x, shape=[x.shape[axis] for axis in perm])], {"perm": perm}))


def take_slice(d: Dice) -> Call:
    x = tensor(d)
    axis, step = d.randrange(len(x.shape)), d.one_of(1, 1, 1, 2, 3)
    start = d.randrange(0, x.shape[axis], d.one_of(1, TILE))
    size = d.randint(1, (x.shape[axis] - start - 1) // step + 1)
    attrs = {"axis": axis, "start": start, "size": size, "step": step}
    return placed(d, Call("slice", [x], [resized(x, axis, size)], attrs))


def concat(d: Dice) -> Call:
    x = tensor(d)
    axis = d.randrange(len(x.shape))
    sizes = [
        d.spread(1, x.shape[axis]) if d.large else d.length(d.randint(1, 3)) if axis >= len(x.shape) - 2 else 1
        for _ in range(d.one_of(2, 2, 3, 5))
    ]
    parts: list[Tensor | None] = [resized(x, axis, size) for size in sizes]
    return placed(d, Call("concat", parts, [resized(x, axis, sum(sizes))], {"axis": axis}))


def broadcast(d: Dice) -> Call:
    result = tensor(d)
    x = replace(result, shape=[d.one_of(1, size) for size in result.shape])
    return placed(d, Call("broadcast", [x], [result], {"shape": result.shape}))


def pad(d: Dice) -> Call:
    x = tensor(d)
    axis = d.randrange(len(x.shape))
    before, after = d.one_of(0, 0, 0, 2), d.randint(1, 40 if axis >= len(x.shape) - 2 else 2)
    attrs = {"axis": axis, "before": before, "after": after, "value": d.one_of(0.0, 1.0)}
    return placed(d, Call("pad", [x], [resized(x, axis, before + x.shape[axis] + after)], attrs))


def embedding(d: Dice) -> Call:
    batch, length, width = d.shape(3)
    indices, table = Tensor([batch, length], "u32", page="row_major"), Tensor([100, width], page="row_major")
    return placed(d, Call("embedding", [indices, table], [Tensor([batch, length, width])]))


def gather_elements(d: Dice) -> Call:
    x = Tensor(d.shape(d.randint(2, 4)), d.one_of("bf16", "f32", "i32"))
    axis = d.randrange(len(x.shape))
    result = resized(x, axis, d.randint(1, 40) if axis >= len(x.shape) - 2 else d.randint(1, 3))
    result = resized(x, axis, d.spread(1, 500000)) if d.large and x.shape[axis] > 100 else result
    return Call("gather_elements", [x, replace(result, dtype="u32")], [result], {"axis": axis})
