"""ONNX's node tests on the cpu target. All give the right answer, but for random ones and those with open shapes."""

import numpy as np
import pytest
from node_tests import node_tests

SHAPED_BY_DATA = ("test_image_decoder", "test_nonmaxsuppression", "test_unique")
RANDOM = ("test_bernoulli", "test_training_dropout")
PARTS = 8


def outputs_of(test, folder):
    program, sample = test.compile(folder)
    return program.run(sample.inputs)


def agrees(test, actual, expected):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape) or expected.dtype.kind in "biu":
        return actual.dtype == expected.dtype and np.array_equal(actual, expected)
    two_steps = {"bfloat16": 2**-6, "float16": 2**-9}.get(expected.dtype.name, 0)
    wide = actual.astype(np.float64), expected.astype(np.float64)
    return np.allclose(*wide, max(test.rtol, two_steps), max(test.atol, 1e-6), equal_nan=True)


@pytest.mark.long
@pytest.mark.parametrize("part", range(PARTS))
def test_node_tests(part, tmp_path):
    tests = [test for test in node_tests()[part::PARTS] if not test.name.startswith(SHAPED_BY_DATA + RANDOM)]
    wrong = [
        test.name
        for test in tests
        if not all(agrees(test, *pair) for pair in zip(outputs_of(test, tmp_path), test.expected, strict=True))
    ]
    assert tests and not wrong
