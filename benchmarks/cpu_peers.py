"""Tessel and its peers, each made ready to run one ONNX file in f32 on a given number of threads."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.version_converter
import project_paths  # noqa: F401
from harness import Tensors, compile_model, onnxruntime, shape_flags, tessel, write_tensors


@dataclass(frozen=True)
class Job:
    model: Path
    inputs: Tensors
    scratch: Path  # for compiled files, which serve every number of threads


@dataclass(frozen=True)
class Runner:
    outputs: Sequence[np.ndarray]
    time: Callable[[float], float]  # the median milliseconds of runs that last about this many seconds


def in_process(run: Callable[[], Sequence[np.ndarray]]) -> Runner:
    def median(seconds: float) -> float:
        times: list[float] = []
        while sum(times) < seconds:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        time.sleep(0.05)  # until its threads stop spinning
        return 1000 * statistics.median(times)

    return Runner([np.array(output) for output in run()], median)


def tessel_runner(job: Job, threads: int, target: str = "cpu") -> Runner:
    program = compile_model(job.model, job.scratch, *shape_flags(job.inputs), target=target)
    write_tensors(job.scratch / "inputs", "input", job.inputs)

    def median(seconds: float) -> float:
        flags = ["--inputs", job.scratch / "inputs", "--threads", threads, "--seconds", seconds, "--json"]
        return json.loads(tessel("bench", program.path, *flags).stdout)["median_ms"]

    return Runner(program.run(job.inputs), median)


def onnxruntime_runner(job: Job, threads: int) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(job.model), options)
    return in_process(lambda: session.run(None, dict(job.inputs)))


def openvino_runner(job: Job, threads: int) -> Runner:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # without it, OpenVINO sends no usage events
    import openvino as ov

    core = ov.Core()
    model = core.read_model(job.model)
    model.reshape({name: list(x.shape) for name, x in job.inputs.items()})
    config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(model, "CPU", config | {"ENABLE_CPU_PINNING": False}).create_infer_request()
    return in_process(lambda: request.infer(dict(job.inputs), share_inputs=True, share_outputs=True).to_tuple())


def fix_for_iree(source: Path, shapes: Mapping[str, Sequence[int]]) -> onnx.ModelProto:
    """The model with these shapes for its inputs, in a form that IREE can compile."""
    import onnxscript.optimizer

    model = onnx.load(source)
    for given in model.graph.input:
        for dim, size in zip(given.type.tensor_type.shape.dim, shapes[given.name], strict=True):
            dim.dim_value = size
    model.graph.name = "main"
    if model.opset_import[0].version < 17:  # IREE knows only the newer spellings of ops
        model = onnx.version_converter.convert_version(model, 17)
    del model.graph.value_info[:]
    for result in model.graph.output:
        result.type.tensor_type.ClearField("shape")
    model = onnx.shape_inference.infer_shapes(model, data_prop=True)
    onnxscript.optimizer.fold_constants(model, onnx_shape_inference=True)  # IREE fails on GPT-2's computed shapes
    onnxscript.optimizer.remove_unused_nodes(model)
    return model


def iree_commands(fixed: Path, binary: Path) -> list[list[str]]:
    """The commands that import a model and compile it for this CPU."""
    tools, text = Path(sys.executable).parent, str(binary.with_suffix(".mlir"))
    flags = ["--iree-hal-target-backends=llvm-cpu", "--iree-llvmcpu-target-cpu=host"]
    flags += ["--iree-opt-level=O3", "--iree-opt-data-tiling"]
    flags.append("--iree-llvmcpu-stack-allocation-limit=131072")  # MiniLM exceeds the default
    return [
        [f"{tools}/iree-import-onnx", str(fixed), "-o", text],
        [f"{tools}/iree-compile", text, *flags, "-o", str(binary)],
    ]


def iree_runner(job: Job, threads: int) -> Runner:
    import iree.runtime

    fixed, binary = job.scratch / "fixed.onnx", job.scratch / "model.vmfb"
    if not binary.exists():
        onnx.save(fix_for_iree(job.model, {name: x.shape for name, x in job.inputs.items()}), fixed)
        for command in iree_commands(fixed, binary):
            subprocess.run(command, check=True)
    iree.runtime.flags.parse_flags(f"--task_topology_group_count={threads}")
    device = iree.runtime.get_device("local-task" if threads > 1 else "local-sync", cache=False)
    context = iree.runtime.SystemContext(config=iree.runtime.Config(device=device))
    context.add_vm_module(iree.runtime.VmModule.mmap(context.instance, str(binary)))
    arguments = [iree.runtime.asdevicearray(device, x) for x in job.inputs.values()]
    return in_process(lambda: [context.modules.module["main"](*arguments).to_host()])


PEERS = {"ONNX Runtime": onnxruntime_runner, "OpenVINO": openvino_runner, "IREE": iree_runner}
