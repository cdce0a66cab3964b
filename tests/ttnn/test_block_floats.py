"""`run` rounds block floats exactly as TTNN packs them."""

import numpy as np
import pytest
from exports import HERE, on_mock_card
from graph_builder import GraphBuilder
from harness import compile_model
from onnx import TensorProto


def hard_values(rng, rows, columns):
    """Rows of ordinary values, spread ones, ties, near ties, values just below a power of two, and zeros."""
    shape = (rows // 6, columns)
    parts = [
        rng.standard_normal(shape),
        rng.standard_normal(shape) * 2.0 ** rng.integers(-40, 40, shape),
        rng.integers(-255, 256, shape) / 128,
        rng.integers(-255, 256, shape) / 128 + rng.integers(-1, 2, shape) * 2.0 ** rng.integers(-28, -20, shape),
        rng.choice([-2, 2], shape) * (1 - 2.0 ** rng.integers(-24, -1, shape)),
        rng.choice([0, -0.0, -1e-9, 3], shape) * 2.0 ** rng.integers(-80, 80, (shape[0], 1)),
    ]
    return np.concatenate(parts).astype(np.float32)


@pytest.mark.parametrize("dtype", ["bfp8", "bfp4"])
def test_weights_are_rounded_bit_for_bit(dtype, tmp_path):
    rows, columns = 300, 200  # neither fills its last tile, and the last group of a row is cut short
    weight = hard_values(np.random.default_rng(0), rows, columns)
    g = GraphBuilder()
    g.output("y", g.MatMul(g.input("x", TensorProto.FLOAT, [rows, rows]), weight), [rows, columns])
    program = compile_model(g.model(), tmp_path, f"--weights={dtype}", "--fidelity=hifi4", target="n150")
    [ours] = program.run({"x": np.eye(rows, dtype=np.float32)})

    files = {tmp_path / "theirs.npy": weight, tmp_path / "repacked.npy": ours}
    for path, values in files.items():
        np.save(path, values)
    done = on_mock_card("n150", HERE / "pack_block_floats.py", dtype, *files)
    assert done.returncode == 0, done.stderr
    assert not np.array_equal(ours, weight)
    for path in files:  # an export stores the rounded values, which TTNN then packs again
        np.testing.assert_array_equal(ours.view(np.uint32), np.load(path).view(np.uint32))
