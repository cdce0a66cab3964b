"""ONNX's own node tests, as its Python package generates them."""

from __future__ import annotations

import functools
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from harness import Program, TesselError, compile_model
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from small_models import Sample


@dataclass(frozen=True)
class NodeTest(Sample):
    expected: list[np.ndarray]
    rtol: float
    atol: float

    def with_stored(self, names: list[str]) -> Sample:
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        model.graph.initializer.extend(numpy_helper.from_array(self.inputs[name], name) for name in names)
        return Sample(self.op, model, {name: x for name, x in self.inputs.items() if name not in names}, self.name)

    def variants(self) -> list[Sample]:
        """Itself; with its later lists and scalars as initializers, since those often decide a shape; with all so."""
        small = [name for name, x in list(self.inputs.items())[1:] if x.ndim <= 1 and x.size <= 16]
        return [self, self.with_stored(small), self.with_stored(list(self.inputs))]

    def compile(self, folder: Path, target: str = "cpu") -> tuple[Program, Sample]:
        """Compiles the first variant that needs no --bind."""
        *earlier, last = self.variants()
        for sample in earlier:
            try:
                return compile_model(sample.model, folder, target=target), sample
            except TesselError as error:
                if "--bind" not in str(error):
                    raise
        return compile_model(last.model, folder, target=target), last


def as_array(value: object) -> np.ndarray:
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


@functools.cache
def node_tests() -> list[NodeTest]:
    """Those whose inputs and outputs are all tensors of numbers. `op` is that of a test's last node."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = sorted(collect_testcases(), key=lambda case: case.name)
    tests = []
    for case in cases:
        assert case.model and case.data_sets
        graph, (inputs, outputs) = case.model.graph, case.data_sets[0]
        if any(
            port.type.tensor_type.elem_type in (0, onnx.TensorProto.STRING) for port in [*graph.input, *graph.output]
        ):
            continue
        op = f"{graph.node[-1].domain}.{graph.node[-1].op_type}".lstrip(".")
        named = {port.name: as_array(value) for port, value in zip(graph.input, inputs, strict=True)}
        tests.append(NodeTest(op, case.model, named, case.name, list(map(as_array, outputs)), case.rtol, case.atol))
    return tests
