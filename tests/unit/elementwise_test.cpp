#include <hwy/targets.h>

#include <algorithm>

#include "tests/unit/op_testing.h"

namespace tessel::testing {
namespace {

struct Function {
  OpType op;
  double (*exact)(double);
  double absolute = 1e-37;  // larger where the definition itself cancels
};

const Function kFunctions[] = {
    {ops::floor, floor},
    {ops::ceil, ceil},
    {ops::round, rint},
    {ops::sqrt, sqrt},
    {ops::exp, exp},
    {ops::log, log},
    {ops::erf, erf},
    {ops::sin, sin, 1e-9},
    {ops::cos, cos, 1e-9},
    {ops::tan, tan},
    {ops::asin, asin},
    {ops::acos, acos},
    {ops::atan, atan},
    {ops::sinh, sinh},
    {ops::cosh, cosh},
    {ops::tanh, tanh},
    {ops::asinh, asinh},
    {ops::acosh, acosh},
    {ops::atanh, atanh},
    {ops::rsqrt, [](double x) { return 1 / sqrt(x); }},
    {ops::sigmoid, [](double x) { return x < 0 ? exp(x) / (1 + exp(x)) : 1 - 1 / (1 + exp(x)); }},
    {ops::softplus, [](double x) { return x > 50 ? x : log1p(exp(x)); }},
    {ops::gelu, [](double x) { return x * erfc(-x / sqrt(2)) / 2; }, 4e-7},
    {ops::gelu_tanh, [](double x) { return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2; }, 1e-7},
    {ops::hardsigmoid, [](double x) { return std::clamp(x / 6 + 0.5, 0.0, 1.0); }, 1e-7},
};

TEST(Elementwise, FunctionsAreAccurateOnEveryInstructionSet) {
  Random random;
  Reals inputs{0, 1, -1, 0.5, 2.5, 1e-30, 88.7, 89, -100, 1e30, -1e30, kInf, -kInf, kNan};
  for (double range : {1e-3, 1.0, 6.0, 80.0, 3e4, 1e5})
    for (double value : random.tensor({2001}, F32, -range, range).reals()) inputs.push_back(value);
  const Tensor x = reals(inputs);

  for (int64_t target = 1; target <= HWY_EMU128; target *= 2) {
    if (!(hwy::SupportedTargets() & target)) continue;
    hwy::SetSupportedTargetsForTest(hwy::SupportedTargets() & -target);
    for (const Function& function : kFunctions) {
      Reals expected = x.reals();
      for (double& value : expected) value = static_cast<float>(function.exact(value));
      EXPECT_TRUE(near(run(function.op, {x}), expected, function.absolute, 5e-7))
          << function.op->name << " on " << hwy::TargetName(target);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST(Elementwise, BroadcastsAndMixesDtypes) {
  Random random;
  for (int round = 0; round < 60; ++round) {
    Shape shape, a_shape, b_shape;
    for (int64_t axis = random.between(0, 4); axis > 0; --axis) {
      shape.push_back(random.between(0, axis == 1 ? 300 : 9));
      a_shape.push_back(random.flip() ? 1 : shape.back());
      if (!b_shape.empty() || random.flip()) b_shape.push_back(random.flip() ? 1 : shape.back());
    }
    const Tensor a = random.tensor(a_shape, random.flip() ? F32 : BF16),
                 b = random.tensor(b_shape, random.flip() ? F64 : F16);
    const Tensor difference = run(ops::sub, {a, b}, {{attr::dtype, F32}});
    const Values left(a), right(b);
    EXPECT_TRUE(
        near(difference, tabulate(difference.shape(), [&](const Ints& at) { return left(at) - right(at); }), 2e-7));
  }
}

TEST(Elementwise, ExtremesPropagateNan) {
  for (DType dtype : {F32, F64, BF16}) {
    const Tensor a = reals({kNan, 1, 2}, dtype), b = reals({1, kNan, -kInf}, dtype);
    EXPECT_TRUE(near(run(ops::maximum, {a, b}), {kNan, kNan, 2}));
    EXPECT_TRUE(near(run(ops::minimum, {a, b}), {kNan, kNan, -kInf}));
    EXPECT_TRUE(near(run(ops::not_equal, {a, a}), {1, 0, 0}));
    EXPECT_TRUE(near(run(ops::reduce_max, {b}, {{attr::axes, Ints{0}}}), {kNan}));
  }
}

TEST(Elementwise, DivisionFollowsOnnx) {
  for (DType dtype : {I32, F32}) {
    const Tensor a = ints({7, -7, 7, -7, -6}, dtype), b = ints({2, 2, -2, -2, 3}, dtype);
    EXPECT_EQ(run(ops::div, {a, b}).ints(), (Ints{3, -3, -3, 3, -2}));
    EXPECT_EQ(run(ops::mod, {a, b}).ints(), (Ints{1, 1, -1, -1, 0}));
    EXPECT_EQ(run(ops::fmod, {a, b}).ints(), (Ints{1, -1, 1, -1, 0}));
  }
  EXPECT_EQ(run(ops::div, {ints({INT64_MIN}), ints({-1})}).ints(), Ints{INT64_MIN});
  EXPECT_EQ(refusal(ops::mod, {counting({1 << 18}, I64)}, {{attr::scalar, 0}}), "integer division by zero");
}

TEST(Elementwise, IntegersAreExact) {
  EXPECT_EQ(run(ops::add, {ints({INT64_MAX - 2})}, {{attr::scalar, 1}}).ints(), Ints{INT64_MAX - 1});
  EXPECT_EQ(run(ops::pow, {ints({3, -1, 2}), ints({39, -3, -1})}).ints(), (Ints{4052555153018976267, -1, 0}));
  EXPECT_EQ(run(ops::greater, {ints({-1}, U64), ints({1}, U64)}).ints(), Ints{1});
  EXPECT_EQ(run(ops::shift_left, {ints({129, 1}, U8), ints({1, 200}, U8)}).ints(), (Ints{2, 0}));
  EXPECT_EQ(run(ops::bit_not, {ints({1}, U16)}).ints(), Ints{65534});
}

TEST(Elementwise, AnythingNonzeroIsTrue) {
  EXPECT_EQ(run(ops::where, {reals({0.5, 0}), ints({1}), ints({2})}).ints(), (Ints{1, 2}));
  EXPECT_EQ(run(ops::and_, {reals({1e-300, 0}, F64), ints({256})}).ints(), (Ints{1, 0}));
  EXPECT_EQ(run(ops::xor_, {ints({1, 0}, Bool), ints({1}, Bool)}).ints(), (Ints{0, 1}));
}

TEST(Elementwise, RefusesWhatItCannotCompute) {
  EXPECT_EQ(refusal(ops::add, {counting({2}), counting({3})}), "shapes [2] and [3] do not broadcast together");
  EXPECT_EQ(refusal(ops::add, {counting({2}), ints({1})}), "the dtypes of f32[2] and i64[1] do not go together");
  EXPECT_EQ(refusal(ops::add, {counting({2})}), "add needs either a second operand or a 'scalar'");
  EXPECT_EQ(refusal(ops::mul, {ints({1})}, {{attr::scalar, 0.5}}), "cannot combine i64[1] with the fraction 0.5");
  EXPECT_EQ(refusal(ops::exp, {ints({1})}), "exp is not defined for i64[1]");
}

}  // namespace
}  // namespace tessel::testing
