"""Small models: from text, or of a single node with inputs to run it on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, parser

RNG = np.random.default_rng(0)


@dataclass(frozen=True)
class Stored:
    """An operand that is an initializer rather than an input."""

    value: np.ndarray


@dataclass(frozen=True)
class Sample:
    op: str
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    name: str


def parse(graph: str, opset: int = 21, functions: str = "") -> onnx.ModelProto:
    """A model from ONNX's text form. Local functions are in the domain `local`."""
    return parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]> main {graph} {functions}')


def real(*shape: int) -> np.ndarray:
    return RNG.standard_normal(shape).astype(np.float32)


def codes(*shape: int, dtype: type = np.uint8, below: int = 256) -> np.ndarray:
    return RNG.integers(below, size=shape).astype(dtype)


def stored(value: Any, dtype: type = np.int64) -> Stored:
    return Stored(value if isinstance(value, np.ndarray) else np.array(value, dtype))


def output(name: str) -> onnx.ValueInfoProto:
    """ONNX Runtime infers the type of every output but an attention's scores."""
    return (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        if name == "scores"
        else onnx.ValueInfoProto(name=name)
    )


def node(op: str, *operands: Any, outputs: str = "y", version: int = 21, **attributes: Any) -> Sample:
    """`op` may have a domain; `version` is the opset. An operand of None is absent, and so is an output named `_`."""
    domain, _, op_type = op.rpartition(".")
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    given = dict(zip(names, operands, strict=True))
    inputs = {name: x for name, x in given.items() if isinstance(x, np.ndarray)}
    results = [name.strip("_") for name in outputs.split()]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, domain=domain, **attributes)],
        op_type,
        [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for k, x in inputs.items()
        ],
        [output(name) for name in results if name],
        [numpy_helper.from_array(x.value, name) for name, x in given.items() if isinstance(x, Stored)],
    )
    opsets = [helper.make_opsetid("", version)] + [helper.make_opsetid(domain, 1)] * bool(domain)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    return Sample(op, model, inputs, "-".join([op_type, *attributes]))
