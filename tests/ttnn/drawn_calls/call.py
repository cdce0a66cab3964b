"""A device call as IR text, and the dice that choose its parts."""

import json
import math
import random
from dataclasses import dataclass, field, replace
from typing import Any

TILE = 32
CARDS = {"n150": ((8, 8), 12), "p150": ((11, 10), 8)}  # the grid, and the DRAM banks


def tiles(elements: int) -> int:
    return ceil_div(elements, TILE)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


@dataclass(frozen=True)
class Tensor:
    shape: list[int]
    dtype: str = "bf16"
    place: str = "dram"  # or "l1", "host", or IR text such as "l1 block 2x2 shard 32x32"
    page: str = "tile"

    def __str__(self) -> str:
        layout = "" if self.place == "host" else f"<{self.page}, {self.place}>"
        return f"{self.dtype}[{','.join(map(str, self.shape))}]{layout}"

    def at(self, place: str) -> "Tensor":
        return replace(self, place=place)

    def extent(self) -> tuple[int, int]:
        """The height and the width, in tiles."""
        *batch, height, width = [1, 1, *self.shape]
        if self.page == "tile":
            return math.prod(batch) * tiles(height), tiles(width)
        return tiles(math.prod(batch) * height), tiles(width)


@dataclass
class Call:
    op: str
    operands: list[Tensor | None]
    results: list[Tensor]
    attrs: dict[str, Any] = field(default_factory=dict)
    compute: str = ""
    config: str = ""
    fields: dict[str, int] = field(default_factory=dict)
    padding: str = ""  # of the operands, as IR text; empty if it is unknown

    def typed(self, x: Tensor) -> str:
        return f"{x} padding {self.padding}" if self.padding and x.place != "host" else str(x)

    def text(self, card: str) -> str:
        arguments = ", ".join(f"%x{i}: {self.typed(x)}" for i, x in enumerate(self.operands) if x)
        operands = ", ".join(f"%x{i}" if x else "_" for i, x in enumerate(self.operands))
        names = ", ".join(f"%y{i}" for i in range(len(self.results)))
        attrs = record({**self.attrs, "dtype": self.results[0].dtype})
        op = f"{names} = {self.op} {operands} {attrs} : {', '.join(map(str, self.results))}"
        op += f" compute {self.compute}" if self.compute else ""
        op += f" config {self.config} {record(self.fields)}" if self.config else ""
        return f'module {{stage = "layout", target = "{card}"}}\nfunc @call({arguments}) {{\n  {op}\n  return\n}}\n'


def record(values: dict[str, Any]) -> str:
    pairs = (f"{name} = {json.dumps(int(x) if isinstance(x, bool) else x)}" for name, x in values.items())
    return "{" + ", ".join(pairs) + "}"


class Dice(random.Random):
    def __init__(self, card: str, seed: int, large: bool) -> None:
        super().__init__(f"{card} {seed}")
        (self.columns, self.rows), self.banks = CARDS[card]
        self.cores = self.columns * self.rows
        self.large = large
        self.scale = self.one_of(1, 1, 1, 4, 16)  # many kernels double their buffers once a core has several blocks

    def one_of[T](self, *choices: T) -> T:
        return self.choice(choices)

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def spread(self, low: int, high: int) -> int:
        """Each order of magnitude is as likely as the others."""
        return round(low * (high / low) ** self.random())

    def divisor(self, number: int, most: int | None = None) -> int:
        return self.choice([d for d in range(1, min(number, most or number) + 1) if number % d == 0])

    def length(self, tile_count: int) -> int:
        """A size that takes this many tiles, and sometimes ends inside the last."""
        return TILE * tile_count - (self.randrange(TILE) if self.chance(0.5) else 0)

    def shape(self, rank: int | None = None) -> list[int]:
        rank = rank or self.one_of(1, 2, 2, 3, 3, 3, 4, 4, 4, 5)
        if self.large and self.chance(0.7):
            long = self.length(
                self.one_of(self.spread(100, 15000), self.randint(5000, 30000))
            )  # 30 seconds of audio are 15,000
            short = self.one_of(1, 1, 2, 3, self.spread(1, 80))
            return [
                *(self.one_of(1, 1, 2) for _ in range(rank - 2)),
                *self.one_of([long, short], [short, long], [short, long]),
            ][-rank:]
        height = self.one_of(1, *(self.length(self.randint(1, 7 * self.scale)) for _ in range(7)))
        width = self.length(self.one_of(1, 2, 3, 4, 6, 8, 12, 24, self.randint(1, 130)))
        return [*(self.randint(1, 3) for _ in range(rank - 2)), height, width][-rank:]

    def activation_dtype(self) -> str:
        return self.one_of("bf16", "bf16", "bfp8")

    def any_dtype(self) -> str:
        return self.one_of("bf16", "bf16", "bf16", "bfp8", "f32", "i32", "u32")

    def compute(self) -> str:
        return self.one_of("lofi", "lofi f32", "hifi2", "hifi2 f32", "hifi2 f32", "hifi3 f32")

    def grid(self) -> dict[str, int]:
        return {"grid_x": self.columns, "grid_y": self.rows}

    def interleaved(self, x: Tensor) -> Tensor:
        return x.at(self.one_of("dram", "l1"))

    def with_shards(self, x: Tensor, kind: str, height: int, width: int) -> Tensor:
        """`x` in shards of so many tiles, on just the cores that they need."""
        rows, columns = map(ceil_div, x.extent(), (height, width))
        cores = rows * columns
        if kind != "block":
            columns, rows = min(cores, self.columns), ceil_div(cores, self.columns)
        elements = TILE * width if x.page == "tile" else x.shape[-1]
        return x.at(f"l1 {kind} {columns}x{rows} cores {cores} shard {TILE * height}x{elements}")

    def parts(self, kind: str) -> tuple[int, int]:
        if kind == "block":
            return self.randint(1, self.rows), self.randint(1, self.columns)
        cores = self.randint(1, self.cores)
        return (cores, 1) if kind == "height" else (1, cores)

    def split(self, x: Tensor, kind: str, parts: tuple[int, int]) -> Tensor:
        return self.with_shards(x, kind, *map(ceil_div, x.extent(), parts))

    def sharded(self, x: Tensor) -> Tensor:
        kind = self.one_of("block", "height", "width") if x.page == "tile" else "height"
        return self.split(x, kind, self.parts(kind))

    def anywhere(self, x: Tensor) -> Tensor:
        return self.sharded(x) if self.chance(0.5) else self.interleaved(x)
