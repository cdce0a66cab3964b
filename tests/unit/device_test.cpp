#include <gtest/gtest.h>

#include "compiler/tenstorrent/plan/allocator.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

const Device& n150() { return builtin_device("n150"); }

TensorType tiles_in_l1(int64_t per_bank) { return {DType::BF16, {32 * per_bank, 32 * 64}, {Buffer::L1, Page::Tile}}; }

TEST(Device, DescriptionsRoundTripAndFillInFromTheirBase) {
  const Device device = parse_device(R"({"base": "p150", "grid": [4, 2]})");
  EXPECT_EQ(device.grid, (Grid{4, 2}));
  EXPECT_EQ(device.dram_alignment, 64);
  EXPECT_EQ(to_json(parse_device(to_json(device))), to_json(device));
}

TEST(Device, BadDescriptionsAreRefused) {
  for (const char* json : {"", "[]", "{}", R"({"base": "n9"})", R"({"arch": "x86"})", R"({"base": "n150", "l1": 1})",
                           R"({"base": "n150", "grid": [0, 8]})", R"({"base": "n150", "l1_bytes": 1024})",
                           R"({"base": "n150", "dram_banks": "12"})", R"({"base": "n150", "l1_alignment": 24})"})
    EXPECT_THROW(parse_device(json), Error) << json;
}

// The sizes are the steps between the addresses that TTNN gives such tensors.
TEST(Footprint, MatchesTtnn) {
  const Layout rows{Buffer::L1, Page::RowMajor};
  EXPECT_EQ(bank_bytes({DType::BF16, {1, 3}, rows}, n150()), 32);
  EXPECT_EQ(bank_bytes({DType::BF16, {1000, 20}, rows}, n150()), 768);
  EXPECT_EQ(bank_bytes({DType::BF16, {1000, 2}, rows}, builtin_device("p150")), 192);
  EXPECT_EQ(bank_bytes({DType::BFP4, {32, 32}, {Buffer::L1, Page::Tile}}, n150()), 576);
  TensorType tokens{DType::BF16, {8, 197, 768}, {Buffer::L1, Page::Tile}};
  tokens.layout = split_into(tokens, Sharding::Block, {8, 8}, n150());
  EXPECT_EQ(bank_bytes(tokens, n150()), 43'008);
}

TEST(L1Allocator, TakesTheHighestHoleThatFits) {
  L1Allocator l1(n150());
  auto place = [&](int64_t tiles) { return l1.launch({}, Types{tiles_in_l1(tiles)}, 0).value().front(); };
  const int64_t large = place(8);
  place(1);
  const int64_t exact = place(2), lowest = place(1);
  l1.release(large);
  l1.release(exact);
  EXPECT_EQ(place(2), n150().l1_top() - 2 * 2048);
  EXPECT_EQ(place(7), lowest - 7 * 2048);
}

TEST(L1Allocator, ScratchMustEndBelowTheLowestTensorWhateverIsFreeAbove) {
  L1Allocator l1(n150());
  const Ints addresses = l1.launch({}, Types{tiles_in_l1(100), tiles_in_l1(1)}, 0).value();
  l1.release(addresses[0]);
  const int64_t room = addresses[1] - n150().l1_reserved_bytes;
  EXPECT_TRUE(l1.launch({.scratch_bytes = room}, {}, 0));
  EXPECT_FALSE(l1.launch({.scratch_bytes = room + 1}, {}, 0));
}

}  // namespace
}  // namespace tessel
