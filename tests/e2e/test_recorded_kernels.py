"""The imitation is held to what TTNN's kernels computed in the simulator. tests/ttnn/record_kernels.py records that."""

from pathlib import Path

import numpy as np
import pytest
from harness import Program, relative_error

FOLDER = Path(__file__).with_name("recorded")
NAMES = ["encoder", "decoder", "convnet", "deep_product", "attention", "decode_step"]


def gain(actual, expected):
    return np.vdot(actual, expected) / np.vdot(expected, expected) - 1


@pytest.mark.parametrize("sums", ["f32", "bf16"])
@pytest.mark.parametrize("name", NAMES)
def test_the_imitation_errs_as_the_kernels_did(name, sums):
    arrays = dict(np.load(FOLDER / f"{name}-{sums}.npz"))
    expected, computed = arrays.pop("onnx_runtime"), arrays.pop("kernels")
    [imitated] = Program(FOLDER / f"{name}-{sums}.tsl").run(arrays)
    assert relative_error(computed, expected) < 0.05
    assert 1 / 1.5 <= relative_error(imitated, expected) / relative_error(computed, expected) <= 1.5
    if name == "deep_product":  # one op, whose rounding has a direction
        assert gain(imitated, expected) == pytest.approx(gain(computed, expected), abs=1.5e-3)
