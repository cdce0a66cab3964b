#!/usr/bin/env python3
"""Exports a Hugging Face checkpoint to ONNX, with named dynamic axes."""

from __future__ import annotations

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

TASKS = {
    "encoder": transformers.AutoModel,
    "decoder": transformers.AutoModelForCausalLM,
    "encoder-decoder": transformers.AutoModel,
    "image-classifier": transformers.AutoModelForImageClassification,
    "image-encoder": transformers.AutoModel,
    "waveform-encoder": transformers.AutoModel,
    "whisper-encoder": transformers.AutoModel,
}


@dataclass
class Input:
    """An example value, and the names of its dynamic axes."""

    value: torch.Tensor
    axes: dict[int, str]


def guess_task(config: Any) -> str:
    architecture = (config.architectures or [""])[0]
    if config.model_type == "whisper":
        return "whisper-encoder"
    if architecture.endswith(("ForCausalLM", "LMHeadModel")):
        return "decoder"
    if architecture.endswith("ForImageClassification"):
        return "image-classifier"
    if hasattr(config, "num_channels"):
        return "image-encoder"
    if hasattr(config, "conv_stride"):
        return "waveform-encoder"
    return "encoder-decoder" if config.is_encoder_decoder else "encoder"


def cache_names(prefix: str, config: Any) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]


def text_inputs(config: Any, batch: int, seq: int, past: int) -> dict[str, Input]:
    """Token ids whose last row is padded; with a past, also the positions and the cached keys and values."""
    mask = torch.ones(batch, past + seq, dtype=torch.int64)
    if batch > 1:
        mask[-1, past + seq - seq // 3 :] = 0
    inputs = {
        "input_ids": Input(torch.randint(4, config.vocab_size, (batch, seq)), {0: "batch", 1: "seq"}),
        "attention_mask": Input(mask, {0: "batch", 1: "total_seq" if past else "seq"}),
    }
    if past:
        inputs["position_ids"] = Input(torch.arange(past, past + seq).repeat(batch, 1), {0: "batch", 1: "seq"})
        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        for name in cache_names("past_key_values", config):
            inputs[name] = Input(torch.randn(batch, heads, past, width), {0: "batch", 2: "past_seq"})
    return inputs


def example_inputs(config: Any, task: str, batch: int = 2, seq: int = 37, past: int = 0) -> dict[str, Input]:
    if task.startswith("image"):
        size = getattr(config, "image_size", 224)
        return {"pixel_values": Input(torch.randn(batch, config.num_channels, size, size), {0: "batch"})}
    if task == "waveform-encoder":
        return {
            "input_values": Input(torch.randn(batch, seq * config.inputs_to_logits_ratio), {0: "batch", 1: "samples"})
        }
    if task == "whisper-encoder":
        features = torch.randn(batch, config.num_mel_bins, 2 * config.max_source_positions)
        return {"input_features": Input(features, {0: "batch"})}
    inputs = text_inputs(config, batch, seq, past)
    if task == "encoder-decoder":
        tokens = torch.randint(4, config.vocab_size, (batch, seq // 2))
        inputs["decoder_input_ids"] = Input(tokens, {0: "batch", 1: "decoder_seq"})
    return inputs


class Flattened(torch.nn.Module):
    """A transformers model with the calling convention of ONNX: tensors in, tensors out."""

    def __init__(self, model: Any, task: str, inputs: list[str]) -> None:
        super().__init__()
        self.model = model.get_encoder() if task == "whisper-encoder" else model
        self.options = {"use_cache": False} if task.endswith("decoder") else {}
        self.keywords = [name for name in inputs if not name.startswith("past_key_values")]
        self.outputs = ["logits" if task in ("decoder", "image-classifier") else "last_hidden_state"]
        if self.keywords != inputs:
            self.outputs += cache_names("present", model.config)

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        arguments = dict(zip(self.keywords, tensors, strict=False)) | self.options
        past = tensors[len(self.keywords) :]
        cache = transformers.DynamicCache()
        for index, (key, value) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(key, value, index)
            # update() concatenates with an empty tensor, which must stay out of the graph.
            cache.layers[index].keys, cache.layers[index].values = key, value
        if past:
            arguments |= {"past_key_values": cache, "use_cache": True}
        result = self.model(**arguments)[self.outputs[0]]
        return result, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))


def export_module(module: Any, inputs: dict[str, Input], outputs: list[str], path: Path, exporter: str) -> None:
    """Writes `module`, whose forward() takes `*tensors`. Weights go to files beside `path` only above 2 GB."""
    options: dict[str, Any] = {"opset_version": 18, "dynamo": exporter == "dynamo"}
    if exporter == "dynamo":
        options |= {"dynamic_shapes": (tuple(x.axes for x in inputs.values()),), "external_data": False}
    else:
        options |= {"dynamic_axes": {name: x.axes for name, x in inputs.items()}}
    path.parent.mkdir(parents=True, exist_ok=True)
    values = tuple(x.value for x in inputs.values())
    with torch.no_grad():
        torch.onnx.export(
            module.eval(), values, str(path), input_names=list(inputs), output_names=outputs, verbose=False, **options
        )


def export_model(model: Any, task: str, inputs: dict[str, Input], path: Path, exporter: str) -> None:
    module = Flattened(model, task, list(inputs))
    export_module(module, inputs, module.outputs, path, exporter)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a model's name on the hub, its folder, or a config file with --random-weights")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the ONNX file to write")
    parser.add_argument("--task", choices=TASKS, help="default: follows from the model's config")
    parser.add_argument("--past", action="store_true", help="a decoder takes past keys and values and returns presents")
    parser.add_argument("--exporter", choices=["dynamo", "torchscript"], default="dynamo")
    parser.add_argument("--attention", choices=["sdpa", "eager"], help="default: the model's own choice")
    parser.add_argument("--random-weights", action="store_true", help="read only the config, and seed the weights")
    args = parser.parse_args(arguments)

    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(args.name)
    task = args.task or guess_task(config)
    if args.past and task != "decoder":
        parser.error(f"--past needs a decoder, but the task of {args.name} is {task}")
    options = {"attn_implementation": args.attention, "dtype": torch.float32}
    if args.random_weights:
        model = TASKS[task].from_config(config, **options)
    else:
        model = TASKS[task].from_pretrained(args.name, **options)
    export_model(model, task, example_inputs(config, task, past=5 if args.past else 0), args.output, args.exporter)


if __name__ == "__main__":
    main()
