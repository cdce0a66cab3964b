"""Seeded ONNX graphs of ordinary ops at odd sizes. Values stay near 1, so that only a fault makes a large error."""

import math
import random

import numpy as np
from device_forms import Form, finish


class Grower:
    """Each step takes a value and its shape, and returns the next pair, or None if it does not suit the shape."""

    def __init__(self, seed, large):
        self.g, self.dice, self.large = Form(), random.Random(seed), large
        self.most = 1 << 26 if large else 1 << 17  # the elements of one tensor
        self.seen = []

    def pick(self, *choices):
        return self.dice.choice(choices)

    def size(self, small, large):
        """Each order of magnitude is as likely as the others."""
        top = large if self.large else small
        return self.pick(round(top ** self.dice.random()), self.dice.randint(1, top), min(top, self.pick(32, 64, 96)))

    def start(self):
        while True:
            shape = self.pick(
                [self.size(3, 64), self.size(70, 2048), self.size(24, 300), self.size(24, 300)],
                [self.size(3, 64), self.pick(1, 3), self.size(24, 1024), self.size(24, 1024)],
                [self.size(3, 32), self.size(100, 2048), self.size(200, 4096)],
                [self.size(2, 2), self.size(4, 80), self.size(3000, 480000)],
                [self.size(100, 4096), self.size(300, 130000)],
            )
            if math.prod(shape) <= self.most // 2:
                return self.g.floats(*shape), shape

    def axis(self, shape):
        return self.dice.randrange(len(shape))

    def unary(self, x, shape):
        g = self.g
        if self.dice.random() < 0.3:  # these make something awful of zeros in the padding
            return g.node(self.pick("Log", "Sqrt", "Reciprocal"), g.Add(g.Abs(x), 1.5)), shape
        return g.node(self.pick("Relu", "Sigmoid", "Tanh", "Gelu", "Neg", "Erf", "HardSwish", "Softplus"), x), shape

    def binary(self, x, shape):
        g, own = self.g, [self.pick(1, size, size) for size in shape][self.axis(shape) :]
        earlier = [value for value, its in self.seen if its == shape and value != x]
        other = self.pick(*earlier) if earlier and self.pick(0, 1) else g.floats(*own)
        if self.dice.random() < 0.2:
            return g.Where(g.given(g.rng.random(own) < 0.5), x, other), shape
        op = self.pick("Add", "Sub", "Mul", "Max", "Div")
        return g.node(op, x, g.Exp(g.Tanh(other)) if op == "Div" else other), shape

    def linear(self, x, shape):
        g, columns = self.g, self.size(200, 4096)
        if shape[-1] * columns > 1 << 24:
            return None
        y = g.MatMul(x, np.ascontiguousarray(g.weight(columns, shape[-1]).T))
        return g.Add(y, g.weight(columns)) if self.pick(0, 1) else y, [*shape[:-1], columns]

    def product(self, x, shape):
        g, columns = self.g, self.size(100, 512)
        if math.prod(shape[:-2]) * shape[-1] * columns > self.most:
            return None
        y = g.MatMul(x, g.floats(*shape[:-2], shape[-1], columns))
        return g.Mul(y, 1 / math.sqrt(shape[-1])), [*shape[:-1], columns]

    def softmax(self, x, shape):
        axis = self.pick(-1, self.axis(shape))
        return self.g.Mul(self.g.Softmax(self.g.Tanh(x), axis=axis), float(shape[axis])), shape

    def norm(self, x, shape):
        g, width = self.g, shape[-1]
        return g.LayerNormalization(x, 1 + g.weight(width) / 4, g.weight(width), epsilon=0.1), shape

    def reduce(self, x, shape):
        axes = sorted({self.axis(shape), self.axis(shape)})
        y = self.g.node(self.pick("ReduceMean", "ReduceMax", "ReduceMin"), x, axes)
        return self.g.Add(self.g.Mul(y, 0.5), x), shape

    def transpose(self, x, shape):
        order = self.dice.sample(range(len(shape)), len(shape))
        return self.g.Transpose(x, perm=order), [shape[axis] for axis in order]

    def reshape(self, x, shape):
        axis = self.axis(shape)
        if len(shape) > 2 and axis > 0 and self.pick(0, 1):
            shape = [*shape[: axis - 1], shape[axis - 1] * shape[axis], *shape[axis + 1 :]]
        elif len(shape) < 5:
            part = self.pick(*(d for d in range(1, 200) if shape[axis] % d == 0))
            shape = [*shape[:axis], shape[axis] // part, part, *shape[axis + 1 :]]
        return self.g.Reshape(x, shape), shape

    def slice(self, x, shape):
        axis, step = self.axis(shape), self.pick(1, 1, 1, 2, 5)
        start = self.dice.randrange(shape[axis] // 3 + 1)
        end = shape[axis] - self.dice.randrange(shape[axis] // 3 + 1)
        return self.g.Slice(x, [start], [end], [axis], [step]), resized(shape, axis, len(range(start, end, step)))

    def pad(self, x, shape):
        axis, before, after = self.axis(shape), self.pick(0, 0, 1, 3), self.pick(1, 2, 8, 40)
        y = self.g.Pad(x, [before, after], self.pick(0.0, 1.0), [axis])
        return y, resized(shape, axis, before + shape[axis] + after)

    def concat(self, x, shape):
        axis = self.axis(shape)
        other = resized(shape, axis, self.dice.randint(1, shape[axis]))
        return self.g.Concat(x, self.g.floats(*other), axis=axis), resized(shape, axis, shape[axis] + other[axis])

    def repeat(self, x, shape):
        axis = self.axis(shape)
        return self.g.Tile(x, resized([1] * len(shape), axis, 3)), resized(shape, axis, 3 * shape[axis])

    def gather(self, x, shape):
        axis, count = self.axis(shape), self.size(40, 100)
        return self.g.Gather(x, self.g.indices(shape[axis], count), axis=axis), resized(shape, axis, count)

    def window(self, shape, dilation, largest):
        """The attributes, and the result's spatial sizes."""
        spatial, stride = shape[2:], self.pick(1, 1, 2, 2, 3, largest)
        kernel = [self.pick(1, 2, 3, 3, 3, 5, 7, largest) for _ in spatial]
        pads = [self.pick(0, size // 2, size // 2) for size in kernel * 2]
        sizes = [
            (size + pads[i] + pads[i + len(spatial)] - dilation * (kernel[i] - 1) - 1) // stride + 1
            for i, size in enumerate(spatial)
        ]
        return {"kernel_shape": kernel, "pads": pads, "strides": [stride] * len(spatial)}, sizes

    def conv(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        dilation, channels = self.pick(1, 1, 1, 2, self.size(3, 36)), shape[1]
        attributes, sizes = self.window(shape, dilation, self.size(9, 400 if len(shape) == 3 else 16))
        groups = self.pick(1, 1, 1, channels, math.gcd(channels, 4))
        outputs = groups * -(-self.size(70, 1024) // groups)
        weight = [outputs, channels // groups, *attributes["kernel_shape"]]
        if math.prod(weight) > 1 << 24:
            return None
        bias = [self.g.weight(outputs)] * self.pick(0, 1)
        y = self.g.Conv(x, self.g.weight(*weight), *bias, group=groups, dilations=[dilation] * len(sizes), **attributes)
        return y, [shape[0], outputs, *sizes]

    def upsample(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        g, ones = self.g, [1] * (len(shape) - 2)
        if self.pick(0, 1):
            y = g.Resize(x, "", [1.0, 1.0, *[2.0] * len(ones)], mode=self.pick("nearest", "linear"))
            return y, [*shape[:2], *(2 * size for size in shape[2:])]
        (kernel, pad), outputs = self.pick((2, 0), (4, 1)), self.size(40, 256)
        if shape[1] * outputs > 1 << 20:
            return None
        weight = np.ascontiguousarray(g.weight(outputs, shape[1], *[kernel] * len(ones)).swapaxes(0, 1))
        y = g.ConvTranspose(x, weight, g.weight(outputs), strides=[2] * len(ones), pads=[pad] * 2 * len(ones))
        return y, [shape[0], outputs, *(2 * size for size in shape[2:])]

    def pool(self, x, shape):
        if len(shape) not in (3, 4):
            return None
        attributes, sizes = self.window(shape, 1, self.size(9, 60))
        op, more = self.pick(("MaxPool", {}), ("AveragePool", {"count_include_pad": self.pick(0, 1)}))
        return self.g.node(op, x, **attributes, **more), [*shape[:2], *sizes]

    def attention(self, x, shape):
        g, (batch, heads, queries, width) = self.g, [1, 1, *shape][-4:]
        if self.pick(0, 0, 1):  # one query for each row
            heads, queries = heads * queries, 1
        keys = self.pick(queries, self.size(100, 2048))
        groups = self.pick(1, heads, math.gcd(heads, 4))
        if len(shape) > 4 or batch * heads * keys * max(queries, width) > self.most:
            return None
        q = g.Reshape(g.Tanh(x), [batch, groups, heads // groups, queries, width])
        k, v = (g.floats(batch, groups, 1, keys, width) for _ in range(2))
        scores = g.Mul(g.MatMul(q, g.Transpose(k, perm=[0, 1, 2, 4, 3])), 3 / math.sqrt(width))
        if (form := self.pick("plain", "masked", "causal")) == "masked":
            scores = g.Add(scores, g.floats(batch, 1, 1, 1, keys))
        elif form == "causal":
            scores = g.Add(scores, np.triu(np.full((queries, keys), -np.inf, np.float32), 1))
        return g.Reshape(g.MatMul(g.Softmax(scores), v), shape), shape

    STEPS = [unary, unary, binary, binary, linear, linear, product, softmax, norm, reduce, transpose, reshape]
    STEPS += [slice, pad, concat, repeat, gather, conv, conv, conv, upsample, pool, pool, attention, attention]

    def fits(self, shape):
        *batch, height, width = shape
        in_tiles = math.prod(batch) * -(-height // 32) * -(-width // 32) * 1024
        return min(shape) > 0 and math.prod(shape) <= self.most and in_tiles <= 16 * self.most

    def grow(self, steps):
        x, shape = self.start()
        while len(self.seen) < steps:
            graph = self.g.graph
            before = len(graph.node), len(graph.initializer), len(graph.input)
            grown = self.pick(*self.STEPS)(self, x, shape)
            if grown and self.fits(grown[1]):
                self.seen.append((x, shape))
                x, shape = grown
                continue
            for value in graph.input[before[2] :]:
                del self.g.inputs[value.name]
            del graph.node[before[0] :], graph.initializer[before[1] :], graph.input[before[2] :]
        return x, self.pick(*self.seen)[0]


def resized(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


def random_graph(seed, large=False):
    """A model and its inputs. A `large` one has the sizes of real models, and its inputs only have the right shapes."""
    grower = Grower(seed, large)
    g = grower.g
    if large:
        g.floats = lambda *shape: g.Tanh(g.given(np.broadcast_to(np.float32(0), shape)))
    return finish(g, grower.grow(grower.pick(3, 5, 8)))
