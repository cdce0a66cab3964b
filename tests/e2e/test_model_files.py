"""ONNX files as people really have them."""

import shlex

import numpy as np
import onnx
import pytest
from harness import compile_model, reference, relative_error, tessel
from onnx import TensorProto, helper, numpy_helper
from small_models import parse, real

X, W = real(3, 20), real(20, 30)


def linear():
    model = parse("(float[3,20] x) => (float[3,30] y) { p = MatMul(x, w)  y = Relu(p) }")
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    return model


def assert_linear(model, folder, *flags, name="x"):
    assert relative_error(compile_model(model, folder, *flags).run({name: X})[0], np.maximum(X @ W, 0)) < 1e-6


def assert_agrees(model, folder, inputs, *flags):
    for actual, expected in zip(
        compile_model(model, folder, *flags).run(inputs), reference(model, inputs), strict=True
    ):
        assert relative_error(actual, expected) < 1e-6


def with_external_weight(location, offset=0):
    model = linear()
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location, offset)
    model.graph.initializer[0].ClearField("raw_data")
    return model.SerializeToString()


@pytest.mark.parametrize("offset", [0, 3, 5 * 2**30 + 1])
def test_external_data_at_any_offset(offset, tmp_path):
    (tmp_path / "data").mkdir()
    with open(tmp_path / "data" / "w.bin", "wb") as sparse_file:
        sparse_file.seek(offset)
        sparse_file.write(W.tobytes())
    (tmp_path / "model.onnx").write_bytes(with_external_weight("data/w.bin", offset))
    assert_linear(tmp_path / "model.onnx", tmp_path)


def test_links_of_a_hub_cache(tmp_path):
    snapshot = tmp_path / "snapshots" / "main" / "onnx"
    snapshot.mkdir(parents=True)
    (tmp_path / "blobs").mkdir()
    for name, blob, content in [("model.onnx", "1a", with_external_weight("w.bin")), ("w.bin", "2b", W.tobytes())]:
        (tmp_path / "blobs" / blob).write_bytes(content)
        (snapshot / name).symlink_to(f"../../../blobs/{blob}")
    assert_linear(snapshot / "model.onnx", tmp_path)


def list_weight_as_input(graph):
    graph.input.insert(0, helper.make_tensor_value_info("w", TensorProto.FLOAT, W.shape))


def add_stale_shapes(graph):
    graph.value_info.append(helper.make_tensor_value_info("p", TensorProto.FLOAT16, [7]))
    graph.output[0].type.tensor_type.shape.dim[0].dim_value = 1


def store_as_floats(graph):
    graph.initializer[0].CopyFrom(helper.make_tensor("w", TensorProto.FLOAT, W.shape, W.ravel()))


def store_in_a_node(graph):
    graph.node.insert(0, helper.make_node("Constant", [], ["w"], value=graph.initializer.pop()))


def store_sparsely(graph):
    graph.initializer.pop()
    parts = numpy_helper.from_array(W.ravel(), "w"), numpy_helper.from_array(np.argwhere(W != 0))
    graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, W.shape))


def unsort_nodes(graph):
    graph.node.reverse()


def add_unused_unknown_op(graph):
    graph.node.append(helper.make_node("Mystery", ["x"], ["unused"], domain="local"))


@pytest.mark.parametrize(
    "change",
    [
        list_weight_as_input,
        add_stale_shapes,
        store_as_floats,
        store_in_a_node,
        store_sparsely,
        unsort_nodes,
        add_unused_unknown_op,
    ],
)
def test_ways_to_write_one_model(change, tmp_path):
    model = linear()
    change(model.graph)
    assert_linear(model, tmp_path)


@pytest.mark.parametrize("name", ['a "b" \\ c\n', "-x=1", "größe 模型 %s {0}", "../../x"])
def test_any_characters_in_names_and_paths(name, tmp_path):
    model = linear()
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = name
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = name
    folder = tmp_path / name.replace("/", "")
    folder.mkdir()
    assert_linear(model, folder, f"--dim={name}=3", "--dump-ir", folder, name=name)
    assert_linear(folder / "00-import.ir", folder, name=name)


def test_the_flags_that_inspect_lists_are_enough(tmp_path):
    model = parse(
        "(float[1,1] a, float[1] b, float[?,2] c) => (float y, float z, float u) { y = Neg(a) z = Neg(b) u = Neg(c) }"
    )
    dimensions = [*model.graph.input[0].type.tensor_type.shape.dim, model.graph.input[1].type.tensor_type.shape.dim[0]]
    for dimension, name in zip(dimensions, ["batch size", "past", "2*past + 1"], strict=True):
        dimension.dim_param = name
    onnx.save(model, tmp_path / "model.onnx")
    report = tessel("inspect", tmp_path / "model.onnx").stdout
    assert '"a": f32[batch size,past]' in report
    assert "producer" not in report
    flags = report.splitlines()[-1].split(": ")[1]
    assert flags == "--dim 'batch size=1' --dim past=1 --input-shape c=1x2"
    assert_agrees(model, tmp_path, {"a": real(1, 1), "b": real(3), "c": real(1, 2)}, *shlex.split(flags))


MERGED_DECODER = """(float[1,past] cache, float[1,2] x, bool[1] use_cache_branch) => (float[1,?] y) {
    y = If(use_cache_branch) <then_branch = later () => (float[1,?] a) { a = Concat<axis = 1>(cache, x) },
                              else_branch = first () => (float[1,?] b) { b = Identity(x) }> }"""


@pytest.mark.parametrize("past", [0, 3])
def test_merged_decoder_with_a_bound_branch(past, tmp_path):
    inputs = {"cache": real(1, past), "x": real(1, 2), "use_cache_branch": np.array([past > 0])}
    np.save(tmp_path / "branch.npy", inputs["use_cache_branch"])
    assert_agrees(
        parse(MERGED_DECODER), tmp_path, inputs, f"--dim=past={past}", f"--bind=use_cache_branch={tmp_path}/branch.npy"
    )


def test_merged_decoder_says_what_to_bind(tmp_path):
    onnx.save(parse(MERGED_DECODER), tmp_path / "model.onnx")
    message = tessel("compile", tmp_path / "model.onnx", "--dim=past=3", "-o", tmp_path / "out.tsl", status=1).stderr
    assert "--bind use_cache_branch=FILE.npy" in message


def test_local_functions_with_attributes(tmp_path):
    header = '<domain: "local", opset_import: ["": 21, "local": 1]>'
    functions = f"""{header} Leak <slope: float = 0.25> (a) => (b) {{ b = LeakyRelu<alpha: float = @slope>(a) }}
        {header} Twice <inner> (a) => (c) {{ b = local.Leak<slope: float = @inner>(a)  c = local.Leak(b) }}"""
    model = parse("(float[3,20] x) => (float[3,20] y) { y = local.Twice<inner = 0.5>(x) }", functions=functions)
    assert_agrees(model, tmp_path, {"x": X})


def test_loop_that_builds_a_sequence(tmp_path):
    model = parse("""(float[3,20] x) => (float[?,20] y) <int64 trips = {3}, bool go = {1}> {
        empty = SequenceEmpty()
        rows = Loop(trips, go, empty) <body = step (int64 i, bool on, seq(float) old) => (bool still, seq(float) new) {
            still = Identity(on)  row = Gather(x, i)  doubled = Add(row, row)  new = SequenceInsert(old, doubled) }>
        y = ConcatFromSequence<axis = 0, new_axis = 1>(rows) }""")
    assert_agrees(model, tmp_path, {"x": X})


def test_loop_that_stops_at_run_time(tmp_path):
    model = parse("""(float x) => (float y) <int64 trips = {9}, bool go = {1}, float limit = {20}> {
        y = Loop(trips, go, x) <body = step (int64 i, bool on, float old) => (bool still, float new) {
            new = Add(old, old)  still = Less(new, limit) }> }""")
    assert_agrees(model, tmp_path, {"x": np.array(3, np.float32)})
