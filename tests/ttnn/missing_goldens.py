"""References, from TTNN's documentation, for the ops whose own is missing or leaves out an argument that we pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as functional
import ttnn
from torch import Tensor


def reshape(x: Tensor, shape: Any, *_: Any, **__: Any) -> Tensor:
    """TTNN's takes no memory config, and copies."""
    return x.reshape(tuple(shape))


def rotary_embedding(x: Tensor, cos: Tensor, sin: Tensor, **_: Any) -> Tensor:
    """TTNN's turns one token, so it is asked for each."""
    golden = ttnn.get_golden_function(ttnn.experimental.rotary_embedding)
    return torch.cat([golden(x[:, :, i : i + 1], cos, sin, i) for i in range(x.shape[2])], 2)


def attention(*args: Tensor, output_concat_heads: bool, **options: Any) -> Tensor:
    heads = ttnn.get_golden_function(ttnn.transformer.scaled_dot_product_attention)(*args, **options)
    return heads.transpose(1, 2).flatten(2).unsqueeze(1) if output_concat_heads else heads


def pool(reduce: Callable[[Tensor], Tensor], fill: float) -> Callable[..., Tensor]:
    """TTNN's import a module that the wheel lacks."""

    def golden(x: Tensor, batch_size: int, input_h: int, input_w: int, channels: int, **options: Any) -> Tensor:
        top, bottom, left, right = options["padding"]

        def windows(images: Tensor, value: float) -> Tensor:
            images = functional.pad(images, (0, 0, left, right, top, bottom), value=value)
            sizes = zip(options["kernel_size"], options["stride"], options.get("dilation", (1, 1)), strict=True)
            for axis, (kernel, stride, dilation) in enumerate(sizes, 1):
                images = images.unfold(axis, (kernel - 1) * dilation + 1, stride)[..., ::dilation]
            return reduce(images.flatten(-2)).reshape(1, 1, -1, channels)

        x = x.reshape(batch_size, input_h, input_w, channels)
        return windows(x, fill) / (1 if options.get("count_include_pad", True) else windows(torch.ones_like(x), 0))

    return golden


def paged_fill_cache(cache: Tensor, x: Tensor, page_table: Tensor) -> Tensor:
    for page, block in zip(page_table[0], x[0].split(cache.shape[2], 1), strict=True):
        cache[page] = block
    return cache


def paged_update_cache(cache: Tensor, x: Tensor, update_idxs_tensor: Tensor) -> Tensor:
    for entry, position in enumerate(update_idxs_tensor):
        cache[entry, :, position] = x[0, entry]
    return cache


GOLDENS: dict[str, Callable[..., Tensor]] = {
    "reshape": reshape,
    "fill_implicit_tile_padding": lambda x, *_, **__: x,
    "clone": lambda x, **_: x.clone(),
    "rotary_embedding": rotary_embedding,
    "scaled_dot_product_attention": attention,
    "max_pool2d": pool(lambda windows: windows.amax(-1), -torch.inf),
    "avg_pool2d": pool(lambda windows: windows.mean(-1), 0),
    "paged_fill_cache": paged_fill_cache,
    "paged_update_cache": paged_update_cache,
}
