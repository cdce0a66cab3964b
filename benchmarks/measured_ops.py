"""Reads published timings of Tenstorrent cards, and spells each measured call in Tessel's IR."""

from __future__ import annotations

import csv
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

Row = dict[str, str]

# By a part of a file's name: the built-in device that is most like the card, and the grid that was used.
CARDS = {
    "wh": ("n150", (8, 8)),
    "13x10": ("p150", (13, 10)),
    "bh110_deepseek": ("p150", (11, 10)),
    "bh64": ("p150", (8, 8)),
    "bh20": ("p150", (5, 4)),
    "": ("p100", (11, 10)),
}
DTYPES = {
    "bfloat16": "bf16",
    "bfloat8_b": "bfp8",
    "bfloat4_b": "bfp4",
    "float32": "f32",
    "bfp8_b": "bfp8",
    "bf16": "bf16",
}
DTYPES |= {"bfp4_b": "bfp4", "uint32": "u32", "int32": "i32"}
SHARDINGS = {"HEIGHT_SHARDED": "height", "WIDTH_SHARDED": "width", "BLOCK_SHARDED": "block"}


def up(size: float, unit: int = 1) -> int:
    return math.ceil(size / unit) * unit


@dataclass(frozen=True)
class Tensor:
    dtype: str
    shape: tuple[int, ...]
    page: str = "tile"
    buffer: str = "dram"  # empty on the host
    sharding: str = ""
    parts: tuple[int, int] = (1, 1)  # of the height and of the width

    def __str__(self) -> str:
        text = f"{self.dtype}[{','.join(map(str, self.shape))}]"
        if not self.sharding:
            return f"{text}<{self.page}, {self.buffer}>" if self.buffer else text
        unit = 32 if self.page == "tile" else 1
        height, width = math.prod(self.shape[:-2]) * up(self.shape[-2], unit), self.shape[-1]
        rows, columns = self.parts
        shard = f"{up(height / rows, unit)}x{up(width / columns, unit)}"
        return f"{text}<{self.page}, l1 {self.sharding} {columns}x{rows} shard {shard}>"


@dataclass(frozen=True)
class Call:
    op: str
    operands: list[Tensor]
    results: list[Tensor]
    attributes: str = ""
    settings: str = ""  # the compute config and the program config
    part: str = "kernel"  # of the estimate, which was measured


@dataclass(frozen=True)
class Measurement:
    card: tuple[str, tuple[int, int]]
    kind: str
    microseconds: float
    call: Call | None  # None if Tessel emits no such op


def module_text(calls: list[Call]) -> str:
    """A module in which call N comes from the node "N"."""
    arguments, lines = [], []
    for number, call in enumerate(calls):
        names = []
        for index, x in enumerate(call.operands):
            name = f"%h{number}_{index}"
            arguments.append(f"{name}: {Tensor(x.dtype, x.shape, buffer='')}")
            if x.buffer:
                lines.append(f'%d{number}_{index} = to_device {name} {{dtype = "{x.dtype}"}} : {x}')
            names.append(f"%d{number}_{index}" if x.buffer else name)
        results = ", ".join(f"%r{number}_{index}" for index in range(len(call.results)))
        attributes = ", ".join(filter(None, [call.attributes, f'dtype = "{call.results[0].dtype}"']))
        types = ", ".join(map(str, call.results))
        lines.append(
            f'{results} = {call.op} {", ".join(names)} {{{attributes}}} : {types} {call.settings} from "{number}"'
        )
    return "func @main({}) {{\n{}\nreturn\n}}\n".format(", ".join(arguments), "\n".join(lines))


def config(kind: str, **fields: int) -> str:
    return f"config {kind} {{{', '.join(f'{name} = {value}' for name, value in fields.items())}}}"


def tuned_product(row: Row, grid: tuple[int, int]) -> Call:
    """A row of the matmul tables. Blocks that they leave out are the largest that fit, as in the benchmark."""
    m, k, n = (int(row[axis]) for axis in "mkn")
    dtype, sharded = DTYPES[row["dtype"]], row.get("in0_memory") == "L1_SHARDED"
    a = Tensor(dtype, (m, k), sharding="block" if sharded else "", parts=(grid[1], grid[0]))
    settings = f"compute {row['fidelity'].lower()}"
    if row.get("config") != "auto":
        rows, columns = up(m / 32 / grid[1]), up(n / 32 / grid[0])
        height, width, step = min(rows, 16), min(columns, 16), up(k / 32 / grid[0])
        tile = {"bf16": 2048, "bfp8": 1088, "bfp4": 576}[dtype]
        held = rows * step * tile * sharded + height * width * (2048 + tile * (tile != 2048))
        while step > 1 and held + 2 * step * (height + width) * tile > 1_390_000:
            step //= 2
        subblock_w = next(w for w in range(8, 0, -1) if width % w == 0) if sharded else 2
        fields = {"in0_block_w": step, "out_block_h": height, "out_block_w": width}
        fields |= {"out_subblock_h": 1 if sharded else 4, "out_subblock_w": subblock_w}
        fields |= {name: int(row[name]) for name in fields if name in row}
        settings += " " + config(
            "Matmul2D", grid_x=grid[0], grid_y=grid[1], **fields, per_core_M=rows, per_core_N=columns, fuse_batch=1
        )
    return Call("matmul", [a, Tensor(dtype, (k, n))], [replace(a, shape=(m, n))], settings=settings)


def attention(row: Row) -> Call:
    """Cells that are empty take the settings of Tenstorrent's Llama, whose timings those rows are."""
    length, size, dtype = int(row["seq"]), int(row["head_dim"]), DTYPES[row["dtype"] or "bfp8_b"]
    q, k = (Tensor(dtype, (1, int(row[heads]), length, size)) for heads in ("q_heads", "kv_heads"))
    chunks = {f"{x}_chunk_size": int(row[f"{x}_chunk"] or (256 if length >= 2048 else 64)) for x in "qk"}
    settings = f"compute {row['fidelity'].lower() or 'hifi4 f32'} "
    settings += config("Sdpa", grid_x=int(row["cores"]), grid_y=1, **chunks)
    return Call("sdpa", [q, k, k], [q], "scale = 1.0" + ", band_high = 0" * int(row["causal"]), settings)


def read_folder(folder: Path, profiled: Callable[[Row, tuple[int, int]], Call | None]) -> Iterator[Measurement]:
    for path in sorted(folder.glob("*.csv")):
        card = next(card for part, card in CARDS.items() if re.search(f"(^|_){part}", path.stem))
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                if "op" in row:
                    kind = re.sub("(Device)?Operation$", "", row["op"])
                    yield Measurement(
                        card, kind, float(row["kernel_ns_median"]) / 1000, profiled(row | {"op": kind}, card[1])
                    )
                elif "kernel_us" in row:
                    yield Measurement(card, "SDPA", float(row["kernel_us"]), attention(row))
                else:
                    yield Measurement(card, "Matmul", float(row["time_ns"]) / 1000, tuned_product(row, card[1]))
