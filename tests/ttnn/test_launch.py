"""Exported programs launch on the mock cards, and every op does what the plan says."""

import shutil

import onnx
import pytest
from decoders import Decoder
from exports import export, host_ops_between, launch
from image_networks import NETWORKS
from kernel_traps import LARGE_TRAPS
from subjects import attention, examples, faults, random_graphs, subjects

SETTINGS = [(card, policy) for policy in ("greedy", "dram", "search") for card in ("n150", "p150")]


def check(card, folders, host_may_interrupt=False):
    for folder, findings in zip(folders, launch(card, folders), strict=True):
        assert findings["faults"] == [], folder.name
        assert findings["checked"] > 0
        assert host_may_interrupt or host_ops_between(folder) == [], folder.name


@pytest.mark.parametrize("card", ["n150", "p150"])
def test_each_model_in_one_setting(card, tmp_path):
    turns = [(subject, *SETTINGS[index % len(SETTINGS)]) for index, subject in enumerate(subjects())]
    flags = [(s, f"--layout-policy={policy}") for s, its_card, policy in turns if its_card == card]
    check(card, [subject.export(tmp_path, f"--target={card}", policy) for subject, policy in flags])


@pytest.mark.long
@pytest.mark.parametrize(("card", "policy"), SETTINGS)
def test_every_model(card, policy, tmp_path):
    check(card, [subject.export(tmp_path, f"--target={card}", f"--layout-policy={policy}") for subject in subjects()])


@pytest.mark.long
def test_generated_attention(tmp_path):
    check("n150", [subject.export(tmp_path) for subject in attention(300)])


@pytest.mark.parametrize("card", ["n150", "p150"])
def test_large_calls(card, tmp_path):
    check(
        card, [subject.export(tmp_path, f"--target={card}") for subject in faults(LARGE_TRAPS)], host_may_interrupt=True
    )


@pytest.mark.parametrize("first", [0, *(pytest.param(first, marks=pytest.mark.long) for first in range(20, 1000, 20))])
@pytest.mark.parametrize("card", ["n150", "p150"])
def test_random_graphs_at_real_sizes(card, first, tmp_path):
    graphs = random_graphs(range(first, first + 20), large=True)
    check(card, [subject.export(tmp_path, f"--target={card}") for subject in graphs], host_may_interrupt=True)
    shutil.rmtree(tmp_path)


@pytest.mark.long
@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("card", ["n150", "p150"])
def test_image_networks_at_every_batch(card, name, tmp_path):
    onnx.save(NETWORKS[name](), model := tmp_path / "model.onnx")
    check(card, [export(model, tmp_path / str(n), f"--target={card}", f"--dim=batch={n}") for n in (1, 8, 32, 64)])
    shutil.rmtree(tmp_path)


def test_f32_on_the_device(tmp_path):
    check("n150", [subject.export(tmp_path, "--activations=f32") for subject in examples()], host_may_interrupt=True)


def test_an_n300_opened_the_default_way(tmp_path):
    check("n300", [subject.export(tmp_path, "--target=n300") for subject in examples()])


def test_block_floats_and_caches(tmp_path):
    folders = [s.export(tmp_path, "--target=p100", "--weights=bfp8", "--activations=bfp8") for s in examples()]
    for traits, chunk in (("window", 32), ("alibi", 7)):
        onnx.save(Decoder(traits).model(), model := tmp_path / f"{traits}.onnx")
        flags = "--target=p100", "--kv-cache=90", f"--prefill-chunk={chunk}", "--dim=batch=3"
        folders.append(export(model, tmp_path / traits, *flags))
    check("p100", folders)
