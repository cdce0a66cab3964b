"""ONNX Runtime's own ops, in the forms that its optimiser, quantiser and model builder write."""

from typing import Any

import numpy as np
from small_models import Sample, codes, node, real, stored


def ort(op: str, *operands: Any, **more: Any) -> Sample:
    return node(f"com.microsoft.{op}", *operands, **more)


def i32(*values: Any) -> np.ndarray:
    return np.array(values, np.int32)


def weight(*shape: int) -> Any:
    return stored(real(*shape) / 3)


def quantization(scale: float = 0.02, zero: int = 120) -> list[Any]:
    return [stored(scale, np.float32), stored(zero, np.uint8)]


def quantized(*shape: int) -> list[Any]:
    return [codes(*shape), *quantization()]


def packed_attention(*more: Any, **attributes: Any) -> Sample:
    return ort("Attention", real(2, 5, 16), weight(16, 48), weight(48), *more, num_heads=2, **attributes)


def multi_head(*more: Any, keys: int = 5, **attributes: Any) -> Sample:
    qkv = real(2, 5, 16), real(2, keys, 16), real(2, keys, 16)
    return ort("MultiHeadAttention", *qkv, *more, num_heads=2, **attributes)


def grouped(new: int, past: int, lengths: list[int], *more: Any, packed: bool = False, **attributes: Any) -> Sample:
    """`lengths` count the new tokens too, and the longest fills the present cache."""
    batch = len(lengths)
    qkv = [real(batch, new, 128), None, None] if packed else [real(batch, new, width) for width in (64, 32, 32)]
    caches = [real(batch, 2, past, 16) for _ in "kv"]
    sizes = i32(*lengths) - 1, stored(max(lengths), np.int32)
    return ort(
        "GroupQueryAttention", *qkv, *caches, *sizes, *more, outputs="y k v", num_heads=4, kv_num_heads=2, **attributes
    )


def tables(pairs: int = 8) -> list[Any]:
    angles = real(32, pairs)
    return [stored(np.cos(angles)), stored(np.sin(angles))]


def n_bits(bits: int, zeros: Any = None, bias: Any = None) -> Sample:
    weights = stored(codes(8, 3, 2 * bits)), weight(24)
    return ort("MatMulNBits", real(2, 40), *weights, zeros, None, bias, K=40, N=8, bits=bits, block_size=16)


PADDING = i32([1, 1, 1, 0, 0], [0, 1, 1, 1, 1])

ATTENTION = [
    packed_attention(),
    packed_attention(i32(3, 5)),
    packed_attention(i32(4, 5, 1, 2)),
    packed_attention(i32(3, 5, 0, 5, 10, 0, 5, 10)),
    packed_attention(PADDING, mask_filter_value=-1.5),
    packed_attention(codes(2, 5, 5, dtype=np.int32, below=2), scale=0.5),
    packed_attention(None, None, real(1, 2, 5, 5)),
    packed_attention(i32(3, 5), unidirectional=1),
    packed_attention(None, real(2, 2, 2, 3, 8), outputs="y present", unidirectional=1),
    packed_attention(qkv_hidden_sizes=[12, 12, 24]),
    multi_head(keys=7),
    multi_head(weight(48), PADDING, real(2, 1, 5, 5), scale=0.2),
    multi_head(None, i32(3, 5), unidirectional=1),
    multi_head(None, i32(3, 7, 0, 5, 10, 0, 7, 14), keys=7),
    multi_head(None, None, None, real(2, 2, 3, 8), real(2, 2, 3, 8), outputs="y k v", unidirectional=1),
    multi_head(None, None, real(2, 2, 5, 5), outputs="y k v scores"),
    ort("MultiHeadAttention", real(2, 5, 16), real(2, 2, 7, 8), real(2, 2, 7, 8), num_heads=2),
    grouped(5, 0, [5, 5]),
    grouped(5, 0, [5, 5], *tables(), packed=True, do_rotary=1),
    grouped(1, 6, [7, 7], *tables(), do_rotary=1, rotary_interleaved=1),
    grouped(1, 6, [7, 4], *tables(), do_rotary=1, softcap=2.0),
    grouped(1, 6, [7, 4], *tables(), np.array([[9], [2]]), do_rotary=1, scale=0.1),
    grouped(3, 6, [9], *tables(), do_rotary=1, local_window_size=4),
    grouped(1, 12, [7, 4], smooth_softmax=1),
    grouped(3, 6, [9], None, None, None, real(1, 4, 3, 9), weight(4)),
    grouped(3, 6, [9], causal=0),
    ort(
        "QAttention",
        codes(2, 5, 16),
        stored(codes(16, 48)),
        weight(48),
        quantization()[0],
        quantization(0.002)[0],
        i32(3, 5),
        quantization()[1],
        quantization()[1],
        num_heads=2,
    ),
    ort("RotaryEmbedding", real(2, 5, 32), codes(2, 5, dtype=np.int64, below=32), *tables()),
    ort("RotaryEmbedding", real(2, 2, 5, 16), np.array([3]), *tables(), interleaved=1),
    ort("RotaryEmbedding", real(2, 5, 32), np.array([3]), *tables(4), num_heads=2, rotary_embedding_dim=8),
]

LAYERS = [
    ort("Gelu", real(2, 8)),
    ort("BiasGelu", real(2, 8), weight(8)),
    ort("FastGelu", real(2, 8), weight(8)),
    ort("QuickGelu", real(2, 8)),
    ort("FusedMatMul", real(2, 4, 3), real(2, 5, 4), alpha=0.5, transA=1, transB=1),
    ort("FusedGemm", real(3, 4), weight(4, 5), weight(5), activation="LeakyRelu", activation_alpha=0.3),
    ort("FusedConv", real(1, 2, 5, 5), weight(3, 2, 3, 3), weight(3), real(1, 3, 3, 3), activation="Relu"),
    ort("FusedConv", real(1, 2, 5, 5), weight(3, 2, 3, 3), activation="Clip", activation_params=[-0.5, 1.0]),
    ort("SkipLayerNormalization", real(2, 3, 8), real(1, 3, 8), *map(weight, [8] * 3), outputs="y _ _ sum"),
    ort("SkipSimplifiedLayerNormalization", real(2, 3, 8), real(2, 3, 8), weight(8), weight(8), outputs="y _ _ sum"),
    node("SimplifiedLayerNormalization", real(2, 3, 8), weight(8), epsilon=0.1),
    ort(
        "EmbedLayerNormalization",
        codes(2, 5, dtype=np.int32, below=9),
        PADDING,
        weight(9, 8),
        weight(7, 8),
        weight(2, 8),
        weight(8),
        weight(8),
        np.sort(PADDING)[:, ::-1],
        outputs="y lengths sum",
    ),
]

QUANTIZED = [
    n_bits(4),
    n_bits(4, stored(codes(8, 2)), weight(8)),
    n_bits(4, weight(24)),
    n_bits(8, stored(codes(8, 3))),
    n_bits(2),
    ort("GatherBlockQuantized", stored(codes(6, 16)), np.array([[5, 0]]), weight(6, 2), block_size=16),
    ort("DynamicQuantizeMatMul", real(3, 8), stored(codes(8, 4)), *quantization(), weight(4)),
    ort("MatMulIntegerToFloat", codes(3, 8), stored(codes(8, 4)), quantization()[0], weight(4), quantization()[1]),
    ort("QuantizeLinear", real(3, 8), *quantization()),
    ort("DequantizeLinear", *quantized(3, 8)),
    ort("QGemm", *quantized(3, 8), stored(codes(4, 8)), *quantization(), stored(i32(1, 2, 3, 4)), transB=1),
    ort("QLinearAdd", *quantized(3, 8), *quantized(8), *quantization(0.037)),
    ort("QLinearMul", *quantized(3, 8), *quantized(8), *quantization(0.037)),
    ort("QLinearSigmoid", *quantized(3, 8), *quantization(0.004, 0)),
    ort("QLinearLeakyRelu", *quantized(3, 8), *quantization(0.037), alpha=0.2),
    ort("QLinearSoftmax", *quantized(3, 8), *quantization(1 / 256, 0), axis=-1, opset=13),
    ort("QLinearConcat", *quantization(0.037), *quantized(3, 8), *quantized(2, 8), axis=0),
    ort("QLinearWhere", real(3, 8) > 0, *quantized(3, 8), *quantized(3, 8), *quantization(0.037)),
    ort("QLinearAveragePool", *quantized(1, 2, 6, 6), *quantization(0.037), kernel_shape=[3, 3]),
    ort("QLinearGlobalAveragePool", *quantized(1, 3, 3, 4), *quantization(0.037), channels_last=1),
]

ORT_SAMPLES = ATTENTION + LAYERS + QUANTIZED
