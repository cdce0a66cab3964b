#!/usr/bin/env python3
"""Run a Python script on TTNN's real kernels, in Tenstorrent's simulator:  simulated_card.py n150|p150 SCRIPT [ARG...]

Start it with the Python that has the ttnn wheel. It needs two programs that Tenstorrent publishes on GitHub:

    TTSIM_N150, TTSIM_P150   libttsim.so for Wormhole and for Blackhole, from github.com/tenstorrent/ttsim
    SFPI                     the kernel compiler's folder, with compiler/ and include/, from github.com/tenstorrent/sfpi

Traces need FAST_DISPATCH=1, which is slower to simulate. Compiled kernels stay in Tessel's cache folder.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib.util
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# The simulator has every core of the chip. The second value is the last core that the card leaves to programs.
CARDS = {"n150": ("wormhole_b0_80_arch.yaml", "7,7"), "p150": ("blackhole_140_arch.yaml", "10,9")}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tessel/kernels"


def given(variable: str) -> Path:
    if not (name := os.environ.get(variable)) or not Path(name).exists():
        sys.exit(f"{variable} names {f'{name}, which does not exist' if name else 'nothing'}\n\n{__doc__}")
    return Path(name).resolve()


def package_with_sfpi(package: Path, sfpi: Path) -> Path:
    """Links the installed package and SFPI into one folder. Cached kernels hold its path, so it stays."""
    root = CACHE / hashlib.sha256(f"{package} {sfpi}".encode()).hexdigest()[:12]
    (root / "runtime").mkdir(parents=True, exist_ok=True)
    links = {root / entry.relative_to(package): entry for entry in (*package.iterdir(), *package.glob("runtime/*"))}
    for link, target in (links | {root / "runtime/sfpi": sfpi}).items():
        with contextlib.suppress(FileExistsError):
            link.symlink_to(target)
    return root


def main() -> int:
    spec = importlib.util.find_spec("ttnn")
    if len(sys.argv) < 3 or sys.argv[1] not in CARDS or spec is None or spec.origin is None:
        sys.exit(__doc__)
    package, (chip, last_core) = Path(spec.origin).parent, CARDS[sys.argv[1]]
    simulator, root = given(f"TTSIM_{sys.argv[1].upper()}"), package_with_sfpi(package, given("SFPI"))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)  # TTNN looks for the chip's description beside the simulator
        (scratch / "libttsim.so").write_bytes(simulator.read_bytes())
        (scratch / "soc_descriptor.yaml").symlink_to(package / "tt_metal/soc_descriptors" / chip)
        settings = {
            "TT_METAL_SIMULATOR": str(scratch / "libttsim.so"),
            "TT_METAL_RUNTIME_ROOT": str(root),
            "TT_METAL_CACHE": str(root / "compiled"),
            "TT_METAL_CORE_GRID_OVERRIDE_TODEPRECATE": last_core,
            "TT_METAL_DISABLE_SFPLOADMACRO": "1",
            "TT_METAL_LOGS_PATH": name,
            "TT_METAL_INSPECTOR": "0",
        }
        if not os.environ.get("FAST_DISPATCH"):
            settings["TT_METAL_SLOW_DISPATCH_MODE"] = "1"
        quiet = {"TT_LOGGER_LEVEL": "off", "LOGURU_LEVEL": "ERROR", "TT_METAL_DISABLE_BACKTRACE": "1"}
        return subprocess.run([sys.executable, *sys.argv[2:]], env={**quiet, **os.environ, **settings}).returncode


if __name__ == "__main__":
    sys.exit(main())
