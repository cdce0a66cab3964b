#include "compiler/tenstorrent/cost/machine.h"

#include <cmath>
#include <numeric>

namespace tessel {
namespace {

constexpr OpType kTranscendentals[] = {
    ops::acos, ops::acosh,   ops::asin, ops::asinh,     ops::atan, ops::atanh,    ops::cos, ops::cosh,  ops::erf,
    ops::exp,  ops::fmod,    ops::gelu, ops::gelu_tanh, ops::log,  ops::mod,      ops::pow, ops::rsqrt, ops::silu,
    ops::sin,  ops::sigmoid, ops::sinh, ops::tan,       ops::tanh, ops::softplus, ops::sqrt};

}  // namespace

double Machine::overlapped(std::initializer_list<double> parts) const {
  const double slowest = std::max(parts);
  return slowest + overlap_loss * (std::accumulate(parts.begin(), parts.end(), 0.0) - slowest);
}

double Machine::product(const DeviceCall& call, Extent subblock) const {
  const double left = tile_bytes(call.in(0).dtype);
  const double right = tile_bytes(call.op.attrs.has(attr::weights_dtype) ? call.op.attrs[attr::weights_dtype]  //
                                                                         : call.in(1).dtype);
  return engine_cycles(call.op) + unpack_cycles_per_byte * (left / subblock.width + right / subblock.height);
}

double Machine::function(OpType name) const {
  return std::ranges::contains(kTranscendentals, name) ? transcendental_cycles : vector_pass_cycles;
}

double Machine::activation(const OpCall& op) const {
  const OpType name = op.attrs.get(attr::activation, ops::relu);
  return name == ops::relu ? 0 : function(name);  // the packer clamps for free
}

int64_t page_count(const TensorType& type) {
  const auto [height, width] = physical_extent(type);
  return type.layout.page == Page::Tile ? height / kTile * (width / kTile) : height;
}

int64_t page_bytes(const TensorType& type) {
  if (type.layout.page == Page::Tile) return tile_bytes(type.dtype);
  return (type.rank() > 0 ? type.shape.back() : 1) * element_bytes(type.dtype);
}

Traffic& Traffic::read(const TensorType& type, double pages, double in_flight) {
  add(reads_, type, pages, in_flight, type.layout.sharded() ? machine_.bank_read_share : machine_.dram_read_share);
  return *this;
}

Traffic& Traffic::write(const TensorType& type, double pages, double in_flight) {
  add(writes_, type, pages, in_flight, machine_.dram_write_share);
  return *this;
}

void Traffic::add(Direction& direction, const TensorType& type, double pages, double in_flight, double dram_share) {
  const Device& device = machine_.device;
  const bool dram = type.layout.buffer == Buffer::Dram;
  const double bytes = page_bytes(type), own_pages = std::ceil(pages / cores_);
  const double latency = dram ? machine_.dram_latency_cycles : machine_.l1_latency_cycles;
  direction.core += own_pages * (machine_.page_cycles + bytes / device.noc_bytes_per_cycle) +  //
                    std::ceil(own_pages / in_flight) * latency;
  if (dram) {
    direction.dram += pages * bytes / (dram_share * machine_.dram_bytes_per_cycle());
    dram_bytes_ += pages * bytes;
  } else {
    // Traffic among all cores is bound by the links across the middle of the grid.
    direction.noc += pages * bytes / (machine_.noc_share * device.noc_bytes_per_cycle * std::sqrt(device.grid.cores()));
  }
}

}  // namespace tessel
