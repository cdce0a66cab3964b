"""`--override` pins what it names, the search plans around it, and what cannot be pinned is explained."""

import json

import numpy as np
import pytest
from graph_builder import GraphBuilder
from harness import compile_model, reference, relative_error, tessel
from onnx import TensorProto


@pytest.fixture
def model():
    rng, g = np.random.default_rng(0), GraphBuilder()
    x = g.input("x", TensorProto.FLOAT, [256, 128])
    for _ in range(2):
        x = g.MatMul(x, (rng.standard_normal((128, 128)) / 11).astype(np.float32))
        x = g.LayerNormalization(x, rng.uniform(0.5, 1.5, 128).astype(np.float32))
    g.output("y", x, [256, 128])
    model = g.model()
    for op_type in ("MatMul", "LayerNormalization"):
        for layer, node in enumerate(node for node in model.graph.node if node.op_type == op_type):
            node.name = f"/layer.{layer}/{op_type}"
    return model


def pinned(model, folder, overrides, *flags):
    (folder / "pins.json").write_text(json.dumps(overrides))
    return compile_model(model, folder, "--override", folder / "pins.json", *flags, target="n150")


def ops_named(program, name):
    return [op for op in program.inspect()["ops"] if op["op"] == name]


def test_pins_hold_and_change_no_result(model, tmp_path):
    overrides = {
        "/layer.?/MatMul": {"memory": {"kind": "height_sharded", "cores": 4}, "config": {"in0_block_w": 1}},
        "/layer.1/MatMul": {"config": {"in0_block_w": 2}},
        "*0/LayerNormalization": {"memory": {"buffer": "dram"}},
    }
    program = pinned(model, tmp_path, overrides)
    products = ops_named(program, "linear")
    assert [op["config"]["fields"]["in0_block_w"] for op in products] == [1, 2]
    assert all(op["outputs"][0]["memory"]["shard"] == [64, 128] for op in products)
    assert ops_named(program, "layer_norm")[0]["outputs"][0]["memory"]["buffer"] == "dram"
    inputs = {"x": np.random.default_rng(1).standard_normal((256, 128), np.float32)}
    assert relative_error(program.run(inputs)[0], reference(model, inputs)[0]) < 0.02


def test_what_inspect_reports_pins_the_same_plan(model, tmp_path):
    free = compile_model(model, tmp_path, target="n150").inspect()
    overrides = {
        op["sources"][0]: {"op": op["op"], "memory": op["outputs"][0]["memory"], "config": op.get("config", {})}
        for op in free["ops"]
        if op["op"] in ("linear", "layer_norm")
    }
    assert pinned(model, tmp_path, overrides).inspect()["estimate"]["latency_us"] == free["estimate"]["latency_us"]


@pytest.mark.parametrize("policy", ["search", "dram"])
def test_precision_is_pinned_for_one_layer(policy, model, tmp_path):
    overrides = {"/layer.1/MatMul": {"weights": "bfp4", "dtype": "bfp8", "fidelity": "lofi"}}
    program = pinned(model, tmp_path, overrides, "--layout-policy", policy)
    seen = [(op["outputs"][0]["dtype"], op["compute"]["fidelity"]) for op in ops_named(program, "linear")]
    assert seen == [("bf16", "hifi2"), ("bfp8", "lofi")]
    inputs = {"x": np.random.default_rng(1).standard_normal((256, 128), np.float32)}
    assert 0.05 < relative_error(program.run(inputs)[0], reference(model, inputs)[0]) < 0.3  # four bits show


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ({"/layer.2/*": {"fidelity": "lofi"}}, ['"/layer.2/*" matches no op']),
        ({"/layer.0/MatMul": {"config": {"in0_block_w": 3}}}, ["in0_block_w must divide K", '"in0_block_w": 4']),
        ({"*1/LayerNormalization": {"memory": {"kind": "height_sharded"}}}, ["never height shards", '"kind": "']),
        ({"/layer.0/MatMul": {"memory": {"grid": [9, 9]}}}, ["exceeds the device's", '"grid": [4, 8]']),
        ({"/layer.0/MatMul": {"config": {"block_w": 1}}}, ["no such field", "in0_block_w"]),
        ({"*0/LayerNormalization": {"weights": "bfp8"}}, ["only on a layer that has them"]),
        ({"/layer.0/MatMul": {"memory": {"buffer": "sram"}}}, ["pins.json", "one of dram, l1"]),
        ({"/layer.0/MatMul": {"layout": 1}}, ['no pin "layout"']),
        ([], ["must be a JSON object"]),
    ],
)
def test_a_bad_pin_is_explained(overrides, words, model, tmp_path):
    compile_model(model, tmp_path)
    (tmp_path / "pins.json").write_text(json.dumps(overrides))
    flags = ["--override", tmp_path / "pins.json", "-o", tmp_path / "out.tsl"]
    message = tessel("compile", tmp_path / "model.onnx", *flags, status=1).stderr
    assert all(word in message for word in words), message
    assert not (tmp_path / "out.tsl").exists()
