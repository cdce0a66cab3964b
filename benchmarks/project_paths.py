"""Importing this lets a benchmark use the model exporter and the tests' harness."""

import sys
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("models", "tests/e2e", "tests/ttnn")]
