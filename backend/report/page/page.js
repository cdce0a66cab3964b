// The page's state, and the list of ops. Only the rows in sight exist, so its length does not matter.

const ROW_HEIGHT = 22;
let view, shown, chosen, byCost = false;

function indexEntry(entry) {
  const values = new Map([...entry.inputs, ...entry.constants].map((value) => [value.id, value]));
  const producers = new Map();
  const readers = new Map();
  entry.ops.forEach((op, index) => {
    Object.assign(op, { index, words: [op.op, ...op.sources].join("\n").toLowerCase() });
    for (const value of op.outputs) {
      values.set(value.id, value);
      producers.set(value.id, op);
    }
    for (const id of new Set(op.operands)) (readers.get(id) ?? readers.set(id, []).get(id)).push(op);
  });
  const costliest = entry.ops.reduce((a, b) => (b.estimate_us > a.estimate_us ? b : a), entry.ops[0]);
  return { ...entry, values, producers, readers, costliest, buffers: l1Buffers(entry.ops) };
}

const opLink = (op) => element("a", { onclick: () => choose(op) }, `${op.index} ${op.op}`);

function figures() {
  const { estimate, ops, attention } = view;
  const results = ops.flatMap((op) => op.outputs).filter((value) => value.memory);
  const inL1 = results.filter((value) => value.memory.buffer === "l1").length;
  const onHost = ops.filter((op) => op.on === "host").length;
  const pairs = [[program.device ? `ops, ${onHost} on the host` : "ops", ops.length], ["attention blocks fused", attention.length]];
  if (results.length) pairs.push(["of device tensors in L1", `${number((100 * inL1) / results.length, 0)}%`]);
  if (estimate) {
    const ratio = estimate.lower_bound_us > 0 ? `; the estimate is ${number(estimate.latency_us / estimate.lower_bound_us, 2)}×` : "";
    pairs.unshift(["estimated, not measured", time(estimate.latency_us)], [`lower bound${ratio}`, time(estimate.lower_bound_us)]);
    pairs.push(["of DRAM traffic", size(estimate.dram_bytes)], ["of each core's L1 at most", size(estimate.l1_peak_bytes)]);
  }
  return pairs.map(([label, value]) => line(element("b", {}, value), element("small", {}, label)));
}

function attentionBlocks() {
  const ops = new Map(view.ops.map((op) => [op.attributes.source, op]));
  return view.attention.map(({ source, causal, kv_heads, lowered_as, why }) => {
    const how = `${causal ? "causal " : ""}${lowered_as}, ${kv_heads} key/value heads${why ? `, because ${why}` : ""} `;
    return line(element("b", {}, source), ` · ${how}`, ops.has(source) ? opLink(ops.get(source)) : undefined);
  });
}

function row(op) {
  const [result] = op.outputs;
  const cost = element("span", { className: "cost" }, op.estimate_us === undefined ? "" : number(op.estimate_us));
  cost.style.setProperty("--share", `${(100 * op.estimate_us) / view.costliest.estimate_us || 0}%`);
  const cells = [op.index, op.op, op.attributes.source ?? op.sources[0] ?? "", result ? typeText(result) : "", result ? memoryText(result) : ""];
  const properties = { className: op === chosen ? "row chosen" : "row", onclick: () => choose(op) };
  return element("div", properties, cells.map((text) => element("span", { title: text }, text)), cost);
}

function drawRows() {
  const { scrollTop, clientHeight } = byId("list");
  const first = Math.floor(scrollTop / ROW_HEIGHT);
  Object.assign(byId("rows").style, { height: `${shown.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` });
  byId("rows").replaceChildren(...shown.slice(first, first + clientHeight / ROW_HEIGHT + 2).map(row));
}

function filterRows() {
  const words = byId("search").value.trim().toLowerCase();
  shown = view.ops.filter((op) => op.words.includes(words));
  if (byCost) shown.sort((a, b) => b.estimate_us - a.estimate_us);
  byId("count").textContent = `${shown.length} of ${view.ops.length}`;
  byId("by-order").ariaPressed = !byCost;
  byId("by-cost").ariaPressed = byCost;
  byId("list").scrollTop = 0;
  drawRows();
}

function choose(op) {
  if (!op) return;
  chosen = op;
  const list = byId("list");
  const top = shown.indexOf(op) * ROW_HEIGHT;
  if (top >= 0 && (top < list.scrollTop || top + ROW_HEIGHT > list.scrollTop + list.clientHeight))
    list.scrollTop = top - list.clientHeight / 2;
  drawRows();
  byId("details").replaceChildren(...opDetails(op, view));
  if (program.device) drawL1(byId("l1"), view, op);
}

function showEntry() {
  view = indexEntry(program.entries[byId("entry").selectedIndex]);
  byId("figures").replaceChildren(...figures());
  byId("attention").replaceChildren(view.attention.length ? line(attentionBlocks()) : "None");
  byId("details").replaceChildren();
  filterRows();
  choose(view.costliest);
}

function sortBy(cost) {
  byCost = cost;
  filterRows();
}

document.title = byId("title").textContent = `A Tessel program for ${program.target}`;
byId("entry").append(...program.entries.map((entry) => element("option", {}, entry.name)));
byId("entry").hidden = program.entries.length < 2;
byId("memory").hidden = byId("by-cost").hidden = !program.device;
byId("entry").onchange = showEntry;
byId("search").oninput = filterRows;
byId("by-order").onclick = () => sortBy(false);
byId("by-cost").onclick = () => sortBy(true);
byId("list").onscroll = drawRows;
byId("list").onkeydown = (event) => {
  const move = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!move) return;
  event.preventDefault();
  choose(shown[shown.indexOf(chosen) + move]);
};
byId("l1").onclick = (event) => choose(view.ops[opIndexAt(event.target, event.offsetX, view.ops.length)]);
window.onresize = () => choose(chosen);
showEntry();
