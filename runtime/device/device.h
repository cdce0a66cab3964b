#pragma once

#include <map>

#include "runtime/core/type.h"

namespace tessel {

using CostConstants = std::map<std::string, double>;

/// One Tenstorrent chip, as TTNN sees it once it is open. Sizes of L1 are for each core.
struct Device {
  std::string name;
  std::string arch;  // "wormhole_b0" or "blackhole"
  Grid grid;
  int64_t l1_bytes = 0;
  int64_t l1_reserved_bytes = 0;  // at the bottom; circular buffers start above it
  int64_t l1_small_bytes = 0;     // a pool at the top that the device is opened with; plans leave it alone
  int64_t l1_alignment = 0;       // of a page in L1
  int64_t dram_alignment = 0;     // of a page in DRAM, and of every buffer
  int64_t dram_banks = 0;
  int64_t dram_bank_bytes = 0;
  double dram_gb_per_s = 0;
  double clock_ghz = 0;
  double noc_bytes_per_cycle = 0;
  CostConstants costs{};  // of the compiler's cost model, by name

  /// Tensors lie in `[l1_reserved_bytes, l1_top())`.
  int64_t l1_top() const { return l1_bytes - l1_small_bytes; }
  int64_t l1_usable_bytes() const { return l1_top() - l1_reserved_bytes; }
};

/// Fails with the list of built-in devices if there is no such one.
const Device& builtin_device(std::string_view name);

/// Reads a JSON description. What it leaves out comes from the built-in device that its `base` names, or else from
/// the first one with its `arch`.
Device parse_device(std::string_view json);
/// The whole description, on one line.
std::string to_json(const Device& device);

}  // namespace tessel
