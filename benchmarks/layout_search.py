#!/usr/bin/env python3
"""Compares the layout policies on whole models, by the cost model's estimates. Nothing here is measured on a card.

FOLDER holds NAME/model.onnx for each model; checkpoints.py exports them, and models/export.py the Llama-shaped one.
"""

from __future__ import annotations

import argparse
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import project_paths  # noqa: F401
from harness import tessel

MODELS = {
    "bert-base": {"batch": 8, "seq": 384},
    "minilm": {"batch_size": 1, "sequence_length": 128},
    "vit-base": {"batch": 8},
    "resnet-50": {"batch": 16},
    "whisper-base-encoder": {"batch": 1},
    "gpt2": {"batch": 1, "seq": 1024},
    "llama-1b": {"batch": 1, "seq": 2048},
}
POLICIES = ["dram", "greedy", "search"]
# The precision of Tenstorrent's hand-written programs, and the inputs a second that those reach on an n150.
HAND_WRITTEN = {"bert-base": ("hifi2", 433), "vit-base": ("lofi", 1370), "resnet-50": ("lofi", 4700)}


@dataclass(frozen=True)
class Plan:
    latency_us: float
    bound_us: float
    transfers_us: float
    layout_ms: float


def plan(module: Path, *flags: str) -> Plan:
    """Stops before the weights are written."""
    done = tessel("compile", module, "--stop-after=plan", "--timing", *flags)

    def number(pattern: str, text: str) -> float:
        return sum(map(float, re.findall(pattern + r" +([\d.e+]+)", text)))

    return Plan(
        number("latency_us =", done.stdout),
        number("lower_bound_us =", done.stdout),
        number(r"= to_(?:host|device) .*estimate_us =", done.stdout),
        number("layout", done.stderr),
    )


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def compare_policies(modules: dict[str, Path], targets: list[str], flags: list[str]) -> None:
    header("Model", "Target", *(f"`{policy}`, ms" for policy in POLICIES), "Of it transfers", "Lower bound",
           "`greedy` / `search`", "`search` / bound", "Search, s")  # fmt: skip
    gains, gaps = [], []
    for target in targets:
        for name, module in modules.items():
            dram, greedy, search = (
                plan(module, f"--target={target}", f"--layout-policy={p}", *flags) for p in POLICIES
            )
            gains.append(greedy.latency_us / search.latency_us)
            gaps.append(search.latency_us / search.bound_us)
            times = [dram.latency_us, greedy.latency_us, search.latency_us, search.transfers_us, search.bound_us]
            row(name, target, *(f"{us / 1000:.2f}" for us in times), f"{gains[-1]:.2f}", f"{gaps[-1]:.2f}",
                f"{search.layout_ms / 1000:.2f}")  # fmt: skip
    row("Geometric mean", *[""] * 6, f"{geometric_mean(gains):.2f}", f"{geometric_mean(gaps):.2f}", "")


def compare_with_experts(modules: dict[str, Path]) -> None:
    header("Model, bfp8 on n150", "Fidelity", "Estimated, per second", "Hand-written, measured")
    for name, (fidelity, rate) in HAND_WRITTEN.items():
        if name in modules:
            flags = ["--layout-policy=search", "--weights=bfp8", "--activations=bfp8", f"--fidelity={fidelity}"]
            row(
                name,
                fidelity,
                f"{MODELS[name]['batch'] * 1e6 / plan(modules[name], *flags).latency_us:,.0f}",
                f"{rate:,}",
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--targets", nargs="+", default=["n150", "p150"])
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        modules = {name: Path(scratch) / f"{name}.ir" for name in args.models}
        for name, module in modules.items():
            dims = [f"--dim={dim}={size}" for dim, size in MODELS[name].items()]
            tessel("compile", args.folder / name / "model.onnx", *dims, "--stop-after=fuse", "-o", module)
        compare_policies(modules, args.targets, flags)
        compare_with_experts(modules)


if __name__ == "__main__":
    main()
