"""Small models that bf16 or 32-bit integers would get wrong. Each yields its outputs."""

from collections.abc import Callable

import numpy as np
from device_forms import Form, finish
from onnx import TensorProto

TRAPS: dict[str, Callable] = {}
FLOAT, INT64 = TensorProto.FLOAT, TensorProto.INT64


def build(name):
    g = Form()
    return finish(g, TRAPS[name](g))


def trap(function):
    TRAPS[function.__name__] = function


def measured(g, offset, spread, *shape):
    return g.given(np.float32(offset + spread * g.rng.standard_normal(shape)))


def deep(g, rows, width):
    """The result of three layers."""
    x = g.floats(rows, 24)
    for columns in (24, 24, width):
        x = g.MatMul(g.Relu(x), np.ascontiguousarray(g.weight(columns, 24).T))
    return x


@trap
def class_numbers_beside_boxes(g):
    scores = g.given(np.eye(1203, dtype=np.float32)[[257, 365, 601, 1001, 1199]])
    boxes = g.MatMul(scores, g.weight(1203, 4))
    classes = g.Cast(g.ArgMax(scores, axis=1), to=FLOAT)
    yield g.Concat(boxes, classes, axis=1)
    yield g.Concat(boxes, g.given(np.float32([[601], [603], [605], [1001], [70001]])), axis=1)


@trap
def standardised_features(g):
    mean, spread = np.float32([2020, 37.77, -122.42, 101325]), np.float32([3, 0.03, 0.03, 300])
    x, weight = measured(g, mean, spread, 33, 4), g.weight(4, 9)
    yield g.MatMul(g.Div(g.Sub(x, mean), spread), weight)
    ones = np.ones(4, np.float32)
    yield g.MatMul(g.BatchNormalization(x, ones, 0 * ones, mean, spread**2, epsilon=1e-9), weight)
    yield g.MatMul(g.Sub(x, g.ReduceMean(x, [0])), weight / spread[:, None])


@trap
def a_scaler_folded_into_a_layer(g):
    weight = g.weight(5, 9)
    yield g.Gemm(measured(g, 500, 1, 33, 5), weight, -500 * weight.sum(0))


@trap
def norms_of_raw_series(g):
    x = measured(g, 1000, 1, 3, 5, 70)
    yield g.LayerNormalization(x, np.ones(70, np.float32), g.weight(70))
    yield g.InstanceNormalization(x, np.ones(5, np.float32), g.weight(5))
    yield g.Softmax(x)
    trend = g.AveragePool(x, kernel_shape=[5])
    yield g.Sub(g.Slice(x, [2], [68], [2]), trend)


@trap
def offsets_that_cancel_in_a_layer(g):
    yield g.MatMul(measured(g, 1000, 1, 33, 3), np.float32([[1, 0.3], [-1, 0.2], [0, -0.5]]))
    yield g.Conv(measured(g, 1000, 1, 2, 1, 70), np.float32([[[1, -1]]]))
    yield g.Relu(g.Conv(measured(g, 1000, 1, 1, 1, 19, 21), np.float32([[[[1, 0, -1], [2, 0, -2], [1, 0, -1]]]])))


@trap
def offsets_that_cancel_after_a_layer(g):
    weight = g.weight(5, 9)
    yield g.Sub(*(g.MatMul(measured(g, 1000, 1, 33, 5), weight) for _ in range(2)))
    y = g.MatMul(measured(g, 1000, 1, 33, 5), g.weight(5, 9))
    yield g.Sub(y, g.ReduceMean(y, [0]))
    a, b = (measured(g, 1000, 1, 33, 5) for _ in range(2))
    yield g.Add(g.MatMul(a, weight), g.Mul(g.MatMul(b, 1 * weight), -1.0))
    weight = abs(weight)
    yield g.Sub(g.Relu(g.MatMul(a, weight)), g.Relu(g.MatMul(b, weight)))
    yield g.Softmax(g.MatMul(a, weight / 2), axis=0)
    yield g.Conv(g.MatMul(measured(g, 1000, 1, 3, 2, 5), weight), np.float32([[[1, -1], [0, 0]]]))
    for shape in ((2, 3, 70), (2, 3, 19, 21)):
        y = g.conv(measured(g, 1000, 1, *shape), 5, 3, *[3] * (len(shape) - 2))
        yield g.InstanceNormalization(y, np.ones(5, np.float32), g.weight(5))


@trap
def norms_that_see_an_offset_of_the_image(g):
    def convolved(**attributes):
        return g.conv(
            measured(g, np.float32([1, 2, -1, 0]).reshape(4, 1, 1, 1), 1, 4, 3, 12, 12), 5, 3, 3, 3, **attributes
        )

    yield g.InstanceNormalization(convolved(strides=[2, 2], auto_pad="SAME_UPPER"), np.ones(5, np.float32), g.weight(5))
    yield from (g.Softmax(convolved(pads=[0, 0, 2, 2])), g.Softmax(convolved(), axis=0))
    yield g.LayerNormalization(g.Transpose(convolved(), perm=[1, 2, 3, 0]), np.ones(4, np.float32))


@trap
def distances_to_centroids(g):
    x, centroids = measured(g, 12, 0.2, 33, 5), 12 + 0.2 * g.weight(5, 9)
    lengths = g.ReduceSum(g.Mul(x, x), [1])
    yield g.Add(g.Add(lengths, g.Mul(g.MatMul(x, centroids), -2.0)), (centroids**2).sum(0))
    yield g.Add(g.Gemm(x, centroids, g.Mul(lengths, 0.0), alpha=-2.0), g.Add(lengths, (centroids**2).sum(0)))


@trap
def a_norm_of_a_series_and_an_embedding(g):
    embedded = g.Gather(g.weight(50, 70), g.given(g.rng.integers(50, size=(3, 5))))
    yield g.LayerNormalization(g.Add(measured(g, 1000, 1, 3, 5, 70), embedded), np.ones(70, np.float32))


@trap
def labels_through_layers(g):
    labels = g.given(np.float32(g.rng.integers(1000, 1009, size=(1, 2, 19, 21))))
    yield g.Reshape(g.MaxPool(labels, kernel_shape=[2, 2]), [-1, 5])
    chosen = g.Equal(g.given(g.rng.integers(9, size=(33, 1))), np.arange(9))
    yield g.MatMul(g.Cast(chosen, to=FLOAT), np.arange(1000, 1018, dtype=np.float32).reshape(9, 2))


@trap
def scores_that_make_up_for_a_fill(g):
    """Their bf16 products are exact, and far apart."""
    q, k = (g.given(np.float32(np.eye(64)[g.rng.permutation(64)[:45]][None, None] * size)) for size in (256, 128))
    v, later = g.floats(1, 1, 45, 64), np.triu(np.ones((45, 45), bool), 1)
    padding = g.given(np.arange(45) % 3 == 2)
    for queries in (q, g.Sub(g.Neg(q), 256.0)):
        scores = g.MatMul(queries, g.Transpose(k, perm=[0, 1, 3, 2]))
        yield g.MatMul(g.Softmax(g.Add(scores, np.float32(-1e4) * later)), v)
        yield from (g.MatMul(g.Softmax(g.Where(hidden, np.float32(-1e4), scores)), v) for hidden in (later, padding))


@trap
def a_select_beside_padding(g):
    """The first rows keep only keys that the padding masks."""
    q, k, v = (g.floats(1, 2, 45, 32) for _ in range(3))
    later, padding = g.given(np.triu(np.ones((45, 45), bool), 1)), g.given(np.float32(np.arange(45) < 9))
    scores = g.Where(later, np.float32(-1e4), g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])))
    yield g.MatMul(g.Softmax(g.Add(scores, g.Mul(padding, -1e5))), v)


@trap
def exact_zeros_after_a_scaled_activation(g):
    mask = g.Add(g.Mul(g.Clip(g.conv(g.Mul(g.floats(1, 8, 12, 12), 99.0), 1, 8, 1, 1), 0.0, 6.0), -0.5), 3.0)
    yield g.Sqrt(g.Conv(mask, np.full((4, 1, 1, 2), 0.3, np.float32)))


@trap
def a_forecast_with_its_offset_back(g):
    y = g.Add(g.Mul(deep(g, 33, 3), 0.5), np.float32([2020, 377, -1224]))
    yield y
    yield g.Add(deep(g, 33, 3), g.ReduceMean(measured(g, 1000, 1, 33, 3), [0]))


@trap
def measurements_beside_features(g):
    mean, variance = np.float32([2020, 37.77, 0, 0, 0]), np.float32([9, 9e-4, 1, 1, 1])
    x = g.Concat(measured(g, mean[:2], np.sqrt(variance[:2]), 33, 2), deep(g, 33, 3), axis=1)
    yield g.MatMul(g.BatchNormalization(x, np.ones(5, np.float32), 0 * mean, mean, variance), g.weight(5, 9))
    yield g.Add(measured(g, 1000, 1, 33, 3), deep(g, 33, 3))
    yield g.Add(deep(g, 33, 1), np.float32([-10500]))


@trap
def long_lists_of_labels(g):
    yield g.Gather(np.arange(70001, dtype=np.float32) + 1000, g.given(g.rng.integers(9, size=(33, 1))))


@trap
def wide_integers_in_comparisons(g):
    lengths = g.given(np.int64([[3], [1 << 40], [-(1 << 40)], [(1 << 32) + 5], [2000]]))
    yield from (g.node(op, np.arange(2001)[None], lengths) for op in ("Less", "Equal"))


@trap
def a_warp_by_a_flow(g):
    grid = np.float32(np.stack(np.meshgrid(np.linspace(-1, 1, 250), np.linspace(-1, 1, 21)), -1)[None])
    x = g.floats(1, 2, 21, 250)
    flow = x
    for scale in (1, 1, 1e-3):
        flow = g.Conv(g.Relu(flow), scale * g.weight(2, 2, 3, 3), pads=[1] * 4)
    yield g.GridSample(x, g.Add(g.Transpose(flow, perm=[0, 2, 3, 1]), grid))


@trap
def phases(g):
    yield g.Sin(g.MatMul(g.floats(65, 2), 63 * g.weight(2, 17)))
    yield g.Cos(g.Mul(deep(g, 33, 5), 200.0))
    yield g.Sin(g.Mul(g.conv(g.MaxPool(g.floats(2, 3, 11, 9), kernel_shape=[3, 3], pads=[1] * 4), 5, 3, 3, 3), 40.0))
    yield g.Sin(g.CumSum(g.Abs(deep(g, 3, 300)), 1))


@trap
def an_index_from_a_layer(g):
    place = g.Mul(g.Sigmoid(g.MatMul(g.floats(70, 5), g.weight(5, 3))), 999.0)
    yield g.Gather(g.weight(1000), g.Cast(place, to=INT64))
    yield g.Cast(g.MatMul(g.floats(70, 5), 9 * g.weight(5, 3)), to=INT64)


@trap
def logarithms_of_complements(g):
    x = g.given(np.float32([[0, 3, 6.5, 12, -9]]))
    yield g.Log(g.Sub(np.float32(1), g.Clip(g.Sigmoid(x), 1e-4, 1 - 1e-4)))
    logits = g.MatMul(x, np.eye(5, dtype=np.float32))
    yield g.Log(g.Sub(np.float32(1), g.Sigmoid(logits)))
    yield g.Log(g.Sub(np.float32(1), g.Softmax(logits)))
    yield g.Atanh(g.Clip(g.Tanh(logits), -0.9999, 0.9999))


@trap
def timestamps(g):
    yield g.Cast(g.Sub(g.given(1.7e9 + np.float64([5, 60, 3600])), np.full(3, 1.7e9)), to=FLOAT)
    yield g.Sub(g.given(1_700_000_000_000 + g.rng.integers(1000, size=(9, 1000))), 1_700_000_000_000)


@trap
def wide_integers(g):
    tokens = g.given(g.rng.integers(50000, size=(5, 2049)))
    yield g.Mod(g.Add(g.Mul(tokens, 50257), tokens), 10007)
    yield g.ReduceSum(g.Mul(tokens, tokens), [1])
    yield g.CumSum(g.Cast(g.given(g.rng.integers(1 << 30, size=(3, 3001), dtype=np.int32)), to=INT64), 1)
    yield g.Cast(g.Mul(g.given(np.float32(g.rng.integers(1 << 20, size=9001))), 65536.0), to=INT64)
    yield g.Cast(g.given(g.rng.integers(1 << 40, size=9001)), to=TensorProto.INT32)
