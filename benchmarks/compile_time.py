#!/usr/bin/env python3
"""Times whole processes: our compiles, ONNX Runtime optimising and saving a model, and IREE compiling it for this CPU.

Each model is timed with its weights inside the file, and as external data. One of over 2 GB has only the second form,
and is not given to IREE. IREE's copy of a model gets its shapes fixed beforehand, outside the time.
"""

from __future__ import annotations

import argparse
import math
import os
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
from cpu_peers import fix_for_iree, iree_commands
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

# Saving the weights as external data is the faster way, and without it those that came so are not written at all.
ONNX_RUNTIME = """
import sys, onnxruntime as ort
model, output, *dims = sys.argv[1:]
options = ort.SessionOptions()
options.log_severity_level = 3
options.optimized_model_filepath = output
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


def tessel(model: Path, dims: dict[str, int], runs: int, target: str = "n150") -> Usage:
    flags = [f"--dim={name}={size}" for name, size in dims.items()]
    usage = measure([TESSEL, "compile", model, "--target", target, *flags], runs)
    assert usage.status == 0, f"{model} does not compile"
    return usage


def iree(fixed: Path, limit: float) -> Usage:
    importing, compiling = iree_commands(fixed, Path("model.vmfb"))
    importing.append("--externalize-params")  # the weights bypass the MLIR text, which saves much of the time
    return measure(["sh", "-c", f"{shlex.join(importing)} && {shlex.join(compiling)}"], 1, limit)


def ratio(theirs: Usage, ours: Usage) -> str:
    return "" if theirs.status > 0 else f"{'over ' * (theirs.status < 0)}{theirs.seconds / ours.seconds:.1f}x"


def save(model: onnx.ModelProto, path: Path, external: bool) -> Path:
    onnx.save(model, path, save_as_external_data=external, location=f"{path.name}.data")
    os.sync()  # so that writing it back does not slow the runs
    return path


def compare(source: Path, args: argparse.Namespace) -> None:
    graph = onnx.load(source, load_external_data=False).graph
    sizes = [math.prod(t.dims) * onnx.helper.tensor_dtype_to_np_dtype(t.data_type).itemsize for t in graph.initializer]
    axes = {port.name: port.type.tensor_type.shape.dim for port in graph.input}
    names = {dim.dim_param for shape in axes.values() for dim in shape} - {""}
    dims = {name: 1 if "batch" in name else 128 for name in names}
    shapes = {name: [dims.get(dim.dim_param, dim.dim_value) for dim in shape] for name, shape in axes.items()}
    fits = sum(sizes) < onnx.checker.MAXIMUM_PROTOBUF
    for external in (False, True) if fits else (True,):
        with tempfile.TemporaryDirectory() as folder:
            model = save(onnx.load(source), Path(folder, "model.onnx"), external) if fits else source
            card, cpu = (tessel(model, dims, args.runs, target) for target in ("n150", "cpu"))
            overrides = [f"{name}={size}" for name, size in dims.items()]
            ort = measure([sys.executable, "-c", ONNX_RUNTIME, model, "out.onnx", *overrides], args.runs)
            cells = [source.parent.name, f"{max(sizes) / 1e6:.0f} MB", "external" if external else "inside", card, cpu]
            cells += [ort, ratio(ort, card), ratio(ort, cpu)]
            if fits and args.iree_limit:
                theirs = iree(save(fix_for_iree(source, shapes), Path(folder, "fixed.onnx"), external), args.iree_limit)
                cells += [theirs, ratio(theirs, cpu)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)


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
    parser.add_argument("--iree-limit", type=float, default=300, help="stop IREE after this many seconds; 0 skips it")
    args = parser.parse_args()

    print("| Model | Largest tensor | Weights | Tessel: n150 | cpu | ONNX Runtime | Over n150 | Over cpu", end=" ")
    print("| IREE | Over cpu |\n" + "|---" * 10 + "|")
    for model in args.models:
        compare(model.absolute(), args)
    print(f"\nmodels/encoder.onnx: {tessel(MODELS / 'encoder.onnx', {'batch': 1, 'seq': 128}, 21)}")
    print(growth(30, args.runs))


if __name__ == "__main__":
    main()
