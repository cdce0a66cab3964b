"""The archive, moved away from the checkout and with no environment, serves people, C++ projects and other readers."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import MODELS, ROOT, reference, relative_error

BARE = {"PATH": "/usr/bin:/bin"}
TOOLS = Path(sys.prefix) / "bin"
OLDEST_GLIBC = "2.34"
# It links only if every object of the runtime is position independent.
SHARED_LIBRARY = """
add_library(plugin SHARED main.cpp)
target_link_libraries(plugin PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,Tessel::runtime>)
target_link_options(plugin PRIVATE LINKER:-z,defs LINKER:-z,text)
"""

pytestmark = pytest.mark.xdist_group("package")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    call("make", "-C", ROOT, "package", f"ARCHIVE={folder}/tessel.tar")
    call("tar", "-xf", "tessel.tar", cwd=folder)
    yield next(folder.glob("tessel-*")).rename(folder / "moved here")
    shutil.rmtree(folder)


@pytest.fixture
def program(installation, tmp_path, target):
    flags = ["--dim", "batch=1", "--target", target]
    call(installation / "bin/tessel", "compile", MODELS / "convnet.onnx", *flags, cwd=tmp_path, env=BARE)
    return tmp_path / "convnet.tsl"


def test_needs_only_the_c_library(installation):
    found = [
        line.split(" => ")[1]
        for line in call("ldd", installation / "bin/tessel", env=BARE).splitlines()
        if " => " in line
    ]
    outside = {Path(path).name.split(".")[0] for path in found if not path.startswith(str(installation))}
    assert outside <= {"libc", "libm", "libdl", "librt", "libpthread"}


def test_runs_on_the_oldest_glibc_that_the_manual_names(installation):
    assert f"glibc {OLDEST_GLIBC} or newer" in (ROOT / "docs/installing.md").read_text()
    files = [installation / "bin/tessel", *installation.glob("lib/tessel/*.so*")]
    versions = call(TOOLS / "llvm-readelf", "--version-info", *files)
    needed = {tuple(map(int, version.split("."))) for version in re.findall(r"Name: GLIBC_([\d.]+)", versions)}
    assert max(needed) <= tuple(map(int, OLDEST_GLIBC.split(".")))


@pytest.mark.parametrize("target", ["cpu"])
def test_cmake_project_runs_a_program_and_links_a_shared_library(installation, program, tmp_path, rng):
    shutil.copytree(Path(__file__).with_name("consumer"), tmp_path / "project")
    settings = [f"-DCMAKE_PREFIX_PATH={installation}", f"-DCMAKE_CXX_COMPILER={TOOLS}/c++"]
    with (tmp_path / "project/CMakeLists.txt").open("a") as project:
        project.write(SHARED_LIBRARY)
    call(TOOLS / "cmake", "-S", "project", "-B", "build", *settings, cwd=tmp_path, env=BARE)
    call(TOOLS / "cmake", "--build", "build", cwd=tmp_path, env=BARE)
    image = rng.standard_normal((1, 3, 32, 32), dtype=np.float32)
    np.save(tmp_path / "image.npy", image)
    printed = call(tmp_path / "build/run_program", program, tmp_path / "image.npy", env=BARE)
    expected = reference(MODELS / "convnet.onnx", {"pixel_values": image})[0]
    assert relative_error(np.array([printed.split()], np.float32), expected) < 1e-4


def test_generated_python_reader_walks_a_program(installation, program, tmp_path):
    schemas = sorted((installation / "share/tessel/schema").glob("*.fbs"))
    call(TOOLS / "flatc", "--python", "-o", tmp_path, *schemas)
    reader = """
import sys
from tessel.schema.Program import Program
code = Program.GetRootAs(open(sys.argv[1], "rb").read()).Entries(0).Code()
print(*(code.Instructions(i).Op().decode() for i in range(code.InstructionsLength())))
"""
    ops = json.loads(call(installation / "bin/tessel", "inspect", program, "--json"))["entries"][0]["ops"]
    assert call(sys.executable, "-c", reader, program, cwd=tmp_path).split() == [op["op"] for op in ops]


@pytest.mark.long
def test_installs_from_a_clone_that_is_then_deleted(tmp_path):
    """With no conda on the PATH, so that the Makefile fetches micromamba, here from a file."""
    clone, cache, prefix = tmp_path / "clone", tmp_path / "cache", tmp_path / "prefix"
    call("git", "clone", ROOT.as_uri(), clone)
    settings = [f"PREFIX={prefix}", f"CACHE={cache}", f"MICROMAMBA_URL={Path(shutil.which('micromamba')).as_uri()}"]
    call("make", "-C", clone, "install", *settings, env=os.environ | BARE)
    shutil.rmtree(clone)
    shutil.rmtree(cache)
    assert "within" in call(prefix / "bin/tessel", "verify", MODELS / "convnet.onnx", "--dim", "batch=1", env=BARE)
