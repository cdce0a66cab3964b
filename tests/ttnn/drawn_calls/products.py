"""Products under each program config."""

from dataclasses import replace

from .call import TILE, Call, Dice, Tensor, ceil_div


def product(d: Dice, batch: list[int], m: int, k: int, n: int, batched_b: bool = False) -> Call:
    """With interleaved tensors and no config. The sizes count tiles."""
    rows, depth, columns = d.length(m), d.length(k), d.length(n)
    a = d.interleaved(Tensor([*batch, rows, depth], d.activation_dtype()))
    result = d.interleaved(Tensor([*batch, rows, columns], d.activation_dtype()))
    b_dtype = d.one_of("bf16", "bfp8", "bfp4")
    if batched_b or d.chance(0.15):
        transposed = d.chance(0.5)
        shape = [*(batch if batched_b else []), *([columns, depth] if transposed else [depth, columns])]
        b = d.interleaved(Tensor(shape, b_dtype))
        call = Call("matmul", [a, b], [result], {"transpose_b": transposed}, d.compute())
    else:
        bias = Tensor([1, columns]) if d.chance(0.6) else None
        attrs = {"activation": d.one_of("relu", "relu6", "gelu", "gelu_tanh", "silu", "sigmoid", "tanh")}
        b = Tensor([depth, columns], b_dtype)
        call = Call("linear", [a, b, bias], [result], attrs if d.chance(0.4) else {}, d.compute())
    return in_f32(call) if d.chance(0.25) else call


def in_f32(call: Call) -> Call:
    """The same product as `--activations f32` makes it."""
    a, b, *bias = call.operands
    call.operands = [x and replace(x, dtype="f32") for x in (a, *bias)]
    call.operands.insert(1, b and replace(b, dtype="f32" if b.dtype == "bf16" else b.dtype))
    call.results[0] = replace(call.results[0], dtype="f32")
    call.attrs.pop("activation", None)
    call.compute = "hifi3 f32"
    return call


def part_of(d: Dice, height: int, width: int, area: int) -> tuple[int, int]:
    """Divides a block, mostly into parts that follow one another in memory."""
    part_width = d.divisor(width, area)
    return d.divisor(height, area // part_width) if part_width == width or d.chance(0.2) else 1, part_width


def blocking(d: Dice, call: Call, k_step: int, per_core: tuple[int, int], block: tuple[int, int]) -> dict[str, int]:
    sub = part_of(d, *block, 4 if "f32" in call.compute else 8)
    sizes = {"per_core_M": per_core[0], "per_core_N": per_core[1], "out_subblock_h": sub[0], "out_subblock_w": sub[1]}
    return {**d.grid(), "in0_block_w": k_step, **sizes}


def across_banks(d: Dice, b: Tensor) -> Tensor:
    height, width = b.extent()
    return b.at(f"dram width {d.banks}x1 shard {TILE * height}x{TILE * ceil_div(width, d.banks)}")


def multicast(d: Dice) -> Call:
    kind = d.one_of("block", "block", "height", "width")
    batch, batched_b = d.one_of([], [1], [2], [2, 3]), d.chance(0.1)
    m = d.randint(1, {"block": 12, "height": 40, "width": 2}[kind])
    k, n = (d.randint(1, 6 if kind == "height" else 40) for _ in range(2))
    call = product(d, batch, m, k, n, batched_b and bool(batch))
    (a, b, *_), result = call.operands, call.results[0]
    assert a and b
    parts, fused = d.parts(kind), not batched_b and d.chance(0.9)
    per_core = ceil_div(result.extent()[0] if fused else m, parts[0]), ceil_div(n, parts[1])
    depth = k
    if fused and d.chance(0.6):
        depth = ceil_div(k, d.parts(kind)[1])
        call.operands[0] = d.with_shards(a, kind, per_core[0], depth)
    if kind == "block" and d.chance(0.3):
        call.operands[1:] = [x and across_banks(d, x) for x in call.operands[1:]]
    if fused and d.chance(0.6):
        call.results[0] = d.with_shards(result, kind, *per_core)
    block = per_core if d.chance(0.6) else part_of(d, *per_core, 64)
    k_step = d.choice([step for step in range(1, 9) if k % step == 0 and depth % step == 0])
    call.config = "Matmul2D" if kind == "block" else "Matmul1D"
    call.fields = blocking(d, call, k_step, per_core, block)
    call.fields |= {"out_block_h": block[0], "out_block_w": block[1], "fuse_batch": fused}
    call.fields |= {} if kind == "block" else {"mcast_in0": kind == "width"}
    return call


def batched(d: Dice) -> Call:
    batch, m, k, n = [d.randint(1, 4), d.randint(1, 12)], d.randint(1, 7), d.randint(1, 7), d.randint(1, 7)
    call = product(d, batch, m, k, n, batched_b=True)
    (a, b), result = call.operands, call.results[0]
    assert a and b
    matrices = d.divisor(batch[0] * batch[1], 3)
    rows = m * matrices if d.chance(0.7) else d.divisor(m)
    sharded = d.chance(0.6)
    if sharded and d.chance(0.8):
        call.operands[0] = d.with_shards(a, "height", rows, k)
    if sharded and d.chance(0.6):
        height, width = b.extent()
        call.operands[1] = d.with_shards(b, "height", height // (batch[0] * batch[1]) * matrices, width)
    if sharded and d.chance(0.7):
        call.results[0] = d.with_shards(result, "height", rows, n)
    call.config = "MatmulBatched"
    call.fields = blocking(d, call, k if sharded else d.divisor(k), (rows, n), (min(rows, m), n))
    return call


def dram_sharded(d: Dice) -> Call:
    depth, n = d.randint(1, 4), d.randint(1, 200)
    call = product(d, d.one_of([], [1]), 1, depth * d.randint(1, 32), n)
    (a, b, *_), width = call.operands, ceil_div(n, d.randint(1, d.cores))
    assert a and b
    call.operands[:2] = d.with_shards(a, "width", 1, depth), across_banks(d, b)
    call.operands[2:] = [bias and across_banks(d, bias) for bias in call.operands[2:]]
    call.results[0] = d.with_shards(call.results[0], "width", 1, width)
    call.config = "MatmulDramSharded"
    call.fields = {"in0_block_w": d.divisor(depth), "per_core_M": 1, "per_core_N": width}
    return call


def unconfigured(d: Dice) -> Call:
    batch = d.one_of([], [2], [2, 3])
    call = product(d, batch, d.randint(1, 20), d.randint(1, 20), d.randint(1, 20), bool(batch) and d.chance(0.5))
    call.operands = [x and x.at("dram") for x in call.operands]
    call.results[0] = call.results[0].at("dram")
    return call
