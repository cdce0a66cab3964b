#!/usr/bin/env python3
"""Scores the compiler's cost model against timings measured on cards, or fits its constants to them.

DIR holds CSV files of TTNN profiles (ops_*.csv), of products (matmul_*.csv) and of attention (sdpa_*.csv). Every
estimate comes from the built compiler, through `tessel opt --pass estimate`.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from measured_ops import Measurement, module_text, read_folder
from profiled_ops import profiled_call

ROOT = Path(__file__).resolve().parents[1]
TESSEL = os.environ.get("TESSEL", str(ROOT / "build" / "tessel"))
TABLE = ROOT / "compiler" / "tenstorrent" / "cost" / "constants_table.h"

# The constants to fit, each with its first guess.
GUESSES = {
    name: float(guess) for name, guess in re.findall(r"COST\((\w+), +[\d.]+, +[\d.]+, +([\d.]+)\)", TABLE.read_text())
}
WORMHOLE_READ_SHARE = 200 / 288  # published for readers that lie anywhere; no profile isolates it
PULL = 0.15  # towards the guess, and Wormhole's constant towards Blackhole's, which far more rows speak of

Constants = tuple[dict[str, float], dict[str, float]]  # Wormhole's and Blackhole's


def ask(module: Path, target: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [TESSEL, "opt", module, "--pass=estimate", f"--target={target}"], capture_output=True, text=True
    )


def well_formed(rows: list[Measurement], folder: Path) -> list[Measurement]:
    """Leaves out, and reports, the rows whose shapes make no call of ours."""
    (folder / "all.ir").write_text(module_text([row.call for row in rows if row.call]))
    done = ask(folder / "all.ir", "n150")
    if done.returncode == 0:
        return rows
    if len(rows) > 1:
        return well_formed(rows[: len(rows) // 2], folder) + well_formed(rows[len(rows) // 2 :], folder)
    print(f"left out a row of {rows[0].kind}: {done.stderr.partition('error: ')[2].strip()}")
    return []


class Estimator:
    """Asks the compiler about a list of rows, one card at a time."""

    def __init__(self, rows: list[Measurement], folder: Path) -> None:
        self.count, self.folder = len(rows), folder
        self.by_card = {
            card: [i for i, row in enumerate(rows) if row.card == card] for card in {row.card for row in rows}
        }
        self.calls = [row.call for row in rows if row.call]
        self.known: dict[str, list[float]] = {}
        for number, indices in enumerate(self.by_card.values()):
            (folder / f"{number}.ir").write_text(module_text([self.calls[i] for i in indices]))

    def __call__(self, constants: Constants = ({}, {})) -> np.ndarray:
        estimates = np.zeros(self.count)
        for number, ((base, grid), indices) in enumerate(self.by_card.items()):
            device = json.dumps({"base": base, "grid": grid, "costs": constants[base != "n150"]})
            if device not in self.known:
                (self.folder / "device.json").write_text(device)
                done = ask(self.folder / f"{number}.ir", self.folder / "device.json")
                done.check_returncode()
                lines = dict(re.findall(r'remark: "(\d+)" (.*)', done.stderr))
                found = (
                    re.search(rf"{self.calls[i].part} ([\d.]+)", lines.get(str(n), "")) for n, i in enumerate(indices)
                )
                self.known[device] = [float(match[1]) if match else 1e-3 for match in found]
            estimates[indices] = self.known[device]
        return estimates


def fit(rows: list[Measurement], estimate: Estimator, chosen: np.ndarray) -> Constants:
    """Minimises the log errors of the chosen rows, with little regard for outliers."""
    from scipy.optimize import least_squares

    measured, guesses = np.array([row.microseconds for row in rows]), np.array(list(GUESSES.values()))

    def constants(logs: np.ndarray) -> Constants:
        wormhole, blackhole = (
            dict(zip(GUESSES, guesses * np.exp(half - 1), strict=True)) for half in np.split(logs, 2)
        )
        return wormhole, blackhole

    def residuals(logs: np.ndarray) -> np.ndarray:
        errors = np.log(estimate(constants(logs)) / measured)[chosen]
        tempered = np.sign(errors) * np.sqrt(0.04 * np.log1p(errors**2 / 0.04))
        wormhole, blackhole = np.split(logs, 2)
        anchor = [4 * np.log(constants(logs)[0]["dram_read_share"] / WORMHOLE_READ_SHARE)]
        return np.concatenate([tempered, PULL * (blackhole - 1), 2 * PULL * (wormhole - blackhole), anchor])

    return constants(least_squares(residuals, np.ones(2 * len(GUESSES)), diff_step=0.01, ftol=2e-3, max_nfev=12).x)


def rewrite_table(constants: Constants) -> None:
    text = TABLE.read_text()
    for name in GUESSES:
        wormhole, blackhole = (f"{float(f'{arch[name]:.3g}'):g}" for arch in constants)
        text = re.sub(rf"(\({name}, +)\S+ +\S+ +", rf"\g<1>{wormhole + ',':<8} {blackhole + ',':<8} ", text)
    TABLE.write_text(text)


def report(rows: list[Measurement], estimates: np.ndarray, chosen: np.ndarray, total: int, each_row: bool) -> None:
    errors = np.abs(estimates / [row.microseconds for row in rows] - 1)
    kinds = np.array([row.kind for row in rows])
    for kind in sorted(set(kinds[chosen])):
        alike = chosen & (kinds == kind)
        print(f"{kind:<24}{alike.sum():4} rows {np.median(errors[alike]):7.1%}")
        for index in np.flatnonzero(alike & each_row):
            row = rows[index]
            assert row.call
            print(
                f"  {row.card[0]} {row.microseconds:9.1f} us, estimated {estimates[index]:9.1f}:",
                *row.call.operands[:2],
                "->",
                row.call.results[0],
            )
    print(f"median error {np.median(errors[chosen]):.1%} over {chosen.sum()} of {total} rows")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--score", type=Path, metavar="DIR", help="score the built compiler, with no refit")
    action.add_argument("--fit", type=Path, metavar="DIR", help=f"fit the constants and rewrite {TABLE.name}")
    action.add_argument("--hold-out", type=Path, metavar="DIR", help="fit to three rows in four, and score the others")
    parser.add_argument("--rows", action="store_true", help="print every row")
    args = parser.parse_args()

    everything = list(read_folder(args.score or args.fit or args.hold_out, profiled_call))
    with tempfile.TemporaryDirectory() as folder:
        rows = well_formed([row for row in everything if row.call], Path(folder))
        if not rows:
            parser.error("the folder has no measurement of an op that Tessel emits")
        held_out = (np.random.default_rng(0).permutation(len(rows)) % 4 == 0) & bool(args.hold_out)
        estimate = Estimator(rows, Path(folder))
        constants = ({}, {}) if args.score else fit(rows, estimate, ~held_out)
        if args.fit:
            rewrite_table(constants)
        report(rows, estimate(constants), held_out if args.hold_out else ~held_out, len(everything), args.rows)


if __name__ == "__main__":
    main()
