"""Small models on which TTNN's kernels compute something else, or fail to launch, unless the compiler takes care."""

from collections.abc import Callable

import numpy as np
from device_forms import Form, finish

TRAPS: dict[str, Callable] = {}
# Their size is the point, and computing them would take long.
LARGE_TRAPS: dict[str, Callable] = {}


def trap(function):
    TRAPS[function.__name__] = function


def large_trap(function):
    LARGE_TRAPS[function.__name__] = function


def build(name):
    """The model and its inputs."""
    g = Form()
    return finish(g, (TRAPS | LARGE_TRAPS)[name](g))


def attend(g, q, k, v, mask=None):
    scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), 0.3)
    return g.MatMul(g.Softmax(scores if mask is None else g.Add(scores, mask)), v)


def decode(g, heads, width, keys):
    return attend(g, g.floats(1, heads, 1, width), *(g.floats(1, 1, keys, width) for _ in range(2)))


@trap
def masks_over_few_keys(g):
    q, k, v = (g.floats(1, 2, 10, 32) for _ in range(3))
    masks = g.floats(1, 1, 1, 10), g.given(g.weight(1, 1, 10, 10)), g.weight(1, 1, 10, 10)
    return [attend(g, q, k, v, mask) for mask in masks]


@trap
def keys_with_infinite_padding(g):
    k = g.Log(g.Abs(g.floats(1, 2, 45, 32)))
    return [attend(g, g.floats(1, 2, 45, 32), k, k), k]


@trap
def window_on_both_sides(g):
    near = np.abs(np.subtract.outer(np.arange(70), np.arange(70))) <= 5
    return [attend(g, *(g.floats(1, 2, 70, 32) for _ in range(3)), np.where(near, 0, -np.inf).astype(np.float32))]


@trap
def batched_product_of_odd_depth(g):
    return [g.Relu(g.MatMul(g.Sigmoid(g.floats(64, 77, 77)), g.Exp(g.floats(64, 77, 64))))]


@trap
def softmax_of_a_quotient(g):
    return [g.Softmax(g.Div(g.Exp(g.floats(64, 10)), g.Sqrt(g.Abs(g.Add(g.floats(64, 10), 2.0)))))]


@trap
def softmax_beside_dropped_nans(g):
    signs = np.where(np.arange(32) < 10, 1, -1).astype(np.float32)
    return [g.Softmax(g.Slice(g.Log(g.Mul(g.Exp(g.floats(32, 32)), signs)), [0], [10], [1]))]


@trap
def pads_beside_a_reduction(g):
    x = g.floats(1, 4, 20)
    padded = [g.Pad(g.Reshape(x, [4, 20]), [0, 0, 0, 8], value) for value in (0.0, 1.0)]
    return [g.Add(y, g.Reshape(g.ReduceMax(x, [2]), [4, 1])) for y in padded]


@trap
def where_with_a_vector(g):
    return [g.Where(g.given(g.rng.random(200) < 0.5), g.floats(70, 200), g.floats(200))]


@trap
def convolutions_without_a_bias(g):
    depthwise = g.Conv(g.floats(1, 256, 128), g.weight(256, 1, 4), group=256, pads=[3, 0])
    return [depthwise, g.Conv(g.floats(24, 64, 17, 6), g.weight(64, 64, 3, 3), pads=[1] * 4)]


@trap
def average_without_its_pads(g):
    x = g.floats(2, 40, 27, 14)
    return [g.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=mode) for mode in (0, 1)]


@trap
def decoding_at_odd_sizes(g):
    return [decode(g, 8, 320, 256), decode(g, 4, 160, 70), decode(g, 96, 128, 96), decode(g, 12, 96, 64)]


@trap
def images_of_one_pixel(g):
    return [g.conv(g.floats(32, 64, 1, 1), 64, 64, 3, 3, pads=[1] * 4), g.conv(g.floats(40, 8, 3, 1), 8, 8, 3, 1)]


@trap
def spectrum_by_convolution(g):
    return [g.Conv(g.floats(1, 1, 640), g.weight(258, 1, 256), strides=[128])]


@trap
def grouped_pointwise_convolutions(g):
    x = g.floats(2, 24, 5, 7)
    return [g.conv(x, 36, 6, 1, 1, group=4), g.conv(x, 24, 1, 1, 1, group=24)]


@trap
def long_rows(g):
    x = g.floats(1, 100_003)
    cuts = g.Slice(x, [7], [100_003], [1]), g.Slice(x, [1], [100_003], [1], [3])
    return [
        *cuts,
        g.Pad(g.floats(200_001), [0, 2]),
        g.Pad(x, [0, 200, 0, 200], 1.0),
        g.Concat(x, x, axis=0),
        g.Expand(x, [3, 100_003]),
    ]


@trap
def long_windows_by_slices(g):
    x, window = g.floats(1, 3, 401), {"kernel_shape": [77], "strides": [5], "pads": [50, 3], "ceil_mode": 1}
    return [g.AveragePool(x, **window), g.MaxPool(x, dilations=[2], **window)]


@large_trap
def resnet_stem_at_batch_32(g):
    x = g.Relu(g.conv(g.given(np.zeros((32, 3, 224, 224), np.float32)), 64, 3, 7, 7, pads=[3] * 4, strides=[2, 2]))
    return [g.conv(g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), 64, 64, 1, 1)]


@large_trap
def depthwise_of_10240_channels(g):
    return [g.Conv(g.floats(1, 10240, 12), g.weight(10240, 1, 4), group=10240, pads=[3, 0])]


@large_trap
def pool_of_30_by_30(g):
    return [g.AveragePool(g.floats(1, 2048, 60, 60), kernel_shape=[30, 30], strides=[30, 30])]


@large_trap
def widely_dilated_convolution(g):
    return [g.conv(g.floats(1, 2048, 64, 64), 256, 2048, 3, 3, pads=[36] * 4, dilations=[36, 36])]


@large_trap
def very_large_windows(g):
    blur = g.conv(g.floats(1, 3, 512, 512), 3, 1, 51, 51, pads=[25] * 4, group=3)
    return [blur, g.AveragePool(g.floats(1, 1, 512, 512), kernel_shape=[151, 151], pads=[75] * 4)]


@large_trap
def pointwise_convolution_of_6144_groups(g):
    return [g.conv(g.floats(1, 6144, 4, 4), 12288, 1, 1, 1, group=6144)]


@large_trap
def long_convolution_of_wide_groups(g):
    return [g.conv(g.floats(8, 1280, 1499), 1280, 80, 128, group=16, pads=[64, 64])]


@large_trap
def frames_of_audio(g):
    return [g.AveragePool(g.floats(1, 1, 480_000), kernel_shape=[2048], strides=[1024])]


@large_trap
def millions_of_one_element_matrices(g):
    x = g.floats(1, 5_000_000, 1, 1)
    return [g.Relu(g.Reshape(attend(g, x, x, x), [5000, 1000]))]


@large_trap
def thirty_seconds_of_audio(g):
    x = g.floats(1, 480_000)
    return [g.Slice(x, [7], [480_000], [1]), g.Pad(x, [0, 200, 0, 200], mode="reflect"), g.Expand(x, [3, 480_000])]


@large_trap
def decoding_with_128_heads_of_576(g):
    return [decode(g, 128, 576, 256)]


@large_trap
def attention_with_heads_of_4096(g):
    return [attend(g, *(g.floats(1, 1, 64, 4096) for _ in range(3)))]
