// The panel for the chosen op.

function coreGrid({ memory }) {
  const [columns, rows] = program.device.grid;
  const cores = element("div", { className: "cores" });
  cores.style.gridTemplateColumns = `repeat(${columns}, auto)`;
  for (let y = 0; y < rows; ++y) {
    for (let x = 0; x < columns; ++x) {
      const core = element("i", { title: `core ${x}, ${y}` });
      cores.append(core);
      if (memory?.buffer !== "l1") continue;
      const [width, height] = memory.grid ?? program.device.grid;
      const shard = y * width + x;
      if (!memory.grid) core.className = "interleaved";
      else if (x < width && y < height && shard < memory.cores) {
        core.className = "sharded";
        core.title += `: shard ${shard}`;
      }
    }
  }
  return cores;
}

function placement(value) {
  const memory = value.memory;
  const facts = [`${typeText(value)}, ${value.layout.replace("_", "-")}`, memoryText(value)];
  if (memory?.shard) facts.push(`${memory.cores} shards of ${memory.shard.join(" × ")}`);
  if (memory) facts.push(`${size(memory.bank_bytes)} in each bank`);
  if (memory?.address !== undefined) facts.push(`at address ${memory.address}`);
  return element("div", { className: "placement" }, program.device && coreGrid(value), line(facts.map((x) => line(x))));
}

/** What `--override` takes to keep the op as it is. The compiler's own moves and transfers cannot be pinned. */
function readyOverride(op) {
  const memory = op.outputs[0]?.memory;
  if (!memory || !op.sources.length || ["move", "to_device", "load_state"].includes(op.op)) return undefined;
  const { buffer, kind, grid, shard } = memory;
  const config = op.config && { kind: op.config.kind, ...op.config.fields };
  return JSON.stringify({ [op.sources[0]]: { op: op.op, memory: { buffer, kind, grid, shard }, config } });
}

function opDetails(op, view) {
  const part = (title, ...lines) => (lines.flat().some(Boolean) ? [element("h3", {}, title), ...lines.flat()] : []);
  const operand = (id) => {
    const value = view.values.get(id);
    const source = view.producers.get(id);
    const origin = source ? opLink(source) : `${value.weight === undefined ? "input" : "weight"} ${value.weight ?? value.name ?? ""}`;
    return line(origin, ` · ${typeText(value)} · ${memoryText(value)}`);
  };
  const override = readyOverride(op);
  const figures = op.estimate_us === undefined ? "" : `estimated ${time(op.estimate_us)}, ${size(op.scratch_bytes)} of circular buffers`;
  return [
    element("h2", {}, `${op.index} ${op.op} `, element("small", {}, op.on === "host" ? "on the host" : figures)),
    ...part("Results", op.outputs.map(placement)),
    ...part(
      "Configs",
      op.config && line(`${op.config.kind}: ${fieldsText(op.config.fields)}`),
      op.compute && line(fieldsText(op.compute)),
      Object.keys(op.attributes).length ? line(fieldsText(op.attributes)) : undefined,
    ),
    ...part("Reads", op.operands.filter((id) => view.values.has(id)).map(operand)),
    ...part("Read by", op.outputs.flatMap(({ id }) => view.readers.get(id) ?? []).map((reader) => line(opLink(reader)))),
    ...part("For --override", override && element("pre", { id: "override" }, override)),
    ...part("ONNX nodes", op.sources.map((source) => line(source))),
  ].filter(Boolean);
}
