#!/usr/bin/env python3
"""Compiles a few small programs, runs them on the simulated p150, and keeps both in tests/e2e/recorded."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from exports import set_calls, simulate
from subjects import Subject, examples

from device_forms import Form, finish  # isort: skip
from kernel_traps import attend  # isort: skip
from test_recorded_kernels import FOLDER  # isort: skip


def recorded_subjects() -> Iterator[Subject]:
    yield from examples()
    g = Form()
    weight = np.ascontiguousarray(g.weight(32, 1024).T)
    yield Subject("deep_product", *finish(g, [g.MatMul(g.given(32 * g.weight(16, 1024)), weight)]), 0)
    g = Form()
    q, k, v, mask = (g.given(g.rng.standard_normal((1, 1, 45, size), np.float32)) for size in (32, 32, 32, 45))
    yield Subject("attention", *finish(g, [attend(g, q, k, v, mask)]), 0)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for sums in ("f32", "bf16"):
        for subject in recorded_subjects():
            with tempfile.TemporaryDirectory() as scratch:
                folder = subject.export(Path(scratch), "--target=p150", f"--sums={sums}")
                [[[computed]]] = simulate("p150", [set_calls(folder, [(None, subject.inputs)])])
                shutil.copy(folder / "model.tsl", FOLDER / f"{subject.name}-{sums}.tsl")
            outputs = {"kernels": computed, "onnx_runtime": subject.expected()[0]}
            np.savez_compressed(FOLDER / f"{subject.name}-{sums}.npz", **subject.inputs, **outputs)


if __name__ == "__main__":
    main()
