"""Runs exported programs on TTNN's PyTorch references. Run it through mock_card.py.

golden_run.py [--trace] DIR...     makes the calls of DIR/calls.json, and leaves result_N.npz and golden.json
golden_run.py DIR/model.py ARG...  runs the module's own command line
"""

from __future__ import annotations

import json
import sys
import traceback
from pathlib import Path
from typing import Any

import numpy as np
import torch
import ttnn
from golden_ttnn import GoldenTtnn
from model_import import import_model


def import_golden(folder: Path) -> Any:
    module = import_model(folder)
    module.ttnn = GoldenTtnn()
    return module


def make_calls(folder: Path, device: ttnn.MeshDevice, trace: bool) -> None:
    model = import_golden(folder).load(device, trace=trace)
    for index, (entry, names) in enumerate(json.loads((folder / "calls.json").read_text())):
        inputs = dict(zip(names, np.load(folder / f"call_{index}.npz").values(), strict=True))
        np.savez(folder / f"result_{index}.npz", *model.forward(inputs, entry).values())


def main() -> int:
    torch.set_num_threads(1)
    if sys.argv[1].endswith(".py"):
        del sys.argv[0]
        module = import_golden(Path(sys.argv[0]).parent)
        return int(module.main(module.PROGRAM))
    device = ttnn.open_device(device_id=0)
    for folder in (Path(word) for word in sys.argv[1:] if word != "--trace"):
        faults = []
        try:
            make_calls(folder, device, "--trace" in sys.argv)
        except Exception:
            faults.append(traceback.format_exc())
        (folder / "golden.json").write_text(json.dumps({"faults": faults}))
    ttnn.close_device(device)
    return 0


if __name__ == "__main__":
    sys.exit(main())
