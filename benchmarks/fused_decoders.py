"""GPT-2 and Llama as ONNX Runtime runs them fastest in f32 on a CPU, for a batch of one.

GroupQueryAttention updates the cache in place, and only the last token gets logits. Its other attention ops were no
faster, and FastGelu and the norms that include the residual sum were slower than the standard ops.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import project_paths  # noqa: F401
from graph_builder import GraphBuilder
from onnx import TensorProto, helper


class Decoder(GraphBuilder):
    """Takes `input_ids` and the `positions` of those tokens. Activations have a row for each token."""

    def __init__(self, checkpoint: Any, context: int) -> None:
        super().__init__(opset=23)
        self.config, self.context = checkpoint.config, context
        self.tokens, self.positions = (self.input(x, TensorProto.INT64, ["seq"]) for x in ("input_ids", "positions"))
        self.last = self.Cast(self.Gather(self.positions, [-1]), to=TensorProto.INT32)
        self.total = self.Add(self.last, np.int32(1))
        hidden = {"gpt2": self.gpt2, "llama": self.llama}[self.config.model_type](checkpoint.base_model)
        logits = self.MatMul(self.Gather(hidden, [-1]), checkpoint.lm_head.weight.T)
        self.output("logits", logits, [1, self.config.vocab_size])

    def attention(self, layer: int, qkv: str, *rotary: Any) -> str:
        heads = self.config.num_attention_heads
        shared = getattr(self.config, "num_key_value_heads", heads)
        shape = [1, shared, self.context, self.config.hidden_size // heads]
        pasts = [self.input(f"past.{layer}.{part}", TensorProto.FLOAT, shape) for part in ("key", "value")]
        presents = [name.replace("past", "present") for name in pasts]
        operands = self.Unsqueeze(qkv, [0]), "", "", *pasts, self.last, self.total, *rotary
        result = self.GroupQueryAttention(*operands, num_heads=heads, kv_num_heads=shared, do_rotary=int(bool(rotary)))
        self.graph.node[-1].domain = "com.microsoft"
        self.graph.node[-1].output.extend(presents)
        self.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name in presents)
        return self.Squeeze(result, [0])

    def gpt2(self, model: Any) -> str:
        def linear(x: str, module: Any) -> str:
            return self.Gemm(x, module.weight, module.bias)

        def norm(x: str, module: Any) -> str:
            return self.LayerNormalization(x, module.weight, module.bias, epsilon=module.eps)

        x = self.Add(self.Gather(model.wte.weight, self.tokens), self.Gather(model.wpe.weight, self.positions))
        for index, layer in enumerate(model.h):
            mixed = self.attention(index, linear(norm(x, layer.ln_1), layer.attn.c_attn))
            x = self.Add(x, linear(mixed, layer.attn.c_proj))
            inner = self.Gelu(linear(norm(x, layer.ln_2), layer.mlp.c_fc), approximate="tanh")
            x = self.Add(x, linear(inner, layer.mlp.c_proj))
        return norm(x, model.ln_f)

    def llama(self, model: Any) -> str:
        def linear(x: str, *modules: Any) -> str:
            return self.MatMul(x, np.concatenate([module.weight for module in modules]).T)

        def norm(x: str, module: Any) -> str:
            return self.RMSNormalization(x, module.weight, epsilon=module.variance_epsilon)

        angles = np.outer(np.arange(self.context, dtype=np.float32), model.rotary_emb.inv_freq)
        rotary = self.constant(np.cos(angles)), self.constant(np.sin(angles))
        x = self.Gather(model.embed_tokens.weight, self.tokens)
        for index, layer in enumerate(model.layers):
            attention, mlp = layer.self_attn, layer.mlp
            qkv = linear(norm(x, layer.input_layernorm), attention.q_proj, attention.k_proj, attention.v_proj)
            x = self.Add(x, linear(self.attention(index, qkv, *rotary), attention.o_proj))
            normed = norm(x, layer.post_attention_layernorm)
            gate = linear(normed, mlp.gate_proj)
            inner = self.Mul(self.Mul(gate, self.Sigmoid(gate)), linear(normed, mlp.up_proj))
            x = self.Add(x, linear(inner, mlp.down_proj))
        return norm(x, model.norm)


def export_fused(hub_name: str, context: int, path: Path) -> None:
    import transformers

    checkpoint = transformers.AutoModelForCausalLM.from_pretrained(hub_name, dtype="float32").requires_grad_(False)
    model = Decoder(checkpoint, context).model()
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    onnx.save(model, path)
