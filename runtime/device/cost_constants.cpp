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
    {"dram_read_share",        0.75,     0.75},     // of the DRAM peak, for interleaved pages
    {"dram_write_share",       0.6,      0.6},      // likewise
    {"noc_share",              1.2,      1.2},      // links that traffic among all cores fills, per core along a side
    {"overlap_loss",           0.1,      0.1},      // the share of the shorter of two parallel tasks that still shows
    {"launch_cycles",          600,      600},      // of any device program
    {"dram_latency_cycles",    500,      500},      // until a page that was asked for is there
    {"l1_latency_cycles",      350,      350},      // likewise, from another core
    {"page_cycles",            30,       30},       // to ask for a page
    {"segment_cycles",         100,      100},      // to copy half a row of a tile
    {"relay_passes",           2.5,      2.5},      // times that a multicast operand occupies its sender's link
    {"step_cycles",            400,      400},      // for cores to meet before a step
    {"unpack_cycles_per_byte", 0.008,    0.004},    // of a product's operands
    {"pack_cycles",            20,       20},       // to write a tile from the accumulator
    {"matrix_pass_cycles",     66,       66},       // to add or multiply two tiles elementwise
    {"vector_pass_cycles",     280,      280},      // for a simple function of a tile
    {"transcendental_cycles",  1500,     1500},     // for an accurate exponential, GELU or the like of a tile
    {"statistic_cycles",       3000,     3000},     // to turn a row's sums into its factors
    {"retile_cycles",          150,      150},      // to turn a tile into rows, or back
    {"score_cycles",           200,      200},      // attention's softmax, for a tile of scores
    {"gather_cycles",          100,      100},      // to make a tile of a convolution's windows
    {"window_cycles",          35,       35},       // to read one pixel of a pool's window
};
// clang-format on

}  // namespace

CostConstants cost_constants(std::string_view arch) {
  CostConstants constants;
  for (const Row& row : kRows) constants[row.name] = arch == "blackhole" ? row.blackhole : row.wormhole;
  return constants;
}

}  // namespace tessel
