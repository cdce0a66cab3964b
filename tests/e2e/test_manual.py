"""The manual's commands work, its links lead somewhere, and it names every flag."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import MODELS, ROOT, TESSEL, tessel

PAGES = [ROOT / "README.md", MODELS / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Blocks that need a build, the hub, a card or a model of the reader's own are only checked for their flags.
ELSEWHERE = re.compile(r"^(make|pip|git|python \w+/)|(?<!\S)\w+\.onnx", re.MULTILINE)


def script_of(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return "".join(block for block in blocks if not ELSEWHERE.search(block))


def commands():
    return re.findall(r"^  ([a-z]+) +[A-Z]", tessel("--help").stdout, re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script_of(page)], ids=lambda page: str(page.relative_to(ROOT))
)
def test_commands_run(page, tmp_path):
    for folder in ("models", "runtime_schema"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    (tmp_path / "build").symlink_to(TESSEL.parent)
    path = os.pathsep.join([str(TESSEL.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    script = ["bash", "-euc", script_of(page)]
    done = subprocess.run(script, cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_examples_use_real_flags():
    helps = {command: tessel(command, "--help").stdout for command in commands()}
    for page in PAGES:
        for command, rest in re.findall(rf"\btessel ({'|'.join(helps)}) ([^`\n#|]*)", page.read_text()):
            for flag in re.findall(r"(?<= )--[a-z-]+", f" {rest}"):
                assert flag in helps[command], f"{page.name}: {command} {flag}"


def test_every_flag_is_described():
    manual = (ROOT / "docs/commands.md").read_text()
    assert len(commands()) == 8
    for command in commands():
        text = tessel(command, "--help").stdout
        assert f"Example: tessel {command} " in text
        for flag in set(re.findall(r"--[a-z-]+", text)):
            assert flag in manual, f"{command} {flag}"


def test_links():
    for page in PAGES:
        for link in re.findall(r"\w`?\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
