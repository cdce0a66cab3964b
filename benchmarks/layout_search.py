#!/usr/bin/env python3
"""Compares the layout policies on whole models, by the cost model's estimates. Nothing here is measured on a card.

FOLDER holds NAME/model.onnx for each model; checkpoints.py exports them, and models/export.py the Llama-shaped one.
Other flags go to `tessel compile`.
"""

from __future__ import annotations

import argparse
import re
import tempfile
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean

import project_paths  # noqa: F401

# isort: split
import exports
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
    device_us: float  # without the host's ops and the transfers
    bound_us: float
    layout_ms: float


def plan(module: Path, *flags: str) -> Plan:
    """Stops before the weights are written."""
    done = tessel("compile", module, "--stop-after=plan", "--timing", *flags)

    def total(pattern: str, text: str = done.stdout) -> float:
        return sum(map(float, re.findall(pattern + r" +([\d.e+]+)", text)))

    on_device = total(r"(?m)^[^=]*= (?!to_device).*<(?:tile|row_major), .*estimate_us =")
    return Plan(total("latency_us ="), on_device, total("lower_bound_us ="), total("layout", done.stderr))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def compare_policies(modules: dict[str, Path], targets: list[str], flags: list[str]) -> None:
    times = [*(f"`{policy}`, ms" for policy in POLICIES), "Lower bound"]
    header("Model", "Target", *times, "`greedy` / `search`", "On the device alone", "`search` / bound", "Search, s")
    ratios = []
    for target, (name, module) in product(targets, modules.items()):
        dram, greedy, search = (plan(module, f"--target={target}", f"--layout-policy={p}", *flags) for p in POLICIES)
        gains = [greedy.latency_us / search.latency_us, greedy.device_us / search.device_us]
        ratios.append([*gains, search.latency_us / search.bound_us])
        milliseconds = [us / 1000 for us in (dram.latency_us, greedy.latency_us, search.latency_us, search.bound_us)]
        row(name, target, *(f"{x:.2f}" for x in [*milliseconds, *ratios[-1], search.layout_ms / 1000]))
    row("Geometric mean", *[""] * 5, *(f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)), "")


def compare_with_experts(modules: dict[str, Path]) -> None:
    header("Model, bfp8 on n150", "Fidelity", "Estimated, a second", "On the device alone", "Hand-written, measured")
    for name, (fidelity, rate) in HAND_WRITTEN.items():
        if name in modules:
            ours = plan(modules[name], "--weights=bfp8", "--activations=bfp8", f"--fidelity={fidelity}")
            rates = [MODELS[name]["batch"] * 1e6 / us for us in (ours.latency_us, ours.device_us)]
            row(name, fidelity, *(f"{x:,.0f}" for x in [*rates, rate]))


def count_on_mock_cards(modules: dict[str, Path], targets: list[str], flags: list[str]) -> None:
    """Each cell has the figure under `greedy`, and then that under `search`."""
    header("Model", "Target", "Device programs", "Moves", "DRAM, MB")
    for target, (name, module) in product(targets, modules.items()):
        counts = []
        for policy in POLICIES[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                folder = exports.export(
                    module, Path(scratch), f"--target={target}", f"--layout-policy={policy}", *flags
                )
                [found] = exports.run_batch(
                    partial(exports.on_mock_card, target), "count_work.py", "counts.json", [folder]
                )
            if "faults" in found:
                raise SystemExit(f"{name} on {target} under {policy}: {found['faults'][0]}")
            counts.append([found["programs"], found["moves"], round(found["dram_bytes"] / 1e6)])
        row(name, target, *(f"{greedy:,} / {search:,}" for greedy, search in zip(*counts, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--targets", nargs="+", default=["n150", "p150"])
    parser.add_argument("--capture", action="store_true", help="also count on TTNN's mock cards; see make/ttnn.mk")
    args, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        modules = {name: Path(scratch) / f"{name}.ir" for name in args.models}
        for name, module in modules.items():
            dims = [f"--dim={dim}={size}" for dim, size in MODELS[name].items()]
            tessel("compile", args.folder / name / "model.onnx", *dims, "--stop-after=fuse", "-o", module)
        compare_policies(modules, args.targets, flags)
        compare_with_experts(modules)
        if args.capture:
            count_on_mock_cards(modules, args.targets, flags)


if __name__ == "__main__":
    main()
