#!/usr/bin/env python3
"""Compiles a few small programs, runs them on the simulated p150, and keeps both in tests/e2e/recorded."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from exports import export, set_calls, simulate
from harness import Tensors, reference
from subjects import Subject, examples

from device_forms import Form, finish  # isort: skip
from kernel_traps import attend  # isort: skip
from test_recorded_kernels import FOLDER  # isort: skip

# Only a generating program decodes up to a position, so the call is written by hand. It sees all 32 keys.
DECODE_STEP = """module {{stage = "lower", target = "p150"}}
func @main(%q "q": f32[1,1,9,32], %k "k": f32[1,1,32,32], %v "v": f32[1,1,32,32], %at "at": i64[1]) -> ("y") {{
  %0 = to_device %q {{dtype = "bf16"}} : bf16[1,1,9,32]<tile, dram>
  %1 = to_device %k {{dtype = "bf16"}} : bf16[1,1,32,32]<tile, dram>
  %2 = to_device %v {{dtype = "bf16"}} : bf16[1,1,32,32]<tile, dram>
  %3 = to_device %at {{bound = 32, dtype = "i32"}} : i32[1]<row_major, dram>
  %4 = sdpa_decode %0, %1, %2, _, _, %3 {{band_high = 0, scale = 0.3}} : bf16[1,1,9,32]<tile, dram> compute {compute}
  %5 = to_host %4 {{dtype = "f32"}} : f32[1,1,9,32]
  return %5
}}
"""


def recorded_subjects() -> Iterator[Subject]:
    yield from examples()
    g = Form()
    weight = np.ascontiguousarray(g.weight(32, 1024).T)
    yield Subject("deep_product", *finish(g, [g.MatMul(g.given(32 * g.weight(16, 1024)), weight)]), 0)
    g = Form()
    q, k, v, mask = (g.given(g.rng.standard_normal((1, 1, 45, size), np.float32)) for size in (32, 32, 32, 45))
    yield Subject("attention", *finish(g, [attend(g, q, k, v, mask)]), 0)


def record(name: str, folder: Path, inputs: Tensors, expected: np.ndarray) -> None:
    [[[computed]]] = simulate("p150", [set_calls(folder, [(None, inputs)])])
    shutil.copy(folder / "model.tsl", FOLDER / f"{name}.tsl")
    np.savez_compressed(FOLDER / f"{name}.npz", **inputs, kernels=computed, onnx_runtime=expected)


def record_decode_step(sums: str, scratch: Path) -> None:
    g = Form()
    q, k, v = (g.given(g.rng.standard_normal((1, 1, rows, 32), np.float32)) for rows in (9, 32, 32))
    model, values = finish(g, [attend(g, q, k, v)])
    inputs = dict(zip("qkv", values.values(), strict=True), at=np.array([31]))
    (source := scratch / "step.ir").write_text(DECODE_STEP.format(compute="hifi3 f32" if sums == "f32" else "hifi2"))
    record(f"decode_step-{sums}", export(source, scratch / "step"), inputs, reference(model, values)[0])


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for sums in ("f32", "bf16"):
        with tempfile.TemporaryDirectory() as scratch:
            record_decode_step(sums, Path(scratch))
            for subject in recorded_subjects():
                folder = subject.export(Path(scratch), "--target=p150", f"--sums={sums}")
                record(f"{subject.name}-{sums}", folder, subject.inputs, subject.expected()[0])


if __name__ == "__main__":
    main()
