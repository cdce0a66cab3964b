"""The same input gives the same program, wherever and however it is compiled."""

import shutil

import pytest
from harness import MODELS, compile_model, tessel

EXAMPLES = {
    "encoder": ["--dim=batch=2", "--dim=seq=64"],
    "decoder": ["--dim=batch=1", "--dim=seq=32"],
    "convnet": ["--dim=batch=2"],
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_folder_and_threads_do_not_matter(name, target, tmp_path, monkeypatch):
    first = compile_model(MODELS / f"{name}.onnx", tmp_path, *EXAMPLES[name], target=target).path.read_bytes()
    copy = shutil.copyfile(MODELS / f"{name}.onnx", tmp_path / "copy.onnx")
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    monkeypatch.setenv("MALLOC_PERTURB_", "90")  # shows bytes that were never set
    assert compile_model(copy, tmp_path, *EXAMPLES[name], target=target).path.read_bytes() == first


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_dumped_stage_compiles_on_to_the_same_bytes(name, target, tmp_path):
    program = compile_model(MODELS / f"{name}.onnx", tmp_path, *EXAMPLES[name], "--dump-ir", tmp_path, target=target)
    dumps = sorted(tmp_path.glob("*.ir"))
    assert len(dumps) >= 6
    for dump in dumps:
        tessel("compile", dump, "-o", tmp_path / "resumed.tsl")
        assert (tmp_path / "resumed.tsl").read_bytes() == program.path.read_bytes(), dump.name
