// The cost model's constants, as COST(name, Wormhole, Blackhole). A fitted one also has the guess, from the hardware's
// documents, that the fit starts at. Whoever includes this file defines COST.

// clang-format off
// Published, or assumed.
COST(dispatch_us,            0.66,    0.5)            // between two device programs, with the host running ahead
COST(transfer_us,            5,       5)              // to start a transfer to or from the host
COST(pcie_gb_per_s,          16,      32)             // half of the link's peak
COST(host_gb_per_s,          16,      16)             // of an op on the host
COST(bank_read_share,        0.9,     0.9)            // of the DRAM peak, with a reader beside each bank
// Fitted: `benchmarks/cost_model.py --fit` rewrites these.
COST(dram_read_share,        0.696,   0.832,   0.75)  // of the DRAM peak, for interleaved pages
COST(dram_write_share,       0.636,   0.623,   0.6)   // likewise
COST(noc_share,              1.42,    1.42,    1.2)   // links that traffic among all cores fills, per core along a side
COST(halo_share,             0.979,   0.979,   0.7)   // likewise for halos, which all cross the same few links
COST(product_share,          0.359,   0.542,   0.6)   // of those rates, for a product's left operand and result
COST(overlap_loss,           0.143,   0.15,    0.1)   // the share of the shorter of two parallel tasks that still shows
COST(launch_cycles,          1790,    951,     600)   // of any device program
COST(l1_latency_cycles,      189,     249,     350)   // until a page that was asked of another core is there
COST(dram_delay_cycles,      128,     164,     100)   // and how much longer DRAM takes
COST(page_cycles,            43.9,    45.5,    30)    // to ask for a page
COST(segment_cycles,         239,     121,     100)   // to copy half a row of a tile
COST(relay_passes,           1.44,    1.04,    2.5)   // times that a multicast operand occupies its sender's link
COST(step_cycles,            408,     555,     400)   // for cores to meet before a step
COST(unpack_cycles_per_byte, 0.00494, 0.00212, 0.006) // of a product's operands
COST(pack_cycles,            13.6,    13.4,    20)    // to write a tile from the accumulator
COST(matrix_pass_cycles,     79,      63.6,    66)    // to add or multiply two tiles elementwise
COST(vector_pass_cycles,     276,     276,     280)   // for a simple function of a tile
COST(transcendental_cycles,  2960,    1410,    1500)  // for an accurate exponential, GELU or the like of a tile
COST(statistic_cycles,       6650,    3900,    3000)  // to turn a row's sums into its factors
COST(untilize_cycles,        367,     367,     380)   // to start on a row of tiles
COST(score_cycles,           161,     161,     200)   // attention's softmax, for a tile of scores
COST(gather_cycles,          18.4,    18.4,    100)   // to make a tile of a convolution's windows
COST(window_cycles,          36.5,    36.5,    35)    // to read one pixel of a pool's window
// clang-format on
