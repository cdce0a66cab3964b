"""The exported module as a user meets it."""

import ast
import json

import numpy as np
import onnx
import pytest
from exports import HERE, export, golden, on_mock_card, set_calls
from graph_builder import GraphBuilder
from harness import MODELS, compile_model, relative_error, tessel
from subjects import examples


@pytest.fixture
def encoder(tmp_path):
    """An export, with its inputs as files."""
    subject = next(examples())
    folder = subject.export(tmp_path)
    for index, value in enumerate(subject.inputs.values()):
        np.save(folder / f"input_{index}.npy", value)
    return folder


def test_a_described_device_is_the_built_in_one_and_others_are_refused(encoder, tmp_path):
    refused = on_mock_card("p100", encoder / "model.py", "--inputs", encoder)
    assert refused.returncode == 1
    assert "its arch is blackhole" in refused.stderr and "its grid is [11, 10]" in refused.stderr

    assert on_mock_card("p100", encoder / "model.py", "--describe-device", tmp_path / "card.json").returncode == 0
    devices = []
    for target in (tmp_path / "card.json", "p100"):
        folder = export(MODELS / "convnet.onnx", tmp_path / "convnet", "--dim=batch=1", "--target", target)
        devices.append(json.loads((folder / "plan.json").read_text())["device"])
    assert devices[0] | {"name": "p100"} == devices[1]


def test_too_little_l1_is_refused(encoder, tmp_path):
    (tmp_path / "large.json").write_text('{"base": "n150", "l1_bytes": 2097152}')
    folder = export(MODELS / "convnet.onnx", tmp_path / "large", "--dim=batch=1", "--target", tmp_path / "large.json")
    np.save(folder / "input_0.npy", np.zeros((1, 3, 32, 32), np.float32))
    assert "1393312 bytes of L1 free" in on_mock_card("n150", folder / "model.py", "--inputs", folder).stderr


def test_outputs_have_the_models_types_and_bad_indices_are_refused(encoder):
    done = on_mock_card("n150", encoder / "model.py", "--inputs", encoder, "--outputs", encoder / "out")
    assert done.returncode == 0, done.stderr
    output, [expected] = np.load(encoder / "out/output_0.npy"), next(examples()).expected()
    assert (output.dtype, output.shape) == (expected.dtype, expected.shape)

    np.save(encoder / "input_0.npy", np.full((2, 40), 100))
    done = on_mock_card("n150", encoder / "model.py", "--inputs", encoder)
    assert done.returncode == 1 and "100 is out of range" in done.stderr


def test_check_names_the_first_node_that_departs(encoder):
    tessel("run", encoder / "model.tsl", "--inputs", encoder, "--dump-tensors", encoder / "dump")
    command = HERE / "golden_run.py", encoder / "model.py", "--inputs", encoder, "--check", encoder / "dump"
    done = on_mock_card("n150", *command)
    assert done.returncode == 0 and "tensors agree" in done.stdout, done.stderr

    ops = json.loads((encoder / "plan.json").read_text())["entries"][0]["ops"]
    victims = [op for op in ops if op["op"] == "linear"][2:4]
    for op in victims:
        path = encoder / f"dump/{op['outputs'][0]['id']}.npy"
        np.save(path, 1.5 * np.load(path))
    done = on_mock_card("n150", *command)
    assert done.returncode == 1 and f'"{victims[0]["sources"][0]}"' in done.stderr


def test_names_stay_text(tmp_path):
    names = ['"""\nraise SystemExit(7)\n"""', "a\\", "x'\r#\0{0}\u2028\U0001f600", "inputs"]
    g = GraphBuilder()
    g.scope = names[0]
    x, y = (g.input(name, onnx.TensorProto.FLOAT, [2, 32]) for name in names[1::2])
    g.output(names[2], g.Add(g.MatMul(x, g.constant(np.eye(32, dtype=np.float32), names[0])), y), [2, 32])
    onnx.save(g.model(), tmp_path / "names.onnx")
    folder = export(tmp_path / "names.onnx", tmp_path / "names")
    literals = {
        node.value
        for node in ast.walk(ast.parse((folder / "model.py").read_text("ascii")))
        if isinstance(node, ast.Constant)
    }
    assert set(names[1:]) <= literals
    ones = np.ones((2, 32), np.float32)
    [[[output]]] = golden([set_calls(folder, [(None, {x: ones, y: ones})])])
    assert relative_error(output, 2 * ones) < 0.01


def test_a_cpu_program_is_refused(tmp_path):
    program = compile_model(MODELS / "convnet.onnx", tmp_path, "--dim=batch=1")
    assert "--target n150" in tessel("export", program.path, "--ttnn", tmp_path / "out", status=1).stderr
    assert not (tmp_path / "out").exists()
