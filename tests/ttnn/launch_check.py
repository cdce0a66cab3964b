"""Launches exported programs on a mock card and holds every op to its plan: launch_check.py [--no-scratch] DIR...

Each folder has an export and `plan.json`, from `tessel inspect --json`. The findings go to its `launch.json`.
Run it through mock_card.py.
"""

from __future__ import annotations

import argparse
import contextlib
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import ttnn
from model_import import import_model

DTYPES = {"FLOAT32": "f32", "BFLOAT16": "bf16", "BFLOAT8_B": "bfp8", "BFLOAT4_B": "bfp4", "INT32": "i32", "UINT32": "u32"}
MARK = "planned op "

Json = dict[str, Any]


def observed(tensor: ttnn.Tensor) -> Json:
    """In the words of `tessel inspect --json`."""
    config = tensor.memory_config()
    memory: Json = {"buffer": config.buffer_type.name.lower(), "kind": config.memory_layout.name.lower()}
    if config.is_sharded():
        shards = config.shard_spec
        box = shards.grid.bounding_box()
        memory |= {
            "grid": [box.end.x + 1, box.end.y + 1],
            "cores": shards.grid.num_cores(),
            "shard": list(shards.shape),
            "column_major": shards.orientation == ttnn.ShardOrientation.COL_MAJOR,
        }
    if memory["buffer"] == "l1":
        memory["address"] = tensor.buffer_address()
    layout = tensor.layout.name.lower()
    return {"shape": list(tensor.shape), "dtype": DTYPES[tensor.dtype.name], "layout": layout, "memory": memory}


def allocated(device: ttnn.MeshDevice) -> list[int]:
    buffers = ttnn.BufferType.L1, ttnn.BufferType.DRAM
    return [ttnn.get_memory_view(device, buffer).total_bytes_allocated_per_bank for buffer in buffers]


def peaks(graph: list[Json]) -> Iterator[tuple[int, int]]:
    """For each marked op of a capture: its first value, and the most L1 that it takes at once beyond its results."""
    scratch, peak = 0, 0
    live: dict[int, int] = {}
    for node in graph:
        kind, facts = node["node_type"], node["params"]
        if kind in ("function_start", "function_end") and facts["name"].startswith(MARK):
            if kind == "function_end":
                yield int(facts["name"].removeprefix(MARK)), max(peak - sum(live.values()), 0)
            scratch, live, peak = 0, {}, 0
        elif kind == "circular_buffer_allocate" and not int(facts["globally_allocated"]):
            scratch += int(facts["size"])
        elif kind == "circular_buffer_deallocate_all":
            scratch = 0
        elif kind == "buffer_allocate" and facts["type"] == "L1":
            live[node["connections"][0]] = int(facts["max_size_per_bank"])
        elif kind == "buffer_deallocate":
            live.pop(node["connections"][0], None)
        peak = max(peak, scratch + sum(live.values()))


class Launch:
    def __init__(self, folder: Path, device: ttnn.MeshDevice) -> None:
        self.folder, self.device, self.module = folder, device, import_model(folder)
        entries = json.loads((folder / "plan.json").read_text())["entries"]
        self.ops = {e["name"]: {op["outputs"][0]["id"]: op for op in e["ops"] if op["outputs"]} for e in entries}
        self.faults: list[str] = []
        self.scratch: list[tuple[str, int, int]] = []  # an op, our figure and TTNN's
        self.checked = 0
        self.where = "loading"

    def forward(self, model: Any, name: str) -> None:
        ports = self.module.ENTRIES[name].inputs
        model.forward({port.name: np.zeros(port.shape, port.dtype) for port in ports}, name)

    def enter(self, name: str, statement: Any) -> None:
        op = self.ops[name].get(statement.ids[0], {"op": "for"})
        self.where = f"{name}: v{statement.ids[0]} = {op['op']} {statement.comment[-120:]}"

    def mark(self, name: str, statement: Any) -> None:
        self.enter(name, statement)
        ttnn.graph.track_function_start(f"{MARK}{statement.ids[0]}")

    def compare(self, name: str, statement: Any, results: list[Any]) -> None:
        op = self.ops[name].get(statement.ids[0])
        for planned, result in zip(op["outputs"], results, strict=True) if op else []:
            actual = observed(result) if "memory" in planned else {"shape": list(result.shape)}
            self.faults += [
                f"{self.where}: the {key} is {value}, not {planned[key]}"
                for key, value in actual.items()
                if value != planned[key]
            ]
        self.checked += 1

    def check_plan(self, model: Any) -> None:
        for name, entry in self.module.ENTRIES.items():
            with self.module.watch(entry, partial(self.compare, name), partial(self.enter, name)):
                self.forward(model, name)
        self.where = "the second forward"
        first = allocated(self.device)
        for name in self.module.ENTRIES:
            self.forward(model, name)
        if first[0] or allocated(self.device) != first:
            self.faults.append(f"L1 and DRAM hold {first} after one forward, and {allocated(self.device)} after two")

    def check_scratch(self, model: Any) -> None:
        """Only a capture that dispatches nothing lists every circular buffer, and only of programs not yet cached."""
        for name, entry in self.module.ENTRIES.items():
            ttnn._ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NO_DISPATCH)
            try:
                with self.module.watch(entry, lambda *_: ttnn.graph.track_function_end(), partial(self.mark, name)):
                    self.forward(model, name)
            finally:
                graph = ttnn._ttnn.graph.end_graph_capture()
            for number, theirs in peaks(graph):
                op = self.ops[name].get(number, {"on": "host"})
                if op["on"] == "host" or op["op"] == "for":
                    continue
                ours = op["scratch_bytes"] + op["temporary_bytes"]
                self.scratch.append((op["op"], ours, theirs))
                if ours < theirs:
                    self.faults.append(f"{name}: v{number} = {op['op']} takes {theirs} bytes of scratch, not {ours}")

    def run(self, with_scratch: bool) -> None:
        before = allocated(self.device)
        try:
            with contextlib.closing(self.module.load(self.device)) as model:
                self.check_plan(model)
                self.device.clear_program_cache()
                if with_scratch:
                    self.check_scratch(model)
        except Exception as error:
            self.faults.append(f"{self.where}: {type(error).__name__}: {' '.join(str(error).split())[:600]}")
        self.device.clear_program_cache()
        if not self.faults and (left := allocated(self.device)) > before:
            self.faults.append(f"L1 and DRAM hold {left} after closing the model")
        findings = {"faults": self.faults, "checked": self.checked, "scratch": self.scratch}
        (self.folder / "launch.json").write_text(json.dumps(findings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--no-scratch", action="store_true")
    args = parser.parse_args()
    device = ttnn.open_device(device_id=0)
    for folder in args.folders:
        Launch(folder, device).run(not args.no_scratch)
    ttnn.close_device(device)


if __name__ == "__main__":
    main()
