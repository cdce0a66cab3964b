"""Seeded device calls on both sides of the legality rules.

Each family builds a call that is legal or nearly so, knowing nothing of the rules' code. A quarter are then spoilt.
"""

from collections.abc import Callable
from dataclasses import replace

from . import attention, movement, products, vectors, windows
from .call import Call, Dice

# How many times a family comes up in one round
WEIGHTS: dict[Callable[[Dice], Call], int] = {
    products.multicast: 8,
    products.batched: 3,
    products.dram_sharded: 2,
    products.unconfigured: 1,
    attention.sdpa: 4,
    attention.sdpa_in_cache: 1,
    attention.sdpa_decode: 2,
    attention.write_cache: 1,
    attention.split_heads: 1,
    attention.concat_heads: 1,
    attention.rotary: 1,
    vectors.unary: 2,
    vectors.binary: 3,
    vectors.where: 1,
    vectors.cast: 1,
    vectors.norm: 4,
    vectors.softmax: 2,
    vectors.reduction: 1,
    vectors.scan: 1,
    movement.move: 3,
    movement.to_layout: 1,
    movement.copy: 1,
    movement.fill_padding: 1,
    movement.reshape: 2,
    movement.transpose: 1,
    movement.take_slice: 1,
    movement.concat: 1,
    movement.broadcast: 1,
    movement.pad: 1,
    movement.embedding: 1,
    movement.gather_elements: 1,
    windows.conv: 5,
    windows.pool: 2,
}
ROUND = [family for family, weight in WEIGHTS.items() for _ in range(weight)]


def spoil(d: Dice, call: Call) -> None:
    """Changes one field of the config, or the place or the dtype of one tensor."""
    if call.fields and d.chance(0.5):
        name = d.choice(list(call.fields))
        old = call.fields[name]
        call.fields[name] = not old if isinstance(old, bool) else max(1, d.one_of(old - 1, old + 1, 2 * old, old // 2))
        return
    tensors: list = d.one_of(call.operands, call.results)
    index = d.choice([i for i, x in enumerate(tensors) if x and x.place != "host"])
    x = tensors[index]
    if x.dtype in ("bf16", "bfp8") and d.chance(0.3):
        tensors[index] = replace(x, dtype=d.one_of("bf16", "bfp8", "bfp4", "f32"))
    else:
        tensors[index] = d.anywhere(x)


def family_of(seed: int) -> Callable[[Dice], Call]:
    return ROUND[seed % len(ROUND)]


def draw(card: str, seed: int, large: bool = False) -> Call:
    d = Dice(card, seed, large)
    call = family_of(seed)(d)
    if d.chance(0.25):
        spoil(d, call)
    call.padding = d.one_of("", "", "finite", "finite", "0", "2")
    return call
