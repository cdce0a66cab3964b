"""The HTML report, used in a headless browser."""

import html
import json
import re
import shutil
import subprocess

import onnx
import pytest
from graph_builder import GraphBuilder
from harness import MODELS, compile_model, tessel

BROWSER = shutil.which("chromium")
MARKUP = '</script><img src=x onerror="window.attacked=1"><!--<script>@data@ \u2028&amp;'
ACTIONS = """
const $ = (id) => document.getElementById(id);
const rows = () => [...$("rows").children].map((row) => [...row.children].map((cell) => cell.textContent));
const search = (text) => { $("search").value = text; $("search").dispatchEvent(new Event("input")); };
"""

pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium")


def browse(program, script):
    """What `script` returns when it runs in the program's report."""
    page = program.path.with_suffix(".html")
    tessel("inspect", program.path, "--html", page)
    probe = f"<script>document.body.dataset.result = JSON.stringify((() => {{{ACTIONS}{script}}})())</script>"
    page.write_text(page.read_text().replace("</body>", probe + "</body>"))
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent}/profile"]
    done = subprocess.run([BROWSER, *flags, page.as_uri()], capture_output=True, text=True, timeout=300)
    return json.loads(html.unescape(re.search(r'data-result="(.*?)"', done.stdout).group(1)))


def test_search_sort_and_override(tmp_path):
    model = onnx.load(MODELS / "encoder.onnx")
    for node in model.graph.node:
        node.name += MARKUP
    flags = ["--dim", "batch=2", "--dim", "seq=128"]
    program = compile_model(model, tmp_path, *flags, target="n150")
    seen = browse(
        program,
        """
        $("by-cost").click();
        const costliest = rows()[0];
        search("LAYER.1/matmul");
        const found = rows();
        $("rows").children[found.findIndex((row) => row[1] == "linear")].click();
        const pixels = $("l1").getContext("2d").getImageData(0, 0, $("l1").width, $("l1").height).data;
        return {costliest, found, override: $("override").textContent, attention: $("attention").textContent,
                cores: $("details").querySelectorAll(".cores i").length,
                shards: $("details").querySelectorAll(".cores .sharded").length,
                drawn: pixels.some(Boolean), attacked: Boolean(window.attacked || document.querySelector("img"))};
        """,
    )
    entry = program.inspect()
    ops = entry["ops"]
    assert not seen["attacked"]
    assert ops[int(seen["costliest"][0])]["estimate_us"] == max(op["estimate_us"] for op in ops)
    matching = {i for i, op in enumerate(ops) if any("layer.1/MatMul" in source for source in op["sources"])}
    assert {int(row[0]) for row in seen["found"]} == matching
    assert all(block["source"] in seen["attention"] for block in entry["attention"])
    chosen = next(ops[int(row[0])] for row in seen["found"] if row[1] == "linear")
    assert (seen["cores"], seen["shards"]) == (64, chosen["outputs"][0]["memory"].get("cores", 0))
    assert seen["drawn"]

    (tmp_path / "pins.json").write_text(seen["override"])
    pinned = compile_model(model, tmp_path, *flags, "--override", tmp_path / "pins.json", target="n150").inspect()
    again = next(op for op in pinned["ops"] if (op["op"], op["sources"]) == ("linear", chosen["sources"]))
    assert again.get("config") == chosen.get("config")


def test_only_the_rows_in_sight_exist(tmp_path):
    g = GraphBuilder()
    x = g.input("x", onnx.TensorProto.FLOAT, [64, 64])
    for _ in range(5000):
        x = g.Sin(g.Tanh(x))
    g.output("y", x, [64, 64])
    program = compile_model(g.model(), tmp_path, "--layout-policy", "dram", target="n150")
    scroll = '$("list").scrollTop = 1e9; $("list").dispatchEvent(new Event("scroll")); return rows();'
    rows = browse(program, scroll)
    assert len(rows) < 30
    assert int(rows[-1][0]) > 10000


def test_cpu_program(tmp_path):
    program = compile_model(MODELS / "decoder.onnx", tmp_path, "--dim", "batch=1", "--dim", "seq=8,16")
    switch = '$("entry").selectedIndex = 1; $("entry").dispatchEvent(new Event("change"));'
    text = browse(program, switch + 'return $("rows").textContent + $("attention").textContent;')
    assert "16" in text
    assert text.count("causal sdpa") == 2
