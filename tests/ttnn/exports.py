"""Compiles and exports models, and hands them to the Python that has TTNN, which TTNN_ENV names."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE.parent / "e2e"), str(HERE.parents[1] / "models")]

from harness import Tensors, tessel  # noqa: E402

TTNN_PYTHON = Path(os.environ.get("TTNN_ENV", Path.home() / ".cache/tessel/ttnn")) / "bin/python"

Completed = subprocess.CompletedProcess[str]
Results = list[list[list[np.ndarray]]]  # for each folder and each of its calls, the outputs


def on_card(launcher: str, card: str, script: Path, *args: object, **environment: str) -> Completed:
    command = map(str, [TTNN_PYTHON, HERE / launcher, card, script, *args])
    return subprocess.run(list(command), capture_output=True, text=True, errors="replace", env=os.environ | environment)


on_mock_card = partial(on_card, "mock_card.py")
on_simulated_card = partial(on_card, "simulated_card.py")


def export(source: Path, folder: Path, *flags: object) -> Path:
    """`source` is a program, a model, an IR file, or a folder with `model.onnx` and the shapes in `case.json`."""
    folder.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shapes = json.loads((source / "case.json").read_text())["input_shapes"]
        flags += tuple(f"--input-shape={name}={'x'.join(map(str, shape))}" for name, shape in shapes.items() if shape)
        source = source / "model.onnx"
    if source.suffix != ".tsl":
        tessel("compile", source, "-o", folder / "model.tsl", *flags)
        source = folder / "model.tsl"
    tessel("export", source, "--ttnn", folder)
    (folder / "plan.json").write_text(tessel("inspect", source, "--json").stdout)
    return folder


def host_ops_between(folder: Path) -> list[str]:
    """The host's ops between the first and the last of the device's."""
    found = []
    for entry in json.loads((folder / "plan.json").read_text())["entries"]:
        on_device = [i for i, op in enumerate(entry["ops"]) if op["on"] == "device"] or [0]
        ops = entry["ops"][on_device[0] : on_device[-1]]
        found += [f"{op['op']} {op['sources'][:1]}" for op in ops if op["on"] == "host"]
    return found


def run_batch(
    start: Callable[..., Completed], script: str, report: str, folders: Sequence[Path], *flags: str
) -> list[dict[str, Any]]:
    """Runs a script that leaves a report in each folder. One process serves all, unless a folder crashes it."""
    while pending := [folder for folder in folders if not (folder / report).exists()]:
        done = start(HERE / script, *flags, *pending)
        if crashed := next((folder for folder in pending if not (folder / report).exists()), None):
            fault = f"{script} ended with status {done.returncode}: {done.stdout[-300:]}{done.stderr[-1000:]}"
            (crashed / report).write_text(json.dumps({"faults": [fault], "checked": 0, "scratch": []}))
    return [json.loads((folder / report).read_text()) for folder in folders]


def launch(card: str, folders: Sequence[Path], scratch: bool = True) -> list[dict[str, Any]]:
    return run_batch(
        partial(on_mock_card, card), "launch_check.py", "launch.json", folders, *[] if scratch else ["--no-scratch"]
    )


def set_calls(folder: Path, calls: Sequence[tuple[str | None, Tensors]]) -> Path:
    """The entries that `golden` or `simulate` is to run in turn, with their inputs."""
    (folder / "calls.json").write_text(json.dumps([(entry, list(inputs)) for entry, inputs in calls]))
    for index, (_, inputs) in enumerate(calls):
        np.savez(folder / f"call_{index}.npz", *inputs.values())
    return folder


def computed(start: Callable[..., Completed], script: str, folders: Sequence[Path], trace: bool) -> Results:
    results = []
    reports = run_batch(start, script, "computed.json", folders, *["--trace"] * trace)
    for folder, report in zip(folders, reports, strict=True):
        assert not report["faults"], f"{folder.name}: {report['faults'][0]}"
        count = len(json.loads((folder / "calls.json").read_text()))
        results.append([list(np.load(folder / f"result_{index}.npz").values()) for index in range(count)])
    return results


def golden(folders: Sequence[Path], trace: bool = False) -> Results:
    """As TTNN's PyTorch references compute them."""
    return computed(partial(on_mock_card, "n150"), "golden_run.py", folders, trace)


def simulate(card: str, folders: Sequence[Path], trace: bool = False) -> Results:
    """As TTNN's kernels compute them, in memory full of NaN."""
    return computed(partial(on_simulated_card, card, FAST_DISPATCH="1" * trace), "kernel_run.py", folders, trace)
