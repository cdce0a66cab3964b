"""Small models with the ops of ordinary text, vision and speech exports, in the forms that a device lacks."""

from collections.abc import Callable

import numpy as np
from graph_builder import GraphBuilder
from onnx import TensorProto, helper, shape_inference

FORMS: dict[str, Callable] = {}
UNARY = "Neg Abs Exp Erf Sin Cos Atan Sinh Cosh Tanh Asinh Relu Sigmoid Softplus HardSwish Elu Selu Mish Softsign"


class Form(GraphBuilder):
    def __init__(self):
        super().__init__(opset=21)
        self.rng, self.inputs = np.random.default_rng(0), {}

    def given(self, value):
        name = f"input{len(self.inputs)}"
        self.inputs[name] = value
        return self.input(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)

    def weight(self, *shape):
        return (self.rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def floats(self, *shape):
        """The result of a device op, so that what reads it cannot be done on the host beforehand."""
        return self.Tanh(self.given(self.rng.standard_normal(shape, np.float32)))

    def distinct(self, *shape):
        """Values that bf16 holds exactly, without ties along the last axis."""
        order = self.rng.permuted(np.broadcast_to(np.arange(shape[-1]), shape), axis=-1)
        return self.Neg(self.given(order.astype(np.float32) / 4))

    def indices(self, bound, *shape):
        return self.given(self.rng.integers(-bound, bound, shape))

    def conv(self, x, *shape, **attributes):
        return self.Conv(x, self.weight(*shape), self.weight(shape[0]), **attributes)

    def image(self, channels=32, size=12):
        return self.Relu(self.conv(self.floats(2, 8, size, size), channels, 8, 3, 3, pads=[1] * 4))


def build(name):
    g = Form()
    return finish(g, FORMS[name](g))


def finish(g, outputs):
    """The model and its inputs."""
    for index, value in enumerate(outputs):
        g.graph.node.append(helper.make_node("Identity", [value], [f"output{index}"]))
        g.graph.output.append(helper.make_empty_tensor_value_info(f"output{index}"))
    return shape_inference.infer_shapes(g.model()), g.inputs


def form(function):
    FORMS[function.__name__] = function


@form
def unary(g):
    x = g.floats(3, 40)
    yield from (g.node(op, x) for op in UNARY.split())
    yield from (g.node(op, g.Mul(x, 0.8)) for op in ("Tan", "Asin", "Acos", "Atanh"))
    yield from (g.node(op, g.Add(g.Abs(x), 1.5)) for op in ("Sqrt", "Log", "Reciprocal", "Acosh"))
    yield from (g.node(op, g.distinct(2, 33)) for op in ("Floor", "Ceil", "Round", "Sign"))
    yield from (g.Gelu(x), g.Gelu(x, approximate="tanh"), g.LeakyRelu(x), g.HardSigmoid(x, alpha=1 / 6))


@form
def binary(g):
    x, y = g.floats(2, 3, 40), g.Add(g.floats(3, 1), 2.0)
    for op in ("Add", "Sub", "Mul", "Div", "Max", "Min"):
        yield from (g.node(op, x, y), g.node(op, x, 0.25), g.node(op, 0.75, y))
    yield from (g.Pow(y, x), g.Pow(y, 2.5), g.PRelu(x, g.weight(40)), g.Clip(x, -0.5, 0.25))
    a, b = g.distinct(4, 33), g.distinct(33)
    yield from (g.node(op, a, b) for op in ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"))
    yield from (g.node(op, g.Less(a, b), g.Not(g.Less(a, -3.0))) for op in ("And", "Or", "Xor"))
    yield from (g.Where(g.Less(a, b), a, 7.0), g.Mod(a, 1.5, fmod=1))


@form
def integers(g):
    x, y = g.indices(1000, 3, 3000), g.given(g.rng.integers(1, 9, 3000))
    for op in ("Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Less", "BitwiseAnd", "BitwiseOr", "BitwiseXor"):
        yield from (g.node(op, x, y), g.node(op, x, 7))
    yield from (g.Neg(x), g.Abs(x), g.Sign(x), g.CumSum(x, 1), g.ReduceSum(x, [1]), g.ReduceMax(x, [0]))
    yield g.Cast(g.distinct(2, 33), to=TensorProto.INT32)


@form
def index_arithmetic(g):
    """Small enough for the host."""
    x, y = g.indices(50, 3, 7), g.given(g.rng.integers(1, 3, (3, 7)))
    yield from (g.node(op, x, y) for op in ("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Max", "Greater", "BitwiseXor"))
    yield from (g.Mod(x, y, fmod=1), g.Abs(x), g.Where(g.Less(x, y), x, y), g.Transpose(x), g.CumSum(x, 1))
    yield from (g.Slice(x, [1], [7], [1], [2]), g.Pad(x, [1, 0, 0, 2]), g.Concat(x, y, axis=0), g.Tile(y, [2, 1]))
    yield from (g.Gather(x, y, axis=1), g.GatherElements(x, y, axis=0), g.ArgMax(x, axis=1), g.ReduceMin(x, [1]))
    yield from (g.ScatterElements(x, y, x, axis=1, reduction="add"), *g.TopK(x, [3], results=2))


@form
def movement(g):
    x = g.floats(2, 5, 37, 20)
    yield from (g.Transpose(x, perm=perm) for perm in ([0, 2, 1, 3], [3, 1, 0, 2], [0, 1, 3, 2]))
    yield from (g.Exp(g.Reshape(x, [10, 740])), g.Slice(x, [3, 1], [30, 20], [2, 3], [1, 3]))
    yield from (g.Slice(x, [-1], [-99], [3], [-1]), g.Concat(x, g.Exp(x), axis=2), g.Tile(x, [1, 2, 1, 2]))
    yield from (g.Expand(g.floats(5, 1, 20), [2, 5, 37, 20]), g.Trilu(x), g.DepthToSpace(g.image(), blocksize=2))


@form
def padding(g):
    x = g.image()
    yield from (g.Pad(x, [0, 0, 2, 1, 0, 0, 1, 3], mode=mode) for mode in ("constant", "reflect", "edge", "wrap"))
    yield g.Pad(g.floats(3, 30), [0, 0, 1, 5], 1.5)


@form
def gathers(g):
    x = g.floats(6, 10, 40)
    yield from (g.Gather(x, g.indices(size, 2, 3), axis=axis) for axis, size in enumerate((6, 10, 40)))
    yield from (g.Gather(g.weight(100, 48), g.indices(100, 2, 9)), g.GatherElements(x, g.indices(40, 6, 10, 3), axis=2))
    yield from (g.GatherND(x, g.indices(6, 4, 2)), g.ScatterND(x, g.given(np.array([[4], [1]])), g.floats(2, 10, 40)))
    yield g.Gather(g.weight(33, 32), g.ArgMax(g.distinct(5, 33), axis=1))
    yield g.OneHot(g.indices(20, 4, 5), 20, [0.0, 1.0])


@form
def reductions(g):
    x = g.floats(2, 6, 35, 40)
    for op in ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2"):
        yield from (g.node(op, g.Add(x, 0.5), axes) for axes in ([3], [1], [2, 3]))
    yield from (g.Softmax(x, axis=1), g.Softmax(x), g.LogSoftmax(x), g.CumSum(x, 2))
    scores = g.distinct(3, 50)
    yield from (g.ArgMax(scores, axis=1), g.ArgMin(scores, axis=1), *g.TopK(scores, [3], results=2))


@form
def resizing(g):
    x = g.image(size=8)
    yield from (g.Resize(x, "", [1.0, 1.0, 2.0, 2.0], mode=mode) for mode in ("nearest", "linear", "cubic"))
    yield g.Resize(x, "", "", [2, 32, 13, 5], mode="linear", coordinate_transformation_mode="align_corners")
    yield g.Resize(g.floats(1, 16, 25), "", [1.0, 1.0, 3.0], mode="linear")


@form
def norms(g):
    x = g.image()
    yield g.conv(g.InstanceNormalization(x, 1 + g.weight(32) / 4, g.weight(32)), 16, 32, 3, 3)
    yield g.conv(g.GroupNormalization(x, 1 + g.weight(32) / 4, g.weight(32), num_groups=4), 16, 32, 3, 3)
    groups = g.InstanceNormalization(g.Reshape(x, [2, 8, -1]), np.ones(8, np.float32), np.zeros(8, np.float32))
    yield g.Reshape(groups, [2, 32, 12, 12])
    yield g.BatchNormalization(x, g.weight(32), g.weight(32), g.weight(32), 1 + np.abs(g.weight(32)))
    yield g.LayerNormalization(g.floats(2, 5, 7, 9), g.weight(7, 9), axis=2)
    yield from (g.LRN(x, size=3), g.LpNormalization(g.floats(4, 50)))


@form
def convolutions(g):
    x = g.image()
    yield g.conv(x, 48, 8, 3, 3, group=4, strides=[2, 1])
    yield g.conv(x, 32, 1, 5, 5, group=32, pads=[2] * 4)
    yield g.conv(x, 20, 32, 3, 2, dilations=[2, 3], pads=[0, 1, 2, 0])
    yield from (g.conv(x, 64, 32, 1, 1, strides=[2, 2]), g.conv(x, 40, 32, 2, 2, strides=[2, 2]))
    yield g.conv(g.floats(1, 4, 5, 6, 6), 8, 4, 2, 3, 3)


@form
def stems(g):
    for size, kernel, stride, pad in ((32, 7, 2, 3), (21, 3, 2, 1), (35, 11, 4, 2), (16, 3, 1, 1), (32, 8, 8, 0)):
        image = g.given(g.rng.standard_normal((2, 3, size, size), np.float32))
        yield g.conv(image, 16, 3, kernel, kernel, strides=[stride] * 2, pads=[pad] * 4)


@form
def speech(g):
    x = g.Gelu(g.conv(g.floats(1, 1, 800), 32, 1, 10, strides=[5]))
    yield from (g.conv(x, 32, 32, 3, strides=[2], pads=[1, 1]), g.conv(x, 32, 8, 16, group=4, pads=[8, 8]))
    yield from (g.conv(x, 32, 1, 7, group=32, pads=[6, 0]), g.conv(x, 16, 32, 3, dilations=[4]))
    yield g.ConvTranspose(x, g.weight(32, 8, 8), strides=[4], pads=[2, 2])
    yield from (g.AveragePool(x, kernel_shape=[2], strides=[2]), g.MaxPool(x, kernel_shape=[3], pads=[1, 1]))
    yield g.LSTM(g.floats(3, 2, 16), g.weight(1, 128, 16) * 8, g.weight(1, 128, 32) * 8, hidden_size=32)


@form
def transposed_convolutions(g):
    x = g.image(size=8)
    yield g.ConvTranspose(x, g.weight(32, 16, 2, 2), g.weight(16), strides=[2, 2])
    yield g.ConvTranspose(x, g.weight(32, 16, 4, 4), strides=[2, 2], pads=[1] * 4)
    yield g.ConvTranspose(x, g.weight(32, 4, 3, 3), strides=[2, 2], output_padding=[1, 1], group=2)


@form
def pools(g):
    x = g.image()
    yield g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
    yield g.MaxPool(x, kernel_shape=[2, 3], dilations=[2, 1], pads=[1, 0, 0, 1])
    yield from (g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=count) for count in (0, 1))
    yield g.AveragePool(x, kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1)
    yield from (g.GlobalAveragePool(x), g.GlobalMaxPool(x))


@form
def products(g):
    x = g.floats(2, 3, 20, 48)
    for activation in ("Relu", "Gelu", "Sigmoid", "Tanh", "Softplus"):
        yield g.node(activation, g.Add(g.MatMul(x, g.weight(48, 40)), g.weight(40)))
    yield from (g.MatMul(x, g.floats(3, 48, 10)), g.MatMul(g.floats(7, 20), x), g.MatMul(x, g.floats(48)))
    yield g.Einsum(x, g.floats(2, 5, 48), equation="bhqd,bkd->bqhk")


@form
def quantized(g):
    codes, scale, zero = g.DynamicQuantizeLinear(g.floats(2, 9, 64), results=3)
    sums = g.MatMulInteger(codes, g.rng.integers(-64, 64, (64, 32), np.int8), zero)
    yield g.Mul(g.Cast(sums, to=TensorProto.FLOAT), scale)
    codes, scale, zero = g.DynamicQuantizeLinear(g.image(), results=3)
    sums = g.ConvInteger(codes, g.rng.integers(0, 255, (16, 32, 3, 3), np.uint8), zero, np.uint8(128))
    yield g.Mul(g.Cast(sums, to=TensorProto.FLOAT), scale)
    yield g.Exp(g.DequantizeLinear(g.QuantizeLinear(g.floats(4, 40), 0.01, np.int8(3)), 0.01, np.int8(3)))


@form
def scaled_activations(g):
    x = g.image()
    for pad in (1, 0):
        x = g.HardSwish(g.conv(g.Add(g.Mul(x, 0.4), -0.7), 32, 32, 3, 3, pads=[pad] * 4))
    yield g.conv(g.Mul(x, -1.5), 8, 32, 1, 1)
