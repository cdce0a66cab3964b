#!/usr/bin/env python3
"""Checks greedy generation against ONNX Runtime's on real decoders, and times a decode step beside it.

Decoders that FOLDER lacks are downloaded and exported first. The check uses the same file as Tessel. For the times,
ONNX Runtime gets a graph of its own (fused_decoders.py), and its fastest setting for the prompt and for a step.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import project_paths  # noqa: F401
from fused_decoders import export_fused
from harness import Program, compile_model, onnxruntime, tessel

DECODERS = {
    "distilgpt2-past": "distilbert/distilgpt2",
    "gpt2-past": "openai-community/gpt2",
    "smollm2-past": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
CHUNK, NEW_TOKENS, TIMED_TOKENS, CONTEXT = 128, 64, 32, 1024
PROMPT_LENGTHS = (9, CHUNK, 200)
DEVICE_CORRELATION = 0.99
PEER_SETTINGS: dict[str, dict[str, Any]] = {
    "whole prompt": {"chunk": CONTEXT},
    "chunks of 256": {"chunk": 256},
    "chunks of 128, no flash attention": {"chunk": 128, "flash": False},
    "no prepacking": {"chunk": CONTEXT, "prepack": False},
}


class Peer:
    """ONNX Runtime on the exported file, handing each step's presents to the next."""

    def __init__(self, model: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(str(model), options)
        self.pasts = [port for port in self.session.get_inputs() if port.name.startswith("past")]

    def generate(self, prompt: Sequence[int], count: int) -> tuple[list[int], np.ndarray]:
        """The new tokens, and the last step's logits."""
        cache = [np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in self.pasts]
        text = list(prompt)
        for _ in range(count):
            past = cache[0].shape[2]
            inputs = {port.name: value for port, value in zip(self.pasts, cache, strict=True)}
            inputs["input_ids"] = np.array([text[past:]])
            inputs["attention_mask"] = np.ones((1, len(text)), np.int64)
            inputs["position_ids"] = np.arange(past, len(text))[None]
            logits, *cache = self.session.run(None, inputs)
            text.append(int(logits[0, -1].argmax()))
        return text[len(prompt) :], logits[0]

    def logits(self, text: Sequence[int]) -> np.ndarray:
        """What follows each token of a text."""
        return self.generate(text, 1)[1]


class Run(NamedTuple):
    tokens: list[int]
    prompt_ms: float
    step_ms: float


class FusedPeer:
    """ONNX Runtime on a fused decoder, with each past and its present bound to one buffer."""

    def __init__(self, model: Path, threads: int, chunk: int, flash: bool = True, prepack: bool = True) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.disable_prepacking", str(int(not prepack)))
        os.environ["ORT_GQA_DISABLE_FLASH_ATTENTION"] = str(int(not flash))  # read as the session is made
        self.session, self.chunk = onnxruntime.InferenceSession(str(model), options), chunk
        self.binding = self.session.io_binding()
        self.binding.bind_output("logits")
        self.cache = {
            port.name: onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(port.shape, np.float32))
            for port in self.session.get_inputs()
            if port.name.startswith("past")
        }
        for name, buffer in self.cache.items():
            self.binding.bind_ortvalue_input(name, buffer)
            self.binding.bind_ortvalue_output(name.replace("past", "present"), buffer)

    def feed(self, tokens: list[int], past: int) -> tuple[int, float]:
        """The next token, and the milliseconds that ONNX Runtime took."""
        seconds = 0.0
        for first in range(0, len(tokens), self.chunk):
            chunk = np.array(tokens[first : first + self.chunk])
            positions = past + first + np.arange(len(chunk))
            self.binding.bind_cpu_input("input_ids", chunk)
            self.binding.bind_cpu_input("positions", positions)
            start = time.perf_counter()
            self.session.run_with_iobinding(self.binding)
            seconds += time.perf_counter() - start
        return int(self.binding.get_outputs()[0].numpy().argmax()), 1000 * seconds

    def run(self, prompt: list[int]) -> Run:
        steps = [self.feed(prompt, 0)]
        for past in range(len(prompt), len(prompt) + TIMED_TOKENS - 1):
            steps.append(self.feed([steps[-1][0]], past))
        time.sleep(0.05)  # until its threads stop spinning
        return Run([token for token, _ in steps], steps[0][1], median(ms for _, ms in steps[1:]))


def generate(
    program: Program, prompts: Sequence[Sequence[int]], count: int, *flags: object
) -> tuple[list[list[int]], str]:
    tokens = [f"--tokens={','.join(map(str, prompt))}" for prompt in prompts]
    done = tessel("generate", program.path, *tokens, "--max-new", count, *flags)
    return [[int(word) for word in line.split()] for line in done.stdout.splitlines()], done.stderr


def correlation(program: Program, peer: Peer, prompt: list[int], count: int) -> float:
    """The lowest over the steps, with the peer fed the program's own tokens."""
    file = program.path.with_suffix(".npy")
    (new,), _ = generate(program, [prompt], count, "--logits", file)
    expected = peer.logits(prompt + new[:-1])[len(prompt) - 1 :]
    return min(float(np.corrcoef(a, b)[0, 1]) for a, b in zip(np.load(file)[:, 0], expected, strict=True))


def prompts_for(name: str, lengths: Sequence[int]) -> list[list[int]]:
    import transformers

    text = (Path(__file__).parents[1] / "LICENSE").read_text()
    tokens = transformers.AutoTokenizer.from_pretrained(DECODERS[name]).encode(" ".join(text.split()))
    return [tokens[7 * length % 500 :][:length] for length in lengths]


def check(model: Path, scratch: Path) -> bool:
    peer, prompts = Peer(model), prompts_for(model.parent.name, PROMPT_LENGTHS)
    flags = ["--kv-cache", 512, "--prefill-chunk", CHUNK]
    expected = [peer.generate(prompt, NEW_TOKENS)[0] for prompt in prompts]
    program = compile_model(model, scratch, *flags)
    alone = [generate(program, [prompt], NEW_TOKENS)[0][0] for prompt in prompts] == expected
    size: float = program.path.stat().st_size
    lengths = [f"--dim={dim}" for dim in ("batch=1", "seq=1", "past_seq=511", "total_seq=512")]
    size /= compile_model(model, scratch, *lengths).path.stat().st_size
    batch = generate(compile_model(model, scratch, *flags, f"--dim=batch={len(prompts)}"), prompts, NEW_TOKENS)[0]
    narrow = correlation(compile_model(model, scratch, *flags, "--weights=bf16"), peer, prompts[-1], NEW_TOKENS)
    card = correlation(compile_model(model, scratch, *flags, target="n150"), peer, prompts[-1], 16)
    print(
        f"| {model.parent.name} | {alone} | {batch == expected} | {narrow:.5f} | {card:.5f} | {size:.3f} |", flush=True
    )
    return alone and batch == expected and card >= DEVICE_CORRELATION


def timed_run(program: Program, threads: int, prompt: list[int]) -> Run:
    (tokens,), timing = generate(program, [prompt], TIMED_TOKENS, "--timing", "--threads", threads)
    return Run(tokens, *map(float, re.findall(r"([\d.]+) ms", timing)))


def measure(model: Path, scratch: Path, threads: int, rounds: int) -> bool:
    """The tools take turns, and each time is the median of the rounds. All in f32 must give the same tokens."""
    (prompt,) = prompts_for(model.parent.name, [CONTEXT - TIMED_TOKENS])
    fused = model.with_name(f"fused-{CONTEXT}.onnx")
    if not fused.exists():
        export_fused(DECODERS[model.parent.name], CONTEXT, fused)
    tools: dict[str, Callable[[list[int]], Run]] = {}
    for name, flags in {"f32": [], "bf16": ["--weights=bf16"]}.items():
        (scratch / name).mkdir(exist_ok=True)
        tools[name] = partial(timed_run, compile_model(model, scratch / name, "--kv-cache", CONTEXT, *flags), threads)
    tools |= {name: FusedPeer(fused, threads, **setting).run for name, setting in PEER_SETTINGS.items()}
    runs = [{name: tool(prompt) for name, tool in tools.items()} for _ in range(rounds)]

    same = all(run[name].tokens == run["f32"].tokens for run in runs for name in PEER_SETTINGS)
    step = {name: median(run[name].step_ms for run in runs) for name in tools}
    first = {name: median(run[name].prompt_ms for run in runs) for name in tools}
    best_step, best_first = (min(PEER_SETTINGS, key=times.__getitem__) for times in (step, first))
    cells = [model.parent.name, threads, same, f"{step[best_step]:.1f} ({best_step})"]
    cells += [f"{step[name]:.1f} ({step[best_step] / step[name]:.2f}x)" for name in ("f32", "bf16")]
    cells += [
        f"{first[best_first]:.0f} ({best_first})",
        f"{first['f32']:.0f} ({first[best_first] / first['f32']:.2f}x)",
    ]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
    return same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--check", nargs="*", choices=DECODERS, default=["distilgpt2-past", "smollm2-past"])
    parser.add_argument("--time", nargs="*", choices=DECODERS, default=["gpt2-past", "smollm2-past"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    models = {name: args.folder / name / "model.onnx" for name in {*args.check, *args.time}}
    for name, model in models.items():
        if not model.exists():
            import export

            export.main([DECODERS[name], "--past", "-o", str(model)])

    with tempfile.TemporaryDirectory() as scratch:
        print("| Model | Same tokens | In a batch | Correlation: bf16 weights | n150 | Size over one entry's |")
        print("|---" * 6 + "|")
        good = [check(models[name], Path(scratch)) for name in args.check]
        print("\n| Model | Threads | Same tokens | ONNX Runtime, ms | Tessel | With bf16 weights", end=" ")
        print("| Prompt: ONNX Runtime | Tessel |\n" + "|---" * 8 + "|")
        good += [measure(models[name], Path(scratch), n, args.rounds) for name in args.time for n in args.threads]
    return int(not all(good))


if __name__ == "__main__":
    sys.exit(main())
