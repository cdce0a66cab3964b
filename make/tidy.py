"""Runs clang-tidy on each source file that has changed, or whose headers have, since it last passed."""

from __future__ import annotations

import hashlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The environment's GCC has these folders built in, so the compile commands do not name them. Its own has omp.h.
GCC_HEADERS = subprocess.check_output(["c++", "-print-file-name=include"], text=True).strip()
COMMAND = [
    "clang-tidy",
    "--quiet",
    *(f"--extra-arg=-idirafter{path}" for path in (f"{sys.prefix}/include", GCC_HEADERS)),
]
SETTINGS = (ROOT / ".clang-tidy").read_bytes() + (ROOT / "environment.yml").read_bytes()


@cache
def own_includes(file: Path) -> list[Path]:
    headers = (ROOT / name for name in re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE))
    return [header for header in headers if header.is_file()]


def fingerprint(source: Path) -> str:
    files = [source]
    for file in files:
        files += [header for header in own_includes(file) if header not in files]
    return hashlib.sha256(SETTINGS + b"".join(file.read_bytes() for file in files)).hexdigest()


def passes(source: Path, build: Path, stamps: Path) -> bool:
    stamp = stamps / fingerprint(source)
    if not stamp.exists():
        done = subprocess.run([*COMMAND, "-p", build, source], capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout or done.stderr, flush=True)
            return False
        stamp.touch()
    return True


def main(build: Path, stamps: Path, jobs: int) -> int:
    stamps.mkdir(parents=True, exist_ok=True)
    listing = subprocess.check_output(["git", "ls-files", "-co", "--exclude-standard", "*.cpp"], cwd=ROOT, text=True)
    sources = [ROOT / name for name in listing.splitlines()]
    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda source: passes(source, build, stamps), sources))
    print(f"clang-tidy: {sum(results)} of {len(results)} files pass")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])))
