"""Generated products, convolutions and chains against ONNX Runtime, at sizes that do not divide into blocks."""

import json
import math
import platform

import numpy as np
import pytest
from graph_builder import GraphBuilder
from harness import MODELS, TesselError, compile_model, reference, relative_error, tessel
from image_networks import resnet_50
from onnx import TensorProto, helper


def normal(*shape):
    return (np.random.default_rng(shape).standard_normal(shape) / np.sqrt(shape[0])).astype(np.float32)


def build(formula, **inputs):
    g = GraphBuilder()
    names = [g.input(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for name, x in inputs.items()]
    g.graph.output.append(helper.make_empty_tensor_value_info(formula(g, *names)))
    model = g.model()
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model, inputs


def error_of(program, model, inputs):
    """Also checks that no op was left to the runtime, and that threads change nothing."""
    assert {op["op"] for op in program.inspect()["ops"]} <= {"kernel", "reshape"}
    result = program.run(inputs, "--threads", 3)[0]
    assert np.array_equal(result, program.run(inputs, "--threads", 1)[0])
    return relative_error(result, reference(model, inputs)[0])


def winograd_layers(program):
    ops = json.loads(tessel("bench", program.path, "--seconds", 0, "--profile", "--json").stdout)["ops"]
    return sum(op["op"] == "winograd" for op in ops) // 2


def convolution(x, weight, **attributes):
    return build(lambda g, x: g.Relu(g.Conv(x, normal(*weight), normal(weight[0]), **attributes)), x=normal(*x))


def layer(g, x, residual):
    return g.Add(g.Tanh(g.Add(g.MatMul(x, normal(75, 203)), normal(203))), residual)


CASES = {
    "layer": lambda: build(layer, x=normal(2, 139, 75), residual=normal(139, 203)),
    "one row": lambda: build(layer, x=normal(1, 75), residual=normal(1, 203)),
    "batches": lambda: build(lambda g, a, b: g.MatMul(a, b), a=normal(3, 1, 19, 33), b=normal(2, 33, 70)),
    "transposed": lambda: build(lambda g, a, b: g.Gemm(a, b, transA=1, transB=1), a=normal(33, 19), b=normal(70, 33)),
    "strided": lambda: convolution((2, 3, 37, 29), (20, 3, 5, 3), strides=[2, 3], pads=[2, 0, 1, 1], dilations=[1, 2]),
    "winograd 4": lambda: convolution((2, 40, 13, 18), (50, 40, 3, 3), pads=[1, 1, 1, 1]),
    "winograd 2": lambda: convolution((1, 64, 9, 8), (64, 64, 3, 3), pads=[1, 0, 1, 2]),
    "depthwise": lambda: convolution((1, 21, 15, 15), (21, 1, 3, 3), group=21, strides=[2, 2], pads=[1, 1, 1, 1]),
    "pool": lambda: build(
        lambda g, x: g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1), x=normal(2, 9, 12, 14)
    ),
    "norm": lambda: build(lambda g, x: g.Softmax(g.LayerNormalization(g.Erf(x), normal(301))), x=normal(1, 45, 301)),
    "columns": lambda: build(lambda g, a, b: g.Mul(g.Exp(g.Transpose(a)), b), a=normal(70, 131), b=normal(131, 1)),
}


@pytest.mark.parametrize("name", CASES)
def test_kernels_agree_with_onnx_runtime(name, tmp_path):
    model, inputs = CASES[name]()
    program = compile_model(model, tmp_path)
    assert error_of(program, model, inputs) < 1e-5
    assert winograd_layers(program) == name.startswith("winograd")


def half_blank():
    """An image whose right part is zeros, from a column that is inside one of Winograd's patches."""
    return normal(1, 32, 24, 24) * (np.arange(24) < 10)


def conv(g, x, weight=None, bias=True):
    weight = normal(32, 32, 3, 3) / 3 if weight is None else weight.astype(np.float32)
    return g.Conv(x, weight, *[normal(len(weight))] * bias, pads=[weight.shape[-1] // 2] * 4)


def classified(g, y):
    return g.Gemm(g.Flatten(g.GlobalAveragePool(y)), normal(32, 10), normal(10))


def over_channels(g, y):
    return g.LayerNormalization(g.Transpose(y, perm=[0, 2, 3, 1]), np.ones(32, np.float32), epsilon=1e-12)


def per_pixel(g, y):
    return g.Transpose(
        g.Add(g.MatMul(g.Transpose(y, perm=[0, 2, 3, 1]), normal(32, 32)), normal(32)), perm=[0, 3, 1, 2]
    )


def peaks(g, y):
    return g.Equal(y, g.MaxPool(y, kernel_shape=[3, 3], pads=[1] * 4))


# What follows a convolution that has trained weights and no bias. Unless it classifies, a layer with a bias ends the
# model, so that the caller sees no zeros.
BLIND_READERS = {
    "residual": lambda g, y: g.Relu(g.Add(conv(g, g.Relu(y), normal(32, 32, 1, 1)), y)),
    "leaky": lambda g, y: g.PRelu(g.LeakyRelu(y), normal(32, 1, 1)),
    "elu": lambda g, y: g.Selu(g.Elu(y)),
    "mish": lambda g, y: g.Mul(y, g.Tanh(g.Softplus(y))),
    "softsign": lambda g, y: g.Softsign(y),
    "local response norm": lambda g, y: g.LRN(y, size=5),
    "instance norm": lambda g, y: g.InstanceNormalization(y, normal(32), normal(32)),
    "upsampling": lambda g, y: g.Sigmoid(g.Resize(y, "", [1.0, 1.0, 2.0, 2.0], mode="linear")),
    "log-softmax": lambda g, y: g.LogSoftmax(y, axis=1),
    "pixel range": lambda g, y: g.Mul(g.Tanh(y), 255.0),
    "norm after a bias": lambda g, y: g.Transpose(
        over_channels(g, conv(g, y, normal(32, 32, 1, 1))), perm=[0, 3, 1, 2]
    ),
}
STEEP_READERS = {
    "huge factor": lambda g, y: g.Min(g.Mul(g.Abs(y), 1e8), 1.0),
    "tiny divisor": lambda g, y: g.Tanh(g.Div(g.Abs(y), 1e-6)),
    "factor for each channel": lambda g, y: g.Tanh(g.Mul(g.Abs(y), 1e6 * normal(32, 1, 1))),
    "factors that add up": lambda g, y: g.Tanh(g.Mul(g.Abs(g.Mul(g.Abs(y), 500.0)), 500.0)),
    "factor in the weights": lambda g, y: g.Min(g.Abs(g.Mul(y, 1e8)), 1.0),
}
CLASSIFIERS = {
    "top class": lambda g, y: g.ArgMax(classified(g, g.Relu(y)), axis=1),
    "classes with no bias": lambda g, y: g.MatMul(g.Flatten(g.GlobalAveragePool(g.Relu(y))), normal(32, 40)),
}
KEEN_READERS = {
    "root": lambda g, y: g.Sqrt(g.Abs(y)),
    "fractional power": lambda g, y: g.Pow(g.Relu(y), 0.25),
    "logarithm with a tiny floor": lambda g, y: g.Log(g.Add(g.Mul(y, y), 1e-20)),
    "division": lambda g, y: g.Div(y, g.Add(g.Abs(y), 1e-8)),
    "sign": lambda g, y: g.Sign(y),
    "ceiling": lambda g, y: g.Ceil(g.Mul(g.Abs(y), 0.01)),
    "truth": lambda g, y: g.Cast(y, to=TensorProto.BOOL),
    "step": lambda g, y: g.Where(g.Greater(y, 0.0), g.Add(y, 1.0), y),
    "comparison that is read twice": lambda g, y: g.Add(g.LeakyRelu(y), g.Cast(g.Less(y, 0.0), to=TensorProto.FLOAT)),
    "top channel": lambda g, y: g.ArgMax(y, axis=1),
    "norm of each pixel": over_channels,
    "far away": lambda g, y: g.Equal(g.MaxPool(conv(g, y, normal(8, 32, 1, 1), False), kernel_shape=[2, 2]), 0.0),
    "one of two": lambda g, y: g.Add(g.Relu(y), g.Sign(y)),
    "ties after a linear layer": lambda g, y: peaks(g, per_pixel(g, y)),
    "the caller": lambda g, y: y,
    "the caller after a relu": lambda g, y: g.Relu(y),
}


READERS = BLIND_READERS | STEEP_READERS | CLASSIFIERS | KEEN_READERS


@pytest.mark.parametrize("name", READERS)
def test_winograd_is_used_only_where_no_reader_can_tell(name, tmp_path):
    def formula(g, x):
        y = READERS[name](g, conv(g, x, bias=False))
        return per_pixel(g, y) if name in BLIND_READERS | STEEP_READERS else y

    model, inputs = build(formula, x=half_blank())
    program = compile_model(model, tmp_path)
    blind = name in BLIND_READERS | CLASSIFIERS
    assert winograd_layers(program) == blind
    assert relative_error(program.run(inputs)[0], reference(model, inputs)[0]) < (1e-5 if blind else 1e-4)


def test_resnet_50_uses_winograd(tmp_path):
    """In every 3x3 convolution of stride 1."""
    assert winograd_layers(compile_model(resnet_50(), tmp_path, "--dim=batch=1")) == 13


def test_the_root_of_a_local_mean_of_squares_is_never_nan(tmp_path):
    mean = np.full((32, 32, 3, 3), 1 / 288)
    model, inputs = build(lambda g, x: g.Sqrt(conv(g, g.Mul(x, x), mean, False)), x=half_blank())
    assert error_of(compile_model(model, tmp_path), model, inputs) < 1e-6


@pytest.mark.parametrize("thresholded", [False, True])
def test_a_dilated_mask_is_exact(thresholded, rng, tmp_path):
    def formula(g, x):
        counts = conv(g, x, np.ones((32, 32, 3, 3)), False)
        return g.Greater(counts, 0.0) if thresholded else counts

    model, inputs = build(formula, x=(rng.random((1, 32, 32, 32)) < 0.002).astype(np.float32))
    assert error_of(compile_model(model, tmp_path), model, inputs) == 0


@pytest.mark.parametrize(("height", "outputs"), [(24, 32), (9, 150), (6, 32)])
def test_winograd_keeps_an_infinity_to_its_own_windows(height, outputs, tmp_path):
    x = normal(2, 40, height, 10)
    x[0, 3, 4, 5], x[1, 39, 0, 0], x[1, 7, -1, -1] = np.inf, np.nan, -np.inf
    model, inputs = build(lambda g, x: conv(g, x, normal(outputs, 40, 3, 3)), x=x)
    program = compile_model(model, tmp_path)
    assert winograd_layers(program) == 1
    assert relative_error(program.run(inputs)[0], reference(model, inputs)[0]) < 1e-5


@pytest.mark.parametrize("missing", [-9999, 1e9, -3e37])
def test_winograd_keeps_the_rounding_of_a_huge_pixel_to_its_own_windows(missing, tmp_path):
    x = normal(1, 40, 24, 23)
    x[0, :, 3::7, 2::7] = missing
    filters = normal(32, 40, 3, 3) / 19
    filters[:8] = 0  # as if pruned
    model, inputs = build(lambda g, x: conv(g, x, filters), x=x)
    program = compile_model(model, tmp_path)
    assert winograd_layers(program) == 1
    actual, expected = program.run(inputs)[0], reference(model, inputs)[0]
    apart = abs(expected).max(1, keepdims=True) < 10
    assert apart.mean() > 0.5 and abs((actual - expected) * apart).max() < 1e-4


@pytest.mark.parametrize("op", ["Exp", "Tanh", "Erf", "Sigmoid"])
def test_functions_hold_over_their_whole_range(op, tmp_path):
    x = np.geomspace(1e-30, 200, 5000, dtype=np.float32)
    model, inputs = build(lambda g, x: g.node(op, x), x=np.r_[x, -x, 0, np.inf, -np.inf, np.nan].astype(np.float32))
    exact = {"Exp": np.exp, "Tanh": np.tanh, "Erf": np.vectorize(math.erf), "Sigmoid": lambda x: 1 / (1 + np.exp(-x))}
    with np.errstate(over="ignore"):
        expected = exact[op](inputs["x"].astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(compile_model(model, tmp_path).run(inputs)[0], expected, rtol=6e-7, atol=1e-38)


def tied_model(ids):
    def formula(g, ids):
        table = g.constant(normal(1001, 256))
        return g.MatMul(g.Gather(table, ids), g.Transpose(table))

    return build(formula, ids=np.array(ids))


@pytest.mark.parametrize(("flags", "width", "tolerance"), [((), 4, 1e-6), (("--weights", "bf16"), 2, 4e-3)])
def test_a_tied_table_is_stored_once(flags, width, tolerance, tmp_path):
    model, inputs = tied_model([0, 1000, -1, 517])
    program = compile_model(model, tmp_path, *flags)
    assert error_of(program, model, inputs) < tolerance
    assert program.path.stat().st_size < 1.1 * 1001 * 256 * width
    with pytest.raises(TesselError, match="status 1.*index 1001 is out of range"):
        program.run({"ids": np.array([0, 1001, 2, 3])})


@pytest.mark.parametrize(("rows", "zero_points"), [(1, False), (3, True), (40, True)])
def test_four_bit_weights_stay_narrow(rows, zero_points, rng, tmp_path):
    depth, columns = 1024, 1020
    operands = [rng.integers(0, 256, (columns, depth // 32, 16), np.uint8), normal(columns, depth // 32)]
    operands += [rng.integers(0, 256, (columns, depth // 64), np.uint8)] * zero_points
    model, inputs = build(
        lambda g, x: g.MatMulNBits(x, *operands, K=depth, N=columns, block_size=32), x=normal(rows, depth)
    )
    model.graph.node[0].domain = "com.microsoft"
    program = compile_model(model, tmp_path)
    assert error_of(program, model, inputs) < 1e-5
    assert program.path.stat().st_size < 0.8 * depth * columns


@pytest.mark.parametrize(("stored", "width"), [("int4", 0.7), ("int4 with zeros", 0.8), ("f16", 2.1)])
def test_widened_projections_stay_narrow(stored, width, rng, tmp_path):
    def weight(g):
        if stored == "f16":
            return g.Cast(rng.standard_normal((512, 512)).astype(np.float16) / np.float16(9), to=TensorProto.FLOAT)
        codes = rng.integers(-8, 8, (512, 512)).astype(helper.tensor_dtype_to_np_dtype(TensorProto.INT4))
        zeros = [codes[:8]] * ("zeros" in stored)
        return g.DequantizeLinear(codes, normal(8, 512) / 20, *zeros, axis=0, block_size=64)

    def formula(g, x):
        q, k, v = (g.Transpose(g.Reshape(g.MatMul(x, weight(g)), [1, 9, 8, 64]), perm=[0, 2, 1, 3]) for _ in range(3))
        return g.MatMul(g.Softmax(g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2]))), v)

    model, inputs = build(formula, x=normal(1, 9, 512) / 4)
    model.opset_import[0].version, model.ir_version = 21, 10
    program = compile_model(model, tmp_path)
    assert error_of(program, model, inputs) < 1e-5
    assert program.path.stat().st_size < 3 * 512 * 512 * width


@pytest.mark.parametrize(("cpu", "instruction"), [("haswell", "%ymm"), ("znver4", "%zmm"), ("neoverse-n1", "fmla")])
def test_each_instruction_set_is_generated(cpu, instruction, tmp_path):
    compile_model(
        MODELS / "encoder.onnx", tmp_path, "--dim=batch=1", "--dim=seq=40", "--cpu", cpu, "--dump-ir", tmp_path
    )
    assert instruction in (tmp_path / "kernels.s").read_text()
    assert "@llvm.fma" in (tmp_path / "kernels.ll").read_text()


def test_a_program_for_another_processor_is_inspected_but_not_run(tmp_path):
    model, inputs = CASES["one row"]()
    program = compile_model(model, tmp_path, "--cpu", "haswell" if platform.machine() == "aarch64" else "armv8-a")
    assert program.inspect()["ops"]
    with pytest.raises(TesselError, match="status 1.*this machine lacks (NEON|AVX2)"):
        program.run(inputs)
    with pytest.raises(TesselError, match='there is no processor "z80"'):
        compile_model(model, tmp_path, "--cpu", "z80")


def test_damaged_code_is_refused(tmp_path):
    model, inputs = build(lambda g, x: g.Mul(x, 1234.5), x=normal(40))
    program = compile_model(model, tmp_path, "--cpu", "x86-64-v3")
    program.path.write_bytes(program.path.read_bytes().replace(np.float32(1234.5).tobytes(), bytes(4)))
    with pytest.raises(TesselError, match="status 1.*does not match its machine code"):
        program.run(inputs)


def test_profile_names_the_nodes_and_skips_what_depends_on_no_input(tmp_path):
    def formula(g, x):
        return g.Add(x, g.Sin(g.Add(normal(1, 300), normal(300, 1))))

    program = compile_model(build(formula, x=normal(300, 300))[0], tmp_path)
    ops = json.loads(tessel("bench", program.path, "--seconds", 0, "--profile", "--json").stdout)["ops"]
    assert [(op["source"], op["op"]) for op in ops] == [("/Add_2", "elementwise")]
    assert len(program.inspect()["ops"]) == 3
