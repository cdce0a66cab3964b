#!/usr/bin/env python3
"""Compiles and exports models, launches them on TTNN's mock cards, and holds every op to its plan.

Flags that are not listed here go to `tessel compile`, and are written --flag=value.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

from exports import export, host_ops_between, launch
from harness import TesselError


def print_scratch(samples: list[tuple[str, int, int]]) -> None:
    by_op = defaultdict(list)
    for op, ours, theirs in samples:
        for row in (op, "all") if theirs else ():
            by_op[row].append((ours / theirs, ours - theirs))
    print("| Op | Calls | Our scratch over TTNN's, median | Most | Bytes over, median |\n|---|---|---|---|---|")
    for op, pairs in sorted(by_op.items(), key=lambda item: -len(item[1])):
        ratios, excess = zip(*pairs, strict=True)
        cells = len(pairs), f"{statistics.median(ratios):.2f}", f"{max(ratios):.2f}", int(statistics.median(excess))
        print(f"| {op} | {' | '.join(map(str, cells))} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sources", type=Path, nargs="+", help=".onnx, .ir or .tsl files, or folders with a case.json")
    parser.add_argument("--targets", default="n150", help="any of n150,p100,p150")
    parser.add_argument("--policies", default="", help="such as dram,greedy; by default the compiler's own")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the exports here")
    parser.add_argument("--no-scratch", action="store_true", help="skip the capture that measures scratch")
    parser.add_argument("--scratch-table", action="store_true", help="say by how much our figures exceed TTNN's")
    args, flags = parser.parse_known_args()

    failed = passed = 0
    samples: list[tuple[str, int, int]] = []
    with tempfile.TemporaryDirectory() as scratch:
        by_card = defaultdict(list)
        for source in args.sources:
            choices = product(args.targets.split(","), args.policies.split(","))
            for target, policy in [("", "")] if source.suffix == ".tsl" else choices:
                name = source.parent.name if source.name == "model.onnx" else source.stem
                folder = (args.keep or Path(scratch)) / "-".join(filter(None, (name, target, policy)))
                (folder / "launch.json").unlink(missing_ok=True)
                try:
                    export(source, folder, f"--target={target}", *[f"--layout-policy={policy}"] * bool(policy), *flags)
                    by_card[json.loads((folder / "plan.json").read_text())["target"]].append(folder)
                except TesselError as failure:
                    print(f"FAIL {folder.name}: {failure}")
                    failed += 1
        for card, folders in by_card.items():
            for folder, findings in zip(folders, launch(card, folders, not args.no_scratch), strict=True):
                faults = findings["faults"]
                print(f"{'FAIL' if faults else 'pass'} {folder.name}: {findings['checked']} ops, {len(faults)} faults")
                for line in faults[:3] + [f"on the host: {op}" for op in host_ops_between(folder)[:3]]:
                    print(f"    {line}")
                failed, passed, samples = failed + bool(faults), passed + (not faults), samples + findings["scratch"]
    if args.scratch_table:
        print_scratch(samples)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
