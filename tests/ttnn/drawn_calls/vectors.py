"""Elementwise ops, norms, softmax and reductions."""

from dataclasses import replace

from .call import Call, Dice, Tensor, ceil_div

FLOAT_UNARY = """sign floor ceil round reciprocal sqrt rsqrt exp log erf sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh relu6 sigmoid silu gelu gelu_tanh softplus hardsigmoid hardswish isnan isinf"""
BINARY = "div pow maximum minimum equal not_equal less less_equal greater greater_equal and or xor"
INTEGER_BINARY = "bit_and bit_or bit_xor shift_left shift_right"


def alike(d: Dice, x: Tensor, like: Tensor) -> Tensor:
    return x.at(like.place) if x.shape == like.shape and d.chance(0.6) else d.anywhere(x)


def broadcast_to(d: Dice, x: Tensor) -> Tensor:
    if d.chance(0.6):
        return alike(d, x, x)
    return d.interleaved(replace(x, shape=[d.one_of(1, size) for size in x.shape][d.randrange(len(x.shape)) :]))


def unary(d: Dice) -> Call:
    if d.chance(0.2):
        op, dtype = d.one_of("neg", "abs", "relu", "not"), d.one_of("bf16", "f32", "i32")
    else:
        op, dtype = d.choice(FLOAT_UNARY.split()), d.one_of("bf16", "bf16", "bfp8", "f32")
    x = d.anywhere(Tensor(d.shape(), dtype))
    return Call(op, [x], [alike(d, x, x)])


def binary(d: Dice) -> Call:
    arithmetic = d.chance(0.6)
    op = d.one_of("add", "sub", "mul") if arithmetic else d.choice(BINARY.split())
    x = d.anywhere(Tensor(d.shape(), d.one_of("bf16", "bf16", "f32", "i32", "bfp8" if arithmetic else "bf16")))
    if not arithmetic and d.chance(0.3):
        op = d.choice(("mod fmod " + INTEGER_BINARY * (x.dtype == "i32")).split())
    if d.chance(0.2):
        return Call(op, [x], [alike(d, x, x)], {"scalar": 3 if x.dtype == "i32" else 1.5})
    y = broadcast_to(d, x)
    if arithmetic and x.dtype in ("bf16", "bfp8"):
        y = replace(y, dtype=d.activation_dtype())
    first, second = d.sample([x, y], 2)
    attrs: dict[str, int | str] = (
        {"activation": d.one_of("relu", "relu6")} if op == "add" and x.dtype != "i32" and d.chance(0.3) else {}
    )
    attrs |= {"ties_to_even": 1} if op in ("add", "sub") and x.dtype == y.dtype == "bf16" and d.chance(0.7) else {}
    return Call(op, [first, second], [alike(d, replace(x, dtype=first.dtype), x)], attrs)


def where(d: Dice) -> Call:
    x = d.anywhere(Tensor(d.shape(), d.one_of("bf16", "f32", "i32")))
    return Call("where", d.sample([x, broadcast_to(d, x), broadcast_to(d, x)], 3), [alike(d, x, x)])


def cast(d: Dice) -> Call:
    x = d.anywhere(Tensor(d.shape(), d.any_dtype(), page=d.one_of("tile", "tile", "row_major")))
    return Call("cast", [x], [replace(x, dtype=d.any_dtype())])


def norm(d: Dice) -> Call:
    x = Tensor(d.shape(), d.one_of("bf16", "bf16", "bfp8", "f32"))
    row = Tensor([1, x.shape[-1]])
    call = Call(d.one_of("layer_norm", "rms_norm"), [], [d.interleaved(x)], {"epsilon": 0.5}, d.compute())
    if d.chance(0.6):
        kind = d.one_of("block", "block", "width")
        parts = d.parts(kind)
        (rows, columns), (height, width) = x.extent(), map(ceil_div, x.extent(), parts)
        x = call.results[0] = d.split(x, kind, parts)
        across = ceil_div(columns, width)
        grid = (across, ceil_div(rows, height))
        grid = grid if kind == "block" else (min(across, d.columns), ceil_div(across, d.columns))
        call.config = "ShardedNorm"
        call.fields = {"grid_x": grid[0], "grid_y": grid[1], "block_h": height, "block_w": width}
        call.fields["subblock_w"] = d.divisor(width, 8)
    else:
        x = d.interleaved(x)
    weight = d.interleaved(row) if d.chance(0.8) else None
    call.operands = [x, weight, weight if d.chance(0.6) else None, x if d.chance(0.4) else None]
    return call


def softmax(d: Dice) -> Call:
    x = Tensor(d.shape(), d.one_of("bf16", "bf16", "bfp8", "f32"))
    x = d.split(x, "height", d.parts("height")) if d.chance(0.3) else d.interleaved(x)
    axis = len(x.shape) - 1 if d.chance(0.7) else d.randrange(len(x.shape))
    return Call("softmax", [x], [x if d.chance(0.7) else d.interleaved(x)], {"axis": axis}, d.compute())


def reduction(d: Dice) -> Call:
    op = d.one_of("reduce_sum", "reduce_mean", "reduce_max", "reduce_min")
    x = Tensor(d.shape(), d.one_of("bf16", "bf16", "f32", "bfp8", "bf16" if op == "reduce_mean" else "i32"))
    axes = sorted({d.randrange(len(x.shape)) for _ in range(d.one_of(1, 1, 2))})
    result = replace(x, shape=[1 if axis in axes else size for axis, size in enumerate(x.shape)])
    return Call(op, [d.interleaved(x)], [d.interleaved(result)], {"axes": axes}, d.compute())


def scan(d: Dice) -> Call:
    x = Tensor(d.shape(), d.one_of("bf16", "f32", "i32"))
    if d.chance(0.5):
        return Call("cumsum", [x], [x], {"axis": d.randrange(len(x.shape))})
    x = replace(x, page="row_major")
    return Call("argmax", [x], [replace(x, shape=[*x.shape[:-1], 1], dtype="u32")], {"axis": len(x.shape) - 1})
