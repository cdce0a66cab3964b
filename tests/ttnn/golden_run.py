"""Runs exported programs on TTNN's PyTorch references. Run it through mock_card.py.

golden_run.py [--trace] DIR...     makes the calls of DIR/calls.json, and leaves result_N.npz and computed.json
golden_run.py DIR/model.py ARG...  runs the module's own command line
"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from golden_ttnn import GoldenTtnn
from model_import import import_model
from program_run import main


def import_golden(folder: Path) -> Any:
    module = import_model(folder)
    module.ttnn = GoldenTtnn()
    return module


if __name__ == "__main__":
    sys.exit(main(import_golden))
