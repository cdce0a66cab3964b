"""Fills a device's free memory with NaN, so that no program passes because it happened to find zeros."""

import functools

import torch
import ttnn

ROW_BYTES = 1 << 16


@functools.cache
def nan_rows(rows: int, row_bytes: int) -> ttnn.Tensor:
    """All bits are set: NaN as any float, and far out of range as an index."""
    return ttnn.from_torch(torch.full((rows, row_bytes // 4), -1, dtype=torch.int32), ttnn.int32)


def soil(device: ttnn.MeshDevice, dram_bytes: int) -> None:
    """Fills all free L1, and so much of DRAM. TTNN takes DRAM from the bottom, so a program never sees the rest."""
    free = ttnn.get_memory_view(device, ttnn.BufferType.L1).largest_contiguous_bytes_free_per_bank
    grid = device.compute_with_storage_grid_size()
    ttnn.deallocate(ttnn.to_device(nan_rows(grid.x * grid.y, free), device, memory_config=ttnn.L1_MEMORY_CONFIG))
    block = nan_rows(384, ROW_BYTES)  # the same number of rows for each of 8 or 12 banks
    held = [ttnn.to_device(block, device) for _ in range(dram_bytes // (384 * ROW_BYTES) + 1)]
    for tensor in held:
        ttnn.deallocate(tensor)
