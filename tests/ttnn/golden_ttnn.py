"""A stand-in for `ttnn` that computes: each op runs the PyTorch reference that TTNN attaches to it.

Everything that is not an op, such as configs and the device, is TTNN's own.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
import ttnn
from missing_goldens import GOLDENS

STORAGE = {ttnn.float32: torch.float32, ttnn.int32: torch.int32, ttnn.uint32: torch.int32}


class Tensor:
    """Holds floats as f32, rounded to the device's dtype."""

    def __init__(self, values: torch.Tensor, dtype: ttnn.DataType, device: Any = None) -> None:
        if dtype in (ttnn.bfloat8_b, ttnn.bfloat4_b):
            values = ttnn.to_torch(ttnn.from_torch(values.float(), dtype, layout=ttnn.TILE_LAYOUT))
        self.values = values.to(STORAGE[dtype]) if dtype in STORAGE else values.bfloat16().float()
        self.dtype, self.shape, self.padded_shape = dtype, values.shape, None
        self.device = lambda: device

    def buffer_address(self) -> int:
        return self.values.data_ptr()


def tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def unwrapped(value: Any) -> Any:
    if isinstance(value, list) and tensors_in(value):
        return [unwrapped(item) for item in value]
    return value.values if isinstance(value, Tensor) else value


def result_dtype(name: str, args: tuple[Any, ...], options: dict[str, Any]) -> ttnn.DataType:
    if name == "argmax":
        return ttnn.uint32
    asked = [value for value in (options.get("dtype"), *args) if isinstance(value, ttnn.DataType)]
    return asked[0] if asked else tensors_in([*args, *options.values()])[name == "where"].dtype


class GoldenTtnn:
    def __init__(self) -> None:
        self.device: Any = None
        self.recording: list[tuple[Callable[[], Any], Any]] | None = None

    def __getattr__(self, name: str, scope: Any = ttnn) -> Any:
        found = getattr(scope, name)
        if name in ("experimental", "transformer"):
            return type(name, (), {"__getattr__": lambda _, inner: self.__getattr__(inner, found)})()
        return functools.partial(self.call, name, found) if hasattr(found, "golden_function") else found

    def call(self, name: str, op: Any, *args: Any, **options: Any) -> Any:
        run = functools.partial(self.compute, name, op, args, options)
        result = run()
        if self.recording is not None:
            self.recording.append((run, result))
        return result

    def compute(self, name: str, op: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        dtype = result_dtype(name, args, options)
        golden = GOLDENS.get(name) or ttnn.get_golden_function(op)
        plain = {key: unwrapped(value) for key, value in options.items() if key != "return_weights_and_bias"}
        values = golden(*map(unwrapped, args), **plain)
        if isinstance(values, list | tuple):
            return tuple(Tensor(part, dtype, self.device) for part in values)
        result = Tensor(values, dtype, self.device)
        if name in ("reshape", "paged_fill_cache", "paged_update_cache"):
            result.values = values  # these give their operand's own buffer
        return (result, (options["weight_tensor"], options["bias_tensor"])) if name == "conv2d" else result

    def from_torch(self, values: torch.Tensor, dtype: ttnn.DataType, **_: Any) -> Tensor:
        return Tensor(values, dtype)

    def to_device(self, x: Tensor, device: Any, **_: Any) -> Tensor:
        self.device = device
        return Tensor(x.values.clone(), x.dtype, device)

    def from_device(self, x: Tensor) -> Tensor:
        return x

    def to_torch(self, x: Tensor) -> torch.Tensor:
        return x.values.clone()

    def copy_host_to_device_tensor(self, source: Tensor, target: Tensor) -> None:
        target.values.copy_(source.values)

    def deallocate(self, *_: Any, **__: Any) -> None:
        """The launch check judges the frees."""

    # A trace replays the calls on the very tensors that it saw, as a card does on the same addresses.

    def begin_trace_capture(self, *_: Any, **__: Any) -> Any:
        self.recording = []
        return self.recording

    def end_trace_capture(self, *_: Any, **__: Any) -> None:
        self.recording = None

    def execute_trace(self, _: Any, trace: Any, **__: Any) -> None:
        for run, result in trace:
            for target, fresh in zip(tensors_in(result), tensors_in(run()), strict=True):
                target.values = fresh.values

    def release_trace(self, _: Any, trace: Any) -> None:
        trace.clear()
