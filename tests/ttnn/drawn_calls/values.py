"""The numbers in a drawn call's operands, within the domain of its op."""

import numpy as np

from .call import TILE, Call

POSITIVE = {"sqrt", "rsqrt", "log", "reciprocal", "pow"}
WITHIN_ONE = {"asin", "acos", "atanh", "tan"}
TRUTHS = {"not", "and", "or", "xor"}
DIVISIONS = {"div", "mod", "fmod"}


def indices(rng: np.random.Generator, call: Call, index: int) -> np.ndarray | None:
    """For an operand that says where to read or write."""
    first, second, own = call.operands[0], (call.operands + [None])[1], call.operands[index]
    assert first and own
    match call.op, index:
        case "embedding", 0:
            return rng.integers(second.shape[0], size=own.shape)
        case "gather_elements", 1:
            return rng.integers(first.shape[call.attrs["axis"]], size=own.shape)
        case "sdpa", 7:
            return first.shape[2] * rng.integers(second.shape[2] // first.shape[2], size=own.shape)
        case "sdpa_decode", 5:
            return rng.integers(second.shape[2], size=own.shape)
        case "update_cache", 2:
            return rng.integers(first.shape[2], size=own.shape)
        case "fill_cache", 2:
            return rng.permutation(first.extent()[0])[None, : own.shape[1]]
    return None


def operand_values(call: Call, index: int, seed: int) -> np.ndarray:
    rng, tensor, op = np.random.default_rng([seed, index]), call.operands[index], call.op
    assert tensor
    if (chosen := indices(rng, call, index)) is not None:
        return chosen
    if op in TRUTHS or (op, index) == ("where", 0):
        return rng.integers(2, size=tensor.shape)
    if op.startswith("shift") and index == 1:
        return rng.integers(8, size=tensor.shape)
    if tensor.dtype in ("i32", "u32"):
        signed = tensor.dtype == "i32" and op not in ("cast", "shift_right")
        return rng.integers(1, 100, tensor.shape) * (rng.choice([-1, 1], tensor.shape) if signed else 1)
    x = rng.standard_normal(tensor.shape, np.float32)
    if op == "cast":
        return 20 * np.abs(x)
    if op in WITHIN_ONE:
        return 0.9 * np.tanh(x)
    if op == "acosh" or (op in POSITIVE and index == 0) or (op in DIVISIONS and index == 1):
        return np.abs(x) + 1.25
    if op in ("matmul", "linear", "conv2d") and index == 1:
        return x / np.sqrt(x[0].size if op == "conv2d" else call.operands[0].shape[-1])
    if op.startswith("sdpa") and index == 0:
        return x / (call.attrs["scale"] * np.sqrt(tensor.shape[-1]))
    if op.startswith("sdpa") and index == 3:
        return np.where(rng.random(tensor.shape) < 0.2, np.float32(-5e33), x)
    if op == "sdpa_decode" and index == 4:
        return x * (np.arange(TILE) == 0)
    return x + 0.5 if op.startswith(("reduce", "avg_pool", "layer_norm")) else x
