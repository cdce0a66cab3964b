// Ops that only move data. Most keep one page in flight on each core, so that latency binds them as often as bandwidth.

#include "compiler/tenstorrent/cost/formulas.h"

namespace tessel::costs {
namespace {

bool is_tiled(const TensorType& type) { return type.layout.page == Page::Tile; }

TensorType as_rows(TensorType type) {
  type.layout.page = Page::RowMajor;
  return type;
}

/// Reads a page for each that it writes, and spends `per_page` on it.
Cost page_by_page(const Machine& machine, const DeviceCall& call, double per_page = 0) {
  const int64_t pages = page_count(call.out()), cores = cores_for(machine, pages);
  Traffic traffic(machine, cores);
  const double in_flight = is_tiled(call.out()) ? 1 : 4;
  double stored = 0;
  for (const TensorType* operand : call.operands) stored += operand ? page_count(*operand) : 0;
  for (const TensorType* operand : call.operands)
    if (operand && stored > 0) traffic.read(*operand, page_count(*operand) / stored * pages, in_flight);
  traffic.write(call.out(), pages, in_flight);
  return program(machine, machine.l1_latency_cycles + traffic.cycles(ceil_div(pages, cores) * per_page),
                 traffic.dram_bytes());
}

/// Between rows and tiles. Each core takes whole rows of tiles; padded ones go a row at a time.
Cost retile(const Machine& machine, const TensorType& from, const TensorType& to) {
  const TensorType &tiled = is_tiled(from) ? from : to, &rows = is_tiled(from) ? to : from;
  const auto [height, width] = tile_extent(tiled);
  const int64_t cores = tiled.layout.sharded() ? tiled.layout.cores : cores_for(machine, height);
  const bool padded = height * width * kTile * kTile != rows.elements();
  auto in_flight = [&](const TensorType& type) { return is_tiled(type) ? 4 : padded ? 1 : is_tiled(to) ? kBurst : 8; };
  Traffic traffic(machine, cores);
  if (!from.layout.sharded()) traffic.read(from, page_count(from), in_flight(from));
  if (!to.layout.sharded()) traffic.write(to, page_count(to), in_flight(to));
  const double compute =
      ceil_div(height, cores) * (is_tiled(from) ? machine.untilize(width) : width * machine.matrix_pass_cycles);
  const double first_row = (traffic.reader() + traffic.writer()) / ceil_div(height, cores) / 2;
  return program(machine, first_row + traffic.cycles(compute), traffic.dram_bytes());
}

/// The rows that a tile of the tensor really holds.
int64_t rows_in_tile(const TensorType& type) { return std::min(type.rank() >= 2 ? type.dim(-2) : 1, kTile); }

/// Whether a slice, concat or pad cuts through tiles, so that TTNN goes through row-major copies.
bool splits_tiles(const DeviceCall& call) {
  const Attributes& attrs = call.op.attrs;
  if (!is_tiled(call.in())) return false;
  if (call.op.is(ops::broadcast))
    return rows_in_tile(call.in()) != rows_in_tile(call.out()) || call.in().dim(-1) != call.out().dim(-1);
  const int64_t axis = attrs[attr::axis];
  if (attrs[attr::step] != 1) return true;
  if (axis < call.in().rank() - 2) return false;
  if (!call.op.is(ops::concat)) return attrs.get(attr::start, 0) % kTile != 0;
  return std::ranges::any_of(call.operands, [&](const TensorType* part) { return part->dim(axis) % kTile != 0; });
}

}  // namespace

Cost copy(const Machine& machine, const TensorType& from, const TensorType& to) {
  const int64_t pages = page_count(from);
  const Layout& sharded = to.layout.sharded() ? to.layout : from.layout;
  Traffic traffic(machine, sharded.sharded() ? sharded.cores : cores_for(machine, pages));
  const double in_flight = sharded.sharded() ? kBurst : 1;
  if (!from.layout.sharded() || to.layout.sharded()) traffic.read(from, pages, in_flight);
  if (!to.layout.sharded()) traffic.write(to, pages, in_flight);
  return program(machine, traffic);
}

Cost move(const Machine& machine, const DeviceCall& call) { return copy(machine, call.in(), call.out()); }

Cost fill_padding(const Machine& machine, const DeviceCall& call) {
  // Each tile on the right or the lower edge of a matrix is read, masked and written back.
  const TensorType& x = call.in();
  const auto [height, width] = tile_extent(x);
  const int64_t rows = x.rank() >= 2 ? x.dim(-2) : 1, columns = x.rank() >= 1 ? x.dim(-1) : 1;
  const int64_t edge = (columns % kTile != 0) * height + (rows % kTile != 0) * height / ceil_div(rows, kTile) * width;
  const int64_t cores = cores_for(machine, edge);
  Traffic traffic(machine, cores);
  return program(machine, traffic.read(x, edge, 1).write(x, edge, 1),
                 ceil_div(edge, cores) * machine.vector_pass_cycles);
}

Cost to_layout(const Machine& machine, const DeviceCall& call) { return retile(machine, call.in(), call.out()); }

Cost reshape(const Machine& machine, const DeviceCall& call) {
  const TensorType &x = call.in(), &result = call.out();
  if (!is_tiled(x)) {
    Traffic traffic(machine, cores_for(machine, std::min(page_count(x), page_count(result))));
    return program(machine, traffic.read(x, page_count(x), 1).write(result, page_count(result), 1));
  }
  // A tile is put together from half rows. One core fetches the tiles that hold them, one by one, and copies them.
  const int64_t rows = rows_in_tile(result);
  const int64_t sources =
      physical_extent(x).width == physical_extent(result).width ? ceil_div(rows, rows_in_tile(x)) : rows;
  const double latency = x.layout.buffer == Buffer::Dram ? machine.dram_latency_cycles : machine.l1_latency_cycles;
  return page_by_page(machine, call, sources * latency + 2 * rows * machine.segment_cycles);
}

Cost transpose(const Machine& machine, const DeviceCall& call) {
  const Ints& perm = call.op.attrs[attr::perm];
  const int64_t last = call.in().rank() - 1;
  if (!is_tiled(call.in()) && perm[last] == last) return page_by_page(machine, call);
  if (!is_tiled(call.in())) {  // by way of tiles, whose rows are read and written one by one
    const int64_t tiles = ceil_div(call.in().dim(-1), kTile) * ceil_div(call.out().dim(-1), kTile) *
                          (call.in().elements() / call.in().dim(-1) / call.out().dim(-1));
    const int64_t cores = cores_for(machine, tiles);
    Traffic traffic(machine, cores);
    traffic.read(call.in(), page_count(call.in()), kBurst).write(call.out(), page_count(call.out()), kBurst);
    return program(machine, traffic, ceil_div(tiles, cores) * (machine.untilize(3) + kTile * machine.page_cycles));
  }
  if (last < 2 || std::min(perm[last], perm[last - 1]) == last - 1) return page_by_page(machine, call);
  // Tiles are taken apart, and written half a row at a time.
  if (perm[last] == last)
    return page_by_page(machine, call,
                        2 * std::max(rows_in_tile(call.in()), rows_in_tile(call.out())) * machine.page_cycles +
                            machine.dram_latency_cycles);
  return page_by_page(machine, call, kTile * machine.segment_cycles);
}

Cost rearrange(const Machine& machine, const DeviceCall& call) {
  Cost cost = page_by_page(machine, call);
  if (!splits_tiles(call)) return cost;
  for (const TensorType* operand : call.operands) cost += retile(machine, *operand, as_rows(*operand));
  return cost += retile(machine, as_rows(call.out()), call.out());
}

Cost heads(const Machine& machine, const DeviceCall& call) {
  // A core takes whole rows of tiles of the side on which the heads are joined.
  const TensorType& joined = call.op.is(ops::split_heads) ? call.in() : call.out();
  const auto [height, width] = tile_extent(joined);
  const int64_t cores = cores_for(machine, height);
  const double pages = static_cast<double>(ceil_div(height, cores)) * cores * width;
  Traffic slowest(machine, cores), all(machine, cores);
  slowest.read(call.in(), pages, 1).write(call.out(), pages, 1);
  all.read(call.in(), height * width, 1).write(call.out(), height * width, 1);
  return program(machine, machine.overlapped({slowest.reader(), slowest.writer(), all.shared()}), all.dram_bytes());
}

Cost embedding(const Machine& machine, const DeviceCall& call) {
  const int64_t rows = call.in().elements(), cores = cores_for(machine, ceil_div(rows, kTile));
  const bool tiled = is_tiled(call.out());
  Traffic traffic(machine, cores);
  traffic.read(call.in(1), rows, tiled ? kBurst : 1).write(call.out(), page_count(call.out()), 1);
  const double compute = tiled ? ceil_div(page_count(call.out()), cores) * machine.matrix_pass_cycles : 0;
  return program(machine, machine.dram_latency_cycles + traffic.cycles(compute), traffic.dram_bytes());
}

Cost write_cache(const Machine& machine, const DeviceCall& call) {
  const TensorType &cache = call.in(0), &rows = call.in(1);
  if (call.op.is(ops::fill_cache)) {
    Traffic traffic(machine, cores_for(machine, tile_extent(rows).height));
    return program(machine, traffic.read(rows, page_count(rows), 1).write(cache, page_count(rows), 1));
  }
  // A core for each batch entry reads the tiles around each head's position, changes a row, and writes them back.
  const int64_t width = ceil_div(cache.dim(3), kTile), heads = cache.dim(1), tiles = cache.dim(0) * heads * width;
  Traffic traffic(machine, cores_for(machine, cache.dim(0)));
  traffic.read(cache, tiles, width).write(cache, tiles, width);
  const double cycles = traffic.reader() + traffic.writer() + heads * machine.untilize(2 * width);
  return copy(machine, rows, rows) += program(machine, cycles, traffic.dram_bytes());  // the rows are sharded first
}

Cost stream(const Machine& machine, const DeviceCall& call) {
  const int64_t cores = cores_for(machine, page_count(call.out()));
  Traffic traffic(machine, cores);
  for (const TensorType* operand : call.operands)
    if (operand && operand->layout.on_device()) traffic.read(*operand, page_count(*operand), 1);
  for (const TensorType& result : call.results) traffic.write(result, page_count(result), 1);
  const int64_t elements = call.operand(0) ? call.in().elements() : 0;
  return program(machine, traffic, ceil_div(elements, cores * kTile * kTile) * machine.transcendental_cycles);
}

Cost nothing(const Machine&, const DeviceCall&) { return {}; }

Cost transfer(const Machine& machine, const DeviceCall& call) {
  const double bytes = stored_bytes(call.op.is(ops::to_host) ? call.in() : call.out());
  return {.kernel_us = machine.transfer_us + bytes / (1000 * machine.pcie_gb_per_s), .dram_bytes = bytes};
}

}  // namespace tessel::costs
