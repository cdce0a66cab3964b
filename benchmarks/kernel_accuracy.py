#!/usr/bin/env python3
"""Runs cases on TTNN's kernels in the simulator, and compares their error with `tessel run`'s and with plain bf16's.

A case is a folder as benchmarks/checkpoints.py prepares it. tests/ttnn/simulated_card.py says what the simulator needs.
Flags that are not listed here go to `tessel compile`, and are written --flag=value.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import project_paths  # noqa: F401
from case_folder import Case, round_to_bf16
from decoders import whole_text_inputs
from exports import export, set_calls, simulate
from generation import generate
from harness import Program, Tensors, reference, relative_error, shape_flags

TIMES_BF16, TIMES_RUN = 2, 1.5
PROMPTS = 8  # the error of a single prompt is mostly luck

Errors = tuple[float, float, float]


def worst(outputs: list[np.ndarray], expected: list[np.ndarray]) -> float:
    return max(map(relative_error, outputs, expected))


def first_tokens(case: Case, count: int) -> Tensors:
    return {name: np.ascontiguousarray(value[:1, :count]) for name, value in case.inputs().items()}


def measure(case: Case, args: argparse.Namespace, flags: list[str], folder: Path) -> Errors:
    """The errors of plain bf16 rounding, of `tessel run` and of the kernels."""
    inputs = first_tokens(case, args.tokens) if args.tokens else case.inputs()
    expected = reference(case.model, inputs) if args.tokens else case.expected()
    plain = None if args.tokens else case.facts().get("bf16_error")
    plain = plain or worst(reference(round_to_bf16(onnx.load(case.model)), inputs), expected)
    export(case.model, folder, f"--target={args.card}", *shape_flags(inputs), *flags)
    [[computed]] = simulate(args.card, [set_calls(folder, [(None, inputs)])], args.trace)
    return plain, worst(Program(folder / "model.tsl").run(inputs), expected), worst(computed, expected)


def measure_generation(case: Case, args: argparse.Namespace, flags: list[str], folder: Path) -> Errors:
    """The same for the logits after a prompt and after each token that Tessel adds. The case needs only its model."""
    prompts = np.random.default_rng(0).integers(100, 5000, (PROMPTS, args.tokens or 20))
    length = prompts.shape[1]
    chunk = -(-length // 32) * 32
    cache = f"--kv-cache={chunk + 256}", f"--prefill-chunk={chunk}", f"--dim=batch={PROMPTS}"
    export(case.model, folder, f"--target={args.card}", *cache, *flags)
    logits = folder / "logits.npy"
    new, _ = generate(Program(folder / "model.tsl"), prompts.tolist(), args.generate, "--logits", logits)
    texts = np.hstack([prompts, np.array(new)[:, :-1]])

    padded = np.pad(prompts, [(0, 0), (0, chunk - length)])
    calls = [("prefill", {"tokens": padded, "position": np.array(0), "last": np.full(PROMPTS, length - 1)})]
    calls += [
        ("decode", {"tokens": texts[:, [at]], "position": np.full(PROMPTS, at)}) for at in range(length, texts.shape[1])
    ]
    [results] = simulate(args.card, [set_calls(folder, calls)], args.trace)

    model = onnx.load(case.model)
    rows = [whole_text_inputs(model, text) for text in texts.tolist()]
    inputs = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    expected, plain = (reference(source, inputs)[0][:, length - 1 :] for source in (case.model, round_to_bf16(model)))
    imitated, computed = np.load(logits).swapaxes(0, 1), np.stack([step for [step] in results], axis=1)
    return worst([plain], [expected]), worst([imitated], [expected]), worst([computed], [expected])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--card", choices=["n150", "p150"], default="p150")
    parser.add_argument("--tokens", type=int, help="cut a text model's inputs to one row of so many tokens")
    parser.add_argument("--generate", type=int, metavar="N", help="compile a decoder with a cache, and take N steps")
    parser.add_argument("--trace", action="store_true", help="record the program, and replay it")
    args, flags = parser.parse_known_args()

    print("| Case | Plain bf16 | `tessel run` | Kernels | Verdict |\n|---|---|---|---|---|")
    failed = False
    for path in args.cases:
        with tempfile.TemporaryDirectory() as scratch:
            plain, imitated, computed = (measure_generation if args.generate else measure)(
                Case(path), args, flags, Path(scratch)
            )
        good = computed <= min(TIMES_BF16 * plain, TIMES_RUN * imitated)
        print(
            f"| {path.name} | {plain:.4f} | {imitated:.4f} | {computed:.4f} | {'pass' if good else 'FAIL'} |",
            flush=True,
        )
        failed |= not good
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
