"""Writes ONNX graphs as expressions: `g.Relu(g.Add(x, 1.0))`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class GraphBuilder:
    """Values are their names. Any other operand becomes an initializer, f32 or int64 unless it is a NumPy value."""

    def __init__(self, opset: int = 18) -> None:
        self.opset = opset
        self.graph = onnx.GraphProto(name="main")
        self.scope = ""

    def __getattr__(self, op: str) -> Callable[..., Any]:
        return partial(self.node, op)

    def node(self, op: str, *operands: Any, results: int = 1, **attributes: Any) -> Any:
        inputs = [x if isinstance(x, str) else self.constant(x) for x in operands]
        name = f"{self.scope}/{op}_{len(self.graph.node)}"
        outputs = [f"{name}:{index}" for index in range(results)]
        self.graph.node.append(helper.make_node(op, inputs, outputs, name, **attributes))
        return outputs if results > 1 else outputs[0]

    def constant(self, value: Any, name: str = "") -> str:
        array = np.asarray(value)
        if array.dtype == np.float64 and not isinstance(value, np.ndarray):
            array = array.astype(np.float32)
        name = name or f"{self.scope}/constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def input(self, name: str, element: int, shape: Sequence[int | str]) -> str:
        self.graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, name: str, value: str, shape: Sequence[int | str], element: int = onnx.TensorProto.FLOAT) -> None:
        self.graph.node.append(helper.make_node("Identity", [value], [name], name))
        self.graph.output.append(helper.make_tensor_value_info(name, element, shape))

    def model(self) -> onnx.ModelProto:
        return helper.make_model(self.graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=8)
