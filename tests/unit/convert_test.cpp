#include "tests/unit/op_testing.h"

namespace tessel::testing {
namespace {

Tensor rounded(const Reals& values, DType dtype, bool saturate = true) {
  return run(ops::cast, {reals(values)}, {{attr::dtype, dtype}, {attr::saturate, saturate}});
}

TEST(Convert, EveryPairOfDtypesKeepsOne) {
  for (int from = 0; from < kDTypeCount; ++from)
    for (int to = 0; to < kDTypeCount; ++to)
      EXPECT_TRUE(near(reals(Reals(1100, 1), DType(from)).to(DType(to)), Reals(1100, 1))) << from << " to " << to;
}

TEST(Convert, HalvesRoundToNearestEven) {
  EXPECT_TRUE(near(rounded({1 + 0x1p-8, 1 + 0x3p-8, 1 + 0x1.01p-8, kLowest, kInf, kNan}, BF16),
                   {1, 1 + 0x1p-6, 1 + 0x1p-7, -kInf, kInf, kNan}));
  EXPECT_TRUE(near(rounded({2049, 2051, 65519, 65520, 0x1p-25, 0x3p-25, -kInf, kNan}, F16),
                   {2048, 2052, 65504, kInf, 0, 0x1p-23, -kInf, kNan}));
}

TEST(Convert, DoublesRoundOnce) {
  EXPECT_TRUE(near(reals({1 + 0x1p-8 + 0x1p-40, 1 + 0x3p-8 - 0x1p-40, 1e300}, BF16), {1 + 0x1p-7, 1 + 0x1p-7, kInf}));
}

TEST(Convert, IntegersTruncateAndWrap) {
  EXPECT_EQ(reals({-1.9, 2.9, kNan, 1e30}).to(I32).ints(), (Ints{-1, 2, 0, INT32_MAX}));
  EXPECT_EQ(ints({200, -129}).to(I8).ints(), (Ints{-56, 127}));
  EXPECT_EQ(ints({7, 8, -9}).to(I4).ints(), (Ints{7, -8, 7}));
  EXPECT_EQ(ints({5, -1}).to(U2).ints(), (Ints{1, 3}));
  EXPECT_EQ(reals({0.25, 0, kNan, 256}).to(Bool).ints(), (Ints{1, 0, 1, 1}));
}

TEST(Convert, ByteFloatsSaturateUnlessToldNotTo) {
  const Reals values{1e6, -kInf, kNan, 17, 19, 0x1p-10};
  EXPECT_TRUE(near(rounded(values, F8E4M3FN), {448, -448, kNan, 16, 20, 0}));
  EXPECT_TRUE(near(rounded(values, F8E4M3FN, false), {kNan, kNan, kNan, 16, 20, 0}));
  EXPECT_TRUE(near(rounded(values, F8E4M3FNUZ), {240, -240, kNan, 16, 20, 0x1p-10}));
  EXPECT_TRUE(near(rounded(values, F8E5M2), {57344, -57344, kNan, 16, 20, 0x1p-10}));
  EXPECT_TRUE(near(rounded(values, F8E5M2, false), {kInf, -kInf, kNan, 16, 20, 0x1p-10}));
  EXPECT_TRUE(near(rounded(values, F8E5M2FNUZ, false), {kNan, kNan, kNan, 16, 20, 0x1p-10}));
  EXPECT_TRUE(near(rounded({0.25, 0.75, 2.5, 5, -100}, F4E2M1), {0, 1, 2, 4, -6}));
  EXPECT_TRUE(near(rounded({0.124, 0.25, 1.1, kInf, kNan}, F8E8M0), {0.125, 0.25, 2, 0x1p127, kNan}));
}

TEST(Convert, BlockFloatsShareAnExponent) {
  const Reals values{1.999, 0x1p-7, 0x3p-7, -0.3, -0.001};
  EXPECT_TRUE(near(rounded(values, BFP8), {127 / 64.0, 0, 2 / 64.0, -19 / 64.0, 0}));
  EXPECT_TRUE(near(rounded(values, BFP4), {7 / 4.0, 0, 0, -1 / 4.0, 0}));
  EXPECT_FALSE(std::signbit(rounded(values, BFP8).reals()[4]));  // a device reads negative zero as -inf
}

TEST(Convert, BlockFloatGroupsRestartWithEachRow) {
  const Tensor x = reals(F32, {2, 18}, tabulate({2, 18}, [](Ints at) { return at[1] == 17 ? 1024 : 1; }));
  const Reals expected = tabulate({2, 18}, [](Ints at) { return at[1] == 17 ? 1024 : at[1] < 16; });
  EXPECT_TRUE(near(x.to(BFP8), expected));
  EXPECT_TRUE(near(run(ops::abs, {x}, {{attr::dtype, BFP8}}), expected));
}

}  // namespace
}  // namespace tessel::testing
