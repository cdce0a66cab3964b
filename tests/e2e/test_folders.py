"""The folders use one another only as docs/architecture.md says."""

import re

import pytest
from harness import ROOT

TARGETS = {"compiler/cpu", "compiler/tenstorrent"}
# A folder inside another one has rules of its own, and must be named to be used.
MAY_USE = {
    "runtime": {"runtime_schema"},
    "compiler": {"runtime"},
    "compiler/cpu": {"runtime", "compiler"},
    "compiler/tenstorrent": {"runtime", "compiler"},
    "frontend": {"runtime", "compiler"},
    "backend": {"runtime_schema", "runtime", "compiler", *TARGETS},
    "api": {"runtime", "compiler", "frontend", "backend", "api/detail"},
    "api/detail": {"runtime", "compiler", "frontend", "backend", "api"},
    "cli": {"runtime", "api"},
}
PARTS = {*MAY_USE, "runtime_schema", "tests"}
# The headers of these libraries are slow to compile, or must stay out of the runtime.
CONFINED = {
    r"onnx/|google/protobuf/": "frontend/onnx/",
    r"llvm/(?!ADT|Support)|llvm-c/": "backend/llvm/",
    r"llvm/": "backend/",
    r"CLI/": "cli/main.cpp",
    r"hwy/|oneapi/": "runtime/",
}
ASKS_FOR_THE_TARGET = re.compile(r'\b(cpu|tenstorrent)_target\(|[=!]= "cpu"|\bdevice\.empty\(')


def part_of(path):
    return max((part for part in PARTS if path.startswith(f"{part}/")), key=len, default=None)


def sources(part):
    for path in sorted((ROOT / part).rglob("*")):
        file = path.relative_to(ROOT).as_posix()
        if path.suffix in (".h", ".cpp") and part_of(file) == part:
            yield file, path.read_text()


@pytest.mark.parametrize("part", MAY_USE)
def test_folder_rules(part):
    found = [
        (file, header)
        for file, text in sources(part)
        for header in re.findall(r'^#include ["<](.*)[">]', text, re.MULTILINE)
    ]
    assert found
    for file, header in found:
        assert part_of(header) in {None, part, *MAY_USE[part]}, f"{file} includes {header}"
        for library, home in CONFINED.items():
            assert not re.match(library, header) or file.startswith(home), f"{file} includes {header}"


@pytest.mark.parametrize("part", ["compiler", "frontend", "api", "api/detail", "cli"])
def test_shared_code_does_not_ask_which_target_it_has(part):
    asking = {file for file, text in sources(part) if ASKS_FOR_THE_TARGET.search(text)}
    assert asking <= {"compiler/target.h", "compiler/target.cpp"}
