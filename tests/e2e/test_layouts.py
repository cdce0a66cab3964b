"""However little L1 there is, a policy's plan passes the checker and changes no result."""

import itertools
import json

import numpy as np
import pytest
from graph_builder import GraphBuilder
from harness import MODELS, compile_model, reference, relative_error, tessel
from onnx import TensorProto


def random_model(rng):
    """A web of layers on tensors of a few widths, whose long-lived forks crowd L1."""
    g, rows = GraphBuilder(), int(rng.choice([40, 96, 256]))
    values = [(g.input("x", TensorProto.FLOAT, [2, rows, 64]), 64)]

    def weight(*shape):
        return (rng.standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32)

    for _ in range(30):
        x, width = values[rng.integers(len(values))] if rng.random() < 0.4 else values[-1]
        other = rng.choice([value for value, other_width in values if other_width == width]).item()
        match rng.integers(8):
            case 0 | 1:
                new_width = int(rng.choice([64, 96, 256]))
                x, width = g.Add(g.MatMul(x, weight(width, new_width)), weight(new_width)), new_width
            case 2:
                x = g.Mul(g.Add(x, other), 0.7)
            case 3:
                x = g.Tanh(x)
            case 4:
                x = g.LayerNormalization(g.Add(x, g.Mul(other, 0.5)), 1 + weight(width), weight(width))
            case 5:
                scores = g.Mul(g.MatMul(x, g.Transpose(other, perm=[0, 2, 1])), 1 / width)
                x = g.Add(x, g.MatMul(g.Sigmoid(scores), g.Mul(other, 1 / rows)))
            case 6:
                flat = g.Reshape(x, [2 * rows, width])
                x = g.Reshape(g.Add(g.Softmax(flat), flat), [2, rows, width])
            case 7:
                x = g.Slice(g.Concat(x, other, axis=2), [32], [32 + width], [2])
        values.append((x, width))
    for number, (x, width) in enumerate(values[-1:0:-6]):
        g.output(f"y{number}", x, [2, rows, width])
    return g.model(), {"x": rng.standard_normal((2, rows, 64), np.float32)}


def small_device(folder, grid, usable_bytes):
    description = {"base": "n150", "grid": grid, "l1_reserved_bytes": 0, "l1_bytes": int(usable_bytes)}
    (folder / "small.json").write_text(json.dumps(description))
    return str(folder / "small.json")


def has_rounded_means(op):
    """A sharded norm divides by its width and its cores in bf16, which holds only powers of two exactly."""
    if op.get("config", {}).get("kind") != "ShardedNorm":
        return False
    width = op["outputs"][0]["shape"][-1]
    return (width * -(-width // op["outputs"][0]["memory"]["shard"][1])).bit_count() > 1


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(6, 100))])
def test_random_graphs_fit_small_devices(seed, tmp_path):
    rng = np.random.default_rng(seed)
    model, inputs = random_model(rng)
    device = small_device(tmp_path, [[1, 2], [2, 2], [3, 2]][seed % 3], 1024 * rng.integers(320, 512))
    estimates, results, rounds_alike = {}, {}, []
    for policy in ("dram", "greedy", "search"):
        program = compile_model(model, tmp_path, f"--layout-policy={policy}", target=device)
        entry, results[policy] = program.inspect(), program.run(inputs)
        buffers = {x.get("memory", {}).get("buffer") for op in entry["ops"] for x in op["outputs"]}
        assert ("l1" in buffers) == (policy != "dram")
        assert entry["estimate"]["latency_us"] > entry["estimate"]["lower_bound_us"] > 0
        estimates[policy] = entry["estimate"]["latency_us"]
        rounds_alike.append(not any(map(has_rounded_means, entry["ops"])))
    assert estimates["search"] <= min(estimates["dram"], estimates["greedy"])
    for expected, *outputs in zip(reference(model, inputs), *results.values(), strict=True):
        assert all(np.array_equal(actual, outputs[0]) for actual in itertools.compress(outputs, rounds_alike))
        assert all(relative_error(actual, expected) < 0.05 for actual in outputs)


def test_an_op_that_cannot_fit_is_named(tmp_path):
    flags = ["--dim=batch=1", "--dim=seq=32", "--target", small_device(tmp_path, [2, 2], 16384)]
    message = tessel("compile", MODELS / "encoder.onnx", "-o", tmp_path / "out.tsl", *flags, status=1).stderr
    assert "even with all its tensors in DRAM" in message
    assert not (tmp_path / "out.tsl").exists()


def test_an_unknown_policy_lists_the_choices(tmp_path):
    flags = ["--dim=batch=1", "--dim=seq=32", "--layout-policy=best"]
    message = tessel("compile", MODELS / "encoder.onnx", "-o", tmp_path / "out.tsl", *flags, status=2).stderr
    assert "greedy" in message and "dram" in message


@pytest.mark.parametrize(("rows", "parts"), [("1", 2), ("1,64", 1)])
def test_a_wide_step_is_cut_unless_an_entry_shares_its_weight(rows, parts, tmp_path):
    rng, g, columns = np.random.default_rng(0), GraphBuilder(), 24608
    x = g.input("x", TensorProto.FLOAT, ["rows", 64])
    weight, bias = (rng.standard_normal(shape, np.float32) / 16 for shape in [(64, columns), columns])
    g.output("y", g.Tanh(g.Add(g.MatMul(x, weight), bias)), ["rows", columns])
    program = compile_model(g.model(), tmp_path, f"--dim=rows={rows}", target="n150")
    assert sum(op["op"] == "linear" for op in program.inspect()["ops"]) == parts
    assert program.path.stat().st_size < 1.5 * 2 * weight.size  # stored once
    inputs = {"x": rng.standard_normal((1, 64), np.float32)}
    assert relative_error(program.run(inputs)[0], reference(g.model(), inputs)[0]) < 0.01


def test_lofi_takes_the_devices_table_for_gelu(tmp_path):
    g, x = GraphBuilder(opset=20), np.linspace(-4, 4, 128, endpoint=False, dtype=np.float32).reshape(4, 32)
    g.output(
        "y",
        g.Gelu(g.MatMul(g.input("x", TensorProto.FLOAT, [4, 32]), np.eye(32, dtype=np.float32)[::-1].copy())),
        [4, 32],
    )
    [actual] = compile_model(g.model(), tmp_path, "--fidelity=lofi", target="n150").run({"x": x})
    assert 0.015 < np.abs(actual - reference(g.model(), {"x": x})[0]).max() < 0.035  # its worst is 0.023, at 0.25
