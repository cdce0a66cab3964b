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
      EXPECT_TRUE(near(run(ops::transpose, {x}, {{attr::perm, perm}}), expected)) << to_string(perm);
    } while (std::ranges::next_permutation(perm).found);
  }
}

TEST(Movement, SlicesJoinsAndPads) {
  const Tensor x = counting({2, 4});
  EXPECT_EQ(run(ops::slice, {x}, {{attr::axis, 1}, {attr::start, 3}, {attr::size, 2}, {attr::step, -2}}).ints(),
            (Ints{3, 1, 7, 5}));
  EXPECT_EQ(run(ops::concat, {counting({2, 1}), counting({2, 0}), counting({2, 2}, BF16)}, {{attr::axis, 1}}).ints(),
            (Ints{0, 0, 1, 1, 2, 3}));
  EXPECT_EQ(
      run(ops::pad, {counting({2, 1})}, {{attr::axis, 1}, {attr::before, 1}, {attr::after, 1}, {attr::value, 9.0}})
          .ints(),
      (Ints{9, 0, 9, 9, 1, 9}));
  EXPECT_EQ(run(ops::broadcast, {counting({2, 1})}, {{attr::shape, Ints{2, 2, 2}}}).ints(),
            (Ints{0, 0, 1, 1, 0, 0, 1, 1}));
  EXPECT_EQ(run(ops::update_slice, {x, counting({2, 2}), ints({1})}, {{attr::axis, 1}}).ints(),
            (Ints{0, 0, 1, 3, 4, 2, 3, 7}));
  EXPECT_EQ(run(ops::iota, {}, {{attr::size, 3}, {attr::dtype, BF16}}).ints(), (Ints{0, 1, 2}));
}

TEST(Movement, SplitsAndJoinsHeads) {
  const Tensors qkv = run_all(ops::split_heads, {counting({1, 2, 8})}, {{attr::heads, 2}, {attr::kv_heads, 1}});
  EXPECT_EQ(qkv[0].ints(), (Ints{0, 1, 8, 9, 2, 3, 10, 11}));
  EXPECT_EQ(qkv[1].ints(), (Ints{4, 5, 12, 13}));
  EXPECT_EQ(qkv[2].ints(), (Ints{6, 7, 14, 15}));
  EXPECT_EQ(run(ops::concat_heads, {qkv[0]}).ints(), (Ints{0, 1, 2, 3, 8, 9, 10, 11}));
}

TEST(Movement, Gathers) {
  const Tensor x = counting({2, 3});
  EXPECT_EQ(run(ops::gather, {x, ints({-1, 0}, I32)}, {{attr::axis, 1}}).ints(), (Ints{2, 0, 5, 3}));
  EXPECT_EQ(run(ops::gather_elements, {x, ints(I64, {2, 2}, {1, 0, 0, -1})}, {{attr::axis, 0}}).ints(),
            (Ints{3, 1, 0, 4}));
  EXPECT_EQ(run(ops::gather_nd, {x, ints(I64, {2, 2}, {1, 0, 0, 2})}).ints(), (Ints{3, 2}));
  EXPECT_EQ(run(ops::gather_nd, {counting({2, 2, 2}), ints(I64, {2, 1}, {1, 0})}, {{attr::batch_dims, 1}}).ints(),
            (Ints{2, 3, 4, 5}));
}

TEST(Movement, Scatters) {
  EXPECT_EQ(run(ops::scatter_nd, {counting({2, 2}), ints({1}), reals({8, 9})}).ints(), (Ints{0, 1, 8, 9}));
  EXPECT_EQ(run(ops::scatter_elements, {counting({3}, I32), ints({1, 1}), ints({10, 20}, I32)},
                {{attr::axis, 0}, {attr::reduction, ops::add}})
                .ints(),
            (Ints{0, 31, 2}));
}

TEST(Movement, NeverLeavesItsOperands) {
  const Tensor x = counting({3});
  EXPECT_EQ(refusal(ops::gather, {x, ints({3})}, {{attr::axis, 0}}), "index 3 is out of range for axis 0 of f32[3]");
  EXPECT_EQ(refusal(ops::update_slice, {x, counting({2}), ints({2})}, {{attr::axis, 0}}),
            "2 elements from 2 on do not fit in axis 0 of f32[3]");
  EXPECT_EQ(refusal(ops::slice, {x}, {{attr::axis, 0}, {attr::start, 1}, {attr::size, 3}}),
            "3 elements from 1 in steps of 1 do not fit in axis 0 of f32[3]");
  EXPECT_EQ(refusal(ops::transpose, {x}, {{attr::perm, Ints{1}}}),
            "cannot transpose f32[3]: [1] is not an order of its axes");
  EXPECT_EQ(refusal(ops::scatter_nd, {x, ints({0}), x}),
            "the indices pick [] elements of f32[3], but the updates are f32[3]");
}

}  // namespace
}  // namespace tessel::testing
