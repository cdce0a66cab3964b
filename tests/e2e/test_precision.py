"""Values that bf16 or 32-bit integers would ruin come out right by default, and the user can ask for more."""

import json
import random

import numpy as np
import pytest
from device_forms import Form, finish
from harness import MODELS, TesselError, compile_model, reference, relative_error, shape_flags
from onnx import TensorProto
from precision_traps import TRAPS, build, deep


def error_of(actual, expected):
    """An offset that a whole column shares must not hide the error in the rest."""
    if expected.dtype.kind != "f" or expected.ndim != 2 or len(expected) < 4:
        return relative_error(actual, expected)
    offsets = expected.mean(0)
    return relative_error(actual - offsets, expected - offsets)


def check(model, inputs, program):
    for index, (actual, expected) in enumerate(zip(program.run(inputs), reference(model, inputs), strict=True)):
        assert error_of(actual, expected) <= (0.03 if expected.dtype.kind == "f" else 0), f"output {index}"


@pytest.mark.parametrize("name", TRAPS)
def test_trap(name, target, tmp_path):
    model, inputs = build(name)
    check(model, inputs, compile_model(model, tmp_path, target=target))


def test_whole_numbers_in_floats_are_exact(target, tmp_path):
    model, inputs = build("class_numbers_beside_boxes")
    outputs = compile_model(model, tmp_path, target=target).run(inputs)
    for actual, expected in zip(outputs, reference(model, inputs), strict=True):
        assert actual[:, 4].tolist() == expected[:, 4].tolist()


READERS = {
    "gather": lambda g, i: g.Gather(g.weight(10), i),
    "rows": lambda g, i: g.Tanh(g.Gather(g.floats(10, 40), i)),
    "inner axis": lambda g, i: g.Gather(g.floats(3, 10, 40), i, axis=1),
    "last axis": lambda g, i: g.Gather(g.floats(3, 10), i, axis=1),
    "elements": lambda g, i: g.GatherElements(g.floats(10), i),
    "tuples": lambda g, i: g.GatherND(g.floats(10, 10), g.Reshape(i, [2, 2])),
    "scatter": lambda g, i: g.ScatterElements(g.floats(10), i, g.floats(4)),
    "scatter tuples": lambda g, i: g.ScatterND(g.floats(10, 10), g.Reshape(i, [2, 2]), g.floats(2)),
}


@pytest.mark.parametrize("computed", [False, True])
@pytest.mark.parametrize("reader", READERS)
def test_an_index_out_of_range_is_an_error(reader, computed, target, tmp_path):
    g = Form()
    x = g.given(np.array([1, -10, 9, 4], np.float32 if computed else np.int64))
    model, inputs = finish(g, [READERS[reader](g, g.Cast(g.Floor(x), to=TensorProto.INT64) if computed else x)])
    program = compile_model(model, tmp_path, target=target)
    check(model, inputs, program)
    for index in (10, -11):
        inputs[x][3] = index
        with pytest.raises(TesselError, match="out of range"):
            program.run(inputs)


def moved(g, dice, x):
    """Square values keep their shape and their set of numbers."""
    return dice.choice(
        [
            lambda: g.Transpose(x),
            lambda: g.Concat(g.Slice(x, [3], [99], [1]), g.Slice(x, [0], [3], [1]), axis=1),
            lambda: g.Gather(x, g.rng.permutation(SIDE), axis=dice.randrange(2)),
            lambda: g.Max(x, g.Transpose(x)),
            lambda: g.Where(g.given(g.rng.random((SIDE, SIDE)) < 0.5), x, g.Transpose(x)),
        ]
    )()


SIDE = 97  # more elements than the host takes for being few


def awkward_graph(seed):
    """Offset, large and whole-numbered data, which is moved about and then used in the ways that need its digits."""
    g, dice, square = Form(), random.Random(seed), (SIDE, SIDE)

    def wandered(value):
        x = g.given(value)
        for _ in range(dice.randrange(4)):
            x = moved(g, dice, x)
        return x

    offset = dice.choice([-1, 1]) * 10 ** dice.uniform(2, 4)
    x = wandered(np.float32(offset + g.rng.standard_normal(square)))
    centred = dice.choice(
        [
            lambda: g.Sub(x, offset),
            lambda: g.Sub(x, g.ReduceMean(x, [dice.randrange(2)])),
            lambda: g.Add(g.Mul(x, 0.5), -offset / 2),
            lambda: g.Sub(x, moved(g, dice, x)),
            lambda: g.LayerNormalization(x, np.ones(SIDE, np.float32)),
            lambda: g.Sin(x),
        ]
    )()
    features = g.Tanh(g.MatMul(centred, g.weight(*square)))

    ids = wandered(np.float32(g.rng.integers(1 << dice.randint(9, 20), size=square)))
    ids = dice.choice([lambda: ids, lambda: g.Add(g.Mul(ids, 3.0), 1.0), lambda: g.Floor(g.Div(ids, 4.0))])()
    beside = moved(g, dice, ids), features

    n = wandered(g.rng.integers(1 << dice.randint(10, 30), size=square))
    for _ in range(dice.randint(1, 3)):
        number = dice.randint(2, 1 << dice.randint(2, 10))
        n = dice.choice([g.Mul, g.Add, g.Mod, g.Div])(n, number)
    n = dice.choice([lambda: n, lambda: g.Mod(g.Mul(g.Mod(n, 70001), 60013), 101), lambda: g.Div(n, 3)])()
    return finish(g, [features, n, g.Concat(*beside, axis=0)])


@pytest.mark.parametrize("seed", range(25))
def test_awkward_data_in_random_graphs(seed, target, tmp_path):
    model, inputs = awkward_graph(seed)
    actual, expected = compile_model(model, tmp_path, target=target).run(inputs), reference(model, inputs)
    assert relative_error(actual[0], expected[0]) < 0.02
    assert np.array_equal(actual[1], expected[1])
    assert np.array_equal(actual[2][:SIDE], expected[2][:SIDE])


def example_inputs(name, rng):
    if name == "convnet":
        return {"pixel_values": rng.random((2, 3, 32, 32), np.float32)}
    ids = {"input_ids": rng.integers(100, size=(2, 21))}
    return ids | ({"attention_mask": np.ones((2, 21), np.int64)} if name == "encoder" else {})


@pytest.mark.parametrize("name", ["encoder", "decoder", "convnet"])
def test_f32_activations_are_several_times_closer(name, rng, tmp_path):
    model, inputs, errors = MODELS / f"{name}.onnx", example_inputs(name, rng), {}
    for dtype in ("bf16", "f32"):
        program = compile_model(model, tmp_path, f"--activations={dtype}", *shape_flags(inputs), target="p150")
        errors[dtype] = relative_error(program.run(inputs)[0], reference(model, inputs)[0])
    assert errors["f32"] < errors["bf16"] / 3
    assert name == "convnet" or all(op["on"] == "device" for op in program.inspect()["ops"] if op["op"] == "linear")


def with_pins(model, pins, folder):
    (folder / "pins.json").write_text(json.dumps(pins))
    return compile_model(model, folder, "--override", folder / "pins.json", target="n150")


@pytest.mark.parametrize(("pin", "site"), [({"on": "host"}, "host"), ({"dtype": "f32"}, "device")])
def test_a_pin_mends_a_layer_that_takes_differences(pin, site, tmp_path):
    g = Form()
    x = g.given(np.float32(30 + g.rng.standard_normal((33, 2))))
    model, inputs = finish(g, [g.MatMul(x, np.float32([[1, -1], [-1, 1]]))])
    model.graph.node[0].name = "difference"
    program = with_pins(model, {"diff*": pin}, tmp_path)
    assert relative_error(program.run(inputs)[0], reference(model, inputs)[0]) < 0.015
    assert [op["on"] for op in program.inspect()["ops"] if op["op"] == "linear"] == [site]


@pytest.mark.parametrize("name", ["encoder", "decoder", "convnet"])
def test_a_whole_model_can_be_pinned_to_the_host(name, rng, tmp_path):
    model, inputs = MODELS / f"{name}.onnx", example_inputs(name, rng)
    (tmp_path / "pins.json").write_text('{"*": {"on": "host"}}')
    program = compile_model(model, tmp_path, "--override", tmp_path / "pins.json", *shape_flags(inputs), target="n150")
    assert relative_error(program.run(inputs)[0], reference(model, inputs)[0]) < 1e-4


def test_a_bf16_pin_keeps_a_layer_on_the_device(tmp_path):
    g = Form()
    model, _ = finish(g, [g.Sin(g.Mul(deep(g, 33, 5), 200.0))])
    for node in model.graph.node:
        node.name = node.op_type + node.output[0]
    sites = {
        op["on"]
        for op in with_pins(model, {"MatMul*": {"dtype": "bf16"}}, tmp_path).inspect()["ops"]
        if op["op"] == "linear"
    }
    assert sites == {"device"}


@pytest.mark.parametrize(
    ("pins", "message"),
    [
        ({"*": {"on": "card"}}, '"on" must be "host"'),
        ({"*": {"on": "host", "fidelity": "lofi"}}, "the host has no such choices"),
        ({"nowhere": {"on": "host"}}, "matches no op"),
    ],
)
def test_bad_pins(pins, message, tmp_path):
    with pytest.raises(TesselError, match=message):
        with_pins(build("a_scaler_folded_into_a_layer")[0], pins, tmp_path)
