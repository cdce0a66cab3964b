"""Writes docs/operators.md by asking the compiler: which ops it imports, and where a sample of each runs on an n150."""

from __future__ import annotations

import tempfile
import textwrap
from pathlib import Path

import onnx
from harness import ROOT, compile_model, tessel
from node_tests import NodeTest, node_tests
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema
from ort_samples import ORT_SAMPLES
from small_models import Sample

PAGE = ROOT / "docs" / "operators.md"
INTRODUCTION = """# Operators

`python tests/e2e/operator_page.py` generates this page by asking the compiler. Each op is imported with its meaning
in the model's opset, from 7 to 29, and runs on the `cpu` target. The groups say where one sample of the op runs when
compiled for an n150. Other dtypes, attributes and neighbours may differ: `--remarks` names each op that runs on the
host, and why. [importing.md](importing.md) lists the forms that are refused.
"""
DEVICE, PARTLY, HOST, NOWHERE, OTHER, UNSUPPORTED = GROUPS = (
    "On the device",
    "Partly on the device",
    "On the host",
    "Resolved at compile time, or only a view",
    "Imported, with no sample here",
    "Standard ops that are not supported",
)
TRANSFERS = {"to_device", "to_host", "move", "reshape"}


def full_name(domain: str, op_type: str) -> str:
    return f"{domain}.{op_type}".lstrip(".")


def support(folder: Path) -> dict[str, bool]:
    """Every standard op, and those of ONNX Runtime's that are imported."""
    standard = {(schema.domain, schema.name) for schema in onnx.defs.get_all_schemas()}
    ops = sorted(standard | {(schema.domain, schema.name) for schema in get_all_operator_schema()})
    nodes = [helper.make_node(name, [], [f"y{index}"], domain=domain) for index, (domain, name) in enumerate(ops)]
    graph = helper.make_graph(nodes, "all", [], [onnx.ValueInfoProto(name=node.output[0]) for node in nodes])
    onnx.save(helper.make_model(graph), folder / "all.onnx")
    report = dict(line.partition(": ")[::2] for line in tessel("inspect", folder / "all.onnx").stdout.splitlines())
    refused = report["unsupported ops"].split(", ")
    return {
        full_name(*op): full_name(*op) not in refused for op in ops if op in standard or full_name(*op) not in refused
    }


def group_of(sample: Sample, folder: Path) -> str:
    ops = compile_model(sample.model, folder, target="n150").inspect()["ops"]
    places = {op["on"] for op in ops if op["op"] not in TRANSFERS}
    return PARTLY if len(places) == 2 else DEVICE if "device" in places else HOST if places else NOWHERE


def groups(folder: Path) -> dict[str, str]:
    """The sample is the op's plainest test: with no empty tensor, of f32 if there is one, and with a short name."""

    def plainness(test: NodeTest) -> tuple[bool, bool, int]:
        tensors = [*test.inputs.values(), *test.expected]
        return any(x.size == 0 for x in tensors), all(x.dtype != "float32" for x in tensors), len(test.name)

    found = {}
    for op, supported in support(folder).items():
        tests = [test for test in node_tests() if test.op == op and len(test.model.graph.node) == 1]
        own = [sample for sample in ORT_SAMPLES if sample.op == op]
        if not supported or not tests + own:
            found[op] = OTHER if supported else UNSUPPORTED
        else:
            found[op] = group_of(own[0] if own else min(tests, key=plainness).compile(folder)[1], folder)
    return found


def page(folder: Path) -> str:
    found = groups(folder)
    text = INTRODUCTION
    for group in GROUPS:
        names = ", ".join(f"`{op}`" for op, own in found.items() if own == group)
        text += f"\n## {group}\n\n{textwrap.fill(names, 120)}\n"
    return text


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        PAGE.write_text(page(Path(name)))
