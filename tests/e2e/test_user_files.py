"""Nothing that the user gave is ignored or lost: input files, numbers, flags, and the files that outputs replace."""

import json
import os
import platform
import runpy
import stat

import numpy as np
import onnx
import pytest
from decoders import Decoder
from harness import MODELS, ROOT, compile_model, tessel
from onnx import numpy_helper
from small_models import parse
from test_bad_input import assert_refused, contents
from test_model_files import linear

A, B = np.float32([1, 2]), np.float32([10, 40])
match_input_files = runpy.run_path(str(ROOT / "backend/ttnn/python/input_files.py"))["match_input_files"]


def difference(a="a", b="b"):
    """`w` is a weight that is listed as an input too."""
    return parse(
        f"(float[2] {a}, float[2] {b}, float[2] w) => (float[2] y) <float[2] w = {{0, 0}}> "
        f"{{ d = Sub({a}, {b})  y = Add(d, w) }}"
    )


def fill(folder, files):
    """A pair is a tensor with the name that a .pb file gives it."""
    folder.mkdir()
    for name, content in files.items():
        with open(folder / name, "wb") as file:
            if isinstance(content, tuple):
                file.write(numpy_helper.from_array(*content).SerializeToString())
            elif isinstance(content, bytes):
                file.write(content)
            else:
                np.save(file, content)
    return folder


def result(program, folder, *flags):
    done = tessel("run", program, "--inputs", folder, "--outputs", folder / "out", *flags)
    return np.load(folder / "out/output_0.npy").tolist(), done.stderr


GOOD_FOLDERS = {
    "names": (("a", "b"), {"b.npy": B, "a.npy": A}),
    "positions": (("a", "b"), {"input_0.npy": A, "input_1.npy": B}),
    "both, in capitals": (("a", "b"), {"a.NPY": A, "input_01.Npy": B}),
    "beside other files": (("a", "b"), {"a.npy": A, "b.npy": B, "output_0.npy": A, "a.txt": b"", "._a.npy": b"?"}),
    "keras by name": (("input_1", "input_2"), {"input_1.npy": A, "input_2.npy": B}),
    "keras by position": (("input_1", "input_2"), {"input_0.npy": A, "input_1.npy": B}),
    "keras beside another name": (("input_1", "b"), {"input_1.npy": A, "b.npy": B}),
    "names that are positions": (("input_0", "input_1"), {"input_0.npy": A, "input_1.npy": B}),
    "stored names": (("a", "b"), {"input_0.pb": (B, "b"), "anything.PB": (A, "a")}),
    "renamed results": (("a", "b"), {"a.pb": (A, "y"), "input_1.pb": (B, "")}),
}


@pytest.mark.parametrize("case", GOOD_FOLDERS)
def test_files_are_matched(case, tmp_path):
    names, files = GOOD_FOLDERS[case]
    program = compile_model(difference(*names), tmp_path).path
    folder = fill(tmp_path / "in", files)
    assert result(program, folder) == ((A - B).tolist(), "")
    assert tessel("bench", program, "--inputs", folder, "--seconds=0").stderr == ""
    assert tessel("verify", tmp_path / "model.onnx", "--inputs", folder).stderr == ""


@pytest.mark.parametrize("case", list(GOOD_FOLDERS)[:-2])
def test_the_exported_script_matches_files_alike(case, tmp_path):
    (a, b), files = GOOD_FOLDERS[case]
    matched = match_input_files(fill(tmp_path / "in", files), {a: 0, b: 1}, {})
    assert (np.load(matched[a]) - np.load(matched[b])).tolist() == (A - B).tolist()


BAD_FOLDERS = {
    "ids.npy: error: the file matches none": {"a.npy": A, "ids.npy": B},
    "input_2.npy: error: the file matches none": {"input_1.npy": A, "input_2.npy": B},
    'input_1.pb: error: its tensor is named "w"': {"a.npy": A, "input_1.pb": (B, "w")},
    'named after one input, but its tensor after "b"': {"a.pb": (B, "b")},
    'a.npy holds the input "a" too': {"a.npy": A, "input_0.npy": A, "b.npy": B},
    'b.csv: error: the input "b" must be in a .npy or .pb file': {"a.npy": A, "b.csv": b"10,40"},
    "holds no .npy or .pb input": {"inputs.npz": b"PK\3\4"},
    'feeds.NPZ: error: a .npz file is not read, and the input "b"': {"a.npy": A, "feeds.NPZ": b"PK\3\4"},
    "if --dump-tensors wrote it": {"a.npy": A, "b.npy": B, "3.npy": A},
    "taken for results of --outputs": {"output_0.npy": A},
}


@pytest.mark.parametrize("cause", BAD_FOLDERS)
def test_a_file_that_matches_no_input_is_refused(cause, tmp_path):
    program = compile_model(difference(), tmp_path).path
    folder = fill(tmp_path / "in", BAD_FOLDERS[cause])
    for command, subject in (("run", program), ("bench", program), ("verify", tmp_path / "model.onnx")):
        assert_refused(tmp_path, cause, command, subject, "--inputs", folder)
    with pytest.raises(ValueError, match=str(folder)):
        match_input_files(folder, {"a": 0, "b": 1}, {})


@pytest.mark.parametrize(
    ("names", "files"), [(("input_1", "input_0"), ["input_0", "input_1"]), (("input_1", "input_2"), ["input_1"])]
)
def test_a_name_that_is_the_position_of_another_input_is_refused(names, files, tmp_path):
    program = compile_model(difference(*names), tmp_path)
    folder = fill(tmp_path / "in", {f"{name}.npy": A for name in files})
    assert_refused(tmp_path, f'"{files[0]}" by its name, but for', "bench", program.path, "--inputs", folder)
    with pytest.raises(ValueError, match="by its name, but for"):
        match_input_files(folder, {names[0]: 0, names[1]: 1}, {})
    assert program.run(dict(zip(names, (A, B), strict=True)))[0].tolist() == (A - B).tolist()


@pytest.mark.parametrize(
    ("files", "ambiguous"),
    [
        ({"input_1.npy": A}, True),
        ({"input_0.npy": A, "input_1.npy": B}, True),
        ({"input_1.npy": A, "input_2.npy": B}, False),
        ({"input_1.npy": A, "c.npy": B}, False),
    ],
)
def test_positions_count_bound_inputs_and_must_show_it(files, ambiguous, tmp_path):
    model = parse("(float[2] a, float[2] b, float[2] c) => (float[2] y) { t = Mul(a, b)  y = Sub(t, c) }")
    np.save(tmp_path / "a.npy", B)
    program = compile_model(model, tmp_path, "--bind", f"a={tmp_path}/a.npy").path
    folder = fill(tmp_path / "in", files)
    script = folder, {"b": 1, "c": 2}, {"a": 0}
    if ambiguous:
        assert_refused(tmp_path, "if the inputs that --bind fixed are counted", "bench", program, "--inputs", folder)
        with pytest.raises(ValueError, match="--bind fixed are counted"):
            match_input_files(*script)
    else:
        assert result(program, folder) == ((B * A - B).tolist(), "")
        assert [match_input_files(*script)[name].name for name in "bc"] == list(files)


def test_results_are_not_written_where_they_would_be_taken_for_inputs(tmp_path):
    program = compile_model(difference("output_0"), tmp_path).path
    folder = fill(tmp_path / "in", {"output_0.npy": A, "b.npy": B})
    for flag in ("--dump-tensors", "--outputs"):
        assert_refused(
            tmp_path, f"of {flag} would be taken for", "run", program, "--inputs", folder, flag, f"{folder}/."
        )


def test_a_file_that_is_not_used_gets_a_note(tmp_path):
    folder = fill(tmp_path / "in", {"input_0.npy": B, "input_1.npy": B})
    np.save(tmp_path / "a.npy", A)
    program = compile_model(difference(), tmp_path).path
    values, note = result(program, folder, "--input", f"a={tmp_path}/a.npy")
    assert values == (A - B).tolist() and "input_0.npy: note: not used" in note

    program = compile_model(difference(), tmp_path, "--bind", f"a={tmp_path}/a.npy").path
    values, note = result(program, folder)
    assert values == (A - B).tolist() and 'input_0.npy: note: not used, as "a" was bound' in note
    assert match_input_files(folder, {"b": 1}, {"a": 0})["b"].name == "input_1.npy"


def test_bench_says_what_it_made_up(tmp_path):
    program = compile_model(difference(), tmp_path).path
    folder = fill(tmp_path / "in", {"a.npy": A, "feeds.pt": b"?"})
    done = tessel("bench", program, "--inputs", folder, "--seconds=0", "--json")
    assert "feeds.pt: note: not used" in done.stderr
    assert 'the values of "b" are made up' in done.stderr and json.loads(done.stdout)["runs"] > 0


def test_dumped_tensors_are_all_there_although_memory_is_reused(tmp_path):
    model = parse(
        "(float[2,2] x) => (float[4] y) <int64[1] s = {4}>"
        "{ a = Neg(x)  b = Exp(a)  c = Reshape(b, s)  d = Sqrt(c)  y = Sin(d) }"
    )
    program = compile_model(model, tmp_path, "--cpu=baseline")
    x = np.float32([[1, 2], [3, 4]])
    program.run({"x": x}, "--dump-tensors", tmp_path / "dump")
    formulas = {"neg": np.negative, "exp": np.exp, "reshape": np.ravel, "sqrt": np.sqrt, "sin": np.sin}
    ops = program.inspect()["ops"]
    assert sorted(op["op"] for op in ops) == sorted(formulas)
    for op in ops:
        x = formulas[op["op"]](x)
        np.testing.assert_allclose(np.load(tmp_path / f"dump/{op['outputs'][0]['id']}.npy"), x, rtol=1e-5)


def test_export_replaces_only_its_own_files(tmp_path):
    program = compile_model(linear(), tmp_path, target="n150").path
    export = ["export", program, "--ttnn", tmp_path / "out"]
    module, weights = tmp_path / "out/model.py", tmp_path / "out/weights.bin"
    tessel(*export)
    exported = contents(tmp_path)
    weights.write_bytes(b"stale")
    tessel(*export)
    assert contents(tmp_path) == exported

    module.write_text(module.read_text() + "print('mine')\n")
    assert_refused(tmp_path, "it has been edited", *export)
    module.write_text("import torch\n")
    assert_refused(tmp_path, "not one that Tessel exported", *export)
    module.unlink()
    assert_refused(tmp_path, "weights.bin, as no exported model.py", *export)

    module.write_text('"""A model that Tessel has compiled for TTNN. Its own code follows the line "The model".\n"""')
    assert_refused(tmp_path, "an older Tessel exported it with no checksum", *export)


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o750, 0o444])
def test_a_replaced_file_keeps_its_mode(mode, tmp_path):
    program = compile_model(linear(), tmp_path).path
    compiled = program.read_bytes()
    program.write_text("old")
    program.chmod(mode)
    compile_model(linear(), tmp_path)
    assert stat.S_IMODE(program.stat().st_mode) == mode and program.read_bytes() == compiled


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may give a file away")
def test_a_replaced_file_keeps_its_owner(tmp_path):
    program = compile_model(linear(), tmp_path).path
    os.chown(program, 1234, 5678)
    compile_model(linear(), tmp_path)
    assert (program.stat().st_uid, program.stat().st_gid) == (1234, 5678)


@pytest.mark.parametrize("exists", [True, False])
def test_writing_follows_links(exists, tmp_path, monkeypatch):
    compiled = compile_model(linear(), tmp_path).path.read_bytes()
    store = fill(tmp_path / "store", {"v2.tsl": b"old"} if exists else {})
    (store / "latest.tsl").symlink_to("v2.tsl")
    (tmp_path / "link.tsl").symlink_to("store/latest.tsl")
    monkeypatch.chdir(tmp_path)
    tessel("compile", "model.onnx", "--target=cpu", "-o", "link.tsl")
    assert (tmp_path / "link.tsl").is_symlink() and (store / "latest.tsl").is_symlink()
    assert (store / "v2.tsl").read_bytes() == compiled


@pytest.mark.parametrize("destination", ["link.tsl", "missing/../link.tsl"])
def test_a_loop_of_links_is_refused(destination, tmp_path):
    onnx.save(linear(), tmp_path / "model.onnx")
    (tmp_path / "link.tsl").symlink_to(destination)
    assert_refused(tmp_path, "symbolic links", "compile", tmp_path / "model.onnx", "-o", tmp_path / "link.tsl")


def test_dumping_beside_an_edited_dump_leaves_it(tmp_path):
    compile_model(linear(), tmp_path, "--dump-ir", tmp_path)
    dump = tmp_path / "02-fuse.ir"
    dump.write_text(edited := dump.read_text() + "\n\n")
    compile_model(dump, tmp_path, "--dump-ir", tmp_path)
    assert dump.read_text() == edited


@pytest.fixture(scope="module")
def generator(tmp_path_factory):
    return compile_model(Decoder().model(), tmp_path_factory.mktemp("decoder"), "--kv-cache=064", "--dim=batch=02").path


def test_numbers_are_decimal(generator):
    assert json.loads(tessel("inspect", generator, "--json").stdout)["kv_cache"] == 64
    text = tessel("generate", generator, "--tokens=10,20", "--max-new=10").stdout.split()
    assert len(text) == 10
    assert tessel("generate", generator, "--tokens=010,020", "--max-new=010", "--threads=09").stdout.split() == text
    stop = next(token for token in text if int(token) >= 8)
    stopped = tessel("generate", generator, "--tokens=10,20", f"--stop=0{stop}").stdout.split()
    assert stopped == text[: text.index(stop) + 1]


@pytest.mark.parametrize(
    "flag",
    ["--max-new=0x10", "--max-new=0b11", "--max-new=1e2", "--max-new=-1", "--threads=true", "--stop=0x2"]
    + [
        "--tokens=[1,2],[3]",
        "--tokens=[[1,2],3]",
        "--tokens=[[1][2]]",
        "--tokens=[[[1]]]",
        "--tokens=[1,2",
        "--tokens=[[]]",
    ],
)
def test_other_spellings_of_numbers_are_refused(flag, generator):
    assert flag.split("=")[0] in tessel("generate", generator, "--tokens=1", flag, status=2).stderr


@pytest.mark.parametrize("number", ["nan", "inf", "0x1p-3", "-1", "0,5"])
def test_a_tolerance_is_a_finite_decimal(number):
    assert "decimal" in tessel("verify", MODELS / "convnet.onnx", f"--tolerance={number}", status=2).stderr


def test_a_list_of_lists_is_a_batch(generator):
    apart = tessel("generate", generator, "--tokens=1,2", "--tokens=3,4,5").stdout
    assert tessel("generate", generator, "--tokens", "[[1,2], [3, 4, 5]]").stdout == apart
    assert len(apart.splitlines()) == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--dim=batch=1", "--dim=batch=2"], '--dim gives "batch" twice'),
        (["--input-shape=x=1x2", "--input-shape=x=2x2"], '--input-shape gives "x" twice'),
        (["--dim=batch=1", "--input=x=a.npy", "--input=x=b.npy"], '--input gives "x" twice'),
        (["--dim=batch=1", "--inputs", ""], "--inputs: the value is empty"),
    ],
)
def test_a_value_that_would_be_dropped_is_refused(flags, cause):
    assert cause in tessel("verify", MODELS / "convnet.onnx", *flags, status=2).stderr


def test_a_flag_for_cards_gets_a_note_on_cpu(tmp_path):
    onnx.save(linear(), tmp_path / "model.onnx")
    command = ["compile", tmp_path / "model.onnx", "-o", tmp_path / "out.tsl", "--fidelity=lofi"]
    assert "--fidelity is for cards" in tessel(*command, "--target=cpu").stderr
    assert tessel(*command).stderr == ""


@pytest.mark.parametrize("flag", ["--override", "--target"])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n  "a": {},\n  "b": {,\n}\n', "line 3: this is not valid JSON"),
        ('{\r\n  "a": 1e999\r\n}', "line 2: this is not valid JSON"),
        ('{\n  "a": {}\n', "line 2: this is not valid JSON"),
        ('{\n  "a": {"b": 1},\n  "b": {},\n  "a": {}\n}', 'line 4: the key "a" appears twice'),
    ],
)
def test_a_json_error_gives_its_line(flag, text, cause, tmp_path):
    onnx.save(linear(), tmp_path / "model.onnx")
    (tmp_path / "bad.json").write_bytes(text.encode())
    command = ["compile", tmp_path / "model.onnx", "-o", tmp_path / "out.tsl", flag, tmp_path / "bad.json"]
    assert_refused(tmp_path, f"bad.json: error: {cause}", *command)


def test_the_case_of_an_extension_does_not_matter(tmp_path):
    compiled = []
    for case in (str.lower, str.upper):
        model, card, dump = (tmp_path / case(name) for name in ("model.onnx", "card.json", "dump.ir"))
        model.write_bytes(linear().SerializeToString())
        card.write_text('{"base": "p150"}')
        assert "MatMul" in tessel("inspect", model).stdout
        tessel("compile", model, "--target", card, "--stop-after=fuse", "-o", dump)
        tessel("compile", dump, "-o", tmp_path / "out.tsl")
        compiled.append((tmp_path / "out.tsl").read_bytes())
    assert compiled[0] == compiled[1]


def test_a_generic_processor_is_of_this_machines_architecture(tmp_path):
    portable = {"x86_64": "x86-64-v3", "aarch64": "armv8-a"}[platform.machine()]
    expected = compile_model(linear(), tmp_path, "--cpu", portable).path.read_bytes()
    assert compile_model(linear(), tmp_path, "--cpu=generic").path.read_bytes() == expected
