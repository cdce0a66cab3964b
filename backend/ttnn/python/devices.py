# == Whether a device suits the plan ==

from typing import Any

import ttnn


def describe_device(device: ttnn.MeshDevice) -> dict[str, Any]:
    """What `tessel compile --target DEVICE.json` reads."""
    grid = device.compute_with_storage_grid_size()
    l1, small, dram = (
        ttnn.get_memory_view(device, buffer)
        for buffer in (ttnn.BufferType.L1, ttnn.BufferType.L1_SMALL, ttnn.BufferType.DRAM)
    )
    reserved = ttnn.get_allocator_base_address(device, ttnn.BufferType.L1)
    return {
        "arch": device.arch().name.lower(),
        "grid": [grid.x, grid.y],
        "l1_bytes": reserved + l1.total_bytes_per_bank + small.total_bytes_per_bank,
        "l1_reserved_bytes": reserved,
        "l1_small_bytes": small.total_bytes_per_bank,
        "l1_alignment": ttnn.get_l1_alignment(),
        "dram_alignment": ttnn.get_dram_alignment(),
        "dram_banks": dram.num_banks,
        "dram_bank_bytes": dram.total_bytes_per_bank,
    }


def require_fit(device: ttnn.MeshDevice, planned: dict[str, Any], shards_dram: bool) -> None:
    """TTNN spreads interleaved tensors and many ops over the whole grid, so even a larger one changes the plan."""
    actual = describe_device(device)
    faults = [
        f"its {field} is {actual[field]}, not {planned[field]}"
        for field in ["arch", "grid"] + ["dram_banks"] * shards_dram
        if actual[field] != planned[field]
    ]
    free = ttnn.get_memory_view(device, ttnn.BufferType.L1).largest_contiguous_bytes_free_per_bank
    needed = planned["l1_bytes"] - planned["l1_reserved_bytes"] - planned["l1_small_bytes"]
    if free < needed:
        faults.append(f"each core has {free} bytes of L1 free, not {needed}")
    if faults:
        raise ValueError(
            f"the model was compiled for {planned['name']!r}, and does not fit this device: {'; '.join(faults)}. "
            "Run `model.py --describe-device DEVICE.json`, and compile with `--target DEVICE.json`"
        )
