"""Small details of a model that a rewrite or a device's narrow types could lose."""

import numpy as np
import pytest
from harness import compile_model, reference, relative_error
from small_models import parse

RNG = np.random.default_rng(0)
TRAPS = {
    "a floor before a logarithm": (
        "(float[4] x) => (float[4] y) <float e = {1e-10}> { c = Clip(x, e) y = Log(c) }",
        np.array([0, -1, 1, 2], np.float32),
    ),
    "a floor under a norm": (
        "(float[2,2] x) => (float[2,2] y) <float e = {1e-12}, int64[1] a = {1}>"
        "{ n = ReduceL2(x, a) c = Max(n, e) y = Div(x, c) }",
        np.array([[0, 0], [3, 4]], np.float32),
    ),
    "labels beyond 32 bits": (
        "(float[2,2] x) => (int64[2,1] y) <int64[2] labels = {1099511627776, 7}>"
        "{ i = ArgMax<axis = 1>(x) y = Gather(labels, i) }",
        np.array([[1, 0], [0, 1]], np.float32),
    ),
    "a hash of ids": (
        "(int64[32,512] x) => (int64[32,512] y) <int64 p = {1000003}, int64 m = {4093}>{ h = Mul(x, p) y = Mod(h, m) }",
        RNG.integers(50000, size=(32, 512)),
    ),
    "the largest of close numbers": (
        "(float[8,1000] x) => (int64[8,1] y) { y = ArgMax<axis = 1>(x) }",
        RNG.random((8, 1000), np.float32),
    ),
}


@pytest.mark.parametrize("trap", TRAPS)
def test_trap(trap, target, tmp_path):
    text, x = TRAPS[trap]
    model = parse(text)
    (actual,), (expected,) = compile_model(model, tmp_path, target=target).run({"x": x}), reference(model, {"x": x})
    assert relative_error(actual, expected) <= (1e-2 if expected.dtype.kind == "f" else 0)
