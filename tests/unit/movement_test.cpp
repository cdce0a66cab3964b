#include <algorithm>

#include "tests/unit/op_testing.h"

namespace tessel::testing {
namespace {

TEST(Movement, TransposesEveryOrderAndElementSize) {
  Random random;
  for (DType dtype : {U8, BF16, F32, I64}) {
    const Tensor x = random.tensor({2, 67, 3, 81}, dtype, 0, 250);
    const Values source(x);
    Ints perm{0, 1, 2, 3};
    do {
      const Ints inverse = inverse_permutation(perm);
      const Reals expected =
          tabulate(permuted(x.shape(), perm), [&](const Ints& at) { return source(permuted(at, inverse)); });
      EXPECT_TRUE(near(run("transpose", {x}, {{"perm", perm}}), expected)) << to_string(perm);
    } while (std::ranges::next_permutation(perm).found);
  }
}

TEST(Movement, SlicesJoinsAndPads) {
  const Tensor x = counting({2, 4});
  EXPECT_EQ(run("slice", {x}, {{"axis", 1}, {"start", 3}, {"size", 2}, {"step", -2}}).ints(), (Ints{3, 1, 7, 5}));
  EXPECT_EQ(run("concat", {counting({2, 1}), counting({2, 0}), counting({2, 2}, BF16)}, {{"axis", 1}}).ints(),
            (Ints{0, 0, 1, 1, 2, 3}));
  EXPECT_EQ(run("pad", {counting({2, 1})}, {{"axis", 1}, {"before", 1}, {"after", 1}, {"value", 9.0}}).ints(),
            (Ints{9, 0, 9, 9, 1, 9}));
  EXPECT_EQ(run("broadcast", {counting({2, 1})}, {{"shape", Ints{2, 2, 2}}}).ints(), (Ints{0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_EQ(run("update_slice", {x, counting({2, 2}), ints({1})}, {{"axis", 1}}).ints(),
            (Ints{0, 0, 1, 3, 4, 2, 3, 7}));
  EXPECT_EQ(run("iota", {}, {{"size", 3}, {"dtype", BF16}}).ints(), (Ints{0, 1, 2}));
}

TEST(Movement, SplitsAndJoinsHeads) {
  const Tensors qkv = run_all("split_heads", {counting({1, 2, 8})}, {{"heads", 2}, {"kv_heads", 1}});
  EXPECT_EQ(qkv[0].ints(), (Ints{0, 1, 8, 9, 2, 3, 10, 11}));
  EXPECT_EQ(qkv[1].ints(), (Ints{4, 5, 12, 13}));
  EXPECT_EQ(qkv[2].ints(), (Ints{6, 7, 14, 15}));
  EXPECT_EQ(run("concat_heads", {qkv[0]}).ints(), (Ints{0, 1, 2, 3, 8, 9, 10, 11}));
}

TEST(Movement, Gathers) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(run("gather", {x, ints({-1, 0}, I32)}, {{"axis", 1}}).ints(), (Ints{2, 0, 5, 3}));
  EXPECT_EQ(run("gather_elements", {x, ints(I64, {2, 2}, {1, 0, 0, -1})}, {{"axis", 0}}).ints(), (Ints{3, 1, 0, 4}));
  EXPECT_EQ(run("gather_nd", {x, ints(I64, {2, 2}, {1, 0, 0, 2})}).ints(), (Ints{3, 2}));
  EXPECT_EQ(run("gather_nd", {counting({2, 2, 2}), ints(I64, {2, 1}, {1, 0})}, {{"batch_dims", 1}}).ints(),
            (Ints{2, 3, 4, 5}));
}

TEST(Movement, Scatters) {
  EXPECT_EQ(run("scatter_nd", {counting({2, 2}), ints({1}), reals({8, 9})}).ints(), (Ints{0, 1, 8, 9}));
  EXPECT_EQ(run("scatter_elements", {counting({3}, I32), ints({1, 1}), ints({10, 20}, I32)},
                {{"axis", 0}, {"reduction", "add"}})
                .ints(),
            (Ints{0, 31, 2}));
}

TEST(Movement, NeverLeavesItsOperands) {
  const Tensor x = counting({3});
  EXPECT_EQ(refusal("gather", {x, ints({3})}, {{"axis", 0}}), "index 3 is out of range for axis 0 of f32[3]");
  EXPECT_EQ(refusal("update_slice", {x, counting({2}), ints({2})}, {{"axis", 0}}),
            "2 elements from 2 on do not fit in axis 0 of f32[3]");
  EXPECT_EQ(refusal("slice", {x}, {{"axis", 0}, {"start", 1}, {"size", 3}}),
            "3 elements from 1 in steps of 1 do not fit in axis 0 of f32[3]");
  EXPECT_EQ(refusal("transpose", {x}, {{"perm", Ints{1}}}), "cannot transpose f32[3]: [1] is not an order of its axes");
  EXPECT_EQ(refusal("scatter_nd", {x, ints({0}), x}),
            "the indices pick [] elements of f32[3], but the updates are f32[3]");
}

}  // namespace
}  // namespace tessel::testing
