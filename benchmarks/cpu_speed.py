#!/usr/bin/env python3
"""Times Tessel's cpu programs beside ONNX Runtime, OpenVINO, IREE and PyTorch, and checks everyone's outputs.

Each case is a folder that checkpoints.py made, or attention as FORM:KEYS[:SIZE[:HEADS[:GROUP]]], where FORM is causal,
window, full or decode. The tools take turns, and each figure is the best of their rounds' medians, in milliseconds.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx
from case_folder import Case
from cpu_attention import Attention
from cpu_peers import PEERS, Job, Runner, tessel_runner
from harness import TESSEL, compile_model, relative_error, shape_flags

TOLERANCE = 1e-4
FUSED = ["PyTorch", "GroupQueryAttention"]
Tools = dict[str, Callable[[Job, int], Runner]]

# What a user of ONNX Runtime waits for, counted from after Python has started and read the inputs.
FIRST_RESULT = """
import sys, time, numpy
inputs = dict(numpy.load(sys.argv[2]))
start = time.perf_counter()
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[3])
onnxruntime.InferenceSession(sys.argv[1], options).run(None, inputs)
print(time.perf_counter() - start)
"""


def machine_limits(threads: int) -> list[float]:
    """The multiply-add peak in GFLOP/s, and the memory bandwidth in GB/s."""
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("cpu_limits.c"), Path(folder) / "limits"
        subprocess.run(
            ["cc", "-O2", "-march=native", "-ffp-contract=fast", "-fopenmp", source, "-o", program], check=True
        )
        return list(
            map(float, subprocess.check_output(program, env=os.environ | {"OMP_NUM_THREADS": str(threads)}).split())
        )


def race(job: Job, tools: Tools, threads: int, args: argparse.Namespace) -> dict[str, float]:
    """Every tool must agree with the first peer, and so with all the others."""
    runners = {name: make(job, threads) for name, make in tools.items()}
    expected = list(runners.values())[min(1, len(runners) - 1)].outputs
    for name, runner in runners.items():
        if (error := max(map(relative_error, runner.outputs, expected))) > TOLERANCE:
            sys.exit(f"{name} is off by {error:.2g}")
    rounds = [{name: runner.time(args.seconds) for name, runner in runners.items()} for _ in range(args.rounds)]
    return {name: min(times[name] for times in rounds) for name in runners}


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def start_up(case: Case, scratch: Path, threads: int, rounds: int) -> list[float]:
    """Milliseconds to compile, and then from the start of a process to its first result for each of the two."""
    np.savez(scratch / "inputs.npz", **case.inputs())  # type: ignore[arg-type]
    flags = shape_flags(case.inputs())
    compiling = min(seconds_of(lambda: compile_model(case.model, scratch, *flags)) for _ in range(rounds))
    ours = [str(x) for x in (TESSEL, "run", scratch / "model.cpu.tsl", "--inputs", case.data, "--threads", threads)]
    theirs = [str(x) for x in (sys.executable, "-c", FIRST_RESULT, case.model, scratch / "inputs.npz", threads)]
    first = min(seconds_of(lambda: subprocess.check_output(ours)) for _ in range(rounds))
    return [1000 * compiling, 1000 * first, 1000 * min(float(subprocess.check_output(theirs)) for _ in range(rounds))]


def print_row(cells: Sequence[object]) -> None:
    print("|", " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def prepare(name: str, scratch: Path) -> tuple[Job, Tools, Attention | None]:
    tools: Tools = {"Tessel": tessel_runner, **PEERS}
    if Path(name).is_dir():
        return Job(Case(Path(name)).model, Case(Path(name)).inputs(), scratch), tools, None
    attention = Attention.parse(name)
    onnx.save(attention.model(), scratch / "model.onnx")
    tools["PyTorch"] = attention.pytorch
    if attention.masked:
        tools["GroupQueryAttention"] = attention.group_query_attention
    return Job(scratch / "model.onnx", attention.inputs, scratch), tools, attention


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="+")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--peers", nargs="*", choices=[*PEERS, *FUSED], default=[*PEERS, *FUSED])
    parser.add_argument("--seconds", type=float, default=0.5, help="of each tool in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--start-up", action="store_true", help="time compiling and the first result of models instead")
    args = parser.parse_args()

    if args.start_up:
        print_row(["Case", "Threads", "Compile", "First result", "ONNX Runtime's"])
    else:
        limits = {threads: machine_limits(threads) for threads in args.threads}
        for threads, (gigaflops, gigabytes) in limits.items():
            print(f"{threads} threads: {gigaflops} GFLOP/s, {gigabytes} GB/s")
        print_row(["Case", "Threads", "Tessel", *args.peers, "Fastest peer / Tessel", "Limit"])
    for name in args.cases:
        with tempfile.TemporaryDirectory() as scratch:
            job, tools, attention = prepare(name, Path(scratch))
            tools = {tool: make for tool, make in tools.items() if tool in ("Tessel", *args.peers)}
            for threads in args.threads:
                if args.start_up:
                    print_row(
                        [Path(name).name, threads, *start_up(Case(Path(name)), job.scratch, threads, args.rounds)]
                    )
                    continue
                times = race(job, tools, threads, args)
                ours = times.pop("Tessel")
                ratio = min(times.values()) / ours if times else ""
                limit = attention.limit_ms(*limits[threads]) if attention else ""
                print_row([Path(name).name, threads, ours, *(times.get(peer, "") for peer in args.peers), ratio, limit])


if __name__ == "__main__":
    main()
