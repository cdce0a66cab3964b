"""What a call takes of L1, read from TTNN's graph capture."""

import re
from collections.abc import Callable
from typing import Any

import ttnn

Trace = list[dict[str, Any]]
SCRATCH_NODES = ("circular_buffer_allocate", "dataflow_buffer_allocate", "scratchpad_allocate")


def capture[T](call: Callable[[], T], dispatch: bool = True) -> tuple[T, Trace]:
    """Without dispatch nothing is placed or launched, but only then does the trace list all scratch."""
    ttnn.graph.begin_graph_capture(ttnn.graph.RunMode.NORMAL if dispatch else ttnn.graph.RunMode.NO_DISPATCH)
    try:
        result = call()
    finally:
        trace = ttnn.graph.end_graph_capture()
    return result, trace


def cores_of(ranges: str) -> list[tuple[int, int]]:
    corners = (map(int, found) for found in re.findall(r"(\d+)-(\d+) - (\d+)-(\d+)", ranges))
    return [(x, y) for x0, y0, x1, y1 in corners for x in range(x0, x1 + 1) for y in range(y0, y1 + 1)]


def scratch_bytes(trace: Trace) -> int:
    """The most that one program takes of one core. A buffer has one address on all its cores."""
    ends: dict[tuple[int, int], int] = {}
    peak = 0
    for node in trace:
        kind, params = node["node_type"], node["params"]
        if kind == "circular_buffer_deallocate_all":
            ends = {}
        elif kind in SCRATCH_NODES and not int(params.get("globally_allocated", params.get("borrows_memory", 0))):
            cores = cores_of(params["core_range_set"])
            end = max((ends.get(core, 0) for core in cores), default=0) + int(params["size"])
            ends |= dict.fromkeys(cores, end)
            peak = max(peak, end)
    return peak


def temporary_bytes(trace: Trace) -> int:
    """The most that the L1 tensors of a dispatched call take beyond those that outlive it."""
    live: dict[int, int] = {}
    peak = 0
    for node in trace:
        kind, params = node["node_type"], node["params"]
        if kind == "buffer_allocate" and params["type"] == "L1":
            live[params["address"]] = int(params["max_size_per_bank"])
            peak = max(peak, sum(live.values()))
        elif kind == "buffer_deallocate" and params["type"] == "L1":
            live.pop(params["address"], None)
    return peak - sum(live.values())
