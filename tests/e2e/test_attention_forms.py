"""Generated attention graphs keep their results, and are fused exactly when they should be.

As a script, this checks a range of seeds and groups the failures by the parts that cause them.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import onnx
import pytest
from harness import MODELS, TesselError, compile_model, reference, relative_error, shape_flags, write_tensors

sys.path.append(str(MODELS))  # pytest does this itself
from attention_graphs import generate  # noqa: E402

SEEDS = range(int(os.environ.get("TESSEL_ATTENTION_GRAPHS", 300)))
DEVICE_SEEDS = SEEDS[::4]
BF16_TOLERANCE = 3e-2


def fault(graph, target):
    """What is wrong with Tessel's treatment of a graph, as a kind and its details, or None."""
    model, truth = graph.model(), graph.truth
    with tempfile.TemporaryDirectory() as folder:
        try:
            program = compile_model(model, Path(folder), *shape_flags(graph.inputs), target=target)
            outputs, blocks = program.run(graph.inputs), program.inspect()["attention"]
        except TesselError as failure:
            return "failed", str(failure)
    if target == "cpu" or truth.survives_bf16:
        pairs = zip(outputs, reference(model, graph.inputs), strict=True)
        error = max(relative_error(actual, expected) for actual, expected in pairs)
        if error > (truth.tolerance if target == "cpu" else BF16_TOLERANCE):
            return "wrong result", f"relative error {error:.2g}, {len(blocks)} fused"
    if truth.fusable is not None and len(blocks) != truth.fusable:
        return "wrongly fused" if blocks else "not fused", f"{len(blocks)} blocks"
    for block in blocks:
        for fact, expected in {"causal": truth.causal, "kv_heads": truth.kv_heads}.items():
            if expected is not None and block[fact] != expected:
                return f"wrong {fact}", f"{block[fact]}, expected {expected}"
    return None


@pytest.mark.parametrize(("target", "seed"), [("cpu", seed) for seed in SEEDS] + [("n150", s) for s in DEVICE_SEEDS])
def test_generated_graph(target, seed):
    graph = generate(seed)
    assert fault(graph, target) is None, graph.unusual


def simplest(seed, target, kind):
    """The graph of `seed`, with every part made plain that a fault of this kind does not need."""
    plain, tried = set(), set()
    graph = generate(seed)
    while part := next((part for part in graph.unusual if part not in tried), None):
        tried.add(part)
        simpler = generate(seed, plain | {part})
        if (found := fault(simpler, target)) and found[0] == kind:
            graph = simpler
            plain.add(part)
    return graph


def save(graph, folder):
    model = graph.model()
    names = [output.name for output in model.graph.output]
    write_tensors(folder, "input", graph.inputs)
    write_tensors(folder, "output", dict(zip(names, reference(model, graph.inputs), strict=True)))
    onnx.save(model, folder / "model.onnx")
    print(onnx.printer.to_text(model.graph).split("{\n", 1)[-1], graph.unusual, graph.truth, sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int, nargs="?", default=1)
    parser.add_argument("--target", default="cpu")
    parser.add_argument("--reduce", type=int, default=20, metavar="N", help="simplify the first N failing graphs")
    parser.add_argument("--save", type=Path, metavar="DIR", help="write the first seed's graph, reduced if it fails")
    args = parser.parse_args()

    groups = defaultdict(list)
    failed = 0
    for seed in range(args.first, args.first + args.count):
        graph = generate(seed)
        if found := fault(graph, args.target):
            failed += 1
            cause = f"not reduced, {graph.miss or 'no near miss'}"
            if failed <= args.reduce:
                graph = simplest(seed, args.target, found[0])
                cause = ", ".join(f"{part}={choice}" for part, choice in graph.unusual.items()) or "the plainest graph"
            groups[found[0], cause].append((seed, found[1]))
        if args.save and seed == args.first:
            save(graph, args.save)
    for (kind, cause), cases in sorted(groups.items(), key=lambda group: (group[0][0], -len(group[1]))):
        seeds = " ".join(str(seed) for seed, _ in cases[:4])
        print(f"{len(cases):4} {kind}: {cause} (seeds {seeds}): {cases[0][1].splitlines()[0][:160]}")
    print(f"{args.count - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
