#!/usr/bin/env python3
"""Checks greedy generation against ONNX Runtime's on real decoders, and times a decode step beside it.

Decoders that FOLDER lacks are downloaded and exported first.
"""

from __future__ import annotations

import argparse
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import project_paths  # noqa: F401
from harness import Program, compile_model, onnxruntime, tessel

DECODERS = {
    "distilgpt2-past": "distilbert/distilgpt2",
    "gpt2-past": "openai-community/gpt2",
    "smollm2-past": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
CHUNK, NEW_TOKENS, TIMED_TOKENS, CONTEXT = 128, 64, 32, 1024
PROMPT_LENGTHS = (9, CHUNK, 200)
DEVICE_CORRELATION = 0.99


class Peer:
    """ONNX Runtime, with every optimisation, handing each step's presents to the next."""

    def __init__(self, model: Path, threads: int) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(str(model), options)
        self.pasts = [port for port in self.session.get_inputs() if port.name.startswith("past")]

    def generate(self, prompt: Sequence[int], count: int) -> tuple[list[int], np.ndarray, list[float]]:
        """The new tokens, the logits that chose them, and each step's milliseconds."""
        cache = [np.zeros((1, port.shape[1], 0, port.shape[3]), np.float32) for port in self.pasts]
        text, rows, times = list(prompt), [], []
        for _ in range(count):
            past = cache[0].shape[2]
            inputs = {port.name: value for port, value in zip(self.pasts, cache, strict=True)}
            inputs["input_ids"] = np.array([text[past:]])
            inputs["attention_mask"] = np.ones((1, len(text)), np.int64)
            inputs["position_ids"] = np.arange(past, len(text))[None]
            start = time.perf_counter()
            logits, *cache = self.session.run(None, inputs)
            times.append(1000 * (time.perf_counter() - start))
            rows.append(logits[0, -len(text) + past :] if count == 1 else logits[0, -1:])
            text.append(int(logits[0, -1].argmax()))
        return text[len(prompt) :], np.concatenate(rows), times

    def logits(self, text: Sequence[int]) -> np.ndarray:
        """What follows each token of a text."""
        return self.generate(text, 1)[1]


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
    peer, prompts = Peer(model, 1), prompts_for(model.parent.name, PROMPT_LENGTHS)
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


def measure(model: Path, scratch: Path, threads: int) -> None:
    (prompt,) = prompts_for(model.parent.name, [CONTEXT - TIMED_TOKENS])
    times = Peer(model, threads).generate(prompt, TIMED_TOKENS)[2]
    theirs = statistics.median(times[1:])
    cells = [f"{theirs:.1f}"]
    for flags in ([], ["--weights=bf16"]):
        program = compile_model(model, scratch, "--kv-cache", CONTEXT, *flags)
        timing = generate(program, [prompt], TIMED_TOKENS, "--timing", "--threads", threads)[1]
        first, ours = map(float, re.findall(r"([\d.]+) ms", timing))
        cells.append(f"{ours:.1f} ({theirs / ours:.2f}x)")
        if not flags:
            prefill = f"{times[0]:.0f} | {first:.0f}"
    print(f"| {model.parent.name} | {threads} | {' | '.join(cells)} | {prefill} |", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--check", nargs="*", choices=DECODERS, default=["distilgpt2-past", "smollm2-past"])
    parser.add_argument("--time", nargs="*", choices=DECODERS, default=["gpt2-past", "smollm2-past"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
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
        print("\n| Model | Threads | ONNX Runtime, ms | Tessel | With bf16 weights | Prompt: ONNX Runtime | Tessel |")
        print("|---" * 7 + "|")
        for name in args.time:
            for threads in args.threads:
                measure(models[name], Path(scratch), threads)
    return int(not all(good))


if __name__ == "__main__":
    sys.exit(main())
