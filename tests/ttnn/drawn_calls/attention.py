"""Attention, and the ops around it."""

from typing import Any

from .call import TILE, Call, Dice, Tensor


def heads(d: Dice) -> tuple[int, int, int]:
    """The query heads, the key heads, and their size."""
    groups = d.randint(1, 4)
    return groups * d.one_of(1, 1, 2, 4), groups, d.one_of(32, 64, 64, 64, 96, 128, 160, 256, 48, 320, 576)


def positions(shape: list[int]) -> Tensor:
    return Tensor(shape, "i32", page="row_major")


def up_to_position(d: Dice) -> dict[str, int]:
    return {"band_high": 0} | ({"band_low": -40} if d.chance(0.3) else {})


def in_chunks(d: Dice, call: Call, q_tiles: int, k_tiles: int) -> Call:
    if d.chance(0.85):
        call.config, call.fields = "Sdpa", {**d.grid(), "q_chunk_size": TILE * q_tiles, "k_chunk_size": TILE * k_tiles}
    return call


def sdpa(d: Dice) -> Call:
    (count, groups, size), batch, dtype = heads(d), d.one_of(1, 2, 8), d.activation_dtype()
    form, queries = d.one_of("plain", "masked", "causal", "window", "band"), d.length(d.randint(1, 16))
    keys = d.length(d.randint(1, 16)) if d.chance(0.4 if form in ("plain", "masked") else 0.05) else queries
    q = Tensor([batch, count, queries, size], dtype)
    k = Tensor([batch, groups, keys, size], dtype if d.chance(0.8) else d.activation_dtype())
    mask = Tensor([d.one_of(1, batch), d.one_of(1, count), queries, keys]) if form == "masked" else None
    sink = Tensor([1, count, 1, 1]) if d.chance(0.15) else None
    bands = {"causal": {"band_high": 0}, "window": {"band_low": -40, "band_high": 0}}
    bands["band"] = {"band_low": -20, "band_high": 20}
    attrs: dict[str, Any] = {"scale": 1.0 if sink else d.one_of(1.0, 0.125), **bands.get(form, {})}
    result = q
    if d.chance(0.4):
        attrs["concat_heads"], result = True, Tensor([batch, 1, queries, count * size], dtype)
    operands = [*map(d.interleaved, (q, k, k)), mask, None, None, sink]
    return in_chunks(
        d, Call("sdpa", operands, [d.anywhere(result)], attrs, d.compute()), d.randint(1, 12), d.randint(1, 12)
    )


def sdpa_in_cache(d: Dice) -> Call:
    (count, groups, size), batch, rows = heads(d), d.randint(1, 3), d.one_of(1, 2, 4, 6, 8)
    q, cache = Tensor([batch, count, TILE * rows, size]), Tensor([batch, groups, TILE * rows * d.randint(1, 8), size])
    sink = Tensor([1, count, 1, 1]) if d.chance(0.15) else None
    operands = [d.interleaved(q), cache, cache, None, None, None, sink, positions([1])]
    call = Call("sdpa", operands, [d.anywhere(q)], {"scale": 1.0, **up_to_position(d)}, d.compute())
    return in_chunks(d, call, d.divisor(rows), d.divisor(rows))


def sdpa_decode(d: Dice) -> Call:
    (count, groups, size), batch, keys = heads(d), d.one_of(1, 1, 2, 3, 8), TILE * d.one_of(1, 2, 3, 4, 8, 12, 32, 64)
    count *= d.one_of(1, 1, 4, 3, 12, 32)
    q, k = Tensor([1, batch, count, size]), Tensor([batch, groups, keys, size], d.activation_dtype())
    mask = Tensor([d.one_of(1, batch), 1, count, keys]) if d.chance(0.4) else None
    sink = Tensor([count, TILE]) if d.chance(0.15) else None
    query = d.split(q, "height", (batch, 1)) if d.chance(0.4) else q
    call = Call("sdpa_decode", [query, k, k, mask, sink], [d.interleaved(q)], {"scale": 0.125}, d.compute())
    if not mask and d.chance(0.8):
        call.operands.append(positions([batch]))
        call.attrs |= up_to_position(d)
    return in_chunks(d, call, 1, 1 << d.randint(0, 3))


def write_cache(d: Dice) -> Call:
    (_, groups, size), batch, rows = heads(d), d.one_of(1, 1, 2, 8, 32), d.randint(1, 4)
    cache = Tensor([batch, groups * d.one_of(1, 4), TILE * rows * d.randint(1, 4), size])
    if d.chance(0.5):
        new = d.interleaved(Tensor([1, *cache.shape[:2], size]))
        return Call("update_cache", [cache, new, positions([batch])], [cache])
    new = d.interleaved(Tensor([*cache.shape[:2], TILE * rows, size]))
    return Call("fill_cache", [cache, new, positions([1, new.extent()[0]])], [cache])


def split_heads(d: Dice) -> Call:
    (count, groups, size), batch, length = heads(d), d.randint(1, 4), d.length(d.randint(1, 6 * d.scale))
    x = d.interleaved(Tensor([batch, length, (count + 2 * groups) * size], d.activation_dtype()))
    place = d.one_of("dram", "l1")
    results = [Tensor([batch, n, length, size], x.dtype, place) for n in (count, groups, groups)]
    return Call("split_heads", [x], results, {"heads": count, "kv_heads": groups})


def concat_heads(d: Dice) -> Call:
    (count, _, size), batch, length = heads(d), d.randint(1, 4), d.length(d.randint(1, 6 * d.scale))
    x = Tensor([batch, count, length, size], d.activation_dtype())
    return Call("concat_heads", [d.interleaved(x)], [d.interleaved(Tensor([batch, length, count * size], x.dtype))])


def rotary(d: Dice) -> Call:
    (count, _, size), length = heads(d), d.length(d.randint(1, 8 * d.scale))
    x, table = Tensor([d.randint(1, 3), count, length, size], d.activation_dtype()), Tensor([1, 1, length, size])
    return Call("rotary", [d.interleaved(x), d.interleaved(table), d.interleaved(table)], [d.interleaved(x)])
