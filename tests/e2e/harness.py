"""Drives the tessel command line as a user would, and gets reference results from ONNX Runtime."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reads this as it loads

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "models"
TESSEL = Path(os.environ.get("TESSEL", ROOT / "build" / "tessel")).resolve()

Tensors = Mapping[str, np.ndarray]


class TesselError(Exception):
    """A command ended with another exit status than the expected one."""


def tessel(*args: object, status: int = 0) -> subprocess.CompletedProcess[str]:
    """Runs one command, which must end with `status`."""
    done = subprocess.run([TESSEL, *map(str, args)], capture_output=True, text=True, errors="replace", timeout=600)
    if done.returncode != status:
        raise TesselError(f"{args[0]} ended with status {done.returncode}: {done.stderr.strip()}")
    return done


@dataclass(frozen=True)
class Program:
    """A compiled program file."""

    path: Path

    def run(self, inputs: Tensors, *flags: object) -> list[np.ndarray]:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_tensors(folder, "input", inputs)
            tessel("run", self.path, "--inputs", folder, "--outputs", folder / "results", "--format", "pb", *flags)
            return read_tensors(folder / "results", "output")

    def inspect(self) -> dict[str, Any]:
        """The first entry of `inspect --json`."""
        return json.loads(tessel("inspect", self.path, "--json").stdout)["entries"][0]


def compile_model(model: onnx.ModelProto | Path, folder: Path, *flags: object, target: str = "cpu") -> Program:
    """Compiles into `folder`, where a model that is not yet a file is saved too."""
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, folder / "model.onnx")
        model = folder / "model.onnx"
    program = folder / f"{model.stem}.{Path(target).stem}.tsl"
    tessel("compile", model, "-o", program, "--target", target, *flags)
    return Program(program)


def shape_flags(inputs: Tensors) -> list[str]:
    """The flags that fix a model's symbolic dimensions to those of `inputs`."""
    return [f"--input-shape={name}={'x'.join(map(str, x.shape))}" for name, x in inputs.items() if x.shape]


def reference(model: onnx.ModelProto | Path, inputs: Tensors) -> list[np.ndarray]:
    """ONNX Runtime's outputs, with its graph optimisations off because they may change results."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options).run(None, dict(inputs))


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The norm of the difference over the norm of `expected`; infinite unless types and non-finite values match."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return np.inf
    got, want = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(want)
    if not np.isfinite(got[finite]).all() or not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return np.inf
    return float(np.linalg.norm(got[finite] - want[finite]) / (np.linalg.norm(want[finite]) or 1))


def write_tensors(folder: Path, stem: str, tensors: Tensors) -> None:
    """Writes `STEM_N.pb` files, as in ONNX's test layout."""
    folder.mkdir(parents=True, exist_ok=True)
    for index, (name, value) in enumerate(tensors.items()):
        onnx.save_tensor(numpy_helper.from_array(np.asarray(value), name), folder / f"{stem}_{index}.pb")


def read_tensors(folder: Path, stem: str) -> list[np.ndarray]:
    count = len(list(folder.glob(f"{stem}_*.pb")))
    return [numpy_helper.to_array(onnx.load_tensor(folder / f"{stem}_{index}.pb")) for index in range(count)]
