#!/usr/bin/env python3
"""Compiles real checkpoints, counts their fused attention blocks and compares their results with ONNX Runtime's.

Checkpoints that FOLDER lacks are downloaded and exported first.
"""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from case_folder import Case
from harness import TesselError, compile_model, shape_flags

CPU_ERROR = 1e-4
DEVICE_CORRELATION = 0.999


@dataclass(frozen=True)
class Checkpoint:
    hub_name: str
    blocks: int
    causal: bool = False
    batch: int = 2
    published_file: str = ""  # an ONNX file on the hub, taken as it is


CHECKPOINTS = {
    "minilm": Checkpoint("Xenova/all-MiniLM-L6-v2", 6, published_file="onnx/model.onnx"),
    "bert-base": Checkpoint("google-bert/bert-base-uncased", 12),
    "gpt2": Checkpoint("openai-community/gpt2", 12, causal=True),
    "vit-base": Checkpoint("google/vit-base-patch16-224", 12),
    "resnet-50": Checkpoint("microsoft/resnet-50", 0),
    "whisper-base-encoder": Checkpoint("openai/whisper-base", 6, batch=1),
}


def prepare(checkpoint: Checkpoint, case: Case) -> None:
    # Imported here, so that prepared folders can be checked without PyTorch.
    import export
    import huggingface_hub
    import torch
    import transformers

    case.folder.mkdir(parents=True, exist_ok=True)
    if checkpoint.published_file:
        shutil.copyfile(huggingface_hub.hf_hub_download(checkpoint.hub_name, checkpoint.published_file), case.model)
    elif not case.model.exists():
        export.main([checkpoint.hub_name, "-o", str(case.model)])
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(checkpoint.hub_name)
    examples = export.example_inputs(config, export.guess_task(config), checkpoint.batch, seq=128)
    inputs = {name: example.value.numpy() for name, example in examples.items()}
    if checkpoint.published_file:
        inputs["token_type_ids"] = np.zeros_like(inputs["input_ids"])
    case.record(inputs, checkpoint.blocks, checkpoint.blocks * checkpoint.causal)


def check(case: Case, target: str) -> tuple[str, bool]:
    """A row's cells, and whether the program is good enough."""
    inputs, blocks = case.inputs(), case.facts()["attention_blocks"]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            program = compile_model(case.model, Path(scratch), *shape_flags(inputs), target=target)
            fused, outputs = len(program.inspect()["attention"]), program.run(inputs)
        except TesselError as failure:
            return f"{str(failure).splitlines()[0]} | |", False
    error = case.error(outputs)
    correlation = min(np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in zip(outputs, case.expected(), strict=True))
    agrees = error <= CPU_ERROR if target == "cpu" else correlation >= DEVICE_CORRELATION
    return f"{fused} of {blocks} | {correlation:.6f} | {error:.1e}", agrees and fused == blocks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=CHECKPOINTS, default=list(CHECKPOINTS))
    parser.add_argument("--targets", nargs="*", default=["cpu", "n150"], help="with none, only prepare the folder")
    args = parser.parse_args()

    print("| Model | Target | Blocks fused | Correlation | Relative error | Verdict |\n|---|---|---|---|---|---|")
    failed = False
    for name in args.models:
        case = Case(args.folder / name)
        if not case.exists():
            prepare(CHECKPOINTS[name], case)
        for target in args.targets:
            cells, good = check(case, target)
            print(f"| {name} | {target} | {cells} | {'pass' if good else 'FAIL'} |", flush=True)
            failed |= not good
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
