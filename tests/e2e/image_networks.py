"""Image networks at their real sizes, with weights of zeros. Their batch is the dimension `batch`."""

import numpy as np
from graph_builder import GraphBuilder
from onnx import TensorProto


class Network(GraphBuilder):
    def zeros(self, *shape):
        return np.zeros(shape, np.float32)

    def conv(self, x, inputs, outputs, size=3, stride=1):
        # Each layer has weights of its own, so that none are merged.
        weight = self.zeros(outputs, inputs, size, size)
        weight.flat[0] = len(self.graph.node)
        return self.Conv(x, weight, self.zeros(outputs), pads=[size // 2] * 4, strides=[stride] * 2)

    def halve(self, x):
        return self.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])

    def image(self, size):
        return self.input("image", TensorProto.FLOAT, ["batch", 3, size, size])

    def ending_in(self, value, *shape):
        self.output("result", value, ["batch", *shape])
        return self.model()


def resnet_50():
    g = Network()
    x = g.MaxPool(g.Relu(g.conv(g.image(224), 3, 64, 7, 2)), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for width, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = g.Relu(g.conv(g.Relu(g.conv(x, channels, width, 1)), width, width, 3, stride))
            shortcut = x if block else g.conv(x, channels, 4 * width, 1, stride)
            x, channels = g.Relu(g.Add(g.conv(y, width, 4 * width, 1), shortcut)), 4 * width
    return g.ending_in(g.Gemm(g.Flatten(g.GlobalAveragePool(x)), g.zeros(2048, 1000)), 1000)


def vgg_16():
    g = Network()
    x, channels = g.image(224), 3
    for width, layers in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(layers):
            x, channels = g.Relu(g.conv(x, channels, width)), width
        x = g.halve(x)
    x = g.Relu(g.Gemm(g.Relu(g.Gemm(g.Flatten(x), g.zeros(25088, 4096))), g.zeros(4096, 4096)))
    return g.ending_in(g.Gemm(x, g.zeros(4096, 1000)), 1000)


def unet(upsampling="transposed"):
    """`upsampling` may also be a mode of Resize."""
    g = Network()

    def twice(x, inputs, outputs):
        return g.Relu(g.conv(g.Relu(g.conv(x, inputs, outputs)), outputs, outputs))

    skips = [x := twice(g.image(256), 3, 64)]
    for width in (128, 256, 512, 1024):
        skips.append(x := twice(g.halve(x), width // 2, width))
    for width, skip in zip((512, 256, 128, 64), skips[-2::-1], strict=True):
        if upsampling == "transposed":
            x = g.ConvTranspose(x, g.zeros(2 * width, width, 2, 2), g.zeros(width), strides=[2, 2])
        else:
            x = g.Resize(g.conv(x, 2 * width, width, 1), "", [1.0, 1.0, 2.0, 2.0], mode=upsampling)
        x = twice(g.Concat(skip, x, axis=1), 2 * width, width)
    return g.ending_in(g.conv(x, 64, 2, 1), 2, 256, 256)


NETWORKS = {
    "resnet_50": resnet_50,
    "vgg_16": vgg_16,
    "unet": unet,
    "unet_nearest": lambda: unet("nearest"),
    "unet_linear": lambda: unet("linear"),
}
