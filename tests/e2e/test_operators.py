"""Single ops against ONNX Runtime: its own ops, older opsets, and what ONNX's node tests leave out."""

import math

import numpy as np
import pytest
from harness import TesselError, compile_model, reference, relative_error
from onnx.reference import ReferenceEvaluator
from ort_samples import ORT_SAMPLES, i32, ort, packed_attention
from small_models import codes, node, real, stored


def scales(*values):
    return stored(values, np.float32)


def recurrent(op, gates, *more, **attributes):
    parameters = real(2, 4 * gates, 3), real(2, 4 * gates, 4), real(2, 8 * gates)
    return node(
        op, real(5, 2, 3), *parameters, *more, outputs="y h", hidden_size=4, direction="bidirectional", **attributes
    )


def attention(*more, queries=3, **attributes):
    return node("Attention", real(2, 4, queries, 8), real(2, 2, 3, 8), real(2, 2, 3, 8), *more, **attributes)


OLDER_OPSETS = [
    node("Softmax", real(2, 3, 4), version=11),
    node("LogSoftmax", real(2, 3, 4), version=7, axis=1),
    node("Hardmax", real(2, 3, 4), version=11),
    node("Clip", real(8), version=9, min=-0.5),
    node("Slice", real(4, 5), version=9, starts=[1, -3], ends=[9, -1]),
    node("Pad", real(2, 3), version=10, pads=[1, 0, 0, 2], value=3.0),
    node("Split", real(2, 5), version=11, outputs="a b", axis=-1, split=[2, 3]),
    node("Squeeze", real(1, 3, 1), version=11, axes=[-1]),
    node("Unsqueeze", real(3), version=9, axes=[0, 2]),
    node("ReduceSum", real(2, 3), version=11, axes=[0], keepdims=0),
    node("ReduceMean", real(2, 3), version=17, axes=[-1]),
    node("TopK", real(2, 5), version=9, outputs="values indices", k=2),
    node("Upsample", real(1, 1, 3, 3), version=7, scales=[1.0, 1.0, 2.0, 1.5]),
    node("Upsample", real(1, 1, 3, 3), scales(1, 1, 2, 2), version=9, mode="linear"),
    node("Resize", real(1, 1, 5, 5), scales(1, 1, 0.6, 1.7), version=10),
    node("Resize", real(1, 1, 5, 5), scales(), scales(), stored([1, 1, 3, 8]), version=11, mode="linear"),
    node("Scatter", real(3, 3), np.array([[1, 0, 2]]), real(1, 3), version=9),
    node(
        "BatchNormalization", real(2, 3, 4), real(3, 4), real(3, 4), real(3, 4), real(3, 4) ** 2, version=7, spatial=0
    ),
    node("Dropout", real(4), version=7, ratio=0.5),
    node("RoiAlign", real(2, 2, 6, 6), real(3, 4) * 3 + 3, np.array([1, 0, 1]), version=10, sampling_ratio=2),
    node("GridSample", real(1, 2, 4, 4), real(1, 3, 3, 2), version=16, mode="bicubic", padding_mode="border"),
    node("DFT", real(2, 6, 3, 1), version=17),
    node("Affine", real(4), version=7, alpha=2.0, beta=1.0),
]

RARE_FORMS = [
    attention(real(3, 3) > -1, version=23, softcap=2.0),
    attention(real(2, 1, 3, 7), real(2, 2, 4, 8), real(2, 2, 4, 8), version=23, outputs="y k v", is_causal=1),
    attention(None, None, None, np.array([2, 3]), queries=1, version=24, is_causal=1),
    recurrent("LSTM", 4, np.array([5, 2], np.int32), clip=0.7),
    recurrent(
        "GRU", 3, activations=["HardSigmoid", "Softsign"] * 2, activation_alpha=[0.3, 0.1], activation_beta=[0.4, 0.6]
    ),
    recurrent("RNN", 1, activations=["LeakyRelu", "ScaledTanh"], activation_alpha=[0.3, 2.0], activation_beta=[0.4]),
    node("Det", np.concatenate([real(3, 5, 5), np.zeros((1, 5, 5), np.float32)])),
    node("MelWeightMatrix", stored(8), stored(64), stored(8000), stored(50, np.float32), stored(3900, np.float32)),
    node("MatMulInteger", codes(2, 1000), stored(codes(1000, 3)), stored(3, np.uint8)),
    node("ConvTranspose", real(1, 4, 3, 3), real(4, 1, 3, 4), group=2, strides=[2, 3], auto_pad="SAME_UPPER"),
    node("MaxPool", real(1, 2, 7, 7), outputs="y indices", kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1),
    node("AveragePool", real(1, 2, 8), kernel_shape=[3], strides=[2], ceil_mode=1, count_include_pad=1),
    node("Einsum", real(2, 3, 4), real(4, 5), real(5, 2), equation="bij,jk,kb->ib"),
    node("Einsum", real(2, 1), real(3, 2), equation="ij,jk->ik"),
    node("Einsum", real(2, 3), real(1, 2), equation="ij,jk->ik"),
    node("Einsum", real(2, 1, 6), real(2, 6, 1), equation="bjk,bjk->b"),
    node("Einsum", real(2, 1), real(1, 4), real(3, 4), equation="ij,jk,jk->i"),
    node("Einsum", real(2, 1), real(0, 2), equation="ij,jk"),
    node("MatMul", real(2, 0), real(0, 3)),
    node("Concat", real(2, 0), real(2, 3), axis=1),
    node("Slice", real(4), stored([3]), stored([-(2**63)]), stored([0]), stored([-2])),
]


@pytest.mark.parametrize("sample", ORT_SAMPLES + OLDER_OPSETS + RARE_FORMS, ids=lambda sample: sample.name)
def test_agrees_with_onnx_runtime(sample, tmp_path):
    outputs = compile_model(sample.model, tmp_path).run(sample.inputs)
    for actual, expected in zip(outputs, reference(sample.model, sample.inputs), strict=True):
        if sample.op.endswith("GroupQueryAttention") and actual.ndim == 4:
            # The rows of a cache beyond an entry's length are unspecified.
            valid = np.arange(actual.shape[2])[:, None] <= sample.inputs["x5"].reshape(-1, 1, 1, 1)
            actual, expected = actual * valid, np.where(valid, expected, 0)
        assert relative_error(actual, expected) <= 1e-5


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (node("Einsum", real(2, 3), real(3, 2), equation="jk,jk->"), "gives 'j' the sizes 2 and 3"),
        (node("Einsum", real(1, 3), equation="ii->i"), "gives 'i' the sizes 1 and 3"),
        (node("Einsum", real(2, 3), real(4, 3), equation="...i,...i"), "an axis of '...' the sizes 2 and 4"),
        (packed_attention(i32(1, 2, 3)), "must have 2, 4 or 8 entries for a batch of 2"),
    ],
)
def test_sizes_that_disagree_are_named(sample, message, tmp_path):
    with pytest.raises(TesselError, match=message):
        compile_model(sample.model, tmp_path)


@pytest.mark.parametrize(("dtype", "low"), [(np.uint8, 0), (np.int32, -255)])
@pytest.mark.parametrize(("mode", "antialias"), [("cubic", 1), ("linear", 1), ("linear", 0)])
@pytest.mark.parametrize("factors", [(1, 1, 2, 2), (1, 1, 0.5, 0.25), (1, 0.5, 2, 1)])
def test_resized_integers_are_rounded_and_saturated(dtype, low, mode, antialias, factors, rng, tmp_path):
    x = rng.choice([low, 255, 77], (2, 8, 12, 16)).astype(dtype)
    sample = node("Resize", x, None, scales(*factors), mode=mode, antialias=antialias)
    (actual,) = compile_model(sample.model, tmp_path).run(sample.inputs)
    np.testing.assert_array_equal(actual, reference(sample.model, sample.inputs)[0], strict=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_a_plain_cubic_resize_of_integers_saturates_once(dtype, rng, tmp_path):
    x = rng.choice([np.iinfo(dtype).min, np.iinfo(dtype).max], (1, 1, 8, 8)).astype(dtype)
    sample = node("Resize", x, None, scales(1, 1, 2, 2), mode="cubic")
    (actual,) = compile_model(sample.model, tmp_path).run(sample.inputs)
    np.testing.assert_array_equal(actual, ReferenceEvaluator(sample.model).run(None, sample.inputs)[0], strict=True)


def test_signed_bytes_are_resized_like_wider_integers(rng, tmp_path):
    x = rng.choice([-128, 127], (1, 2, 6, 1))
    narrow, wide = (
        node("Resize", x.astype(dtype), None, scales(1, 1, 2, 1), mode="cubic", antialias=1)
        for dtype in (np.int8, np.int32)
    )
    (actual,) = compile_model(narrow.model, tmp_path).run(narrow.inputs)
    np.testing.assert_array_equal(actual, np.clip(reference(wide.model, wide.inputs)[0], -128, 127))


def recurrence_from_ones(length, lengths):
    weights = real(1, 6, 3), real(1, 6, 2)
    ones = np.ones((1, 2, 2), np.float32)
    return node("GRU", real(length, 2, 3), *weights, None, lengths, ones, outputs="_ h", hidden_size=2)


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        (
            node("MaxPool", np.float32([[range(6)]]), kernel_shape=[3], strides=[2], auto_pad="VALID", ceil_mode=1),
            [2, 4],
        ),
        (node("Slice", real(4), stored([3]), stored([2**63 - 1]), stored([0]), stored([-1])), []),
        (recurrence_from_ones(3, i32(0, 0)), [1, 1, 1, 1]),
        (recurrence_from_ones(0, None), [1, 1, 1, 1]),
    ],
    ids=["valid pool", "backward slice", "lengths of 0", "no steps"],
)
def test_the_specification_wins_where_onnx_runtime_differs(sample, expected, tmp_path):
    assert compile_model(sample.model, tmp_path).run(sample.inputs)[0].ravel().tolist() == expected


GGUF_BLOCKS = {
    **{"q4_0": (32, 18), "q4_1": (32, 20), "q5_0": (32, 22), "q5_1": (32, 24), "q8_0": (32, 34), "q8_1": (32, 36)},
    **{"q2_k": (256, 84), "q3_k": (256, 110), "q4_k": (256, 144), "q5_k": (256, 176), "q6_k": (256, 210)},
    **{"q8_k": (256, 292), "iq4_nl": (32, 18), "iq4_xs": (256, 136), "tq2_0": (256, 66), "mxfp4": (32, 17)},
    **{"q1_0": (128, 18), "q2_0": (64, 18)},
}


@pytest.mark.parametrize("name", GGUF_BLOCKS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_gguf_blocks_decode_as_in_onnx(name, tmp_path):
    elements, size = GGUF_BLOCKS[name]
    sample = node(
        "DequantizePacked", stored(codes(6 * size)), version=29, format=f"gguf:{name}", shape=[3, 2 * elements]
    )
    (expected,) = ReferenceEvaluator(sample.model).run(None, {})
    np.testing.assert_allclose(compile_model(sample.model, tmp_path).run({})[0], expected, rtol=1e-6)


@pytest.mark.parametrize("ceil_mode", [0, 1])
def test_a_pool_that_the_device_lacks_counts_its_padding(ceil_mode, tmp_path):
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [2, 2, 1, 1], "ceil_mode": ceil_mode}
    sample = node("AveragePool", real(1, 2, 7, 7), count_include_pad=1, **window)
    (actual,) = compile_model(sample.model, tmp_path, target="n150").run(sample.inputs)
    assert relative_error(actual, reference(sample.model, sample.inputs)[0]) < 1e-2


def test_ops_that_onnx_runtime_has_only_for_gpus(tmp_path):
    x, bias, skip, scale = real(2, 3, 3, 8), real(8), real(2, 3, 3, 8), real(8)
    left, right = np.split(x + bias, 2, axis=-1)
    groups = x.reshape(2, 9, 2, 4)
    normal = (groups - groups.mean((1, 3), keepdims=True)) / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)
    powers = np.exp(x + bias)
    formulas = [
        (ort("BiasAdd", x, bias, skip), x + bias + skip),
        (ort("BiasSplitGelu", x, bias), left * right * (1 + np.vectorize(math.erf)(right / 2**0.5)) / 2),
        (ort("BiasSoftmax", x, bias, axis=3, is_inner_broadcast=0), powers / powers.sum(-1, keepdims=True)),
        (ort("GroupNorm", x, scale, bias, groups=2, activation=0), normal.reshape(x.shape) * scale + bias),
    ]
    for sample, expected in formulas:
        (actual,) = compile_model(sample.model, tmp_path).run(sample.inputs)
        assert relative_error(actual, expected.astype(np.float32)) < 1e-5, sample.op
