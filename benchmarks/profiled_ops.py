"""Turns a row of a TTNN profile into the call that Tessel would emit for it."""

from __future__ import annotations

import itertools
import math
import re
from dataclasses import replace

from measured_ops import DTYPES, SHARDINGS, Call, Row, Tensor, config, up

MOVES = {"Copy", "InterleavedToSharded", "ShardedToInterleaved", "Reshard", "PaddedSlice", "SliceWrite"}
BINARY = {"ADD": "add", "SUB": "sub", "MUL": "mul", "DIV": "div"}
SIMPLE_FUNCTIONS = {"RELU", "NEG", "ABS", "RECIP", "GTZ", "LTZ", "EQZ", "NEZ", "GEZ", "LEZ", "SIGN"}


class Profiled:
    def __init__(self, row: Row, grid: tuple[int, int]) -> None:
        self.row, self.grid, self.text = row, grid, row["attributes"]
        self.operands = [self.tensor(f"in{index}") for index in range(3) if row[f"in{index}_logical"]]
        self.x, self.out = self.operands[0], self.tensor("out")
        self.compute = f"compute {(row['fidelity'] or 'hifi4').lower()}" + " f32" * ("fp32_dest_acc_en=1" in self.text)

    def tensor(self, prefix: str) -> Tensor:
        """A profile has no shard shapes for operands, so the op's cores are taken to be theirs."""
        shape = tuple(map(int, self.row[f"{prefix}_logical"].split("x")))
        buffer, kind = self.row[f"{prefix}_memory"].split("_", 1)
        sharding, cores = SHARDINGS.get(kind, "") if buffer == "L1" else "", int(self.row["cores"])
        columns = next((x for x in range(self.grid[0], 0, -1) if cores % x == 0 and cores // x <= self.grid[1]), 1)
        parts = {"width": (1, cores), "block": (cores // columns, columns)}.get(sharding, (cores, 1))
        dtype = DTYPES.get(self.row[f"{prefix}_dtype"].lower(), "u32")
        return Tensor(dtype, shape, self.row[f"{prefix}_layout"].lower(), buffer.lower(), sharding, parts)

    def numbers(self, name: str) -> list[int]:
        found = re.search(rf"\b{name}'?[=:] ?'?(\(\(.*?\)\)|[({{].*?[)}}]|\d+)", self.text)
        return [int(number) for number in re.findall(r"\d+", found[1])] if found else []

    def like_input(self, op: str, attributes: str = "") -> Call:
        return Call(op, [self.x], [replace(self.out, shape=self.x.shape)], attributes, self.compute)

    def matmul(self) -> Call:
        a, b = self.operands[:2]
        a = replace(a, shape=self.out.shape[:-1] + a.shape[-1:])
        settings = self.compute
        if self.numbers("per_core_M"):
            names = "in0_block_w out_subblock_h out_subblock_w out_block_h out_block_w per_core_M per_core_N fuse_batch"
            settings += " " + config(
                "Matmul2D",
                grid_x=self.grid[0],
                grid_y=self.grid[1],
                **{n: self.numbers(n)[0] for n in names.split() if self.numbers(n)},
            )
        return Call("matmul", [a, b], [self.out], settings=settings)

    def binary(self) -> Call:
        op = BINARY.get(next(iter(re.findall(r"BinaryOpType::(\w+)", self.text)), ""), "maximum")
        x, *others = self.operands[:2]
        return Call(op, [x, *others], [self.out], "" if others else "scalar = 2.0")

    def window(self) -> Call:
        """A convolution, a pool or the halo of either. The halo's row names no kernel, so a pool stands in."""
        image = self.numbers("batch_size") + self.numbers("input_hw")
        kernel, strides, dilations = (self.numbers(f"{name}_hw") for name in ("window", "stride", "dilation"))
        top, bottom, left, right = self.numbers("padding")
        padded = [image[1] + top + bottom, image[2] + left + right]
        sizes = [
            (size - (k - 1) * d - 1) // s + 1 for size, k, d, s in zip(padded, kernel, dilations, strides, strict=True)
        ]
        attributes = f"image = {image}, strides = {strides}, dilations = {dilations}, "
        attributes += f"pads_before = {[top, left]}, pads_after = {[bottom, right]}"
        channels = (self.out if self.row["op"] == "Conv2d" else self.x).shape[-1]
        x = replace(self.x, shape=(1, 1, math.prod(image), self.x.shape[-1]))
        out = replace(self.out, shape=(1, 1, image[0] * math.prod(sizes), channels))
        if self.row["op"] != "Conv2d":
            part = "halo" if self.row["op"] == "Halo" else "kernel"
            return Call("max_pool2d", [x], [out], f"{attributes}, kernel = {kernel}", part=part)
        out = replace(out, parts=(self.numbers("num_cores_nhw")[0], self.numbers("num_cores_c_out")[0]))
        weight = Tensor("bf16", (out.shape[-1], x.shape[-1], *kernel), buffer="")
        flags = ["enable_act_double_buffer", "enable_weights_double_buffer", "full_inner_dim"]
        fields = {flag: int(f"'{flag}': 'true'" in self.text) for flag in flags}
        settings = config("Conv2d", act_block_h_override=32 * self.numbers("act_block_h_ntiles")[0], **fields)
        attributes += f', weights_dtype = "{self.operands[1].dtype}"'
        return Call("conv2d", [x, weight], [out], attributes, f"{self.compute} {settings}")

    def transpose(self) -> Call | None:
        wanted = {"WH": (0, 1, 3, 2), "HC": (0, 2, 1, 3)}.get("".join(re.findall(r"TransposeOpDim::(\w+)", self.text)))
        for perm in [wanted] if wanted else list(itertools.permutations(range(len(self.x.shape))))[1:]:
            if tuple(self.x.shape[axis] for axis in perm) == self.out.shape:
                return Call("transpose", [self.x], [self.out], f"perm = {list(perm)}")
        return None

    def changed_axis(self) -> int:
        return next((i for i, (a, b) in enumerate(zip(self.x.shape, self.out.shape, strict=True)) if a != b), 0)

    def call(self) -> Call | None:
        x, out = self.x, self.out
        match self.row["op"]:
            case "Matmul":
                return self.matmul()
            case "Binary" | "BinaryNg":
                return self.binary()
            case "Unary":
                return self.like_input(
                    "relu" if set(re.findall(r"UnaryOpType::(\w+)", self.text)) <= SIMPLE_FUNCTIONS else "exp"
                )
            case "Ternary":
                return Call("where", (self.operands * 3)[:3], [out])
            case "Typecast":
                return self.like_input("cast")
            case "Softmax":
                return self.like_input("softmax", f"axis = {len(x.shape) - 1}")
            case "LayerNorm":
                affine = [replace(y, shape=(1, x.shape[-1])) for y in self.operands[1:]]
                return Call(
                    "rms_norm" if "RMSNORM" in self.text else "layer_norm",
                    [x, *affine],
                    [out],
                    "epsilon = 1e-5",
                    self.compute,
                )
            case "FastReduceNC":
                return Call("reduce_sum", [x], [out], f"axes = [{self.changed_axis()}]", self.compute)
            case "RotaryEmbeddingLlama":
                return Call("rotary", [x, self.operands[1], self.operands[1]], [out])
            case "Conv2d" | "Halo" | "Pool2D":
                return self.window()
            case "Embeddings":
                indices, table = (replace(y, shape=y.shape[-2:]) for y in self.operands[:2])
                return Call("embedding", [indices, table], [replace(out, shape=indices.shape + table.shape[1:])])
            case "Tilize" | "TilizeWithValPadding" | "Untilize" | "UntilizeWithUnpadding":
                return self.like_input("to_layout")
            case "Transpose" | "Permute":
                return self.transpose()
            case "Reshape":
                return Call("reshape", [x], [out], f"shape = {list(out.shape)}")
            case "Slice":  # its time follows its result alone
                return Call(
                    "slice",
                    [replace(x, shape=(2 * out.shape[0], *out.shape[1:]))],
                    [out],
                    f"axis = 0, start = 0, size = {out.shape[0]}",
                )
            case "Concat":
                axis = self.changed_axis()
                rest = replace(
                    self.operands[1],
                    shape=tuple(b - a * (i == axis) for i, (a, b) in enumerate(zip(x.shape, out.shape, strict=True))),
                )
                return Call("concat", [x, rest], [out], f"axis = {axis}")
            case "NLPConcatHeads":
                return Call("concat_heads", [x], [replace(out, shape=out.shape[:1] + out.shape[2:])])
            case "NlpCreateHeads":  # as three results of the same bytes
                heads, batch, length, width = out.shape[1], out.shape[0], out.shape[2], x.shape[-1]
                size = up(width / heads / 3)
                results = [replace(out, shape=(batch, heads, length, size))] * 3
                return Call(
                    "split_heads",
                    [replace(x, shape=(batch, length, 3 * heads * size))],
                    results,
                    f"heads = {heads}, kv_heads = {heads}",
                )
            case kind if kind in MOVES:  # the slicing ones are how a convolution in DRAM moves its parts
                if kind == "PaddedSlice" and x.page == "tile":
                    out = replace(out, shape=(*out.shape[:-1], up(out.shape[-1], 32)))
                shape = x.shape if kind == "SliceWrite" else out.shape
                return Call("move", [replace(x, shape=shape)], [replace(out, shape=shape)])
        return None


def profiled_call(row: Row, grid: tuple[int, int]) -> Call | None:
    """None for a kind of op that Tessel does not emit."""
    return Profiled(row, grid).call() if row["in0_logical"] and row["out_logical"] else None
