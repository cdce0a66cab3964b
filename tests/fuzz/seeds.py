"""Writes a folder of small valid inputs for each fuzzer: seeds.py FOLDER."""

import contextlib
import re
import shutil
import sys
import tempfile
from pathlib import Path

import onnx
from harness import ROOT, TesselError, compile_model
from node_tests import node_tests
from ort_samples import ORT_SAMPLES
from test_bad_input import BAD_MODELS
from test_operators import OLDER_OPSETS, RARE_FORMS

MAX_BYTES = 16384


def main(folder: Path, scratch: Path) -> None:
    def add(fuzzer: str, name: str, content: bytes) -> None:
        (folder / fuzzer).mkdir(parents=True, exist_ok=True)
        if len(content) <= MAX_BYTES:
            (folder / fuzzer / name).write_bytes(content)

    # A few tests of each op, since the fuzzer runs all seeds before it changes any.
    tests = {(test.op, index % 3): test for index, test in enumerate(node_tests()) if "expanded" not in test.name}
    samples = [test.variants()[1] for test in tests.values()] + ORT_SAMPLES + OLDER_OPSETS + RARE_FORMS
    models = [sample.model for sample in samples] + [m for m in BAD_MODELS.values() if isinstance(m, onnx.ModelProto)]
    for index, model in enumerate(models):
        add("importer", f"{index}.onnx", model.SerializeToString())

    for op, sample in {sample.op: sample for sample in samples}.items():
        with contextlib.suppress(TesselError):
            program = compile_model(sample.model, scratch, "--dump-ir", scratch / "ir", target="n150")
            add("loader", f"{op}.tsl", program.path.read_bytes())
            first, *_, last = sorted((scratch / "ir").iterdir())
            for dump in (first, last):
                add("ir_parser", f"{op}-{dump.name}", dump.read_bytes())
            shutil.rmtree(scratch / "ir")
    for path in (ROOT / "tests" / "lit").rglob("*.ir"):
        add("ir_parser", f"{path.parent.name}-{path.name}", re.sub(rb"//.*\n", b"", path.read_bytes()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(sys.argv[1]), Path(name))
