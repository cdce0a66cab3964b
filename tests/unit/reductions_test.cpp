#include "tests/unit/op_testing.h"

namespace tessel::testing {
namespace {

TEST(Reductions, SumAnySetOfAxes) {
  const Tensor x = Random().tensor({3, 5, 2, 19});
  const Reals values = x.reals();
  for (int set = 0; set < 16; ++set) {
    Ints axes;
    for (int axis = 0; axis < 4; ++axis)
      if (set >> axis & 1) axes.push_back(axis);
    const Tensor sums = run(ops::reduce_sum, {x}, {{attr::axes, axes}});
    Reals expected(sums.elements());
    for (size_t i = 0; i < values.size(); ++i)
      expected[flat_index(position_of(i, x.shape()), sums.shape())] += values[i];
    EXPECT_TRUE(near(sums, expected, 1e-5)) << to_string(axes);
  }
}

TEST(Reductions, LongMeansStayAccurate) {
  EXPECT_TRUE(near(run(ops::reduce_mean, {reals(Reals(1000003, 0.1))}, {{attr::axes, Ints{0}}}), {0.1}, 0, 1e-6));
}

TEST(Reductions, NothingReducesToTheIdentity) {
  const auto reduce = [](OpType op, DType dtype) { return run(op, {Tensor(dtype, {0})}, {{attr::axes, Ints{0}}}); };
  EXPECT_TRUE(near(reduce(ops::reduce_sum, F32), {0}));
  EXPECT_TRUE(near(reduce(ops::reduce_prod, I32), {1}));
  EXPECT_TRUE(near(reduce(ops::reduce_max, F16), {-kInf}));
  EXPECT_TRUE(near(reduce(ops::reduce_max, I8), {-128}));
  EXPECT_TRUE(near(reduce(ops::reduce_min, Bool), {1}));
}

TEST(Reductions, OrderAndTies) {
  const Tensor x = reals(F32, {4, 2}, {1, 0, 5, 2, 5, 0, 3, 1});
  EXPECT_EQ(run(ops::argmax, {x}, {{attr::axis, 0}}).ints(), (Ints{1, 1}));
  EXPECT_EQ(run(ops::argmin, {x}, {{attr::axis, 0}, {attr::last, 1}}).ints(), (Ints{0, 2}));
  EXPECT_EQ(run(ops::cumsum, {x}, {{attr::axis, 0}}).ints(), (Ints{1, 0, 6, 2, 11, 2, 14, 3}));
  const Tensors top = run_all(ops::topk, {x}, {{attr::axis, 0}, {attr::k, 3}, {attr::largest, 1}});
  EXPECT_EQ(top[0].ints(), (Ints{5, 2, 5, 1, 3, 0}));
  EXPECT_EQ(top[1].ints(), (Ints{1, 1, 2, 3, 3, 0}));
}

TEST(Reductions, SoftmaxOfExtremeScores) {
  for (DType dtype : {F32, F64}) {
    const Tensor x = reals(dtype, {2, 4}, {1000, kLowest, -kInf, 0, 1001, kLowest, -kInf, -kInf});
    const double low = 1 / (1 + M_E);
    EXPECT_TRUE(near(run(ops::softmax, {x}, {{attr::axis, 0}}), {low, 0.5, kNan, 1, 1 - low, 0.5, kNan, 0}, 1e-7));
  }
}

TEST(Norms, FollowTheirFormulas) {
  Random random;
  const int64_t width = 37;
  const Tensors operands{random.tensor({3, width}, F32, 9, 11), random.tensor({1, width}, BF16), random.tensor({width}),
                         random.tensor({3, width})};
  const Values x(operands[0]), weight(operands[1]), bias(operands[2]), residual(operands[3]);
  for (bool centered : {true, false}) {
    const Reals expected = tabulate(x.shape, [&](Ints at) {
      double mean = 0, square = 0;
      for (int64_t i = 0; i < width; ++i) {
        const double value = x({at[0], i}) + residual({at[0], i});
        mean += centered * value / width;
        square += value * value / width;
      }
      return (x(at) + residual(at) - mean) / std::sqrt(square - mean * mean + 0.01) * weight(at) + bias(at);
    });
    EXPECT_TRUE(
        near(run(centered ? ops::layer_norm : ops::rms_norm, operands, {{attr::epsilon, 0.01}}), expected, 1e-5));
  }
}

}  // namespace
}  // namespace tessel::testing
