"""Programs that a release wrote keep working. The files are never written again.

They hold the example encoder, for one sentence of the tokens 0 to 7. `expected.npy` is ONNX Runtime's output.
`n150-whole-tiles.tsl` is the same model for 32 tokens, and `n150-convnet.tsl` the example convnet, all in DRAM.
"""

import platform
from pathlib import Path

import numpy as np
import pytest
from harness import Program, relative_error, tessel

FOLDER = Path(__file__).with_name("version_1")
INPUTS = {"input_ids": np.arange(8)[None], "attention_mask": np.ones((1, 8), np.int64)}


def test_version_1(target):
    program = Program(FOLDER / f"{target}.tsl")
    assert len(program.inspect()["attention"]) == 2
    if target == "cpu" and platform.machine() != "x86_64":
        pytest.skip("its code is for AVX2")
    error = relative_error(program.run(INPUTS)[0], np.load(FOLDER / "expected.npy"))
    assert error < (1e-4 if target == "cpu" else 3e-2)


def test_export_refuses_a_program_that_would_attend_to_padding(tmp_path):
    refusal = tessel("export", FOLDER / "n150.tsl", "--ttnn", tmp_path / "out", status=1).stderr
    assert "tile padding" in refusal and "compile the model again" in refusal
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["n150-whole-tiles", "n150-convnet"])
def test_export_takes_a_sound_program(name, tmp_path):
    tessel("export", FOLDER / f"{name}.tsl", "--ttnn", tmp_path)
    assert (tmp_path / "model.py").exists()
