"""What TTNN lacks is spelled with what it has: the results hold, and the host does nothing in between."""

import numpy as np
import pytest
from device_forms import FORMS, build
from harness import compile_model, reference, relative_error

LAYERS = {"matmul", "linear", "conv", "conv_transpose", "layer_norm", "rms_norm", "softmax", "sdpa"}


@pytest.mark.parametrize("name", FORMS)
def test_form(name, tmp_path):
    model, inputs = build(name)
    program = compile_model(model, tmp_path, "--layout-policy=greedy", target="n150")
    for index, (actual, expected) in enumerate(zip(program.run(inputs), reference(model, inputs), strict=True)):
        assert relative_error(actual, expected) <= (0.02 if expected.dtype == np.float32 else 0), f"output {index}"
    ops = program.inspect()["ops"]
    on_device = [index for index, op in enumerate(ops) if op["on"] == "device"] or [0]
    assert [op["op"] for op in ops[on_device[0] : on_device[-1]] if op["on"] == "host"] == []
    assert not LAYERS & {op["op"] for op in ops if op["on"] == "host"}
