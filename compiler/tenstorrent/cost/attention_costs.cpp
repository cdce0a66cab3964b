// Flash attention. A core takes a chunk of Q at a time and streams past it the chunks of K and V that it can see.

#include <cmath>

#include "compiler/tenstorrent/cost/formulas.h"
#include "compiler/tenstorrent/ops/attention_widths.h"
#include "compiler/tenstorrent/ops/blocks.h"

namespace tessel::costs {
namespace {

constexpr size_t kMask = 3, kPosition = 7;

int64_t tiles(int64_t elements) { return ceil_div(elements, kTile); }

/// One chunk of Q against one of K: two products, the exponentials, and rescaling what has been summed so far.
double step(const Machine& machine, const DeviceCall& call, int64_t q, int64_t k) {
  const int64_t d = tiles(call.in().dim(-1)), accumulator = call.accumulator_tiles();
  auto product = [&](int64_t columns) {
    return machine.product(call, largest_block({q, columns}, accumulator, false));
  };
  const double mask = call.operand(kMask) ? machine.matrix_pass_cycles : 0;
  const double score = d * (product(k) + product(d)) + machine.score_cycles + 2 * machine.pack(call) + mask;
  const double row = machine.vector_pass_cycles + (3 + d) * machine.matrix_pass_cycles;
  return q * (k * score + row) + machine.step_cycles;
}

/// Dividing a chunk's result by its sums.
double finish(const Machine& machine, const DeviceCall& call, int64_t q) {
  return q * (machine.vector_pass_cycles + tiles(call.in().dim(-1)) * machine.matrix_pass_cycles) + machine.step_cycles;
}

int64_t grid_cores(const DeviceCall& call) {
  return field(call, "grid_x", call.device.grid.x) * field(call, "grid_y", call.device.grid.y);
}

}  // namespace

double visible_share(const DeviceCall& call, int64_t chunk) {
  const Attributes& attrs = call.op.attrs;
  if (!call.op.is(ops::sdpa) || !attrs.has(attr::band_high) || call.operand(kPosition))
    return 1;  // a cache counts as full
  const double keys = std::max<int64_t>(call.in(1).dim(2), 1);
  auto side = [&](double reach) { return std::min(reach, keys) * (1 - std::min(reach, keys) / (2 * keys)); };
  const double behind = attrs.has(attr::band_low) ? -static_cast<double>(attrs[attr::band_low]) : keys;
  return std::clamp((side(behind) + side(attrs[attr::band_high]) + chunk / 2.0) / keys, 0.0, 1.0);
}

Cost sdpa(const Machine& machine, const DeviceCall& call) {
  const TensorType &queries = call.in(0), &keys = call.in(1);
  const int64_t q = tiles(field(call, "q_chunk_size", kTile)), k = tiles(field(call, "k_chunk_size", kTile));
  const int64_t d = tiles(queries.dim(-1)), q_chunks = ceil_div(tiles(queries.dim(2)), q);
  const int64_t jobs = queries.dim(0) * queries.dim(1) * q_chunks, cores = std::min(jobs, grid_cores(call));
  const int64_t own_jobs = ceil_div(jobs, cores);
  const double k_chunks = ceil_div(tiles(keys.dim(2)), k);
  const double steps = k_chunks * visible_share(call, kTile * std::max(q, k));
  // Under a causal mask, some core has the last chunk of Q, which sees every key.
  const double own_steps = std::max(own_jobs * steps, call.op.attrs.has(attr::band_low) ? 0 : k_chunks);

  // Without a band, the cores that share a head pass its K and V along, so that only the first reads them.
  const double sharers =
      call.op.attrs.has(attr::band_high) ? 1 : std::max(1.0, static_cast<double>(q_chunks) / own_jobs);
  const double key_tiles = jobs * steps / k_chunks * tiles(keys.dim(2)) * d;
  Traffic own(machine, cores), all(machine, cores);
  for (const auto& [traffic, share] : {std::pair(&own, 1.0), std::pair(&all, 1 / sharers)}) {
    traffic->read(queries, page_count(queries), q * d).write(call.out(), page_count(call.out()), q * d);
    traffic->read(keys, key_tiles * share, k * d).read(call.in(2), key_tiles * share, k * d);
    if (const TensorType* mask = call.operand(kMask))
      traffic->read(*mask, static_cast<double>(page_count(queries)) / d * tiles(keys.dim(2)), q * k);
  }
  const double compute = own_steps * step(machine, call, q, k) + own_jobs * finish(machine, call, q);
  const double first_chunks = std::max(own.reader(), all.shared()) / std::max(own_steps, 1.0);
  return program(machine,
                 first_chunks + machine.overlapped({compute, own.reader() - first_chunks, all.shared() - first_chunks}),
                 all.dram_bytes());
}

Cost sdpa_decode(const Machine& machine, const DeviceCall& call) {
  const TensorType& keys = call.in(1);
  const int64_t length = keys.dim(2), heads = keys.dim(0) * keys.dim(1), rows = tiles(call.in().dim(2));
  const int64_t k = tiles(field(call, "k_chunk_size", default_decode_chunk(length)));
  const int64_t chunks = ceil_div(tiles(length), k), d = tiles(keys.dim(3));
  // Several cores may split a head's keys, and then merge their results in a tree.
  const int64_t sharers = std::max<int64_t>(std::min({grid_cores(call) / heads, chunks, int64_t{16}}), 1);
  const int64_t cores = std::min(heads * sharers, grid_cores(call));
  const double own_steps = ceil_div(heads * sharers, cores) * ceil_div(chunks, sharers);
  Traffic traffic(machine, cores);
  traffic.read(call.in(), cores * rows * d, kBurst).read(keys, page_count(keys), k * d);
  traffic.read(call.in(2), page_count(call.in(2)), k * d).write(call.out(), heads * rows * d, 1);
  if (const TensorType* mask = call.operand(kMask)) traffic.read(*mask, heads * rows * tiles(length), k);
  const double compute = step(machine, call, rows, k), merges = std::ceil(std::log2(sharers));
  const double cycles = traffic.cycles((own_steps - 1) * compute) + compute +
                        (1 + merges) * (finish(machine, call, rows) + machine.l1_latency_cycles);
  return program(machine, cycles, traffic.dram_bytes());
}

}  // namespace tessel::costs
