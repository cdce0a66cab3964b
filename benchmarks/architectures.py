#!/usr/bin/env python3
"""Exports tiny versions of many architectures, with seeded random weights, as cases for attention_fusion.py."""

from __future__ import annotations

import argparse
import itertools
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import project_paths  # noqa: F401
import torch
import transformers
from case_folder import Case
from export import TASKS, Flattened, Input, example_inputs, export_module

EXPORT_ERROR = 1e-4  # between a framework's own result and ONNX Runtime's on the exported file

SIZES = {"hidden_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2, "intermediate_size": 96}
TEXT = {"vocab_size": 128, "max_position_embeddings": 64, "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
GROUPED = {"hidden_size": 128, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32}
TWO_STACKS = {"decoder_layers": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 96, "decoder_ffn_dim": 96}
BACKBONE = transformers.ResNetConfig(embedding_size=16, hidden_sizes=[16, 32], depths=[1, 1], layer_type="basic")


@dataclass(frozen=True)
class Architecture:
    task: str
    config: dict[str, Any] = field(default_factory=dict)
    blocks: int = 2


ARCHITECTURES = {
    "albert": Architecture("encoder", {"embedding_size": 32}),
    "deberta-v2": Architecture(
        "encoder", {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 16}
    ),
    "modernbert": Architecture("encoder", {"local_attention": 16, "cls_token_id": 0, "sep_token_id": 2}),
    "mpnet": Architecture("encoder"),
    "roberta": Architecture("encoder"),
    "bart": Architecture("encoder-decoder", TWO_STACKS, blocks=6),
    "codegen": Architecture("decoder", {"hidden_size": 128, "num_attention_heads": 4, "rotary_dim": 16}),
    "falcon": Architecture("decoder"),
    "gpt_bigcode": Architecture("decoder"),
    "gpt_neo": Architecture("decoder", {"attention_types": [[["global", "local"], 1]], "window_size": 16}),
    "gpt_neox": Architecture("decoder"),
    "gpt_oss": Architecture(
        "decoder",
        GROUPED | {"num_local_experts": 2, "num_experts_per_tok": 2, "sliding_window": 16},
    ),
    "gptj": Architecture("decoder", {"rotary_dim": 16}),
    "mpt": Architecture("decoder", {"max_seq_len": 64}),
    "opt": Architecture("decoder", {"ffn_dim": 96, "word_embed_proj_dim": 64}),
    "phi3": Architecture("decoder", GROUPED),
    "qwen2": Architecture("decoder", GROUPED),
    "qwen3": Architecture("decoder", GROUPED),
    "detr": Architecture(
        "image-encoder", TWO_STACKS | {"backbone_config": BACKBONE, "num_queries": 10, "image_size": 48}, blocks=6
    ),
    "dinov2": Architecture("image-encoder", {"image_size": 48, "patch_size": 8}),
    "swin": Architecture(
        "image-encoder",
        {
            "image_size": 32,
            "embed_dim": 64,
            "depths": [2],
            "window_size": 4,
            "num_attention_heads": [2],
            "num_hidden_layers": 1,
        },
    ),
    "wav2vec2": Architecture(
        "waveform-encoder",
        {"conv_dim": [32, 32], "conv_stride": [5, 2], "conv_kernel": [10, 3], "num_conv_pos_embeddings": 16},
    ),
}


def randomise(module: torch.nn.Module) -> None:
    """Frameworks start with weights so small that attention is nearly uniform, which would hide a wrong scale."""
    for parameter in module.parameters():
        if parameter.ndim > 1:
            parameter.data.normal_(0, parameter[0].numel() ** -0.5)
        else:
            parameter.data += 0.1 * torch.randn_like(parameter)


def record(case: Case, inputs: dict[str, np.ndarray], result: np.ndarray, **facts: int) -> None:
    case.record(inputs, **{"heads": 2, "hidden": 64} | facts)
    if (error := case.error([result])) > EXPORT_ERROR:
        print(f"{case.folder.name}: the exported file departs from its framework by {error:.1e}")


def export_torch(case: Case, module: Any, inputs: dict[str, Input], exporter: str, **facts: int) -> None:
    randomise(module)
    result = module.eval()(*(x.value for x in inputs.values()))[0].detach().numpy()
    export_module(module, inputs, module.outputs, case.model, exporter)
    record(case, {name: x.value.numpy() for name, x in inputs.items()}, result, **facts)


def export_transformers(config: Any, architecture: Architecture, exporter: str, attention: str, case: Case) -> None:
    model = TASKS[architecture.task].from_config(
        config, attn_implementation=attention, experts_implementation="batched_mm"
    )
    inputs = example_inputs(config, architecture.task)
    module = Flattened(model, architecture.task, list(inputs))
    facts = {"blocks": architecture.blocks, "causal_blocks": 2 * architecture.task.endswith("decoder")}
    export_torch(case, module, inputs, exporter, **facts, heads=config.hidden_size // 32, hidden=config.hidden_size)


def export_diffusion(exporter: str, case: Case) -> None:
    """The block of Stable Diffusion's U-Net: an image attends to itself, then to a prompt."""
    import diffusers

    class Block(torch.nn.Module):
        outputs = ["sample"]

        def __init__(self) -> None:
            super().__init__()
            self.block = diffusers.Transformer2DModel(2, 32, in_channels=64, cross_attention_dim=48)

        def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor]:
            return self.block(*tensors, return_dict=False)

    shapes = {"latents": (2, 64, 6, 6), "prompt": (2, 19, 48)}
    inputs = {name: Input(torch.randn(shape), {0: "batch"}) for name, shape in shapes.items()}
    export_torch(case, Block(), inputs, exporter, blocks=2, causal_blocks=0)


def padded_sequences() -> dict[str, np.ndarray]:
    return {"states": torch.randn(2, 37, 64).numpy(), "keep": np.arange(37) < np.array([[37], [25]])}


def export_keras(case: Case) -> None:
    """A padded block, then a causal one with grouped heads, through TensorFlow and tf2onnx."""
    import keras

    keras.utils.set_random_seed(0)
    states, keep = keras.Input((37, 64), name="states"), keras.Input((37,), dtype="bool", name="keep")
    x = states + keras.layers.MultiHeadAttention(2, 32)(states, states, attention_mask=keep[:, None, :])
    x = keras.layers.LayerNormalization()(x)
    x = x + keras.layers.GroupQueryAttention(32, 4, 2)(x, x, use_causal_mask=True)
    model = keras.Model([states, keep], keras.layers.Dense(64, activation="relu")(x))
    model.set_weights([weight + 0.1 * torch.randn(weight.shape).numpy() for weight in model.get_weights()])
    inputs = padded_sequences()
    result = model(list(inputs.values())).numpy()
    model.export(str(case.model), format="onnx", verbose=False, opset_version=18)
    record(case, inputs, result, blocks=2, causal_blocks=1)


def export_jax(case: Case) -> None:
    """Flax's attention layer with padding, then JAX's own causal attention, through jax2onnx."""
    import jax
    import jax2onnx
    from flax import nnx

    seeds = nnx.Rngs(0)
    attention = nnx.MultiHeadAttention(2, 64, decode=False, rngs=seeds)
    norm = nnx.LayerNorm(64, rngs=seeds)
    projections = [nnx.Linear(64, 64, rngs=seeds) for _ in range(3)]

    def forward(states: Any, keep: Any) -> Any:
        x = norm(states + attention(states, mask=keep[:, None, None, :]))
        q, k, v = (project(x).reshape(2, 37, 2, 32) for project in projections)
        return x + jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape)

    inputs = padded_sequences()
    result = np.asarray(forward(*inputs.values()))
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype) for x in inputs.values()]
    case.model.write_bytes(jax2onnx.to_onnx(forward, shapes, input_names=list(inputs)).SerializeToString())
    record(case, inputs, result, blocks=2, causal_blocks=1)


def exports() -> Iterator[tuple[str, Callable[[Case], None]]]:
    for (name, architecture), exporter in itertools.product(ARCHITECTURES.items(), ("torchscript", "dynamo")):
        for attention in ("eager", "sdpa"):
            settings = SIZES | TEXT | architecture.config
            config = transformers.AutoConfig.for_model(name, **settings)
            parts = [config, *filter(None, [settings.get("backbone_config")])]
            if attention == "eager" or all(transformers.MODEL_MAPPING[type(part)]._supports_sdpa for part in parts):
                export = partial(export_transformers, config, architecture, exporter, attention)
                yield f"{name}_{exporter}_{attention}", export
    for exporter in ("torchscript", "dynamo"):
        yield f"diffusion_{exporter}_sdpa", partial(export_diffusion, exporter)
    yield "keras_tf2onnx", export_keras
    yield "flax_jax2onnx", export_jax


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="cases that it already holds are kept")
    parser.add_argument("--only", default="*", help="a glob over the cases' names")
    args = parser.parse_args()

    failed = False
    for name, export in exports():
        case = Case(args.folder / name)
        if fnmatch(name, args.only) and not case.exists():
            case.folder.mkdir(parents=True, exist_ok=True)
            torch.manual_seed(0)
            try:
                export(case)
                print(f"{name}: exported", flush=True)
            except Exception as error:  # exporters fail in many ways, and the other cases are still of use
                print(f"{name}: not exported: {str(error)[:500]}", flush=True)
                failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
