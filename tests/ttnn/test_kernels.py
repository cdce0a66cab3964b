"""TTNN's real kernels, in Tenstorrent's simulator and in memory full of NaN, compute what the models mean."""

import os

import onnx
import pytest
from decoders import Decoder
from exports import HERE, export, on_simulated_card, set_calls, simulate
from harness import Program, relative_error
from subjects import (
    CHUNKED_TEXT,
    attention,
    cases,
    delicate,
    examples,
    faults,
    forms,
    logits_of_chunked_text,
    random_graphs,
)


@pytest.fixture(params=["n150", "p150"])
def card(request):
    if not os.environ.get(variable := f"TTSIM_{request.param.upper()}"):
        pytest.skip(f"{variable} names no simulator")
    return request.param


def check(card, chosen, folder, *flags, slack=1, trace=False, times_imitation=None):
    folders = [
        set_calls(subject.export(folder, f"--target={card}", *flags), [(None, subject.inputs)]) for subject in chosen
    ]
    for subject, exported, [outputs] in zip(chosen, folders, simulate(card, folders, trace), strict=True):
        imitated = Program(exported / "model.tsl").run(subject.inputs)
        for index, expected in enumerate(subject.expected()):
            limit = slack * subject.tolerance if expected.dtype.kind == "f" else 0
            if times_imitation:
                limit = min(limit, times_imitation * relative_error(imitated[index], expected))
            assert relative_error(outputs[index], expected) <= limit, f"{subject.name}, output {index}"


def test_models_are_about_as_far_off_as_the_imitation_says(card, tmp_path):
    check(card, [*examples(), *cases()], tmp_path, times_imitation=1.5)


def test_bf16_sums_too(card, tmp_path):
    check(card, list(examples()), tmp_path, "--sums=bf16", slack=2, times_imitation=1.5)


@pytest.mark.parametrize("policy", ["greedy", "dram"])
def test_other_policies(card, policy, tmp_path):
    check(card, list(examples()), tmp_path, f"--layout-policy={policy}")


def test_f32_activations(card, tmp_path):
    check(card, list(examples()), tmp_path, "--activations=f32", slack=0.15, times_imitation=1.5)


def test_block_floats(card, tmp_path):
    check(card, list(examples()), tmp_path, "--weights=bfp8", "--activations=bfp8", slack=3)


@pytest.mark.parametrize("subjects", [faults, delicate, forms, attention, random_graphs])
def test_small_models(card, subjects, tmp_path):
    check(card, list(subjects()), tmp_path)


def test_a_trace(card, tmp_path):
    check(card, [next(examples())], tmp_path, trace=True)


@pytest.mark.parametrize("trace", [False, True])
def test_caches_carry_a_text_across_entries(card, trace, tmp_path):
    models, folders = [Decoder(traits).model() for traits in ("position_ids", "window", "alibi")], []
    for index, model in enumerate(models):
        onnx.save(model, path := tmp_path / f"{index}.onnx")
        flags = f"--target={card}", "--kv-cache=90", "--prefill-chunk=32", "--dim=batch=2"
        folders.append(set_calls(export(path, tmp_path / str(index), *flags), CHUNKED_TEXT))
    for model, results in zip(models, simulate(card, folders, trace), strict=True):
        for [logits], expected in zip(results, logits_of_chunked_text(model), strict=True):
            assert relative_error(logits.reshape(2, -1), expected) < 0.03


@pytest.mark.parametrize("draws", [140, pytest.param(1400, marks=pytest.mark.long)])
def test_drawn_calls_give_the_imitations_values_and_padding(card, draws):
    done = on_simulated_card(card, HERE / "differential.py", card, "--values", f"--draws={draws}")
    assert done.returncode == 0, done.stdout + done.stderr
