"""The models that are exported: the examples, generated ones, and the cases in the folders that TESSEL_CASES names."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import device_forms
import kernel_traps
import numpy as np
import onnx
import precision_traps
from attention_graphs import generate
from decoders import whole_text_inputs
from exports import export
from harness import MODELS, Tensors, read_tensors, reference, shape_flags
from random_graphs import random_graph

CASES = [
    path.parent
    for name in os.environ.get("TESSEL_CASES", "").split()
    for path in sorted(Path(name).glob("*/case.json"))
]

# Two chunks and then two tokens, for a generating program of batch 2.
TEXTS = np.random.default_rng(0).integers(100, size=(2, 66))
CHUNKED_TEXT = [
    *(
        ("prefill", {"tokens": TEXTS[:, at : at + 32], "position": np.array(at), "last": np.array([31, 31])})
        for at in (0, 32)
    ),
    *(("decode", {"tokens": TEXTS[:, at : at + 1], "position": np.array([at, at])}) for at in (64, 65)),
]


def logits_of_chunked_text(model: onnx.ModelProto) -> list[np.ndarray]:
    whole = np.concatenate([reference(model, whole_text_inputs(model, text.tolist()))[0] for text in TEXTS])
    return [whole[:, token] for token in (31, 63, 64, 65)]


@dataclass(frozen=True)
class Subject:
    name: str
    model: onnx.ModelProto | Path
    inputs: Tensors
    tolerance: float  # of float outputs, as a relative error

    def export(self, parent: Path, *flags: str) -> Path:
        source = self.model
        if isinstance(source, onnx.ModelProto):
            onnx.save(source, path := parent / f"{self.name}.onnx")
            source = path
        return export(source, parent / self.name, *shape_flags(self.inputs), *flags)

    def expected(self) -> list[np.ndarray]:
        return reference(self.model, self.inputs)


def examples() -> Iterator[Subject]:
    rng = np.random.default_rng(0)
    ids, mask = rng.integers(100, size=(2, 40)), (np.arange(40) < [[40], [25]]).astype(np.int64)
    yield Subject("encoder", MODELS / "encoder.onnx", {"input_ids": ids, "attention_mask": mask}, 0.02)
    yield Subject("decoder", MODELS / "decoder.onnx", {"input_ids": ids}, 0.03)
    yield Subject("convnet", MODELS / "convnet.onnx", {"pixel_values": rng.random((2, 3, 32, 32), np.float32)}, 0.02)


def forms() -> Iterator[Subject]:
    for name in device_forms.FORMS:
        model, inputs = device_forms.build(name)
        yield Subject(name, model, inputs, 0.02)


def faults(names: Iterable[str] = kernel_traps.TRAPS) -> Iterator[Subject]:
    for name in names:
        yield Subject(name, *kernel_traps.build(name), 0.03)


def delicate() -> Iterator[Subject]:
    for name in precision_traps.TRAPS:
        yield Subject(name, *precision_traps.build(name), 0.03)


def random_graphs(seeds: Iterable[int] = range(20), large: bool = False) -> Iterator[Subject]:
    for seed in seeds:
        yield Subject(f"random{seed}", *random_graph(seed, large), 0.03)


def attention(count: int = 12) -> Iterator[Subject]:
    for seed in range(count):
        if (graph := generate(seed)).truth.survives_bf16:
            yield Subject(f"attention{seed}", graph.model(), graph.inputs, 0.03)


def cases() -> Iterator[Subject]:
    """A case says how far plain bf16 rounding takes it, and may be twice as far off."""
    for folder in CASES:
        facts = json.loads((folder / "case.json").read_text())
        inputs = dict(zip(facts["input_shapes"], read_tensors(folder / "test_data_set_0", "input"), strict=True))
        yield Subject(folder.name, folder / "model.onnx", inputs, 2 * facts.get("bf16_error", 0.02))


def subjects() -> list[Subject]:
    return [*examples(), *forms(), *faults(), *attention(), *cases()]
