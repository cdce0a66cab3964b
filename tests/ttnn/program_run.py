"""The command line that golden_run.py and kernel_run.py share."""

from __future__ import annotations

import contextlib
import json
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import ttnn


def make_calls(module: Any, folder: Path, device: ttnn.MeshDevice, trace: bool) -> None:
    with contextlib.closing(module.load(device, trace=trace)) as model:
        for index, (entry, names) in enumerate(json.loads((folder / "calls.json").read_text())):
            inputs = dict(zip(names, np.load(folder / f"call_{index}.npz").values(), strict=True))
            np.savez(folder / f"result_{index}.npz", *model.forward(inputs, entry).values())


def main(import_module: Callable[[Path], Any]) -> int:
    torch.set_num_threads(1)
    if sys.argv[1].endswith(".py"):
        del sys.argv[0]
        module = import_module(Path(sys.argv[0]).parent)
        return int(module.main(module.PROGRAM))
    trace = "--trace" in sys.argv
    device = ttnn.open_device(device_id=0, trace_region_size=trace * (64 << 20))
    for folder in (Path(word) for word in sys.argv[1:] if word != "--trace"):
        faults = []
        try:
            make_calls(import_module(folder), folder, device, trace)
        except Exception:
            faults.append(traceback.format_exc())
        device.clear_program_cache()
        (folder / "computed.json").write_text(json.dumps({"faults": faults}))
    ttnn.close_device(device)
    return 0
