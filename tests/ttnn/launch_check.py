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
from capture import Trace, capture, scratch_bytes, temporary_bytes
from model_import import import_model

DTYPES = {
    "FLOAT32": "f32",
    "BFLOAT16": "bf16",
    "BFLOAT8_B": "bfp8",
    "BFLOAT4_B": "bfp4",
    "INT32": "i32",
    "UINT32": "u32",
}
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


def marked_ops(trace: Trace) -> Iterator[tuple[int, Trace]]:
    """The part of a capture that belongs to each op, with the number of its first value."""
    start = 0
    for index, node in enumerate(trace):
        if node["node_type"] in ("function_start", "function_end") and node["params"]["name"].startswith(MARK):
            if node["node_type"] == "function_end":
                yield int(node["params"]["name"].removeprefix(MARK)), trace[start:index]
            start = index


class Launch:
    def __init__(self, folder: Path, device: ttnn.MeshDevice) -> None:
        self.folder, self.device, self.module = folder, device, import_model(folder)
        entries = json.loads((folder / "plan.json").read_text())["entries"]
        self.ops = {e["name"]: {op["outputs"][0]["id"]: op for op in e["ops"] if op["outputs"]} for e in entries}
        self.faults: list[str] = []
        self.scratch: list[tuple[str, int, int]] = []  # an op, our figure and TTNN's
        self.temporaries: dict[str, dict[int, int]] = {}
        self.usable_l1 = ttnn.get_memory_view(device, ttnn.BufferType.L1).total_bytes_per_bank
        self.checked = 0
        self.where = "loading"

    def forward(self, model: Any, name: str) -> None:
        ports = self.module.ENTRIES[name].inputs
        model.forward({port.name: np.zeros(port.shape, port.dtype) for port in ports}, name)

    def mark(self, name: str, statement: Any) -> None:
        op = self.ops[name].get(statement.ids[0], {"op": "for"})
        self.where = f"{name}: v{statement.ids[0]} = {op['op']} {statement.comment[-120:]}"
        ttnn.graph.track_function_start(f"{MARK}{statement.ids[0]}")

    def compare(self, name: str, statement: Any, results: list[Any]) -> None:
        op = self.ops[name].get(statement.ids[0])
        for planned, result in zip(op["outputs"], results, strict=True) if op else []:
            planned.get("memory", {}).pop("bank_bytes", None)
            actual = observed(result) if "memory" in planned else {"shape": list(result.shape)}
            self.faults += [
                f"{self.where}: the {key} is {value}, not {planned[key]}"
                for key, value in actual.items()
                if value != planned[key]
            ]
        self.checked += 1

    def captured(self, model: Any, name: str, dispatch: bool) -> dict[int, Trace]:
        def after(statement: Any, results: list[Any]) -> None:
            ttnn.graph.track_function_end()
            if dispatch:
                self.compare(name, statement, results)

        with self.module.watch(self.module.ENTRIES[name], after, partial(self.mark, name)):
            return dict(marked_ops(capture(partial(self.forward, model, name), dispatch)[1]))

    def check_plan(self, model: Any) -> None:
        for name in self.module.ENTRIES:
            self.temporaries[name] = {n: temporary_bytes(t) for n, t in self.captured(model, name, True).items()}
        self.where = "the second forward"
        first = allocated(self.device)
        for name in self.module.ENTRIES:
            self.forward(model, name)
        if first[0] or allocated(self.device) != first:
            self.faults.append(f"L1 and DRAM hold {first} after one forward, and {allocated(self.device)} after two")

    def check_scratch(self, model: Any) -> None:
        """Only a capture that dispatches nothing lists every circular buffer, and only of programs not yet cached."""
        for name in self.module.ENTRIES:
            state = dict(model.card.state)  # such a capture would not free what the entry replaces
            traces = self.captured(model, name, dispatch=False)
            model.card.state = state
            for number, trace in traces.items():
                op = self.ops[name].get(number, {"on": "host"})
                if op["on"] == "host" or op["op"] == "for":
                    continue
                scratch, temporaries = scratch_bytes(trace), self.temporaries[name][number]
                ours, theirs = op["scratch_bytes"] + op["temporary_bytes"], scratch + temporaries
                # A call that is given all of L1 slices its work to fit, so its two peaks need not meet.
                if ours < (max(scratch, temporaries) if ours == self.usable_l1 else theirs):
                    self.faults.append(
                        f"{name}: v{number} = {op['op']} takes {scratch} + {temporaries} bytes, not {ours}"
                    )
                if ours != self.usable_l1:
                    self.scratch.append((op["op"], ours, theirs))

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
