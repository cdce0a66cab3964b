# == Looking at each op's results, with no trace of it in the model's own code ==

import ast
import contextlib
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
from card import Card
from loading import Entry


class Statement(NamedTuple):
    """One op: the numbers of the values that it sets, and the comment above it."""

    ids: list[int]
    comment: str
    in_loop: bool


def statements_by_line(path: str) -> dict[int, Statement]:
    source = Path(path).read_text()
    lines = source.splitlines()
    found: dict[int, Statement] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assign) and (comment := lines[node.lineno - 2].strip()).startswith("#"):
            names = [name.id for name in ast.walk(node.targets[0]) if isinstance(name, ast.Name)]
            ids = [int(name[1:]) for name in names if name[0] == "v" and name[1:].isdigit()]
            statement = Statement(ids, comment.removeprefix("# "), node.col_offset > 4)
            found |= dict.fromkeys(range(node.lineno, (node.end_lineno or node.lineno) + 1) if ids else [], statement)
    return found


@contextlib.contextmanager
def watch(
    entry: Entry,
    after: Callable[[Statement, list[Any]], None],
    before: Callable[[Statement], None] = lambda _: None,
) -> Iterator[None]:
    """Calls `before` and `after` around each op of the entry, the latter with its results."""
    functions = {function.__code__ for function in (entry.upload, entry.compute, entry.download)}
    statements = statements_by_line(entry.compute.__code__.co_filename)
    running: Statement | None = None

    def step(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal running
        variables = frame.f_locals  # asked for on every line, since a stale copy would keep deleted tensors alive
        statement = statements.get(frame.f_lineno) if event == "line" else None
        if statement is not running:
            if running and event != "exception":
                after(running, [variables[f"v{number}"] for number in running.ids])
            if running := statement:
                before(running)
        return step

    previous = sys.gettrace()
    sys.settrace(lambda frame, *_: step if frame.f_code in functions else None)
    try:
        yield
    finally:
        sys.settrace(previous)


def departure(actual: np.ndarray, expected: np.ndarray) -> float:
    """The norm of the difference over that of `expected`; infinite if integers or non-finite values differ."""
    if actual.shape != expected.shape:
        return np.inf
    if expected.dtype.kind != "f":
        return 0 if np.array_equal(actual, expected) else np.inf
    got, want = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(want)
    if not np.isfinite(got[finite]).all() or not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return np.inf
    return float(np.linalg.norm(got[finite] - want[finite]) / (np.linalg.norm(want[finite]) or 1))


class Comparison:
    """Holds each op's results against those that `tessel run --dump-tensors` wrote."""

    def __init__(self, folder: Path, tolerance: float) -> None:
        self.folder, self.tolerance = folder, tolerance
        self.count, self.worst = 0, 0.0

    def __call__(self, statement: Statement, results: list[Any]) -> None:
        if statement.in_loop:  # the files hold only the last turn
            return
        for number, result in zip(statement.ids, results, strict=True):
            actual = result if isinstance(result, np.ndarray) else Card.to_host(result, "float64")
            error = departure(actual, np.load(self.folder / f"{number}.npy"))
            if error > self.tolerance:
                raise ValueError(
                    f"the card first departs at v{number}, {statement.comment}: "
                    f"the relative error is {error:.2g}, and at most {self.worst:.2g} before it"
                )
            self.count, self.worst = self.count + 1, max(self.worst, error)
