"""A mock card computes nothing, so the exported calls also run on the PyTorch references that TTNN ships."""

import numpy as np
import onnx
import pytest
from decoders import Decoder
from exports import export, golden, set_calls
from harness import relative_error
from subjects import CHUNKED_TEXT, attention, delicate, examples, logits_of_chunked_text, subjects


def check(chosen, folder, *flags, slack=1):
    folders = [set_calls(subject.export(folder, *flags), [(None, subject.inputs)]) for subject in chosen]
    for subject, [outputs] in zip(chosen, golden(folders), strict=True):
        for index, (actual, expected) in enumerate(zip(outputs, subject.expected(), strict=True)):
            limit = slack * subject.tolerance if expected.dtype.kind == "f" else 0
            assert relative_error(actual, expected) <= limit, f"{subject.name}, output {index}"


def test_outputs_match_onnx_runtime(tmp_path):
    check(subjects(), tmp_path, "--layout-policy=greedy")


def test_values_that_bf16_would_ruin(tmp_path):
    check(list(delicate()), tmp_path)


def test_layers_on_the_host(tmp_path):
    (pins := tmp_path / "pins.json").write_text('{"*": {"on": "host"}}')
    check(list(examples()), tmp_path, f"--override={pins}", slack=0.01)


def test_block_floats(tmp_path):
    check(list(examples()), tmp_path, "--weights=bfp8", "--activations=bfp8", slack=3)


@pytest.mark.long
def test_generated_attention(tmp_path):
    check(list(attention(300)), tmp_path)


@pytest.mark.parametrize("trace", [False, True])
def test_caches_carry_a_text_across_entries(trace, tmp_path):
    """Two chunks and two tokens give the logits of the whole text. Replaying a trace must change nothing."""
    models, folders = [Decoder(traits).model() for traits in ("position_ids", "window", "alibi")], []
    for index, model in enumerate(models):
        onnx.save(model, path := tmp_path / f"{index}.onnx")
        flags = "--kv-cache=90", "--prefill-chunk=32", "--dim=batch=2"
        folders.append(set_calls(export(path, tmp_path / str(index), *flags), CHUNKED_TEXT))
    for model, results in zip(models, golden(folders, trace), strict=True):
        for [logits], expected in zip(results, logits_of_chunked_text(model), strict=True):
            assert relative_error(logits.reshape(2, -1), expected) < 0.03


def test_loops_and_state_on_the_host(tmp_path):
    (tmp_path / "sums.ir").write_text("""
        state "total" : f32[3]
        func @main(%x "x": f32[3], %n "n": i64[]) -> ("y") {
          %old = load_state {name = "total", dtype = "f32", shape = [3]}
          %new = for %n, %old do (%i: i64[], %sum: f32[3]) {
            %step = cast %i {dtype = "f32"}
            %part = mul %x, %step
            %next = add %sum, %part
            return %next
          }
          store_state %new {name = "total"}
          %y = neg %new
          return %y
        }""")
    x = np.array([1, 2, 4], np.float32)
    calls = [("main", {"x": x, "n": np.array(count)}) for count in (4, 0, 3)]
    [results] = golden([set_calls(export(tmp_path / "sums.ir", tmp_path / "sums"), calls)])
    assert [y.tolist() for [y] in results] == [(-total * x).tolist() for total in (6, 6, 9)]
