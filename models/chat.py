#!/usr/bin/env python3
"""Continues a text with a program that was compiled with --kv-cache, using the checkpoint's own tokenizer."""

from __future__ import annotations

import argparse
import subprocess
import sys

import numpy
import transformers


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="the checkpoint's name on the hub, or its folder")
    parser.add_argument("program", help="its .tsl file")
    parser.add_argument("prompt")
    parser.add_argument("--max-new", default="128")
    parser.add_argument("--tessel", default="build/tessel")
    args = parser.parse_args()

    tokenizer = transformers.AutoTokenizer.from_pretrained(args.name)
    text = args.prompt
    if tokenizer.chat_template:
        turn = [{"role": "user", "content": text}]
        text = tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
    tokens = tokenizer.encode(text, add_special_tokens=not tokenizer.chat_template)
    command = [args.tessel, "generate", args.program, "--tokens", ",".join(map(str, tokens))]
    command += ["--max-new", args.max_new, "--stop", str(tokenizer.eos_token_id)]

    streamer = transformers.TextStreamer(tokenizer, skip_special_tokens=True)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        digits = ""
        while character := process.stdout.read(1):
            if character.isdigit():
                digits += character
            else:
                streamer.put(numpy.array([int(digits)]))
                digits = ""
    streamer.end()
    return process.returncode


if __name__ == "__main__":
    sys.exit(main())
