"""A program with a cache gives the logits that ONNX Runtime gives for the whole text at once."""

import json

import numpy as np
import onnx
import pytest
from decoders import POSITIONS, Decoder, whole_text_inputs
from harness import MODELS, compile_model, reference, relative_error, tessel

SPELLINGS = ["position_ids", "", "cumsum", "learned position_ids", "learned", "window", "alibi"]
SPELLINGS += ["gqa", "attention", "static", "mild", "mild window"]


def build(traits, folder, *flags, capacity=96, chunk=32, target="cpu"):
    model = Decoder(*traits.split()).model()
    return model, compile_model(model, folder, "--kv-cache", capacity, "--prefill-chunk", chunk, *flags, target=target)


def check(model, program, prompts, count, tolerance=1e-4):
    file = program.path.with_suffix(".npy")
    flags = [f"--tokens={','.join(map(str, prompt))}" for prompt in prompts]
    lines = tessel("generate", program.path, *flags, "--max-new", count, "--logits", file).stdout.splitlines()
    logits = np.load(file)
    for row, (prompt, line) in enumerate(zip(prompts, lines, strict=True)):
        new = [int(word) for word in line.split()]
        assert new == logits[:, row].argmax(-1).tolist()
        expected = reference(model, whole_text_inputs(model, [*prompt, *new[:-1]]))[0][0, len(prompt) - 1 :]
        assert relative_error(logits[:, row], expected) < tolerance


@pytest.mark.parametrize("traits", SPELLINGS)
def test_spelling(traits, target, tmp_path, rng):
    model, program = build(traits, tmp_path, target=target)
    for length in (1, 7, 32, 75):
        check(model, program, [rng.integers(100, size=length).tolist()], 8, 1e-4 if target == "cpu" else 4e-2)


@pytest.mark.parametrize("traits", SPELLINGS)
def test_batch_of_unequal_prompts(traits, target, tmp_path, rng):
    model, program = build(traits, tmp_path, "--dim", "batch=3", target=target)
    prompts = [rng.integers(100, size=length).tolist() for length in (3, 70, 32)]
    check(model, program, prompts, 6, 1e-4 if target == "cpu" else 4e-2)


@pytest.mark.parametrize(("capacity", "chunk"), [(4, 128), (50, 16), (41, 7)])
def test_cache_fills_to_the_last_token(capacity, chunk, target, tmp_path, rng):
    model, program = build("position_ids", tmp_path, capacity=capacity, chunk=chunk, target=target)
    prompt = rng.integers(100, size=capacity - 1).tolist()
    check(model, program, [prompt], 2, 1e-4 if target == "cpu" else 4e-2)
    done = tessel("generate", program.path, "--tokens", ",".join(map(str, prompt)), "--max-new", 3, status=1)
    assert len(done.stdout.split()) == 2
    assert "the cache is full" in done.stderr


@pytest.mark.parametrize("traits", ["learned", "position_ids sliced_tables"])
def test_cache_ends_with_the_models_positions(traits, tmp_path, rng):
    model, program = build(traits, tmp_path, capacity=4096)
    check(model, program, [rng.integers(100, size=POSITIONS - 2).tolist()], 3)
    assert json.loads(tessel("inspect", program.path, "--json").stdout)["kv_cache"] == POSITIONS


def test_stop_token_and_bad_token(tmp_path):
    _, program = build("", tmp_path)
    free = tessel("generate", program.path, "--tokens", "[1, 2, 3]").stdout.split()
    stopped = tessel("generate", program.path, "--tokens", "1,2,3", "--stop", free[4]).stdout.split()
    assert stopped == free[: free.index(free[4]) + 1]
    assert "not in the vocabulary of 100" in tessel("generate", program.path, "--tokens", "100", status=1).stderr


@pytest.mark.parametrize(
    ("traits", "reason"),
    [
        ("bidirectional", "is not causal"),
        ("scaled_present", 'no output is "past.0.k" with the new tokens appended'),
        ("mixing", "mixes the tokens of a chunk"),
        ("reads_past", '"past.0.k" reaches the logits'),
        ("counts", "depends on the length of the whole text"),
        ("stretching", "otherwise than in a whole text"),
        ("restarting", "otherwise than in a whole text"),
    ],
)
def test_refusal(traits, reason, tmp_path):
    onnx.save(Decoder(*traits.split()).model(), tmp_path / "model.onnx")
    done = tessel("compile", tmp_path / "model.onnx", "--kv-cache", 64, "-o", tmp_path / "model.tsl", status=1)
    assert reason in done.stderr
    assert not (tmp_path / "model.tsl").exists()


def test_model_without_a_past(tmp_path):
    done = tessel("compile", MODELS / "decoder.onnx", "--kv-cache", 64, "-o", tmp_path / "model.tsl", status=1)
    assert "export it with a past" in done.stderr


def test_dumps_compile_on_to_the_same_bytes(target, tmp_path):
    _, program = build("gqa", tmp_path, "--dump-ir", tmp_path / "ir", target=target)
    for dump in sorted((tmp_path / "ir").glob("*.ir")):
        tessel("compile", dump, "-o", tmp_path / "again.tsl")
        assert (tmp_path / "again.tsl").read_bytes() == program.path.read_bytes(), dump.name
