"""A model with one set of inputs, ONNX Runtime's outputs and known facts, in ONNX's test layout."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import project_paths  # noqa: F401
from harness import Tensors, read_tensors, reference, relative_error, write_tensors
from onnx import TensorProto, helper

# The ops whose operands and result are bf16 in even the most careful bf16 program.
ROUNDING_OPS = {"MatMul", "Gemm", "Einsum", "Conv", "LayerNormalization"}


@dataclass(frozen=True)
class Case:
    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def data(self) -> Path:
        return self.folder / "test_data_set_0"

    def exists(self) -> bool:
        return (self.folder / "case.json").exists()

    def facts(self) -> dict[str, Any]:
        return json.loads((self.folder / "case.json").read_text())

    def inputs(self) -> Tensors:
        return dict(zip(self.facts()["input_shapes"], read_tensors(self.data, "input"), strict=True))

    def expected(self) -> list[np.ndarray]:
        return read_tensors(self.data, "output")

    def error(self, outputs: list[np.ndarray]) -> float:
        return max(map(relative_error, outputs, self.expected()))

    def record(self, inputs: Tensors, blocks: int, causal_blocks: int, **more_facts: int) -> None:
        """Completes a folder that holds only the model."""
        model = onnx.load(self.model)
        names = [output.name for output in model.graph.output]
        write_tensors(self.data, "input", inputs)
        write_tensors(self.data, "output", dict(zip(names, reference(self.model, inputs), strict=True)))
        facts = {
            "input_shapes": {name: value.shape for name, value in inputs.items()},
            "attention_blocks": blocks,
            "causal_blocks": causal_blocks,
            "decode": "input_ids" in inputs and inputs["input_ids"].shape[1] == 1,
            **more_facts,
        }
        facts["bf16_error"] = float(f"{self.error(reference(round_to_bf16(model), inputs)):.2g}")
        (self.folder / "case.json").write_text(json.dumps(facts, indent=2) + "\n")


def find_cases(folder: Path, pattern: str = "*") -> list[Case]:
    return [Case(path.parent) for path in sorted(folder.glob(f"{pattern}/case.json"))]


def round_to_bf16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Rounds products, norms and the sums of their results, perhaps in place. Rotary angles and masks stay exact."""
    if any(opset.version < 13 for opset in model.opset_import if not opset.domain):  # bf16 came with opset 13
        model = onnx.version_converter.convert_version(model, 13)
    nodes: list[onnx.NodeProto] = []

    def rounded(value: str, result: str = "") -> str:
        narrow = f"bf16.{len(nodes)}"
        nodes.append(helper.make_node("Cast", [value], [narrow], to=TensorProto.BFLOAT16))
        nodes.append(helper.make_node("Cast", [narrow], [result or f"{narrow}.wide"], to=TensorProto.FLOAT))
        return nodes[-1].output[0]

    angles: set[str] = set()
    for node in reversed(model.graph.node):
        if node.op_type in ("Sin", "Cos") or angles.intersection(node.output):
            angles.update(node.input if node.op_type != "Shape" else [])
    scores = {node.input[0] for node in model.graph.node if node.op_type == "Softmax"}
    activations: set[str] = set()
    for node in model.graph.node:
        result = node.output[0]
        adds_activations = node.op_type == "Add" and result not in scores and activations.intersection(node.input)
        if not (node.op_type in ROUNDING_OPS or adds_activations) or result in angles:
            nodes.append(node)
            continue
        activations.add(result)
        node.input[:] = [name and rounded(name) for name in node.input]
        node.output[0] = f"{result}.exact"
        nodes.append(node)
        rounded(node.output[0], result)
    model.graph.ClearField("node")
    model.graph.node.extend(nodes)
    return model
