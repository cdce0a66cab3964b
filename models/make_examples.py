#!/usr/bin/env python3
"""Writes the three example models beside this file. Their weights are random and seeded."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import onnx
from graph_builder import GraphBuilder
from onnx import TensorProto

LAYERS, HIDDEN, HEAD_SIZE, VOCABULARY, POSITIONS = 2, 32, 32, 100, 128
LOWEST = np.finfo(np.float32).min


class Network(GraphBuilder):
    """The layers that the examples are made of."""

    def __init__(self) -> None:
        super().__init__()
        self.rng = np.random.default_rng(0)

    def weight(self, *shape: int, mean: float = 0, spread: float = 0.1) -> str:
        return self.constant(self.rng.normal(mean, spread, shape).astype(np.float32))

    def linear(self, x: str, inputs: int, outputs: int, bias: bool = False) -> str:
        product = self.MatMul(x, self.weight(inputs, outputs, spread=inputs**-0.5))
        return self.Add(product, self.weight(outputs)) if bias else product

    def heads(self, x: str, count: int, bias: bool = False) -> str:
        projected = self.linear(x, HIDDEN, count * HEAD_SIZE, bias)
        return self.Transpose(self.Reshape(projected, [0, 0, count, HEAD_SIZE]), perm=[0, 2, 1, 3])

    def attention(self, q: str, k: str, v: str, mask: str) -> str:
        scores = self.Mul(self.MatMul(q, self.Transpose(k, perm=[0, 1, 3, 2])), HEAD_SIZE**-0.5)
        mixed = self.MatMul(self.Softmax(self.Add(scores, mask), axis=-1), v)
        return self.Reshape(self.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, -1])

    def positions(self, tokens: str) -> str:
        return self.Range(0, self.Gather(self.Shape(tokens), 1), 1)

    def layer_norm(self, x: str) -> str:
        return self.LayerNormalization(x, self.weight(HIDDEN, mean=1), self.weight(HIDDEN))

    def rms_norm(self, x: str) -> str:
        size = self.Sqrt(self.Add(self.ReduceMean(self.Pow(x, 2.0), [-1]), 1e-5))
        return self.Mul(self.Div(x, size), self.weight(HIDDEN, mean=1))

    def gelu(self, x: str) -> str:
        return self.Mul(self.Mul(x, self.Add(self.Erf(self.Div(x, 2**0.5)), 1.0)), 0.5)

    def rotate(self, x: str, cos: str, sin: str) -> str:
        low, high = self.Split(x, axis=-1, num_outputs=2, results=2)
        return self.Add(self.Mul(x, cos), self.Mul(self.Concat(self.Neg(high), low, axis=-1), sin))

    def repeat_heads(self, x: str, times: int) -> str:
        copies = self.Expand(self.Unsqueeze(x, [2]), [1, 1, times, 1, 1])
        return self.Reshape(copies, self.Mul(self.Shape(x), [1, times, 1, 1]))

    def conv(self, x: str, inputs: int, outputs: int, stride: int = 1) -> str:
        kernel = self.weight(outputs, inputs, 3, 3, spread=(4.5 * inputs) ** -0.5)
        y = self.Conv(x, kernel, pads=[1] * 4, strides=[stride] * 2)
        return self.BatchNormalization(y, *(self.weight(outputs, mean=mean) for mean in (1, 0, 0, 1)))


def encoder(layers: int = LAYERS) -> onnx.ModelProto:
    """Like BERT: learned positions, a padding mask, layer norm after each residual, GELU."""
    g = Network()
    tokens = g.input("input_ids", TensorProto.INT64, ["batch", "seq"])
    keep = g.Cast(g.input("attention_mask", TensorProto.INT64, ["batch", "seq"]), to=TensorProto.FLOAT)
    mask = g.Mul(g.Sub(1.0, g.Unsqueeze(keep, [1, 2])), LOWEST)
    words = g.Gather(g.weight(VOCABULARY, HIDDEN), tokens)
    x = g.layer_norm(g.Add(words, g.Gather(g.weight(POSITIONS, HIDDEN), g.positions(tokens))))
    for layer in range(layers):
        g.scope = f"/layer.{layer}"
        q, k, v = (g.heads(x, 2, bias=True) for _ in range(3))
        x = g.layer_norm(g.Add(x, g.linear(g.attention(q, k, v, mask), 2 * HEAD_SIZE, HIDDEN, bias=True)))
        inner = g.gelu(g.linear(x, HIDDEN, 2 * HIDDEN, bias=True))
        x = g.layer_norm(g.Add(x, g.linear(inner, 2 * HIDDEN, HIDDEN, bias=True)))
    g.output("last_hidden_state", x, ["batch", "seq", HIDDEN])
    return g.model()


def decoder() -> onnx.ModelProto:
    """Like Llama: rotary embedding, four query heads on two key heads, a causal mask, RMS norm, gated SiLU."""
    g = Network()
    tokens = g.input("input_ids", TensorProto.INT64, ["batch", "seq"])
    columns = g.positions(tokens)
    rows = g.Unsqueeze(columns, [1])
    mask = g.Where(g.LessOrEqual(columns, rows), 0.0, LOWEST)
    frequencies = np.tile(10000 ** -(np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE), 2).astype(np.float32)
    angles = g.Mul(g.Cast(rows, to=TensorProto.FLOAT), frequencies)
    cos, sin = g.Cos(angles), g.Sin(angles)
    x = g.Gather(g.weight(VOCABULARY, HIDDEN, spread=1), tokens)
    for layer in range(LAYERS):
        g.scope = f"/layer.{layer}"
        normed = g.rms_norm(x)
        q, k = (g.rotate(g.heads(normed, count), cos, sin) for count in (4, 2))
        mixed = g.attention(q, g.repeat_heads(k, 2), g.repeat_heads(g.heads(normed, 2), 2), mask)
        x = g.Add(x, g.linear(mixed, 4 * HEAD_SIZE, HIDDEN))
        normed = g.rms_norm(x)
        gate, up = (g.linear(normed, HIDDEN, HIDDEN) for _ in range(2))
        x = g.Add(x, g.linear(g.Mul(g.Mul(gate, g.Sigmoid(gate)), up), HIDDEN, HIDDEN))
    g.scope = "/head"
    g.output("logits", g.linear(g.rms_norm(x), HIDDEN, VOCABULARY), ["batch", "seq", VOCABULARY])
    return g.model()


def convnet() -> onnx.ModelProto:
    """Like ResNet: a strided stem, pooling, one residual block and a classifier."""
    g = Network()
    image = g.input("pixel_values", TensorProto.FLOAT, ["batch", 3, 32, 32])
    x = g.MaxPool(g.Relu(g.conv(image, 3, 32, stride=2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Relu(g.Add(x, g.conv(g.Relu(g.conv(x, 32, 32)), 32, 32)))
    features = g.Flatten(g.GlobalAveragePool(x))
    g.output("logits", g.Gemm(features, g.weight(10, 32), g.weight(10), transB=1), ["batch", 10])
    return g.model()


if __name__ == "__main__":
    for make in (encoder, decoder, convnet):
        onnx.save(make(), Path(__file__).with_name(f"{make.__name__}.onnx"))
