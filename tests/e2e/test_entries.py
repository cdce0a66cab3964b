"""One program for several sizes."""

import numpy as np
import pytest
from harness import MODELS, TesselError, compile_model, reference, relative_error

MODEL = MODELS / "encoder.onnx"


def sentence(rng, length):
    return {"input_ids": rng.integers(100, size=(1, length)), "attention_mask": np.ones((1, length), np.int64)}


def test_run_picks_the_entry_by_shape(target, tmp_path, rng):
    program = compile_model(MODEL, tmp_path, "--dim", "batch=1", "--dim", "seq=5,64", target=target)
    for length in (64, 5):
        inputs = sentence(rng, length)
        error = relative_error(program.run(inputs)[0], reference(MODEL, inputs)[0])
        assert error < (1e-4 if target == "cpu" else 3e-2)
    with pytest.raises(TesselError, match=r'(?s)no entry takes.*"seq=5" takes.*"seq=64" takes'):
        program.run(sentence(rng, 6))
    with pytest.raises(TesselError, match=r"must be i64\[1,5\]"):
        program.run(sentence(rng, 64), "--entry", "seq=5")
