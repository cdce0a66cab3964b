#!/usr/bin/env python3
"""Times whole processes: compiling for n150, ONNX Runtime optimising and saving a model, and IREE compiling it."""

from __future__ import annotations

import argparse
import math
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import project_paths  # noqa: F401

# isort: split
import make_examples
import onnx
from harness import MODELS, TESSEL

# A child's peak memory counts that of the process that starts it, so a small one does. A limit of 0 is none.
LAUNCHER = """
import os, signal, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ, file_actions=quiet, setpgroup=0)
signal.signal(signal.SIGALRM, lambda *_: os.killpg(child, signal.SIGKILL))
signal.setitimer(signal.ITIMER_REAL, float(sys.argv[1]))
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, os.waitstatus_to_exitcode(status))
"""

ONNX_RUNTIME = """
import os, sys, onnxruntime as ort
model, output, *dims = sys.argv[1:]
options = ort.SessionOptions()
options.log_severity_level = 3
options.optimized_model_filepath = output
if os.path.exists(model + ".data"):
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "weights")
for name, size in (dim.split("=") for dim in dims):
    options.add_free_dimension_override_by_name(name, int(size))
ort.InferenceSession(model, options)
"""


@dataclass(frozen=True, order=True)
class Usage:
    seconds: float
    megabytes: float
    status: int

    def __str__(self) -> str:
        if self.status == 0:
            return f"{self.seconds:.3g} s, {self.megabytes:.0f} MB"
        return f"{'stopped' if self.status < 0 else 'failed'} after {self.seconds:.3g} s"


def measure(command: list[object], runs: int, limit: float = 0) -> Usage:
    """The median run. Each starts in an empty folder, where it leaves its output."""
    usages = []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            launch = [sys.executable, "-S", "-c", LAUNCHER, str(limit), *map(str, command)]
            seconds, megabytes, status = subprocess.check_output(launch, cwd=folder).split()
        usages.append(Usage(float(seconds), float(megabytes), int(status)))
    return sorted(usages)[runs // 2]


def tessel(model: Path, dims: dict[str, int], runs: int) -> Usage:
    usage = measure([TESSEL, "compile", model, *(f"--dim={name}={size}" for name, size in dims.items())], runs)
    assert usage.status == 0, f"{model} does not compile"
    return usage


def iree(model: Path, limit: float) -> Usage:
    tools = Path(sys.executable).parent
    steps = [
        [f"{tools}/iree-import-onnx", str(model), "--opset-version=18", "-o", "model.mlir"],
        [f"{tools}/iree-compile", "model.mlir", "--iree-hal-target-device=local", "-o", "model.vmfb"],
    ]
    steps[1] += ["--iree-hal-local-target-device-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host"]
    return measure(["sh", "-c", " && ".join(map(shlex.join, steps))], 1, limit)


def compare(model: Path, args: argparse.Namespace) -> str:
    graph = onnx.load(model, load_external_data=False).graph
    largest = max(
        math.prod(t.dims) * onnx.helper.tensor_dtype_to_np_dtype(t.data_type).itemsize for t in graph.initializer
    )
    names = {dim.dim_param for port in graph.input for dim in port.type.tensor_type.shape.dim} - {""}
    dims = {name: 1 if "batch" in name else 128 for name in names}
    ours = tessel(model, dims, args.runs)
    ort = measure(
        [sys.executable, "-c", ONNX_RUNTIME, model, "out.onnx", *(f"{k}={v}" for k, v in dims.items())], args.runs
    )
    cells = [model.parent.name, f"{largest / 1e6:.0f} MB", ours, ort, f"{ort.seconds / ours.seconds:.1f}x"]
    if args.iree_patience:
        theirs = iree(model, args.iree_patience * ours.seconds)
        cells += [
            theirs,
            "" if theirs.status > 0 else f"{'over ' * (theirs.status < 0)}{theirs.seconds / ours.seconds:.0f}x",
        ]
    return f"| {' | '.join(map(str, cells))} |"


def growth(layers: int, runs: int) -> str:
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for count in (layers, 10 * layers):
            onnx.save(make_examples.encoder(count), Path(folder, "model.onnx"))
            seconds.append(tessel(Path(folder, "model.onnx"), {"batch": 1, "seq": 128}, runs).seconds)
    return f"{layers} layers: {seconds[0]:.3g} s; {10 * layers}: {seconds[1]:.3g} s, {seconds[1] / seconds[0]:.1f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="compiled with a batch of 1 and other open sizes of 128")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--iree-patience", type=float, default=30, help="stop IREE at this multiple of our time; 0 skips it"
    )
    args = parser.parse_args()

    print("| Model | Largest tensor | Tessel | ONNX Runtime | Ratio | IREE | Ratio |\n|---|---|---|---|---|---|---|")
    for model in args.models:
        print(compare(model.absolute(), args), flush=True)
    print(f"\nmodels/encoder.onnx: {tessel(MODELS / 'encoder.onnx', {'batch': 1, 'seq': 128}, 21)}")
    print(growth(30, args.runs))


if __name__ == "__main__":
    main()
