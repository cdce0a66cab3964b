"""Puts the calls that judge_calls describes to TTNN. It needs a device, real or mock."""

import multiprocessing
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any

import card
import numpy as np
import ttnn
from capture import capture, scratch_bytes, temporary_bytes

JUDGE = Path(__file__).resolve().parents[2] / "build/judge_calls"

Question = dict[str, Any]


@dataclass
class Answer:
    refusal: str = ""  # TTNN's error, or how its results differ from those that were asked for
    scratch: int = 0
    temporaries: int = 0
    error: float = 0  # of the values, where the device computes any


class Asker:
    patience = 120  # seconds for one call

    def __init__(self) -> None:
        self.device = ttnn.open_device(device_id=0, l1_small_size=0)
        self.device.disable_and_clear_program_cache()  # a cached program is not validated again
        self.names = {**vars(card), "card": card.Card(self.device)}

    def spec(self, tensor: dict[str, Any]) -> list[Any]:
        return [eval(tensor[part], self.names) for part in ("dtype", "layout", "memory")]

    def allocate(self, tensor: dict[str, Any]) -> Any:
        dtype, layout, memory = self.spec(tensor)
        if memory is None:
            return np.zeros(tensor["shape"], np.float32)
        return ttnn.allocate_tensor_on_device(ttnn.Shape(tensor["shape"]), dtype, layout, self.device, memory)

    def occupy(self, size: int) -> ttnn.Tensor | None:
        memory = f"sharded('height', (1, 1), (1, {size}))"
        ballast = {"shape": [1, size], "dtype": "ttnn.uint8", "layout": "ROW_MAJOR", "memory": memory}
        return self.allocate(ballast) if size else None

    def call(self, question: Question, operands: list[Any]) -> list[ttnn.Tensor]:
        results = eval(question["python"], self.names, {"x": operands})
        return list(results) if isinstance(results, tuple) else [results]

    def operands(self, question: Question) -> list[Any]:
        return [tensor and self.allocate(tensor) for tensor in question["operands"]]

    def launch(self, question: Question) -> Answer:
        _ballast, operands = self.occupy(question["spare"]), self.operands(question)
        results, trace = capture(lambda: self.call(question, operands))
        for result, planned in zip(results, question["results"], strict=True):
            dtype, layout, memory = self.spec(planned)
            expected = [planned["shape"], dtype, layout, placement(memory)]
            actual = [list(result.shape), result.dtype, result.layout, placement(result.memory_config())]
            if planned["address"]:
                expected.append(planned["address"])
                actual.append(result.buffer_address())
            if not question["broken_rule"]:
                expected.append(question["view"])
                actual.append(shares_buffer(result, operands[0]))
            if differences := [f"{a}, not {e}" for a, e in zip(actual, expected, strict=True) if a != e]:
                return Answer(f"it gives {'; '.join(differences)}")
        return Answer(temporaries=temporary_bytes(trace))

    def measure_scratch(self, question: Question) -> int:
        return scratch_bytes(capture(lambda: len(self.call(question, self.operands(question))), dispatch=False)[1])

    def ask(self, question: Question) -> Answer:
        try:
            answer = self.launch(question)
            if not answer.refusal and not question["broken_rule"]:
                answer.scratch = self.measure_scratch(question)
        except (RuntimeError, ValueError, IndexError, TypeError) as error:
            return Answer(re.sub(r"\s+", " ", re.sub(r"@ \S*/", "", str(error).split("backtrace")[0])))
        return answer


def placement(memory: ttnn.MemoryConfig) -> list[Any]:
    shards = memory.shard_spec
    return [memory.buffer_type, memory.memory_layout, shards and (shards.grid, shards.shape, shards.orientation)]


def shares_buffer(a: ttnn.Tensor, b: ttnn.Tensor) -> bool:
    return len({(x.memory_config().buffer_type, x.buffer_address()) for x in (a, b)}) == 1


def serve(kind: type[Asker], questions: list[Question], answers: Connection, log: IO[str]) -> None:
    for stream in (sys.stdout, sys.stderr):
        os.dup2(log.fileno(), stream.fileno())
    asker = kind()
    for question in questions:
        answers.send(asker.ask(question))


def ask_all(kind: type[Asker], questions: list[Question]) -> Iterator[Answer]:
    """Some illegal calls crash or hang TTNN, so it runs in a process that is replaced when they do."""
    done = 0
    while done < len(questions):
        ours, theirs = multiprocessing.Pipe(duplex=False)
        with tempfile.TemporaryFile("w+", errors="replace") as log:
            sys.stdout.flush()
            worker = multiprocessing.get_context("fork").Process(
                target=serve, args=(kind, questions[done:], theirs, log)
            )
            worker.start()
            theirs.close()
            ending = "hangs"
            try:
                while done < len(questions) and ours.poll(kind.patience):
                    yield ours.recv()
                    done += 1
            except EOFError:
                log.seek(0)
                ending = f"crashes: {''.join(re.findall(r'.*(?:ERROR|Error).*', log.read())[-1:])}"
            worker.kill()
            worker.join()
        if done < len(questions):
            yield Answer(f"it {ending}")
            done += 1
