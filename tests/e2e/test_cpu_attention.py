"""Generated attention kernels against the definition of `sdpa`, at sizes that take several blocks."""

import numpy as np
import pytest
from graph_builder import GraphBuilder
from harness import compile_model, reference, relative_error
from onnx import TensorProto

LOWEST = np.finfo(np.float32).min
NAMES = {"float32": "f32", "float16": "f16", "bool": "bool", "int64": "i64"}
OPERANDS = ["q", "k", "v", "bias", "outside", "keep", "sink", "position"]


def definition(x, scale, softcap=0, band_low=-np.inf, band_high=np.inf, zero_dead_rows=0):
    """docs/ir-ops.md, word for word. Scores are f32, as masks absorb them."""
    group = x["q"].shape[1] // x["k"].shape[1]
    k, v = (np.repeat(x[name], group, 1).astype(np.float64) for name in "kv")
    s = scale * x["q"].astype(np.float64) @ k.swapaxes(2, 3)
    s = np.where(x.get("keep", True), softcap * np.tanh(s / softcap) if softcap else s, 0).astype(np.float32)
    distance = np.arange(s.shape[3]) - np.arange(s.shape[2])[:, None] - np.reshape(x.get("position", 0), (-1, 1, 1, 1))
    inside = (band_low <= distance) & (distance <= band_high)
    s = s + np.where(inside, x.get("bias", 0), x.get("outside", -np.inf)).astype(np.float32)
    s = np.concatenate([s, np.broadcast_to(x.get("sink", -np.inf), (*s.shape[:3], 1))], 3, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        weights = np.exp(s - s.max(3, keepdims=True))
        weights /= weights.sum(3, keepdims=True)
    return ((np.nan_to_num(weights) if zero_dead_rows else weights)[..., :-1] @ v).astype(x["q"].dtype)


def random_case(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    def normal(*shape):
        return rng.standard_normal(shape).astype(np.float32)

    batch, kv_heads, group = pick(1, 2), pick(1, 2), pick(1, 1, 3)
    queries, keys = pick((1, 700), (1, 77), (3, 530), (7, 40), (9, 300), (70, 70), (131, 257), (200, 200))
    size, width, heads = pick(8, 21, 64), pick(5, 32, 40), kv_heads * group
    dtype = pick(np.float32, np.float32, np.float16)
    shapes = {"q": (heads, queries, size), "k": (kv_heads, keys, size), "v": (kv_heads, keys, width)}
    x = {name: normal(batch, *shape).astype(dtype) for name, shape in shapes.items()}
    attributes = {"scale": pick(0.2, -0.3), "zero_dead_rows": pick(0, 1)}
    attributes |= pick(
        {}, {"band_high": 0}, {"band_high": keys - queries}, {"band_low": -150, "band_high": 3}, {"band_low": 5}
    )

    key = np.arange(keys).reshape(1, 1, 1, keys)
    first, end = np.sort(rng.integers(0, keys + 1, (2, batch, 1, 1, 1)), 0)
    padding = np.where((first <= key) & (key < end), 0, pick(-np.inf, LOWEST)).astype(np.float32)
    fill = np.full((1, 1, 1, 1), pick(-np.inf, LOWEST, -3, -200), np.float32)
    optional = {
        "bias": pick(None, padding, padding, normal(1, heads, queries, keys), normal(batch, 1, queries, 1)),
        "outside": pick(None, fill, fill + normal(1, 1, queries, keys)),
        "keep": pick(None, None, None, normal(batch, 1, queries, keys) > 0),
        "sink": pick(None, None, normal(1, heads, 1, 1)),
        "position": pick(None, rng.integers(-9, keys, batch), np.array(keys - queries)),
    }
    attributes |= pick({}, {}, {"softcap": 2.5})
    return x | {name: value for name, value in optional.items() if value is not None}, attributes


def run_sdpa(x, attributes, folder):
    arguments = ", ".join(f"%{name}: {NAMES[value.dtype.name]}{list(value.shape)}" for name, value in x.items())
    operands = ", ".join(f"%{name}" if name in x else "_" for name in OPERANDS)
    settings = ", ".join(f"{name} = {value}" for name, value in attributes.items())
    (folder / "sdpa.ir").write_text(f"func @main({arguments}) {{\n%y = sdpa {operands} {{{settings}}}\nreturn %y\n}}\n")
    program = compile_model(folder / "sdpa.ir", folder)
    assert "sdpa" not in [op["op"] for op in program.inspect()["ops"]]
    return program.run(x)[0]


@pytest.mark.parametrize("seed", [*range(24), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(24, 400))])
def test_kernel_follows_the_definition(seed, tmp_path):
    x, attributes = random_case(np.random.default_rng(seed))
    tolerance = 1e-3 if x["q"].dtype == np.float16 else 2e-5
    assert relative_error(run_sdpa(x, attributes, tmp_path), definition(x, **attributes)) < tolerance


@pytest.mark.parametrize("queries", [1, 32])
def test_keys_beyond_the_position_are_not_read(queries, rng, tmp_path):
    x = {name: rng.standard_normal((1, 2, queries if name == "q" else 1024, 16), np.float32) for name in "qkv"}
    x["position"], attributes = np.array(300), {"scale": 0.25, "band_high": 0}
    expected = definition(x, **attributes)
    x["k"][:, :, 300 + queries :] = x["v"][:, :, 300 + queries :] = np.nan
    assert relative_error(run_sdpa(x, attributes, tmp_path), expected) < 2e-5


def masked_model(keep, masking, fill):
    """Attention as exporters write it, over the keys in `keep`."""
    g = GraphBuilder()
    q, k, v = (
        g.input(name, TensorProto.FLOAT, [1, 2, n, 16])
        for name, n in zip("qkv", [*keep.shape, keep.shape[1]], strict=True)
    )
    scores = g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2]))
    if masking == "selected":
        scores = g.Where(keep, scores, fill)
    else:
        slope = -0.01 * np.arange(keep.shape[1]) * (masking == "added with a bias")
        scores = g.Add(scores, np.where(keep, slope, fill).astype(np.float32))
    g.output("y", g.MatMul(g.Softmax(scores), v), [1, 2, len(keep), 16])
    return g.model()


def whole_numbers(rng, queries, keys):
    """Their scores are exact in f32, however large."""
    return {
        name: rng.integers(-2, 3, (1, 2, queries if name == "q" else keys, 16)).astype(np.float32) for name in "qkv"
    }


BANDS = {
    "short": np.tri(12, dtype=bool),
    "causal": np.tri(300, dtype=bool),
    "window": np.tri(300, dtype=bool) & ~np.tri(300, k=-40, dtype=bool),
    "one query": np.arange(2100)[None] >= 1500,
}


@pytest.mark.parametrize("band", BANDS)
@pytest.mark.parametrize("masking", ["added", "added with a bias", "selected"])
@pytest.mark.parametrize("fill", [-1e4, -65504.0])
def test_scores_may_outweigh_a_finite_fill(band, masking, fill, rng, tmp_path):
    model = masked_model(BANDS[band], masking, fill)
    program = compile_model(model, tmp_path)
    assert len(program.inspect()["attention"]) == 1
    ordinary = whole_numbers(rng, *BANDS[band].shape)
    # One channel lifts a masked key far above its fill, or sinks all the others far below it.
    lifted, sunk = ({name: x.copy() for name, x in ordinary.items()} for _ in range(2))
    lifted["q"][..., 0], lifted["k"][..., 0] = 256, 0
    lifted["k"][:, 1, [3, -1], 0] = 512
    sunk["q"][..., 0], sunk["k"][..., 0] = 256, -512
    for x in (ordinary, lifted, sunk):
        assert relative_error(program.run(x)[0], reference(model, x)[0]) < 2e-5


@pytest.mark.parametrize("masking", ["added", "added with a bias", "selected"])
def test_ordinary_scores_leave_the_future_unread(masking, rng, tmp_path):
    model, x = masked_model(np.tri(200, 600, dtype=bool), masking, -1e4), whole_numbers(rng, 200, 600)
    (expected,) = reference(model, x)
    x["v"][:, :, 200:] = np.nan
    assert relative_error(compile_model(model, tmp_path).run(x)[0], expected) < 2e-5


@pytest.mark.parametrize(("op", "bound"), [("Max", -7e4), ("Min", 7e4)])
def test_scores_may_reach_a_floor_or_a_ceiling(op, bound, rng, tmp_path):
    g = GraphBuilder()
    q, k, v = (g.input(name, TensorProto.FLOAT, [1, 2, 8, 16]) for name in "qkv")
    scores = g.node(op, g.MatMul(q, g.Transpose(k, perm=[0, 1, 3, 2])), bound)
    g.output("y", g.MatMul(g.Softmax(scores), v), [1, 2, 8, 16])
    x = whole_numbers(rng, 8, 8)
    x["q"][..., 0], x["k"][..., 0] = 2, bound
    assert relative_error(compile_model(g.model(), tmp_path).run(x)[0], reference(g.model(), x)[0]) < 2e-5


def test_overlapping_tasks_give_the_same_bits_in_any_order(tmp_path, rng):
    x = {name: rng.standard_normal((1, 1, 131, 32), np.float32) for name in "qkv"}
    first = run_sdpa(x, {"scale": 0.2, "band_low": -37, "band_high": 0}, tmp_path)
    program = compile_model(tmp_path / "sdpa.ir", tmp_path)
    for threads in (1, 2, 3, 5, 8):
        assert np.array_equal(program.run(x, "--threads", threads)[0], first)
