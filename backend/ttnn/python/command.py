# == The command line ==

import argparse
import contextlib
import json
import sys
from pathlib import Path

import numpy as np
import ttnn
from devices import describe_device
from input_files import match_input_files
from loading import Model, Port, Program
from watching import Comparison, watch


def parse_arguments(program: Program) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Runs the model on a Tenstorrent card.")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--inputs", type=Path, metavar="DIR", help="a folder of NAME.npy or input_N.npy files")
    task.add_argument(
        "--describe-device", nargs="?", const="-", metavar="FILE", help="write the DEVICE.json to compile for"
    )
    parser.add_argument("--outputs", type=Path, metavar="DIR", help="write output_N.npy files here")
    parser.add_argument("--entry", default=next(iter(program.entries)), help="by default the first")
    parser.add_argument("--device-id", type=int, default=0, metavar="N")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--trace", action="store_true", help="record the device's commands, and replay them")
    mode.add_argument("--check", type=Path, metavar="DIR", help="compare each op with `tessel run --dump-tensors DIR`")
    parser.add_argument("--tolerance", type=float, default=0.05, metavar="X", help="of --check, as a relative error")
    parser.add_argument("--trace-bytes", type=int, default=64 << 20, metavar="N", help="the DRAM set aside for --trace")
    args = parser.parse_args()
    if args.entry not in program.entries:
        parser.error(f"there is no entry {args.entry!r}; the entries are {list(program.entries)}")
    return args


def read_input(path: Path, port: Port) -> np.ndarray:
    """A .npy file forgets a dtype that NumPy itself lacks, such as bfloat16."""
    x = np.load(path)
    return x.view(port.dtype) if x.dtype.kind == "V" and x.itemsize == np.dtype(port.dtype).itemsize else x


def run(program: Program, device: ttnn.MeshDevice, args: argparse.Namespace) -> None:
    entry = program.entries[args.entry]
    files = match_input_files(args.inputs, {port.name: port.position for port in entry.inputs}, entry.bound)
    for name in files.keys() & entry.bound:
        print(f"{files[name]}: note: not used, as {name!r} was bound when compiling", file=sys.stderr)
    inputs = {port.name: read_input(files[port.name], port) for port in entry.inputs}
    comparison = Comparison(args.check, args.tolerance)
    with (
        contextlib.closing(Model(program, device, args.trace)) as model,
        watch(entry, comparison) if args.check else contextlib.nullcontext(),
    ):
        outputs = model.forward(inputs, args.entry)
    if args.check:
        print(f"all {comparison.count} tensors agree; the largest relative error is {comparison.worst:.2g}")
    if args.outputs:
        args.outputs.mkdir(parents=True, exist_ok=True)
    for name, dtype, shape, position in entry.outputs:
        print(f"output_{position} {name!a} {dtype}{shape}")
        if args.outputs:
            np.save(args.outputs / f"output_{position}.npy", outputs[name])


def main(program: Program) -> int:
    args = parse_arguments(program)
    device = ttnn.open_device(
        device_id=args.device_id,
        l1_small_size=program.device["l1_small_bytes"],
        trace_region_size=args.trace_bytes if args.trace else 0,
    )
    try:
        if args.inputs:
            run(program, device, args)
        elif args.describe_device == "-":
            print(json.dumps(describe_device(device), indent=2))
        else:
            Path(args.describe_device).write_text(json.dumps(describe_device(device), indent=2) + "\n")
    except (OSError, ValueError, IndexError) as error:
        print(f"{sys.argv[0]}: error: {error}", file=sys.stderr)
        return 1
    finally:
        ttnn.close_device(device)
    return 0
