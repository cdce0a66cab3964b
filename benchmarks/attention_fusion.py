#!/usr/bin/env python3
"""Counts the attention blocks that Tessel and other optimizers fuse, on folders such as architectures.py writes.

A block counts only if the optimised model still gives the right outputs. Each peer is tried with the model's own
shapes and with fixed ones, and with several of its settings; its best attempt on a model is the one that counts.
"""

from __future__ import annotations

import argparse
import io
import itertools
import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from case_folder import Case, find_cases
from harness import compile_model, reference, shape_flags

# Ten times the tests' limits, so that a peer's approximations (of GELU, say) are not held against it.
ERROR_LIMITS = {"float32": 1e-3, "float16": 1e-1}
FUSED_OPS = {"Attention", "MultiHeadAttention", "GroupQueryAttention"}

Result = tuple[int, list[np.ndarray]]  # blocks fused, and the outputs
Attempts = Iterator[Callable[[], Result]]


def load(case: Case, fixed_shapes: bool) -> onnx.ModelProto:
    model = onnx.load(case.model)
    shapes = case.facts()["input_shapes"]
    for value in model.graph.input if fixed_shapes else []:
        for dim, size in zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=True):
            dim.dim_value = size
    return model


def run_fused(case: Case, model: onnx.ModelProto) -> Result:
    inputs = case.inputs()
    outputs = reference(model, {value.name: inputs[value.name] for value in model.graph.input})
    return sum(node.op_type in FUSED_OPS for node in model.graph.node), outputs


def tessel(case: Case) -> Attempts:
    def attempt() -> Result:
        with tempfile.TemporaryDirectory() as scratch:
            program = compile_model(case.model, Path(scratch), *shape_flags(case.inputs()))
            return len(program.inspect()["attention"]), program.run(case.inputs())

    yield attempt


def onnxruntime(case: Case) -> Attempts:
    from onnxruntime.transformers import fusion_options, optimizer

    def attempt(family: str, fixed_shapes: bool, multi_head_op: bool, level: int) -> Result:
        heads, hidden = (case.facts().get(fact, 0) for fact in ("heads", "hidden"))  # 0 asks it to find them
        options = fusion_options.FusionOptions(family)
        options.use_multi_head_attention = multi_head_op
        fused = optimizer.optimize_model(load(case, fixed_shapes), family, heads, hidden, options, level)
        fused.topological_sort()
        return run_fused(case, fused.model)

    one_name_per_optimizer = {entry[0]: family for family, entry in reversed(optimizer.MODEL_TYPES.items())}
    every_pair_of_settings = [(False, False, 0), (True, True, 0), (False, True, 1), (True, False, 1)]
    for family, settings in itertools.product(sorted(one_name_per_optimizer.values()), every_pair_of_settings):
        yield partial(attempt, family, *settings)


def onnxscript(case: Case) -> Attempts:
    import onnx_ir
    from onnxscript.rewriter.ort_fusions import optimize_for_ort

    def attempt(fixed_shapes: bool) -> Result:
        fused, _ = optimize_for_ort(onnx_ir.from_proto(load(case, fixed_shapes)))
        return run_fused(case, onnx_ir.to_proto(fused))

    for fixed_shapes in (False, True):
        yield partial(attempt, fixed_shapes)


def openvino(case: Case) -> Attempts:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # without it, OpenVINO sends no usage events
    import openvino as ov
    from openvino._offline_transformations import apply_moc_transformations

    def attempt(fixed_shapes: bool) -> Result:
        core = ov.Core()
        model = core.read_model(io.BytesIO(load(case, fixed_shapes).SerializeToString()))
        apply_moc_transformations(model, cf=True)
        fused = sum(op.get_type_name() == "ScaledDotProductAttention" for op in model.get_ops())
        compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1})
        # Its CPU plugin also generates one kernel for some blocks that never become that op, and these count too.
        kernels = [op.get_rt_info()["originalLayersNames"].astype(str) for op in compiled.get_runtime_model().get_ops()]
        generated = sum("softmax" in layers and "matmul" in layers for layers in map(str.lower, kernels))
        return max(fused, generated), list(compiled(dict(case.inputs())).to_tuple())

    for fixed_shapes in (False, True):
        yield partial(attempt, fixed_shapes)


TOOLS = {tool.__name__: tool for tool in (tessel, onnxruntime, onnxscript, openvino)}


def best(case: Case, attempts: Attempts) -> tuple[int, str]:
    """The most blocks rightly fused, and a note on what went wrong if the tool could not do better."""
    limit = ERROR_LIMITS[case.expected()[0].dtype.name]
    right: list[int] = []
    wrong: list[int] = []
    for attempt in attempts:
        # A tool that gives up on a model, or writes one that does not load, has fused nothing in that attempt.
        with suppress(Exception), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            fused, outputs = attempt()
            (right if case.error(outputs) <= limit else wrong).append(fused)
        if case.facts()["attention_blocks"] in right:
            break
    most = max(right, default=0)
    if max(wrong, default=0) > most:
        return most, f" ({max(wrong)} with wrong outputs)"
    return most, "" if right else " (wrong outputs)" if wrong else " (fails)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--tools", nargs="+", choices=TOOLS, default=list(TOOLS))
    parser.add_argument("--only", default="*", help="a glob over the cases' names")
    args = parser.parse_args()
    logging.disable(logging.CRITICAL)

    print("| Model | Blocks |", " | ".join(args.tools), "|\n" + "|---" * (2 + len(args.tools)) + "|")
    totals: Counter[str] = Counter()
    for case in (case for folder in args.folders for case in find_cases(folder, args.only)):
        if blocks := case.facts()["attention_blocks"]:
            results = {tool: best(case, TOOLS[tool](case)) for tool in args.tools}
            totals.update({tool: fused for tool, (fused, _) in results.items()}, blocks=blocks)
            cells = " | ".join(f"{fused}{note}" for fused, note in results.values())
            print(f"| {case.folder.name} | {blocks} | {cells} |", flush=True)
    print("| All |", " | ".join(str(totals[column]) for column in ["blocks", *args.tools]), "|")


if __name__ == "__main__":
    main()
