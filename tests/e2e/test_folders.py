"""The folders use one another only as docs/architecture.md says."""

import re

import pytest
from harness import ROOT

MAY_USE = {
    "runtime": {"runtime_schema"},
    "compiler": {"runtime"},
    "frontend": {"runtime", "compiler"},
    "backend": {"runtime_schema", "runtime", "compiler"},
    "cli": {"runtime", "compiler", "frontend", "backend"},
}
# The headers of these libraries are slow to compile, or must stay out of the runtime.
CONFINED = {
    r"onnx/|google/protobuf/": "frontend/onnx/",
    r"llvm/(?!ADT|Support)|llvm-c/": "backend/llvm/",
    r"llvm/": "backend/",
    r"CLI/": "cli/main.cpp",
    r"hwy/|oneapi/": "runtime/",
}


def includes(folder):
    for path in sorted((ROOT / folder).rglob("*")):
        if path.suffix in (".h", ".cpp"):
            for header in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.MULTILINE):
                yield path.relative_to(ROOT).as_posix(), header


@pytest.mark.parametrize("folder", MAY_USE)
def test_folder_rules(folder):
    forbidden = {*MAY_USE, "runtime_schema", "tests"} - {folder, *MAY_USE[folder]}
    found = list(includes(folder))
    assert found
    for file, header in found:
        assert header.split("/")[0] not in forbidden, f"{file} includes {header}"
        for library, home in CONFINED.items():
            assert not re.match(library, header) or file.startswith(home), f"{file} includes {header}"
