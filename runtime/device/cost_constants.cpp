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
    {"dram_read_share",        0.7,      0.831},   // of the DRAM peak, for interleaved pages
    {"dram_write_share",       0.61,     0.618},   // likewise
    {"noc_share",              1.34,     1.34},    // links that traffic among all cores fills, per core along a side
    {"halo_share",             1.01,     1.01},    // likewise for halos, which all cross the same few links
    {"product_share",          0.369,    0.546},   // of those rates, for a product's left operand and result
    {"overlap_loss",           0.169,    0.175},   // the share of the shorter of two parallel tasks that still shows
    {"launch_cycles",          1540,     739},     // of any device program
    {"dram_latency_cycles",    289,      407},     // until a page that was asked for is there
    {"l1_latency_cycles",      479,      341},     // likewise, from another core
    {"page_cycles",            40.8,     39.7},    // to ask for a page
    {"segment_cycles",         251,      120},     // to copy half a row of a tile
    {"relay_passes",           1.48,     1.14},    // times that a multicast operand occupies its sender's link
    {"step_cycles",            452,      600},     // for cores to meet before a step
    {"unpack_cycles_per_byte", 0.00489,  0.00248}, // of a product's operands
    {"pack_cycles",            13.2,     13.2},    // to write a tile from the accumulator
    {"matrix_pass_cycles",     81.2,     65},      // to add or multiply two tiles elementwise
    {"vector_pass_cycles",     276,      276},     // for a simple function of a tile
    {"transcendental_cycles",  2990,     1390},    // for an accurate exponential, GELU or the like of a tile
    {"statistic_cycles",       6770,     3980},    // to turn a row's sums into its factors
    {"untilize_cycles",        368,      368},     // to start on a row of tiles
    {"score_cycles",           149,      149},     // attention's softmax, for a tile of scores
    {"gather_cycles",          15.2,     15.2},    // to make a tile of a convolution's windows
    {"window_cycles",          36.6,     36.6},    // to read one pixel of a pool's window
};
// clang-format on

}  // namespace

CostConstants cost_constants(std::string_view arch) {
  CostConstants constants;
  for (const Row& row : kRows) constants[row.name] = arch == "blackhole" ? row.blackhole : row.wormhole;
  return constants;
}

}  // namespace tessel
