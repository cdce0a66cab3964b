"use strict";
// Names from the model only ever become text nodes, never markup.

const program = JSON.parse(document.getElementById("program").textContent);
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child !== undefined));
  return made;
}

const line = (...children) => element("div", {}, ...children);
const number = (value, digits = 1) =>
  value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const size = (bytes) => (bytes < 10 << 20 ? `${number(bytes / 1024, 0)} KiB` : `${number(bytes / 2 ** 20, 0)} MiB`);
const time = (us) => (us < 1e3 ? `${number(us)} µs` : `${number(us / 1e3, 2)} ms`);
const typeText = (value) => `${value.dtype}[${value.shape}]`;
const fieldsText = (fields) => Object.entries(fields).map(([name, value]) => `${name} = ${value}`).join(", ");

function memoryText({ memory }) {
  if (!memory) return "host";
  return `${memory.buffer.toUpperCase()} ${memory.kind.replace("_sharded", "")} ${memory.grid?.join("×") ?? ""}`;
}
