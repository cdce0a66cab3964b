"""Imports an exported model, as a user would."""

import importlib.util
from pathlib import Path
from typing import Any


def import_model(folder: Path) -> Any:
    spec = importlib.util.spec_from_file_location("model", folder / "model.py")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
