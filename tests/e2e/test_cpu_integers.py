"""On `cpu`, integers that no float holds stay exact, and an index out of range is an error."""

import numpy as np
import pytest
from harness import TesselError, compile_model
from small_models import codes, node, parse, real, stored

BIG = 2**60 + 1
# Neighbours that are one number as doubles, and enough of them for several tasks of a kernel.
X = BIG + np.random.default_rng(0).integers(-9, 9, (70, 130))
ODD = 2**24 + 1

EXACT = {
    "sum": (node("Add", X, stored(BIG)), X + BIG),
    "product": (node("Mul", X, stored(7)), X * 7),
    "quotient": (node("Div", X, stored(3)), X // 3),
    "remainder": (node("Mod", X, stored(10007)), X % 10007),
    "unsigned remainder": (node("Mod", np.uint64(X) * 15, stored(10007, np.uint64)), np.uint64(X) * 15 % 10007),
    "equal": (node("Equal", X, stored(BIG)), X == BIG),
    "less": (node("Less", X, X[0]), X[0] > X),
    "where": (node("Where", X % 2 == 0, X, stored(BIG)), np.where(X % 2 == 0, X, BIG)),
    "clip": (node("Clip", X, stored(BIG - 2), stored(BIG + 2)), np.clip(X, BIG - 2, BIG + 2)),
    "narrowing": (node("Cast", X, to=6), X.astype(np.int32)),
    "transpose": (node("Transpose", X), X.T),
    "padding": (node("Pad", X, stored([0, 1, 0, 0]), stored(BIG)), np.pad(X, [(0, 0), (1, 0)], constant_values=BIG)),
    "reduced sum": (node("ReduceSum", X[:7], stored([0]), keepdims=0), X[:7].sum(0)),
    "largest": (node("ReduceMax", X, stored([1]), keepdims=0), X.max(1)),
    "index of the largest": (node("ArgMax", X, axis=1, keepdims=0), X.argmax(1)),
    "top three": (node("TopK", X, stored([3]), outputs="y _"), -np.sort(-X)[:, :3]),
    "running sum": (node("CumSum", X[:7], stored(0)), X[:7].cumsum(0)),
    "matrix product": (node("MatMul", X >> 12, stored(X.T % 5)), (X >> 12) @ (X.T % 5)),
    "range": (node("Range", stored(BIG), stored(BIG + 5), stored(2)), np.array([BIG, BIG + 2, BIG + 4])),
    "long range": (node("Range", stored(BIG), stored(-BIG - 1), stored(-BIG)), np.array([BIG, 0, -BIG])),
    "power with a float exponent": (node("Pow", np.array([3]), stored(39, np.float32)), np.array([3**39])),
    "exponent wider than the base": (node("Pow", np.int32([0]), np.array([2**32])), np.int32([0])),
    "length": (node("ReduceL2", np.int32([3 * ODD, 4 * ODD])), np.int32([5 * ODD])),
    "shrink": (node("Shrink", np.int32([ODD + 2]), bias=2.0), np.int32([ODD])),
    "resize": (
        node("Resize", np.int32([[ODD, ODD]]), None, stored([1, 2], np.float32), mode="linear"),
        np.int32([[ODD] * 4]),
    ),
    "large window of bytes": (
        node("ConvInteger", *[np.full((1, 1, 19, 19), 255, np.uint8)] * 2),
        np.int32([[[[19 * 19 * 255 * 255]]]]),
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_integers_are_exact(name, tmp_path):
    sample, expected = EXACT[name]
    np.testing.assert_array_equal(compile_model(sample.model, tmp_path).run(sample.inputs)[0], expected, strict=True)


def test_a_hash_of_many_tokens_is_exact(rng, tmp_path):
    model = parse(
        "(int64[5,2048] a, int64[5,2048] b) => (int64[5,2048] y) <int64 words = {50257}, int64 buckets = {10007}>"
        "{ p = Mul(a, words) s = Add(p, b) y = Mod(s, buckets) }"
    )
    a, b = rng.integers(50257, size=(2, 5, 2048))
    np.testing.assert_array_equal(compile_model(model, tmp_path).run({"a": a, "b": b})[0], (a * 50257 + b) % 10007)


# Each takes an index into an axis of 4.
INDEXED = {
    "rows": lambda i: node("Gather", stored(real(4, 64)), i),
    "columns": lambda i: node("Gather", real(3, 4), i, axis=1),
    "elements": lambda i: node("GatherElements", real(4), i),
    "coordinates": lambda i: node("GatherND", real(4, 3), i),
    "scattered elements": lambda i: node("ScatterElements", real(4), i, real(1)),
    "scattered rows": lambda i: node("ScatterND", real(4, 3), i, real(3)),
    "labels": lambda i: node("NegativeLogLikelihoodLoss", real(1, 4), i),
    "features": lambda i: node("ai.onnx.ml.ArrayFeatureExtractor", real(2, 4), i),
    "images of regions": lambda i: node("RoiAlign", real(4, 1, 3, 3), real(1, 4), i, sampling_ratio=1),
    "quantised rows": lambda i: node(
        "com.microsoft.GatherBlockQuantized", stored(codes(4, 16)), i, stored(real(4, 2)), block_size=16
    ),
}


@pytest.mark.parametrize("name", INDEXED)
@pytest.mark.parametrize("index", [4, -5, 2**32 + 1])
@pytest.mark.parametrize("given", [np.array, stored])
def test_an_index_out_of_range_is_an_error(name, index, given, tmp_path):
    sample = INDEXED[name](given([index]))
    with pytest.raises(TesselError, match=f"status 1.*index {index} is out of range"):
        compile_model(sample.model, tmp_path).run(sample.inputs)


@pytest.mark.parametrize("table", ["float[10]", "float[10,64]"])
@pytest.mark.parametrize(("x", "index"), [(4, 16), (65536, 2**32), (1e30, 2**63 - 1)])
def test_so_is_a_computed_one(table, x, index, tmp_path):
    model = parse(f"(float[2] x, {table} t) => (float[] y) {{ a = Mul(x, x) i = Cast<to = 7>(a) y = Gather(t, i) }}")
    inputs = {"x": np.float32([1, x]), "t": real(10, 64) if "," in table else real(10)}
    with pytest.raises(TesselError, match=f"status 1.*index {index} is out of range"):
        compile_model(model, tmp_path).run(inputs)
