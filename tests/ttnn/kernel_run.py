"""Runs exported programs on TTNN's kernels, in memory full of NaN. Run it through simulated_card.py.

kernel_run.py [--trace] DIR...     makes the calls of DIR/calls.json, and leaves result_N.npz and computed.json
kernel_run.py DIR/model.py ARG...  runs the module's own command line
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import ttnn
from dirty_memory import soil
from model_import import import_model
from program_run import main

MOST_DRAM_BYTES = 1 << 30


def dram_bytes(folder: Path) -> int:
    """More than the program's own tensors can take. It need not come with its plan."""
    if not (folder / "plan.json").exists():
        return MOST_DRAM_BYTES // 4
    plan = json.loads((folder / "plan.json").read_text())
    places = [x.get("memory", {}) for entry in plan["entries"] for op in entry["ops"] for x in op["outputs"]]
    per_bank = sum(place["bank_bytes"] for place in places if place.get("buffer") == "dram")
    return min(4 * per_bank * plan["device"]["dram_banks"], MOST_DRAM_BYTES)


def import_on_dirty_memory(folder: Path) -> Any:
    module = import_model(folder)
    forward = module.Model.forward

    def soil_and_forward(model: Any, *args: Any, **options: Any) -> Any:
        # A trace's results count as allocated, and what it uses in between as free.
        soil(model.card.device, dram_bytes(folder))
        ttnn.synchronize_device(model.card.device)
        return forward(model, *args, **options)

    module.Model.forward = soil_and_forward
    return module


if __name__ == "__main__":
    sys.exit(main(import_on_dirty_memory))
