# == Configs, and tensors on their way to and from the device ==

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import ttnn
from host import cast, is_float, wide

TILE, ROW_MAJOR = ttnn.TILE_LAYOUT, ttnn.ROW_MAJOR_LAYOUT
DRAM, L1 = ttnn.DRAM_MEMORY_CONFIG, ttnn.L1_MEMORY_CONFIG
SHARDINGS = {
    "height": ttnn.TensorMemoryLayout.HEIGHT_SHARDED,
    "width": ttnn.TensorMemoryLayout.WIDTH_SHARDED,
    "block": ttnn.TensorMemoryLayout.BLOCK_SHARDED,
}
LARGEST_BF16 = float.fromhex("0x1.FEp127")


@functools.cache
def sharded(
    kind: str,
    grid: tuple[int, int],
    shard: tuple[int, int],
    cores: int = 0,
    in_dram: bool = False,
) -> ttnn.MemoryConfig:
    """Shards on the first `cores` of a grid of columns and rows; by default, on all."""
    used = ttnn.num_cores_to_corerangeset(cores or grid[0] * grid[1], ttnn.CoreCoord(*grid), row_wise=True)
    buffer = ttnn.BufferType.DRAM if in_dram else ttnn.BufferType.L1
    return ttnn.MemoryConfig(SHARDINGS[kind], buffer, ttnn.ShardSpec(used, shard, ttnn.ShardOrientation.ROW_MAJOR))


@functools.cache
def compute_config(fidelity: str, f32: bool = False) -> ttnn.WormholeComputeKernelConfig:
    """Blackhole takes the same class."""
    return ttnn.WormholeComputeKernelConfig(
        math_fidelity=getattr(ttnn.MathFidelity, fidelity),
        math_approx_mode=False,
        fp32_dest_acc_en=f32,
        packer_l1_acc=True,
    )


def conv_config(**options: Any) -> ttnn.Conv2dConfig:
    """The plan counts on the halo staying where it is made, and on the tables being in DRAM."""
    return ttnn.Conv2dConfig(
        reallocate_halo_output=False, config_tensors_in_dram=True, enable_kernel_stride_folding=False, **options
    )


def rotary_embedding(x: ttnn.Tensor, cos: ttnn.Tensor, sin: ttnn.Tensor, **options: Any) -> ttnn.Tensor:
    """TTNN counts the padding of the last tile into its result's sequence. Taking it off is a view."""
    return ttnn.reshape(ttnn.experimental.rotary_embedding(x, cos, sin, **options), x.shape, x.padded_shape)


def fill_cache(cache: ttnn.Tensor, x: ttnn.Tensor, pages: ttnn.Tensor) -> ttnn.Tensor:
    """Both are viewed as pages of 32 rows, so that one call serves every batch entry and head."""
    batch, heads, length, width = cache.shape
    paged = ttnn.reshape(cache, [batch * heads * length // 32, 1, 32, width])
    ttnn.experimental.paged_fill_cache(paged, ttnn.reshape(x, [1, 1, 32 * pages.shape[1], width]), pages)
    return cache


def update_cache(cache: ttnn.Tensor, x: ttnn.Tensor, positions: ttnn.Tensor) -> ttnn.Tensor:
    """TTNN wants each batch entry's rows on a core of their own."""
    grid = cache.device().compute_with_storage_grid_size()
    shards = ttnn.to_memory_config(x, sharded("height", (grid.x, grid.y), (32, x.shape[3]), cores=x.shape[1]))
    ttnn.experimental.paged_update_cache(cache, shards, update_idxs_tensor=positions)
    ttnn.deallocate(shards)
    return cache


def from_numpy(x: np.ndarray, dtype: ttnn.DataType, layout: ttnn.Layout, padding: float = 0) -> ttnn.Tensor:
    """A host tensor. TTNN would convert on the device if it were given one, in L1 that the plan does not know of."""
    if dtype in (ttnn.int32, ttnn.uint32):
        values = torch.from_numpy(wide(x).astype(np.int32))
    elif dtype == ttnn.float32:
        values = torch.from_numpy(x.astype(np.float32))
    else:
        values = torch.from_numpy(np.array(cast(x, "bfloat16"), order="C").view(np.int16)).view(torch.bfloat16)
    return ttnn.from_torch(values.contiguous(), dtype, layout=layout, pad_value=padding)


def in_device_range(x: np.ndarray, dtype: ttnn.DataType, bound: int | None) -> np.ndarray:
    """Counts negative indices from `bound`, refuses integers that do not fit, and keeps finite floats finite."""
    if dtype not in (ttnn.int32, ttnn.uint32):
        x = wide(x)
        too_large = is_float(x.dtype) and x.size > 0 and not -LARGEST_BF16 <= x.min() <= x.max() <= LARGEST_BF16
        return np.where(np.isinf(x), x, np.clip(x, -LARGEST_BF16, LARGEST_BF16)) if too_large else x
    low, high = (-bound, bound) if bound else (-(2**31), 2**31) if dtype == ttnn.int32 else (0, 2**32)
    x = wide(x)
    if (outside := x[(x < low) | (x >= high)]).size:
        raise ValueError(f"{outside[0]} is out of range: the device takes {low} to {high - 1} here")
    return np.asarray(x % bound) if bound else x


class Card:
    """An open device, and what a model keeps on it between calls."""

    def __init__(self, device: ttnn.MeshDevice) -> None:
        self.device = device
        self.state: dict[str, Any] = {}
        self.filters: dict[str, tuple[ttnn.Tensor, ttnn.Tensor | None]] = {}
        self.page_tables: dict[int, ttnn.Tensor] = {}
        # Set while uploads go to the buffers that a trace reads.
        self.slots: Iterator[ttnn.Tensor] | None = None
        # Set while they are noted as such buffers.
        self.uploaded: list[ttnn.Tensor] | None = None

    def to_device(
        self, x: np.ndarray, dtype: ttnn.DataType, layout: ttnn.Layout, bound: int | None = None, padding: float = 0
    ) -> Any:
        host = from_numpy(in_device_range(x, dtype, bound), dtype, layout, padding)
        if self.slots is not None:
            ttnn.copy_host_to_device_tensor(host, slot := next(self.slots))
            return slot
        tensor = ttnn.to_device(host, self.device, memory_config=DRAM)
        if self.uploaded is not None:
            self.uploaded.append(tensor)
        return tensor

    @staticmethod
    def to_host(x: ttnn.Tensor, dtype: str) -> np.ndarray:
        values = ttnn.to_torch(ttnn.from_device(x))
        return cast((values.float() if values.is_floating_point() else values.long()).numpy(), dtype)

    def page_table(self, cache: ttnn.Tensor) -> ttnn.Tensor:
        """Each batch entry's whole cache is one page. TTNN wants rows of 32 bytes, but reads only the first."""
        if (batch := cache.shape[0]) not in self.page_tables:
            table = from_numpy(np.arange(batch)[:, None].repeat(8, 1), ttnn.int32, ROW_MAJOR)
            self.page_tables[batch] = ttnn.to_device(table, self.device, memory_config=DRAM)
        return self.page_tables[batch]

    def conv2d(
        self, x: ttnn.Tensor, weight: np.ndarray, bias: np.ndarray | None, site: str = "", **options: Any
    ) -> ttnn.Tensor:
        """TTNN arranges the filters for the shards that it runs with. A `site` keeps them on the device."""
        filters, offsets = self.filters.get(site) or (
            from_numpy(weight, ttnn.bfloat16, ROW_MAJOR),
            None if bias is None else from_numpy(bias, ttnn.bfloat16, ROW_MAJOR),
        )
        result, arranged = ttnn.conv2d(
            input_tensor=x,
            weight_tensor=filters,
            bias_tensor=offsets,
            device=self.device,
            return_weights_and_bias=True,
            **options,
        )
        if site:
            self.filters[site] = arranged
        return result
