"""Bad input gets one message that names the cause and exit status 1, and leaves existing files as they were."""

import resource
import signal
import struct
import subprocess

import numpy as np
import onnx
import pytest
from harness import MODELS, TESSEL, compile_model, tessel
from small_models import parse
from test_model_files import W, linear, with_external_weight

ENCODER = (MODELS / "encoder.onnx").read_bytes()
LOCAL = '<domain: "local", opset_import: ["": 21, "local": 1]>'


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_refused(folder, cause, *args):
    before = contents(folder)
    done = tessel(*args, status=1)
    (message,) = done.stderr.splitlines()
    assert message.startswith(f"{folder}/") and ": error: " in message and cause in message
    assert done.stdout == "" and contents(folder) == before


def assert_not_compiled(model, folder, cause):
    if model is not None:
        (folder / "model.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    (folder / "out.tsl").write_text("the old program")
    assert_refused(folder, cause, "compile", folder / "model.onnx", "-o", folder / "out.tsl")


def unary(body, opset=21, constants="", functions=""):
    return parse(f"(float[2,3] x) => (float[] y) {constants and f'<{constants}>'} {{ {body} }}", opset, functions)


def nested_branches(depth):
    inner = "y = Neg(x)"
    for _ in range(depth):
        inner = f"y = If(go) <then_branch = a () => (float y) {{ {inner} }}, else_branch = b () => (float x) {{}}>"
    return unary(inner, constants="bool go = {1}")


def doubling_calls(depth):
    calls = [f"{LOCAL} f{i} (a) => (c) {{ b = local.f{i + 1}(a)  c = local.f{i + 1}(b) }}" for i in range(depth)]
    return unary("y = local.f0(x)", functions=" ".join([*calls, f"{LOCAL} f{depth} (a) => (b) {{ b = Neg(a) }}"]))


LOOP_BODY = "<body = step (int64 i, bool on, float a) => (bool on, float b) { b = Neg(a) }>"

BAD_MODELS = {
    "No such file": None,
    "the file is empty": b"",
    "truncated": ENCODER[: len(ENCODER) // 2],
    "not an ONNX model": b"Some notes\n",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n",
    "safetensors": struct.pack("<Q", 8) + b'{"a":{}}',
    "PyTorch": b"PK\x03\x04" + bytes(40),
    "web page": b"<!doctype html>",
    'unsupported ops: Unique (node "Unique:b"), local.Mystery': unary(
        "a = local.Mystery(x)  b = Unique(a)  y = Neg(b)"
    ),
    "opset 99": unary("y = Neg(x)", opset=99),
    "cycle": unary("a = Add(x, y)  y = Neg(a)"),
    '"ghost" is not an input': unary("y = Add(x, ghost)"),
    '"y" is defined twice': unary("y = Neg(x)  y = Abs(x)"),
    'node "MatMul:y" (MatMul): cannot multiply f32[2,3] by f32[2,3]': unary("y = MatMul(x, x)"),
    "--dim batch=1": parse("(float[batch] x) => (float[batch] y) { y = Neg(x) }"),
    "--bind shape=FILE.npy": parse("(float[6] x, int64[2] shape) => (float[] y) { y = Reshape(x, shape) }"),
    "rank 17 is beyond the limit": unary(f"y = Unsqueeze<axes = {list(range(15))}>(x)", opset=11),
    "limit of 2^40 elements": unary("y = Expand(x, s)", constants="int64[3] s = {1000000000000, 2, 3}"),
    "nest deeper than the limit of 24": nested_branches(28),
    "calls nest deeper than the limit": unary("y = local.f(x)", functions=f"{LOCAL} f (a) => (b) {{ b = local.f(a) }}"),
    "exceeds the limit of 1000000 ops": doubling_calls(22),
    "unrolled 1000000000 times": unary(f'y = Loop(n, "", x) {LOOP_BODY}', constants="int64 n = {1000000000}"),
    "folding a constant": unary(
        "ones = Expand(one, n)  sum = ReduceSum(ones)  y = Reshape(x, sum)",
        constants="int64 one = {1}, int64[1] n = {100000000000}",
    ),
}


@pytest.mark.parametrize("cause", BAD_MODELS)
def test_bad_model(cause, tmp_path):
    assert_not_compiled(BAD_MODELS[cause], tmp_path, cause)


def test_missing_or_short_data_file(tmp_path):
    assert_not_compiled(with_external_weight("w.bin"), tmp_path, 'cannot read the data file "w.bin"')
    (tmp_path / "w.bin").write_bytes(W.tobytes()[:-1])
    assert_not_compiled(None, tmp_path, 'the data file "w.bin" is truncated')
    (tmp_path / "w.bin").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert_not_compiled(None, tmp_path, "Git LFS pointer")


@pytest.mark.parametrize("location", ["../w.bin", "a/../../w.bin", "{outside}/w.bin", "link.bin", "up/w.bin"])
def test_data_outside_the_folder(location, tmp_path):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "link.bin").symlink_to("../w.bin")
    (folder / "up").symlink_to("..")
    assert_not_compiled(with_external_weight(location.format(outside=tmp_path)), folder, "outside the model's folder")


@pytest.fixture
def lookup(tmp_path):
    model = parse("(int64[2] ids) => (float[2] y) <float[3] table = {1, 2, 3}> { y = Gather(table, ids) }")
    np.save(tmp_path / "ids.npy", np.array([0, 1]))
    return compile_model(model, tmp_path).path


def assert_not_run(program, cause, name="ids"):
    folder = program.parent
    assert_refused(folder, cause, "run", program, "--input", f"{name}={folder}/ids.npy", "--outputs", folder / "out")


@pytest.mark.parametrize(
    ("ids", "cause"),
    [([0, 1, 2], "i64[2]"), ([0.0, 1.0], "f64[2]"), (["a", "b"], "not supported"), ([0, 3], "index 3 is out of range")],
)
def test_wrong_input_tensor(ids, cause, lookup):
    np.save(lookup.parent / "ids.npy", np.array(ids))
    assert_not_run(lookup, cause)


def test_wrong_input_file(lookup):
    assert_not_run(lookup, '"tokens"', name="tokens")
    assert_refused(lookup.parent, '"ids"', "run", lookup)
    (lookup.parent / "ids.npy").write_bytes((lookup.parent / "ids.npy").read_bytes()[:-1])
    assert_not_run(lookup, "truncated")


def with_next_version(program):
    """Finds the root table's first field as any FlatBuffers reader does."""
    (root,) = struct.unpack_from("<I", program)
    vtable = root - struct.unpack_from("<i", program, root)[0]
    field = root + struct.unpack_from("<H", program, vtable + 4)[0]
    return program[:field] + bytes([program[field] + 1]) + program[field + 1 :]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda program: program[:-1], "truncated"),
        (lambda program: program[:8] + b"\xff" * 64 + program[72:], "damaged"),
        (lambda program: program.replace(b"gather", b"gadder"), "damaged"),
        (lambda _: ENCODER, "not a Tessel program"),
        (with_next_version, "newer"),
    ],
)
def test_bad_program(damage, cause, lookup):
    lookup.write_bytes(damage(lookup.read_bytes()))
    assert_not_run(lookup, cause)


def test_device_program_that_names_no_device(tmp_path):
    path = compile_model(linear(), tmp_path, target="n150").path
    program = path.read_bytes()
    description = program.rindex(b"{", 0, program.index(b'"name"'))
    path.write_bytes(program[: description - 4] + bytes(5) + program[description + 1 :])
    assert_refused(tmp_path, "names none", "inspect", path, "--json")


@pytest.mark.parametrize(("disposition", "fails"), [(signal.SIG_IGN, True), (signal.SIG_DFL, False)])
def test_a_write_that_fails_or_is_killed_leaves_the_old_program(disposition, fails, tmp_path):
    """A limit on the size of files stands in for a full disk, or else raises a signal in the middle of the write."""

    def limit_files():
        signal.signal(signal.SIGXFSZ, disposition)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    program = compile_model(linear(), tmp_path).path
    before = contents(tmp_path)
    command = [TESSEL, "compile", tmp_path / "model.onnx", "-o", program]
    done = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True)
    assert done.returncode == (1 if fails else -signal.SIGXFSZ) and ("cannot write" in done.stderr) == fails
    assert contents(tmp_path) == before


@pytest.mark.parametrize("victim", ["model.onnx", "weights.bin"])
def test_output_never_replaces_a_file_of_the_model(victim, tmp_path):
    model = onnx.load(MODELS / "convnet.onnx")
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, location="weights.bin")
    before = (tmp_path / victim).read_bytes()
    done = tessel("compile", tmp_path / "model.onnx", "--dim", "batch=1", "-o", tmp_path / victim, status=2)
    assert "would replace" in done.stderr
    assert (tmp_path / victim).read_bytes() == before
