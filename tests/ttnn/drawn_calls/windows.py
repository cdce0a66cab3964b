"""Convolutions and pools."""

from dataclasses import replace
from typing import Any

from .call import TILE, Call, Dice, Tensor, ceil_div


def window(d: Dice, kernel: list[int], dilation: int) -> tuple[dict[str, Any], int]:
    """The attributes of a window, and how many pixels it gives."""
    images, stride = d.randint(1, 4 * d.scale), d.one_of(1, 1, 2)
    pads = [d.one_of(0, size // 2, size // 2) for size in kernel]
    least = [max(dilation * (size - 1) + 1 - pad, 1) for size, pad in zip(kernel, pads, strict=True)]
    sizes = [low + d.one_of(0, 1, *[d.randint(0, 26)] * 5) for low in least]
    if d.large:
        images, stride = d.spread(1, 64), d.one_of(stride, stride, max(kernel))
        sizes = [
            low + d.spread(1, 500 if min(kernel) > 1 else 20000) * (size > 1)
            for low, size in zip(least, kernel, strict=True)
        ]
    after = pads if d.chance(0.7) else [d.randint(0, size // 2) for size in kernel]
    pixels = images
    for size, taps, *both in zip(sizes, kernel, pads, after, strict=True):
        pixels *= (size + sum(both) - dilation * (taps - 1) - 1) // stride + 1
    attrs = {"image": [images, *sizes], "strides": [stride] * 2, "dilations": [dilation] * 2}
    return {**attrs, "pads_before": pads, "pads_after": after}, pixels


def image(d: Dice, attrs: dict[str, Any], channels: int) -> Tensor:
    images, height, width = attrs["image"]
    x = Tensor([1, 1, images * height * width, channels], d.activation_dtype())
    return replace(x, page="row_major") if x.dtype == "bf16" and d.chance(0.3) else x


def shard(d: Dice, x: Tensor, result: Tensor, columns: int | None = None) -> tuple[Tensor, Tensor]:
    """Both over the same rows of cores. The result's channels go over `columns` cores, or over the operand's."""
    kind = "height" if x.page == "row_major" else d.one_of("height", "block")
    rows, across = d.parts(kind)
    rows = min(rows, result.extent()[0]) if d.chance(0.8) else rows
    across = d.divisor(x.extent()[1], across) if d.chance(0.8) else across
    rows, across = (ceil_div(n, ceil_div(n, parts)) for n, parts in zip(x.extent(), (rows, across), strict=True))
    kind = "height" if across == 1 else kind
    return d.split(x, kind, (rows, across)), d.split(result, kind, (rows, kind == "block" and columns or across))


def conv(d: Dice) -> Call:
    kernel = d.one_of([3, 3], [3, 3], [3, 3], [1, 1], [2, 2], [4, 4], [7, 7], [1, 3], [5, 1], [1, 4])
    kernel = d.one_of(kernel, kernel, [11, 11], [1, 31], [1, 256]) if d.large else kernel
    attrs, pixels = window(d, kernel, d.one_of(1, 1, 1, 2))
    channels, outputs = (d.one_of(3, 8, 16, 24, 32, 64, 64, 96, 128, 128, 256, 384, 1, 50) for _ in range(2))
    groups = d.one_of(1, 1, 1, 1, 1, channels, 2 - channels % 2)
    outputs = groups * ceil_div(outputs, groups)
    attrs |= {"groups": groups, "weights_dtype": d.activation_dtype()}
    attrs |= {"activation": d.one_of("relu", "relu6")} if d.chance(0.5) else {}
    x, result = image(d, attrs, channels), Tensor([1, 1, pixels, outputs], d.activation_dtype())
    result = result if channels % 16 == 0 or d.chance(0.1) else replace(result, dtype="bf16")
    weight = Tensor([outputs, channels // groups, *kernel], place="host")
    bias = Tensor([1, 1, 1, outputs], place="host") if d.chance(0.92) else None
    if d.chance(0.8 if d.large else 0.3):
        return Call("conv2d", [x, weight, bias], [result], attrs, d.compute())
    x, result = shard(d, x, result, d.columns)
    rows = int(result.place.split()[-1].split("x")[0]) // TILE
    fields = {"act_block_h_override": TILE * d.divisor(rows, 16)}
    for flag in ("enable_act_double_buffer", "enable_weights_double_buffer", "full_inner_dim"):
        fields[flag] = d.chance(0.3)
    return Call("conv2d", [x, weight, bias], [result], attrs, d.compute(), "Conv2d", fields)


def pool(d: Dice) -> Call:
    op, kernel = d.one_of("max_pool2d", "avg_pool2d"), d.one_of([2, 2], [3, 3], [3, 3], [7, 7], [1, 3], [5, 5], [1, 49])
    kernel = d.one_of(kernel, kernel, [13, 13], [30, 30]) if d.large else kernel
    attrs, pixels = window(d, kernel, 1 if op == "avg_pool2d" else d.one_of(1, 1, 2))
    attrs |= {"kernel": kernel} | ({"count_pads": d.chance(0.9)} if op == "avg_pool2d" else {})
    x = image(d, attrs, d.one_of(8, 24, 32, 64, 64, 96, 128, 320, 512))
    result = Tensor([1, 1, pixels, x.shape[-1]], x.dtype)
    if d.chance(0.2 if d.large else 0.7):
        x, result = shard(d, x, result)
    return Call(op, [x], [result], attrs)
