#include "runtime/device/cost_constants.h"

namespace tessel {
namespace {

struct Row {
  const char* name;
  double wormhole, blackhole;
};

// clang-format off
constexpr Row kRows[] = {
    // Published, or assumed.
    {"dispatch_us",            0.66,     0.5},      // between two device programs, with the host running ahead
    {"transfer_us",            5,        5},        // to start a transfer to or from the host
    {"pcie_gb_per_s",          16,       32},       // half of the link's peak
    {"host_gb_per_s",          16,       16},       // of an op on the host
    {"bank_read_share",        0.9,      0.9},      // of the DRAM peak, with a reader beside each bank
    // Fitted: `benchmarks/cost_model.py --fit` rewrites these.
    {"dram_read_share",        0.696,    0.832},   // of the DRAM peak, for interleaved pages
    {"dram_write_share",       0.636,    0.623},   // likewise
    {"noc_share",              1.42,     1.42},    // links that traffic among all cores fills, per core along a side
    {"halo_share",             0.979,    0.979},   // likewise for halos, which all cross the same few links
    {"product_share",          0.359,    0.542},   // of those rates, for a product's left operand and result
    {"overlap_loss",           0.143,    0.15},    // the share of the shorter of two parallel tasks that still shows
    {"launch_cycles",          1790,     951},     // of any device program
    {"l1_latency_cycles",      189,      249},     // until a page that was asked of another core is there
    {"dram_delay_cycles",      128,      164},     // and how much longer DRAM takes
    {"page_cycles",            43.9,     45.5},    // to ask for a page
    {"segment_cycles",         239,      121},     // to copy half a row of a tile
    {"relay_passes",           1.44,     1.04},    // times that a multicast operand occupies its sender's link
    {"step_cycles",            408,      555},     // for cores to meet before a step
    {"unpack_cycles_per_byte", 0.00494,  0.00212}, // of a product's operands
    {"pack_cycles",            13.6,     13.4},    // to write a tile from the accumulator
    {"matrix_pass_cycles",     79,       63.6},    // to add or multiply two tiles elementwise
    {"vector_pass_cycles",     276,      276},     // for a simple function of a tile
    {"transcendental_cycles",  2960,     1410},    // for an accurate exponential, GELU or the like of a tile
    {"statistic_cycles",       6650,     3900},    // to turn a row's sums into its factors
    {"untilize_cycles",        367,      367},     // to start on a row of tiles
    {"score_cycles",           161,      161},     // attention's softmax, for a tile of scores
    {"gather_cycles",          18.4,     18.4},    // to make a tile of a convolution's windows
    {"window_cycles",          36.5,     36.5},    // to read one pixel of a pool's window
};
// clang-format on

}  // namespace

CostConstants cost_constants(std::string_view arch) {
  CostConstants constants;
  for (const Row& row : kRows) constants[row.name] = arch == "blackhole" ? row.blackhole : row.wormhole;
  return constants;
}

}  // namespace tessel
