// Elementwise ops, norms, softmax and reductions: some passes over each tile, beside reading and writing it.

#include "compiler/tenstorrent/cost/formulas.h"

namespace tessel::costs {
namespace {

int64_t shard_area(const Layout& layout) { return ceil_div(layout.shard[0] * layout.shard[1], kTile * kTile); }

/// Kernels work on shards where they lie only if all are alike; unary ones also want them full.
bool works_in_place(const DeviceCall& call) {
  const TensorType& result = call.out();
  if (!result.layout.sharded()) return false;
  for (const TensorType* operand : call.operands)
    if (operand && operand->layout != result.layout) return false;
  const auto [height, width] = physical_extent(result);
  const bool even = height % result.layout.shard[0] == 0 && width % result.layout.shard[1] == 0;
  return even || call.operand(1);
}

double cycles_per_tile(const Machine& machine, const DeviceCall& call) {
  const OpCall& op = call.op;
  const bool narrow = is_float(call.out().dtype) && call.out().dtype != DType::F32;
  const bool on_matrix_engine =
      op.is(ops::cast) || (narrow && !op.attrs[attr::ties_to_even] && (op.is(ops::add, ops::sub, ops::mul)));
  const double fused = op.attrs.has(attr::activation) ? machine.activation(op) : 0;
  return (on_matrix_engine ? machine.matrix_pass_cycles : machine.function(op.def)) + fused;
}

/// An op on whole rows of tiles, each of which takes `passes` over its tiles and has `statistics` made of it.
Cost by_rows(const Machine& machine, const DeviceCall& call, double per_tile, double per_row) {
  const TensorType& x = call.in();
  const auto [height, width] = tile_extent(x);
  const Layout layout = call.config ? x.layout : Layout();  // only a config selects a kernel that works on its shards
  const int64_t cores = layout.sharded() ? layout.cores : cores_for(machine, height);
  const Extent own = layout.sharded() ? shard_tiles(layout) : Extent{ceil_div(height, cores), width};
  const Extent parts = layout.sharded() ? shard_counts(layout) : Extent{cores, 1};
  Traffic traffic(machine, cores);
  for (const TensorType* operand : call.operands) {
    if (!operand || (layout.sharded() && operand->layout.sharded())) continue;
    const bool whole = operand->shape == x.shape;
    // Of a weight or a bias, each core reads the first row of the tiles over its columns.
    TensorType read = *operand;
    if (!whole) read = {operand->dtype, {kTile}, {operand->layout.buffer}};
    traffic.read(read, whole ? height * width : own.width * cores, whole ? 4 : 2);
  }
  if (!layout.sharded()) traffic.write(call.out(), page_count(call.out()), 4);
  // Cores that share rows split the statistics among them, and exchange them.
  const double statistics = ceil_div(own.height, parts.width) * (per_row + parts.width * machine.matrix_pass_cycles);
  const double exchange =
      parts.width > 1 ? 2 * (machine.l1_latency_cycles + machine.step_cycles) + parts.width * machine.page_cycles : 0;
  const double compute = own.height * own.width * per_tile + statistics + exchange;
  // A row cannot be written before all of it has been read.
  const double first_row = layout.sharded() ? 0 : traffic.reader() / own.height / 2;
  return program(machine, first_row + traffic.cycles(compute), traffic.dram_bytes());
}

double pass(const Machine& machine, const DeviceCall& call) {
  return machine.matrix_pass_cycles + (call.f32_accumulation() ? machine.pack_cycles : 0);
}

}  // namespace

Cost elementwise(const Machine& machine, const DeviceCall& call) {
  const TensorType& result = call.out();
  const bool in_place = works_in_place(call);
  const int64_t pages = page_count(result), cores = in_place ? result.layout.cores : cores_for(machine, pages);
  const double operands = std::ranges::count_if(call.operands, std::identity());
  Traffic traffic(machine, cores);
  double filling = call.op.attrs.has(attr::scalar) ? machine.transcendental_cycles : 0;  // a tile, element by element
  for (const TensorType* operand : call.operands) {
    if (!operand || in_place) continue;
    traffic.read(*operand, pages, operands);
    if (operand->rank() < 2 || operand->dim(-1) != result.dim(-1) || operand->dim(-2) != result.dim(-2))
      filling += operand->shape == result.shape ? 0 : ceil_div(pages, cores) * 3 * machine.vector_pass_cycles;
  }
  if (!in_place) traffic.write(result, pages, 1);
  const double per_tile = cycles_per_tile(machine, call);
  const double own = in_place ? shard_area(result.layout) : ceil_div(pages, cores);
  const double last_tile = in_place ? 0 : machine.l1_latency_cycles;
  return program(machine, filling + last_tile + traffic.cycles(own * per_tile), traffic.dram_bytes());
}

Cost norm(const Machine& machine, const DeviceCall& call) {
  // Square, sum and scale; for a layer norm, sum and subtract first; and one more for each further operand.
  const int64_t passes = (call.op.is(ops::layer_norm) ? 4 : 2) + std::ranges::count_if(call.operands, std::identity());
  return by_rows(machine, call, passes * pass(machine, call), machine.statistic_cycles);
}

Cost softmax(const Machine& machine, const DeviceCall& call) {
  // Maximum, subtract, sum and scale, around the exponential.
  return by_rows(machine, call, 4 * pass(machine, call) + machine.transcendental_cycles, 2 * machine.statistic_cycles);
}

Cost reduce(const Machine& machine, const DeviceCall& call) {
  const int64_t pages = page_count(call.in()), cores = cores_for(machine, page_count(call.out()));
  Traffic traffic(machine, cores);
  traffic.read(call.in(), pages, 1).write(call.out(), page_count(call.out()), 1);
  return program(machine, traffic, ceil_div(pages, cores) * pass(machine, call));
}

Cost rotary(const Machine& machine, const DeviceCall& call) {
  const TensorType& x = call.in();
  const auto [height, width] = tile_extent(x);
  const int64_t cores = x.layout.sharded() ? x.layout.cores : cores_for(machine, height);
  Traffic traffic(machine, cores);
  // The kernel reads each tile of the input twice, once for each half, and the tables anew for each head.
  if (!x.layout.sharded()) traffic.read(x, 2 * height * width, 2);
  traffic.read(call.in(1), height * width, 2).read(call.in(2), height * width, 2);
  if (!call.out().layout.sharded()) traffic.write(call.out(), height * width, 1);
  return program(machine, traffic, ceil_div(height, cores) * width * 4 * machine.matrix_pass_cycles);
}

}  // namespace tessel::costs
