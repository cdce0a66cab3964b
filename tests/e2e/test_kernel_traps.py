"""What the compiler does for the sake of TTNN's kernels keeps a model's meaning."""

import json

import pytest
from device_forms import Form, finish
from harness import compile_model, reference, relative_error
from kernel_traps import TRAPS, build
from random_graphs import random_graph


@pytest.fixture
def tiny_device(tmp_path):
    """With one core, even small windows are cut into pieces."""
    (path := tmp_path / "tiny.json").write_text(json.dumps({"base": "n150", "grid": [1, 1], "l1_bytes": 1 << 20}))
    return str(path)


def check(model, inputs, folder, target):
    """Returns the names of the program's ops."""
    program = compile_model(model, folder, target=target)
    outputs = program.run(inputs)
    for index, (actual, expected) in enumerate(zip(outputs, reference(model, inputs), strict=True)):
        assert relative_error(actual, expected) <= 0.03, f"output {index}"
    return [op["op"] for op in program.inspect()["ops"]]


@pytest.mark.parametrize("name", TRAPS)
def test_trap(name, tmp_path):
    check(*build(name), tmp_path, "n150")


@pytest.mark.parametrize(
    "first", [*range(0, 120, 20), *(pytest.param(n, marks=pytest.mark.long) for n in range(120, 1000, 20))]
)
def test_random_graphs_on_a_tiny_device(first, tiny_device, tmp_path):
    for seed in range(first, first + 20):
        check(*random_graph(seed), tmp_path, tiny_device)


# The image, the weight, and other attributes
CUTS = {
    "images": ([9, 32, 28, 28], [32, 32, 3, 3], {"pads": [1] * 4}),
    "rows": ([1, 32, 101, 70], [32, 32, 3, 3], {"pads": [1] * 4, "strides": [2, 1]}),
    "columns": ([1, 32, 5, 3001], [32, 32, 5, 3], {"pads": [2, 1, 2, 1], "strides": [1, 2]}),
    "samples": ([1, 40, 9001], [32, 40, 5], {"pads": [4, 0], "dilations": [2]}),
    "groups": ([1, 600, 7, 7], [600, 1, 5, 5], {"pads": [2] * 4, "group": 600}),
    "outputs": ([1, 64, 7, 7], [3000, 64, 3, 3], {}),
    "inputs": ([1, 3000, 5, 5], [20, 3000, 3, 3], {}),
    "taps": ([1, 32, 300], [8, 32, 251], {"pads": [125, 125]}),
    "taps in the pads": ([1, 32, 20, 20], [8, 32, 3, 3], {"pads": [150] * 4, "dilations": [150, 150]}),
}


@pytest.mark.parametrize("name", CUTS)
def test_a_convolution_that_does_not_fit_is_cut(name, tiny_device, tmp_path):
    image, weight, attributes = CUTS[name]
    g = Form()
    ops = check(*finish(g, [g.Relu(g.conv(g.floats(*image), *weight, **attributes))]), tmp_path, tiny_device)
    assert ops.count("conv2d") > 1


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("image", [[9, 32, 30, 30], [1, 200, 40, 40], [1, 32, 131, 70]])
def test_a_pool_that_does_not_fit_is_cut(op, image, tiny_device, tmp_path):
    g = Form()
    pooled = g.node(op, g.floats(*image), kernel_shape=[3, 3], strides=[2, 2], pads=[0, 1, 0, 0], ceil_mode=1)
    ops = check(*finish(g, [pooled]), tmp_path, tiny_device)
    assert ops.count("max_pool2d") + ops.count("avg_pool2d") > 1
