"""`verify` reports what `run` gives, blames the node that is at fault, and ends with advice that works."""

import json
import re
import shlex

import numpy as np
import onnx
import pytest
from decoders import Decoder, whole_text_inputs
from graph_builder import GraphBuilder
from harness import MODELS, compile_model, reference, relative_error, tessel, write_tensors
from onnx import TensorProto
from small_models import parse

ENCODER = [MODELS / "encoder.onnx", "--dim=batch=2", "--dim=seq=32"]


def saved(model, folder, inputs):
    """The arguments that give `verify` the model and its inputs."""
    onnx.save(model, folder / "model.onnx")
    write_tensors(folder / "in", "input", inputs)
    return [folder / "model.onnx", "--inputs", folder / "in"]


def pins(folder, overrides):
    (folder / "pins.json").write_text(json.dumps(overrides))
    return ["--override", folder / "pins.json"]


def last_lines(done):
    """What the last stage that ran says of each subject."""
    lines = [re.fullmatch(r"(\w+) +(.*?): (.*)", line).groups() for line in done.stdout.splitlines()]
    return {subject: measure for stage, subject, measure in lines if stage == lines[-1][0]}


def error_in(text):
    return float(re.search(r"relative error ([^,]+),", text)[1])


def blamed(done):
    """The nodes of the op that departs first, and its error."""
    (note,) = [line for line in done.stderr.splitlines() if "the first node to depart" in line]
    return re.findall(r'"(.*?)"', note), error_in(note)


def blamed_node(done):
    return re.search(r'the first node to depart is "(.*?)"', done.stderr)[1]


def advised_flags(done, folder):
    advice = done.stderr.splitlines()[-1].removeprefix("  try this, which passes: ")
    _, _, overrides = advice.partition("--override FILE, where FILE holds ")
    return pins(folder, json.loads(overrides)) if overrides else shlex.split(advice)


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def in_sixteenths(x):
    """Values that bf16 holds exactly."""
    return np.round(16 * x) / 16


def test_each_output_has_the_error_that_run_gives_it_and_its_own_tolerance(tmp_path, rng):
    g = GraphBuilder()
    x = g.input("x", TensorProto.FLOAT, [32, 64])
    g.output("coarse", g.MatMul(x, normal(rng, 64, 64)), [32, 64])
    g.output("fine", g.MatMul(g.Tanh(x), normal(rng, 64, 32)), [32, 32])
    inputs = {"x": normal(rng, 32, 64)}
    flags = pins(tmp_path, {"/MatMul_0": {"weights": "bfp4"}})
    lines = last_lines(tessel("verify", *saved(g.model(), tmp_path, inputs), *flags))
    actual = compile_model(g.model(), tmp_path, *flags, target="n150").run(inputs)
    for name, tolerance, got, want in zip(
        ["coarse", "fine"], [0.5, 0.05], actual, reference(g.model(), inputs), strict=True
    ):
        line = lines[f'the output "{name}"']
        assert error_in(line) == pytest.approx(relative_error(got, want), rel=0.06)
        assert line.endswith(f"within {tolerance}")


def test_every_entry_is_checked_unless_one_is_chosen():
    flags = [MODELS / "encoder.onnx", "--dim=batch=1", "--dim=seq=8,16", "--target=cpu"]
    subjects = [f'the output "last_hidden_state" of "seq={length}"' for length in (8, 16)]
    assert list(last_lines(tessel("verify", *flags))) == subjects
    assert list(last_lines(tessel("verify", *flags, "--entry=seq=16"))) == subjects[1:]


@pytest.mark.parametrize("beside_scores", [False, True])
def test_a_few_wrong_whole_numbers_fail_whatever_the_tolerance(beside_scores, tmp_path, rng):
    g = GraphBuilder()
    scores = g.MatMul(g.input("x", TensorProto.FLOAT, [4096, 64]), normal(rng, 64, 32))
    classes = g.ArgMax(scores, axis=1)
    if beside_scores:
        numbers = g.Add(g.Cast(classes, to=TensorProto.FLOAT), 1000.0)
        g.output("y", g.Concat(scores, numbers, axis=1), [4096, 33])
    else:
        g.output("y", classes, [4096, 1], TensorProto.INT64)
    inputs = {"x": normal(rng, 4096, 64)}
    (actual,) = compile_model(g.model(), tmp_path, "--weights=bf16").run(inputs)
    (expected,) = reference(g.model(), inputs)
    wrong = np.sum(actual[:, -1] != expected[:, -1])
    assert 0 < wrong < 0.01 * 4096

    flags = [*saved(g.model(), tmp_path, inputs), "--target=cpu", "--tolerance=0.5"]
    done = tessel("verify", *flags, "--weights=bf16", status=1)
    line = last_lines(done)['the output "y"']
    assert line.endswith(f"{wrong} of 4096 whole numbers differ")
    if beside_scores:  # the large class numbers do not dilute the error of the scores
        assert error_in(line) == pytest.approx(relative_error(actual[:, :-1], expected[:, :-1]), rel=0.06)
    assert blamed_node(done) == "/ArgMax_1" and done.stderr.endswith("leaving out --weights\n")
    assert "0 of 4096 whole numbers differ" in tessel("verify", *flags).stdout


BESIDE_LARGE_VALUES = {
    "boxes": lambda g, y, rng: g.Concat(y, 600 * normal(rng, 64, 4), axis=1),
    "rows": lambda g, y, rng: g.Concat(y, 600 * normal(rng, 4, 64), axis=0),
    "masked column": lambda g, y, rng: g.Where(np.arange(64) > 0, y, -1e9),
    "added triangle": lambda g, y, rng: g.Add(y, np.triu(np.full((64, 64), -1e9, np.float32), 1)),
}


@pytest.mark.parametrize("case", BESIDE_LARGE_VALUES)
def test_large_values_do_not_hide_the_error_of_small_ones(case, tmp_path, rng):
    g = GraphBuilder()
    scores = g.MatMul(g.input("x", TensorProto.FLOAT, [64, 256]), normal(rng, 256, 64) / 16)
    g.output("y", BESIDE_LARGE_VALUES[case](g, scores, rng), ["rows", "columns"])
    inputs = {"x": normal(rng, 64, 256)}
    (actual,) = compile_model(g.model(), tmp_path, "--weights=bfp4", target="n150").run(inputs)
    (expected,) = reference(g.model(), inputs)
    assert relative_error(actual, expected) < 0.01
    actual, expected = actual[:64, :64], expected[:64, :64]

    flags = [*saved(g.model(), tmp_path, inputs), "--tolerance=0.01"]
    done = tessel("verify", *flags, "--weights=bfp4", status=1)
    line, small = last_lines(done)['the output "y"'], expected > -1e8
    assert error_in(line) == pytest.approx(relative_error(actual[small], expected[small]), rel=0.06)
    assert line.endswith(f"{small.sum()} values that are far smaller than the rest")
    assert blamed_node(done) == "/MatMul_0"
    tessel("verify", *flags)


def test_the_tail_of_a_softmax_is_not_held_to_its_own_size(tmp_path, rng):
    g = GraphBuilder()
    logits = g.MatMul(g.input("x", TensorProto.FLOAT, [1, 64]), normal(rng, 64, 128) / 2)
    g.output("y", g.Softmax(g.Add(logits, np.float32(40) * (np.arange(128) == 3))), [1, 128])
    done = tessel("verify", *saved(g.model(), tmp_path, {"x": normal(rng, 1, 64)}), "--tolerance=0.005")
    assert error_in(last_lines(done)['the output "y"']) < 0.005


def test_floats_that_are_whole_by_chance_may_be_rounded(tmp_path, rng):
    g = GraphBuilder()
    x = g.MatMul(g.input("x", TensorProto.FLOAT, [512, 64]), normal(rng, 64, 64))
    g.output("clipped", g.Clip(x, 0.0, 6.0), [512, 64])
    g.output("chosen", g.Where(g.Greater(x, 0.0), x, g.Cast(0, to=TensorProto.FLOAT)), [512, 64])
    done = tessel("verify", *saved(g.model(), tmp_path, {"x": normal(rng, 512, 64)}), "--target=cpu", "--weights=bf16")
    assert "whole" not in done.stdout and len(last_lines(done)) == 2


@pytest.mark.parametrize("victim", range(3))
def test_the_convolution_at_fault_is_named(victim, target, tmp_path, rng):
    """As many channels as rows and columns, so that no shape tells channels-last from channels-first."""
    g = GraphBuilder()
    x = g.input("x", TensorProto.FLOAT, [2, 16, 16, 16])
    for layer in range(3):
        weight = normal(rng, 16, 16, 3, 3)
        x = g.Relu(g.Conv(x, (weight if layer == victim else in_sixteenths(weight)) / 8, pads=[1] * 4))
    g.output("y", x, [2, 16, 16, 16])
    nodes = [f"/Conv_{2 * victim}", f"/Relu_{2 * victim + 1}"]
    if target == "cpu":
        flags, most = ["--weights=bf16", "--tolerance=1e-4"], 2**-8
    else:
        flags, most = [*pins(tmp_path, {nodes[0]: {"weights": "bfp4"}}), "--tolerance=0.03"], 2**-2
    inputs = {"x": normal(rng, 2, 16, 16, 16)}
    done = tessel("verify", *saved(g.model(), tmp_path, inputs), "--target", target, *flags, status=1)
    found, error = blamed(done)
    assert found == nodes and error < most


@pytest.mark.parametrize("generates", [False, True])
def test_the_layer_at_fault_is_named_behind_an_attention(generates, tmp_path):
    """Lowering splits heads, and moves the attention's scale into the weights of the queries."""
    model = Decoder("position_ids").model() if generates else onnx.load(ENCODER[0])
    onnx.save(model, tmp_path / "model.onnx")
    victim = [node.name for node in model.graph.node if node.op_type == "MatMul" and "layer.0" in node.name][5]
    flags = ["--kv-cache=64", "--tokens=5,6,7", "--max-new=4"] if generates else ENCODER[1:]
    flags = [*flags, *pins(tmp_path, {victim: {"weights": "bfp4"}}), "--tolerance=0.025"]
    found, error = blamed(tessel("verify", tmp_path / "model.onnx", *flags, status=1))
    assert found[0] == victim and error < 2**-2


def test_a_node_that_leads_only_to_another_output_is_not_blamed(tmp_path, rng):
    g = GraphBuilder()
    x = g.input("x", TensorProto.FLOAT, [32, 64])
    early, late = g.MatMul(g.Tanh(x), normal(rng, 64, 64)), g.MatMul(x, normal(rng, 64, 32))
    g.output("first", late, [32, 32])
    g.output("second", early, [32, 64])
    flags = [*saved(g.model(), tmp_path, {"x": normal(rng, 32, 64)}), "--weights=bfp4", "--tolerance=0.05"]
    done = tessel("verify", *flags, status=1)
    assert 'the output "first"' in done.stderr and blamed_node(done) == "/MatMul_2"


def test_made_up_inputs_are_named(tmp_path):
    model = parse("(float[4] a, float[4] b) => (float[4] y) { y = Add(a, b) }")
    flags = saved(model, tmp_path, {"a": np.ones(4, np.float32)})
    assert 'the values of "a", "b" are made up' in tessel("verify", flags[0]).stderr
    assert 'the values of "b" are made up' in tessel("verify", *flags).stderr
    np.save(tmp_path / "in/b.npy", np.ones(4, np.float32))
    assert tessel("verify", *flags).stderr == ""


@pytest.fixture
def decoder(tmp_path):
    onnx.save(Decoder("position_ids").model(), tmp_path / "decoder.onnx")
    return tmp_path / "decoder.onnx"


def test_agreement_ends_where_generate_leaves_onnx_runtimes_text(decoder, tmp_path):
    prompt, flags = list(range(1, 10)), ["--kv-cache=96", "--weights=bfp4"]
    tokens = f"--tokens={prompt}"
    program = compile_model(decoder, tmp_path, *flags, target="n150").path
    text = [int(word) for word in tessel("generate", program, tokens, "--max-new=48").stdout.split()]
    logits = reference(decoder, whole_text_inputs(onnx.load(decoder), prompt + text[:-1]))[0][0, len(prompt) - 1 :]
    steps = 1 + np.flatnonzero(logits.argmax(-1) != text)[0]

    done = tessel("verify", decoder, *flags, tokens, f"--max-new={steps}", "--agreement=1", status=1)
    assert last_lines(done)["the top token"] == f"agrees in {steps - 1} of {steps} steps, fewer than 100%"
    assert "made up" not in done.stderr


def test_weights_that_change_the_text_fail_although_the_logits_pass(decoder, tmp_path):
    flags = [decoder, "--kv-cache=96", "--tokens=1,2,3,4,5,6,7,8,9", "--max-new=48"]
    done = tessel("verify", *flags, "--weights=bfp4", status=1)
    assert "within 0.5" in last_lines(done)["the logits"]
    assert "fails the check of the top token" in done.stderr
    assert advised_flags(done, tmp_path) == ["--weights", "bfp8"]
    tessel("verify", *flags, "--weights=bfp8")
    tessel("verify", *flags, "--weights=bfp4", "--agreement=0.5")


def test_a_batch_counts_each_row_and_stops_with_the_cache(decoder):
    flags = [decoder, "--kv-cache=16", "--dim=batch=3", "--target=cpu"]
    done = tessel("verify", *flags, "--tokens=[[1,2],[3,4,5,6,7]]")
    assert last_lines(done)["the top token"].startswith(f"agrees in {2 * 12} of {2 * 12} steps")
    assert "the prompt is made up" in tessel("verify", *flags).stderr
    assert "the cache is full" in tessel("verify", *flags, "--tokens=1,2", "--max-new=16", status=1).stderr
    assert list(last_lines(tessel("verify", *flags, "--entry=decode"))) == ['the output "logits" of "decode"']


def test_flags_for_generating_are_refused_where_they_would_do_nothing(decoder):
    assert "need --kv-cache" in tessel("verify", *ENCODER, "--tokens=1", status=2).stderr
    assert "excludes" in tessel("verify", decoder, "--kv-cache=16", "--tokens=1", "--entry=decode", status=2).stderr


@pytest.mark.parametrize(
    ("narrow", "advice"),
    [(["--weights", "bfp4"], ["--weights", "bfp8"]), (["--fidelity", "lofi"], ["--fidelity", "hifi3"])],
)
def test_the_advice_takes_back_what_was_narrowed(narrow, advice, tmp_path):
    done = tessel("verify", *ENCODER, "--tolerance=0.02", *narrow, status=1)
    assert advised_flags(done, tmp_path) == advice
    tessel("verify", *ENCODER, "--tolerance=0.02", *advice)


@pytest.mark.parametrize(
    ("rounded", "layers", "advice"),
    [
        (in_sixteenths, 1, '{"/MatMul_0": {"dtype": "f32"}}'),
        (np.asarray, 1, '{"/MatMul_0": {"on": "host"}}'),
        (in_sixteenths, 2, "--activations f32"),
    ],
)
def test_the_advice_is_the_cheapest_way_to_more_precision(rounded, layers, advice, tmp_path, rng):
    """The card multiplies sixteenths exactly, and other weights never. No pin on one layer cures two."""
    g = GraphBuilder()
    inputs = {name: in_sixteenths(normal(rng, 32, 32)) for name in "ab"[:layers]}
    for name in inputs:
        x = g.input(name, TensorProto.FLOAT, [32, 32])
        g.output(f"{name}_out", g.MatMul(x, rounded(normal(rng, 32, 32))), [32, 32])
    done = tessel("verify", *saved(g.model(), tmp_path, inputs), "--tolerance=1e-5", status=1)
    assert done.stderr.endswith(advice + "\n")
    actual = compile_model(g.model(), tmp_path, *advised_flags(done, tmp_path), target="n150").run(inputs)
    assert max(map(relative_error, actual, reference(g.model(), inputs))) < 1e-5


def test_when_nothing_helps_the_advice_is_a_tolerance_that_covers_the_error():
    done = tessel("verify", *ENCODER, "--target=cpu", "--tolerance=0", status=1)
    flag, tolerance = done.stderr.split()[-2:]
    assert flag == "--tolerance" and "no other flag helps" in done.stderr
    assert 1 <= float(tolerance) / error_in(done.stderr) < 1.3


def test_a_finished_plan_is_not_passed_unchecked(tmp_path):
    tessel("compile", *ENCODER, "--stop-after=plan", "-o", tmp_path / "plan.ir")
    assert "nothing to compare" in tessel("verify", tmp_path / "plan.ir", status=1).stderr
