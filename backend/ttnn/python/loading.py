# == A model on a device ==

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import ttnn
from card import Card, from_numpy
from devices import require_fit
from host import cast


class Port(NamedTuple):
    """An input or an output, as the ONNX model has it."""

    name: str
    dtype: str
    shape: list[int]
    position: int  # counting the inputs that were bound when compiling


class Spec(NamedTuple):
    """A weight or a state: its form on the host, and on the device if it lives there."""

    dtype: str
    shape: list[int]
    on_device: tuple[ttnn.DataType, ttnn.Layout, ttnn.MemoryConfig] | None = None
    padding: float = 0  # fills up its last tiles


class Entry(NamedTuple):
    """`upload` returns the arguments of `compute`, and then those that `download` takes after compute's results."""

    inputs: list[Port]
    outputs: list[Port]
    upload: Callable[..., list[Any]]
    compute: Callable[..., list[Any]]
    download: Callable[..., list[Any]]
    why_no_trace: str | None
    bound: dict[str, int]  # the positions of the inputs that were bound when compiling


class Program(NamedTuple):
    device: dict[str, Any]
    weights_file: Path
    weights_bytes: int
    weights: list[tuple[int, Spec]]
    state: dict[str, Spec]
    entries: dict[str, Entry]


class Trace(NamedTuple):
    """Recorded commands, with the buffers that they read and write."""

    id: Any
    slots: list[ttnn.Tensor]
    results: list[ttnn.Tensor]


def checked_inputs(ports: Sequence[Port], given: Mapping[str, Any]) -> list[np.ndarray]:
    if set(given) != {port.name for port in ports}:
        raise ValueError(f"the inputs are {[port.name for port in ports]}, but {list(given)} were given")
    arrays = []
    for name, dtype, shape, _ in ports:
        value = given[name]
        is_bf16 = isinstance(value, torch.Tensor) and value.dtype == torch.bfloat16
        arrays.append(x := cast(value.float(), "bfloat16") if is_bf16 else np.asarray(value))
        if (x.dtype.name, list(x.shape)) != (dtype, shape):
            raise ValueError(f"the input {name!r} must be {dtype}{shape}, but is {x.dtype}{list(x.shape)}")
    return arrays


def split_uploads(entry: Entry, values: list[Any]) -> tuple[list[Any], list[Any]]:
    count = entry.compute.__code__.co_argcount - 2
    return values[:count], values[count:]


class Model:
    def __init__(self, program: Program, device: ttnn.MeshDevice, trace: bool = False) -> None:
        placements = [spec.on_device for _, spec in program.weights if spec.on_device]
        require_fit(device, program.device, shards_dram=any(memory.is_sharded() for _, _, memory in placements))
        self.program, self.card = program, Card(device)
        self.traces: dict[str, Trace] = {}
        file = np.memmap(program.weights_file, mode="r")
        if file.size != program.weights_bytes:
            raise ValueError(f"{program.weights_file} is cut short, or belongs to another model; export it again")
        self.weights = [
            self._place(np.ndarray(spec.shape, spec.dtype, file, offset), spec) for offset, spec in program.weights
        ]
        self.reset()
        if trace:
            self._record()

    def forward(self, inputs: Mapping[str, Any] | None = None, /, entry: str | None = None, **more: Any) -> dict:
        """Takes NumPy arrays or PyTorch tensors by name, and returns NumPy arrays. The first entry is the default."""
        entries = self.program.entries
        name = next(iter(entries)) if entry is None else entry
        if name not in entries:
            raise ValueError(f"there is no entry {name!r}; the entries are {list(entries)}")
        code, trace, card = entries[name], self.traces.get(name), self.card
        arrays = checked_inputs(code.inputs, {**(inputs or {}), **more})
        card.slots = iter(trace.slots) if trace else None
        arguments, kept = split_uploads(code, code.upload(card, self.weights, *arrays))
        if trace:
            ttnn.execute_trace(card.device, trace.id, cq_id=0, blocking=False)
        results = trace.results if trace else code.compute(card, self.weights, *arguments)
        outputs = code.download(card, self.weights, *results, *kept)
        return {port.name: np.array(x, order="C") for port, x in zip(code.outputs, outputs, strict=True)}

    def reset(self) -> None:
        """Sets the state to zeros, as after loading."""
        for name, spec in self.program.state.items():
            zeros = np.zeros(spec.shape, spec.dtype)
            if self.traces and spec.on_device:
                ttnn.copy_host_to_device_tensor(from_numpy(zeros, *spec.on_device[:2]), self.card.state[name])
            else:
                self.card.state.pop(name, None)
                self.card.state[name] = self._place(zeros, spec)

    def close(self) -> None:
        """Frees all that the model holds on the device."""
        for trace in self.traces.values():
            ttnn.release_trace(self.card.device, trace.id)
        self.traces, self.weights, self.card = {}, [], Card(self.card.device)

    def _place(self, x: np.ndarray, spec: Spec) -> Any:
        if spec.on_device is None:
            return x
        dtype, layout, memory = spec.on_device
        return ttnn.to_device(from_numpy(x, dtype, layout, spec.padding), self.card.device, memory_config=memory)

    def _record(self) -> None:
        """A replay overwrites whatever was allocated after its recording, so every entry runs once before any is."""
        card, warm = self.card, {}
        for name, entry in self.program.entries.items():
            if entry.why_no_trace:
                raise ValueError(f"the entry {name!r} cannot be traced, because {entry.why_no_trace}")
            card.uploaded, before = [], self._state_addresses()
            zeros = [np.zeros(port.shape, port.dtype) for port in entry.inputs]
            arguments, _ = split_uploads(entry, entry.upload(card, self.weights, *zeros))
            warm[name], card.uploaded = (card.uploaded, arguments), None
            entry.compute(card, self.weights, *arguments)
            if self._state_addresses() != before:
                raise ValueError(f"the entry {name!r} cannot be traced, because it does not update its state in place")
        for name, (slots, arguments) in warm.items():
            recording = ttnn.begin_trace_capture(card.device, cq_id=0)
            results = self.program.entries[name].compute(card, self.weights, *arguments)
            ttnn.end_trace_capture(card.device, recording, cq_id=0)
            self.traces[name] = Trace(recording, slots, results)
        self.reset()

    def _state_addresses(self) -> list[int]:
        return [self.card.state[name].buffer_address() for name, spec in self.program.state.items() if spec.on_device]
