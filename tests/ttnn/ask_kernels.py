"""Runs the calls that judge_calls describes on real kernels, and compares their values with the imitation's."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import ttnn
from ask_ttnn import JUDGE, Answer, Asker, Question
from dirty_memory import soil
from drawn_calls.values import operand_values

GARBAGE = np.array([np.nan, np.inf, -np.inf, 3e38, -3e38, 1e4], np.float32)
LARGEST_ORDINARY = 65536
INTEGERS = (ttnn.int32, ttnn.uint32)


def logical(shape: list[int]) -> tuple[slice, ...]:
    return tuple(slice(size) for size in shape)


def padded(values: np.ndarray, padding: str, block_float: bool, rng: np.random.Generator) -> np.ndarray:
    """`values` in whole tiles, beside the worst that `padding` allows."""
    *batch, height, width = shape = [1, 1][values.ndim :] + list(values.shape)
    whole = [*batch, -(-height // 32) * 32, -(-width // 32) * 32]
    if padding == "unknown":
        result = rng.choice(GARBAGE if values.dtype.kind == "f" else [-(2**31), 2**31 - 1, 12345678], whole)
    else:
        result = (
            rng.uniform(-3 * (values.dtype.kind == "f"), 3, whole)
            if padding == "finite"
            else np.full(whole, float(padding))
        )
    result = result.astype(values.dtype)
    if block_float:  # what shares an exponent with the data is no larger than it, or the data would be lost
        result[..., :height, width : -(-width // 16) * 16] = 0
    result[logical(shape)] = values
    return result


def read(tensor: ttnn.Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The data, and the padding."""
    whole = tensor.cpu().to_torch_with_padded_shape()
    whole = (whole.float() if whole.is_floating_point() else whole.long()).numpy()
    shape = [1] * (whole.ndim - len(tensor.shape)) + list(tensor.shape)
    is_padding = np.ones(whole.shape, bool)
    is_padding[logical(shape)] = False
    return whole[logical(shape)].reshape(list(tensor.shape)), whole[is_padding]


def holds(padding: str, elements: np.ndarray) -> bool:
    if padding == "finite":
        return bool((np.abs(elements) <= LARGEST_ORDINARY).all())
    return padding == "unknown" or bool((elements == float(padding)).all())


def changed(now: np.ndarray, before: np.ndarray) -> np.ndarray:
    return (now != before) & ~(np.isnan(now) & np.isnan(before))


def tolerance(question: Question) -> float:
    """Of the relative error. The imitation rounds as the kernels do, but not in their order."""
    call = question["call"]
    dtypes = {x.dtype for x in call.results + call.operands if x} | {call.attrs.get("weights_dtype")}
    coarse = bool(dtypes & {"bfp8", "bfp4"}) or call.compute.startswith("lofi")
    if not dtypes & {"bf16", "bfp8", "bfp4", "f32"}:
        return 0
    if dtypes <= {"f32", "i32", "u32", None} and not call.compute:
        return 1e-3
    # The coarse exponential's error depends on the largest score of each chunk, and the imitation has other chunks.
    coarse_exp = call.op == "sdpa_decode" and "band_high" in call.attrs and call.operands[0].shape[2] <= 16
    return 0.06 if coarse else 0.03 if coarse_exp or not call.compute.endswith("f32") else 0.012


class KernelAsker(Asker):
    patience = 600  # simulating a long gather takes minutes

    def upload(self, question: Question, index: int) -> Any:
        tensor = question["operands"][index]
        dtype, layout, memory = self.spec(tensor)
        values = operand_values(question["call"], index, question["seed"])
        values = values.astype(np.int32 if dtype in INTEGERS else np.float32)
        if memory is None:
            return torch.from_numpy(values).bfloat16().float().numpy()
        if layout == ttnn.TILE_LAYOUT:
            block_float = dtype in (ttnn.bfloat8_b, ttnn.bfloat4_b)
            values = padded(values, tensor["padding"], block_float, np.random.default_rng(index))
        result = ttnn.to_device(ttnn.from_torch(torch.from_numpy(values), dtype, layout=layout), self.device, memory)
        return ttnn.reshape(result, ttnn.Shape(tensor["shape"]), result.padded_shape)

    def imitate(self, question: Question, operands: Sequence[np.ndarray | None]) -> list[np.ndarray]:
        with tempfile.TemporaryDirectory() as name:
            for index, values in enumerate(operands):
                if values is not None:
                    np.save(Path(name) / f"x{index}.npy", values)
            subprocess.run([JUDGE, name], input=question["text"] + "\n", text=True, check=True)
            return [np.load(Path(name) / f"y{index}.npy") for index in range(len(question["results"]))]

    def launch(self, question: Question) -> Answer:
        soil(self.device, 0)
        _ballast = self.occupy(question["spare"])
        operands = [tensor and self.upload(question, index) for index, tensor in enumerate(question["operands"])]
        before, old = zip(*(read(x) if isinstance(x, ttnn.Tensor) else (x, None) for x in operands), strict=True)
        results = self.call(question, operands)
        faults, worst = [], 0.0
        for result, planned, expected in zip(results, question["results"], self.imitate(question, before), strict=True):
            actual, padding = read(result)
            with np.errstate(all="ignore"):
                error = np.linalg.norm(actual.astype(np.float64) - expected) / (np.linalg.norm(expected) or 1)
            worst = max(worst, float(error))
            if not error <= tolerance(question):
                faults.append(f"its values are off by {error:.2g}")
            if planned["dtype"] != "ttnn.bfloat16" and planned["padding"] != "unknown" and "bfloat" in planned["dtype"]:
                planned["padding"] = "finite"  # a block float rounds its padding along with its data
            if not holds(planned["padding"], padding):
                faults.append(f"its result's padding is {np.unique(padding)[[0, -1]]}, not {planned['padding']}")
        for index, (operand, planned) in enumerate(zip(operands, question["operands"], strict=True)):
            if not isinstance(operand, ttnn.Tensor) or (index == 0 and question["call"].op.endswith("_cache")):
                continue
            actual, padding = read(operand)
            if not np.array_equal(actual, before[index]):
                faults.append(f"it changes operand {index}")
            if not holds(planned["padding_after"], padding := padding[changed(padding, old[index])]):
                faults.append(f"it writes {np.unique(padding)[[0, -1]]} into the padding of operand {index}")
        return Answer("; ".join(faults), error=worst)

    def measure_scratch(self, question: Question) -> int:
        return 0
