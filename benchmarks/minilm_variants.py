#!/usr/bin/env python3
"""Compiles MiniLM as published in 8 bits, and after each of ONNX Runtime's own tools, and compares with ONNX Runtime.

FOLDER is the `minilm` folder that checkpoints.py prepares. The variants are made in SCRATCH if it lacks them.
"""

from __future__ import annotations

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import onnx
from case_folder import Case
from harness import compile_model, reference, relative_error, shape_flags
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession, quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers import float16, optimizer


def published(_: Case, path: Path) -> None:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"), path)


def optimized(case: Case, path: Path) -> None:
    optimizer.optimize_model(str(case.model), "bert", num_heads=12, hidden_size=384).save_model_to_file(str(path))


def half(case: Case, path: Path) -> None:
    onnx.save(float16.convert_float_to_float16(onnx.load(case.model), keep_io_types=True), path)


def qdq(case: Case, path: Path) -> None:
    class OneBatch(quantization.CalibrationDataReader):
        batches = iter([case.inputs()])

        def get_next(self) -> object:
            return next(self.batches, None)

    quantization.quantize_static(case.model, path, OneBatch(), op_types_to_quantize=["MatMul", "Gather"])


def four_bits(case: Case, path: Path) -> None:
    quantizer = MatMulNBitsQuantizer(onnx.load(case.model), block_size=32)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


TOLERANCES = {"cpu": 2e-3, "n150": 3e-2}  # a few steps of f16, and of bf16
VARIANTS: list[Callable[[Case, Path], None]] = [published, optimized, half, qdq, four_bits]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scratch", type=Path)
    args = parser.parse_args()
    args.scratch.mkdir(parents=True, exist_ok=True)
    case = Case(args.folder)
    inputs = dict(case.inputs())

    (exact,) = case.expected()

    print("| Variant | Run by | Blocks fused | Error against ONNX Runtime | Error against the f32 model |")
    print("|---|---|---|---|---|")
    failed = False
    for make in VARIANTS:
        model = args.scratch / f"{make.__name__}.onnx"
        if not model.exists():
            make(case, model)
        (expected,) = reference(model, inputs)
        results = {"ONNX Runtime, optimising": (InferenceSession(model).run(None, inputs)[0], "")}
        for target in TOLERANCES:
            program = compile_model(model, args.scratch, *shape_flags(inputs), target=target)
            results[target] = program.run(inputs)[0], f"{len(program.inspect()['attention'])} of 6"
        for runner, (actual, fused) in results.items():
            error, loss = relative_error(actual, expected), relative_error(actual, exact)
            print(f"| {make.__name__} | {runner} | {fused} | {error:.2g} | {loss:.2g} |", flush=True)
            # Rounding activations to codes magnifies any difference, until two runs share little of their noise.
            as_good = make in (published, qdq) and loss <= 1.1 * relative_error(expected, exact)
            failed |= runner in TOLERANCES and not (error <= TOLERANCES[runner] or as_good)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
