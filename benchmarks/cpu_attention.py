"""Attention as exporters spell it, and the same as the peers' hand-fused ops."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import onnx
import project_paths  # noqa: F401
from cpu_peers import Job, Runner, in_process, onnxruntime_runner
from graph_builder import GraphBuilder
from harness import Tensors
from onnx import TensorProto, helper


@dataclass(frozen=True)
class Attention:
    form: str  # causal, window, full or decode
    keys: int
    size: int = 64
    heads: int = 12
    group: int = 1
    window: int = 256

    @classmethod
    def parse(cls, text: str) -> Attention:
        """FORM:KEYS[:SIZE[:HEADS[:GROUP]]]"""
        form, *numbers = text.split(":")
        return cls(form, *map(int, numbers))

    @property
    def queries(self) -> int:
        return 1 if self.form == "decode" else self.keys

    @property
    def masked(self) -> bool:
        return self.form in ("causal", "window")

    @cached_property
    def visible(self) -> np.ndarray:
        everything = np.ones((self.queries, self.keys), bool)
        if not self.masked:
            return everything
        return np.triu(np.tril(everything), 1 - self.window) if self.form == "window" else np.tril(everything)

    @cached_property
    def inputs(self) -> Tensors:
        rng = np.random.default_rng(0)
        cache = (1, self.heads // self.group, self.keys, self.size)
        shapes = {"q": (1, self.heads, self.queries, self.size), "k": cache, "v": cache}
        return {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}

    def limit_ms(self, gigaflops: float, gigabytes: float) -> float:
        arithmetic = 4 * self.heads * self.size * int(self.visible.sum()) / gigaflops
        return 1e-6 * (2 * self.inputs["k"].nbytes / gigabytes if self.form == "decode" else arithmetic)

    def model(self) -> onnx.ModelProto:
        g = GraphBuilder()
        q, k, v = (g.input(name, TensorProto.FLOAT, x.shape) for name, x in self.inputs.items())
        if self.group > 1:
            spread = [1, self.heads // self.group, self.group, self.keys, self.size]
            k, v = (g.Reshape(g.Expand(g.Unsqueeze(x, [2]), spread), [1, self.heads, -1, self.size]) for x in (k, v))
        scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), self.size**-0.5)
        if self.masked:
            scores = g.Add(scores, np.where(self.visible, np.float32(0), np.float32(-np.inf)))
        g.output("y", g.MatMul(g.Softmax(scores, axis=-1), v), self.inputs["q"].shape)
        return g.model()

    def pytorch(self, _: Job, threads: int) -> Runner:
        import torch

        torch.set_num_threads(threads)
        q, k, v = map(torch.from_numpy, self.inputs.values())
        mask = torch.from_numpy(self.visible) if self.form == "window" else None
        options = {"is_causal": self.form == "causal", "enable_gqa": self.group > 1}
        return in_process(lambda: [torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, **options).numpy()])

    def group_query_attention(self, job: Job, threads: int) -> Runner:
        """ONNX Runtime's op, which is always causal, and takes its heads joined."""
        g = GraphBuilder()
        joined = {name: x.swapaxes(1, 2).reshape(1, self.keys, -1).copy() for name, x in self.inputs.items()}
        operands = [g.input(name, TensorProto.FLOAT, x.shape) for name, x in joined.items()]
        lengths = np.array([self.keys - 1], np.int32), np.array(self.keys, np.int32)
        heads = {"num_heads": self.heads, "kv_num_heads": self.heads // self.group}
        window = self.window if self.form == "window" else -1
        y = g.GroupQueryAttention(*operands, "", "", *lengths, results=3, local_window_size=window, **heads)[0]
        g.graph.node[-1].domain = "com.microsoft"
        g.output("y", y, joined["q"].shape)
        model = g.model()
        model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
        onnx.save(model, job.scratch / "fused.onnx")
        runner = onnxruntime_runner(Job(job.scratch / "fused.onnx", joined, job.scratch), threads)
        return replace(runner, outputs=[runner.outputs[0].reshape(1, self.keys, self.heads, -1).swapaxes(1, 2)])
