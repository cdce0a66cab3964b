"""Counts what TTNN's capture shows of one forward of each export: count_work.py DIR...

The figures go to `counts.json` in each folder. They owe nothing to the cost model. Run it through mock_card.py.
"""

from __future__ import annotations

import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import ttnn
from capture import Trace, capture
from model_import import import_model

MOVES = ("InterleavedToSharded", "ShardedToInterleaved", "Reshard", "Copy")


def count(trace: Trace) -> dict[str, int]:
    """DRAM bytes are those of each program's operands and results, once each; an embedding's table is left out."""
    dram = {}  # the bytes behind each tensor node
    for node in trace:
        if node["node_type"] == "buffer" and node["params"]["type"] == "DRAM":
            dram |= dict.fromkeys(node["connections"], int(node["params"]["size"]))
    counts = {"programs": 0, "moves": 0, "dram_bytes": 0}
    calls: list[Trace] = []  # for each open function: its start, and the programs that it has run itself
    for node in trace:
        if node["node_type"] == "function_start":
            calls.append([node])
        elif node["node_type"] == "program_execution":
            calls[-1].append(node)
        elif node["node_type"] == "function_end":
            start, *programs = calls.pop()
            name = start["params"]["name"]
            operands = [] if name.startswith("Embedding") else start["input_tensors"]
            counts["programs"] += len(programs)
            counts["moves"] += len(programs) * name.startswith(MOVES)
            counts["dram_bytes"] += len(programs) * sum(dram.get(x, 0) for x in {*operands, *node["connections"]})
    return counts


def count_forward(folder: Path, device: ttnn.MeshDevice) -> dict[str, int]:
    module = import_model(folder)
    name, entry = next(iter(module.ENTRIES.items()))
    inputs = {port.name: np.zeros(port.shape, port.dtype) for port in entry.inputs}
    with contextlib.closing(module.load(device)) as model:
        model.forward(inputs, name)  # the first call also prepares the weights of convolutions
        return count(capture(lambda: model.forward(inputs, name))[1])


def main() -> None:
    device = ttnn.open_device(device_id=0)
    for folder in map(Path, sys.argv[1:]):
        (folder / "counts.json").write_text(json.dumps(count_forward(folder, device)))
        device.clear_program_cache()
    ttnn.close_device(device)


if __name__ == "__main__":
    main()
