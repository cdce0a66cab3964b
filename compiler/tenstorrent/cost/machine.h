#pragma once

// The parts of a chip that an op's time is made of. Times are in cycles unless their name says otherwise.

#include <algorithm>

#include "compiler/tenstorrent/ops/legality.h"

namespace tessel {

/// A device's cost constants, looked up once. constants_table.h says what each means.
struct Machine {
  explicit Machine(Device description) : device(std::move(description)) {}

  double microseconds(double cycles) const { return cycles / (1000 * device.clock_ghz); }
  double cycles(double microseconds) const { return microseconds * 1000 * device.clock_ghz; }
  double dram_bytes_per_cycle() const { return device.dram_gb_per_s / device.clock_ghz; }

  /// Work that runs side by side takes as long as the slowest, and a little of the rest.
  double overlapped(std::initializer_list<double> parts) const;
  /// One product of two tiles, in a subblock that reuses each unpacked tile along its other side.
  double product(const DeviceCall& call, Extent subblock) const;
  /// Writing a tile from the accumulator to L1.
  double pack(const DeviceCall& call) const { return pack_cycles * (call.f32_accumulation() ? 2 : 1); }
  /// An elementwise function of one tile, once it is in the accumulator.
  double function(OpType name) const;
  /// An op's fused activation, for each tile.
  double activation(const OpCall& op) const;
  /// Turning a row of tiles into rows of elements.
  double untilize(int64_t tiles) const { return untilize_cycles + tiles * matrix_pass_cycles; }
  /// One core reading a tile and multicasting it to others.
  double relay(int64_t bytes) const { return page_cycles + relay_passes * bytes / device.noc_bytes_per_cycle; }

  const Device device;
#define COST(name, ...) const double name = device.costs.at(#name);
#include "compiler/tenstorrent/cost/constants_table.h"
#undef COST
  const double dram_latency_cycles = l1_latency_cycles + dram_delay_cycles;
};

/// The cycles that the matrix engine needs for a product of two tiles.
inline int64_t engine_cycles(const OpCall& op) {
  constexpr int64_t kCyclesPerPhase = 16;
  return kCyclesPerPhase * (1 + static_cast<int64_t>(op.compute.value_or(ComputeConfig()).fidelity));
}

/// A tensor's tiles, or else its rows.
int64_t page_count(const TensorType& type);
int64_t page_bytes(const TensorType& type);

/// The pages that some cores share evenly among themselves to read and write over the NoC.
class Traffic {
 public:
  Traffic(const Machine& machine, int64_t cores) : machine_(machine), cores_(std::max<int64_t>(cores, 1)) {}

  /// A core waits for `in_flight` pages at a time.
  Traffic& read(const TensorType& type, double pages, double in_flight);
  Traffic& write(const TensorType& type, double pages, double in_flight);

  /// The time of one core's reader and writer, and that of the DRAM and the NoC, which all cores share.
  double reader() const { return reads_.core; }
  double writer() const { return writes_.core; }
  double shared() const { return std::max({reads_.dram + writes_.dram, reads_.noc, writes_.noc}); }
  /// The whole, beside a core's computing.
  double cycles(double compute = 0) const { return machine_.overlapped({reader(), writer(), shared(), compute}); }
  double dram_bytes() const { return dram_bytes_; }

 private:
  struct Direction {
    double core = 0, dram = 0, noc = 0;
  };

  void add(Direction& direction, const TensorType& type, double pages, double in_flight, double dram_share);

  const Machine& machine_;
  int64_t cores_;
  Direction reads_, writes_;
  double dram_bytes_ = 0;
};

}  // namespace tessel
