// The chart of L1.

const AXIS_WIDTH = 64;

/** Each buffer's addresses and the ops that it lives through. A view shares the buffer at its address. */
function l1Buffers(ops) {
  const buffers = [];
  const atAddress = new Map();
  const addresses = new Map();
  for (const op of ops) {
    for (const { id, memory } of op.outputs) {
      if (memory?.buffer !== "l1") continue;
      addresses.set(id, memory.address);
      if (atAddress.has(memory.address)) continue;
      buffers.push({ ...memory, first: op.index, last: ops.length - 1 });
      atAddress.set(memory.address, buffers.at(-1));
    }
    for (const id of op.frees ?? []) {
      const buffer = atAddress.get(addresses.get(id));
      if (buffer) buffer.last = op.index;
      atAddress.delete(addresses.get(id));
    }
  }
  return buffers;
}

function drawL1(canvas, view, chosen) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const { l1_bytes: top, l1_reserved_bytes: reserved } = program.device;
  const step = (width - AXIS_WIDTH) / view.ops.length;
  const y = (address) => height * (1 - address / top);
  const style = getComputedStyle(canvas);
  const colours = Object.fromEntries(
    ["sharded", "interleaved", "scratch", "reserved", "faint"].map((name) => [name, style.getPropertyValue(`--${name}`)]),
  );
  const box = (colour, first, last, address, bytes) => {
    pen.fillStyle = colour;
    const gap = step > 3 ? 0.6 : 0;
    const sides = [Math.max(step * (last + 1 - first) - gap, 0.5), Math.max((height * bytes) / top - 0.6, 0.5)];
    pen.fillRect(AXIS_WIDTH + step * first, y(address + bytes), ...sides);
  };

  box(colours.reserved, 0, view.ops.length - 1, 0, reserved);
  for (const op of view.ops) if (op.scratch_bytes) box(colours.scratch, op.index, op.index, reserved, op.scratch_bytes);
  for (const { grid, first, last, address, bank_bytes } of view.buffers)
    box(grid ? colours.sharded : colours.interleaved, first, last, address, bank_bytes);
  pen.fillStyle = colours.faint;
  pen.textAlign = "right";
  for (let address = 0; address < top; address += 256 << 10)
    pen.fillText(size(address), AXIS_WIDTH - 6, Math.min(y(address) + 3, height - 1));
  if (chosen) pen.strokeRect(AXIS_WIDTH + step * chosen.index, 0, step, height);
}

const opIndexAt = (canvas, x, count) => Math.floor(((x - AXIS_WIDTH) / (canvas.clientWidth - AXIS_WIDTH)) * count);
