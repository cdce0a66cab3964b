#include <algorithm>

#include "tests/unit/op_testing.h"

namespace tessel::testing {
namespace {

TEST(Matmul, BroadcastsBatchesAndAccumulatesInF32) {
  Random random;
  constexpr DType kDtypes[] = {F32, BF16, F16, F64};
  for (int round = 0; round < 60; ++round) {
    const int64_t m = random.between(1, 20), k = random.between(0, 70), n = random.between(1, 20);
    const bool transposed = random.flip();
    const auto batch = [&](int64_t size) { return random.flip() ? size : 1; };
    const Tensor a = random.tensor({batch(2), batch(3), m, k}, kDtypes[random.between(0, 3)]);
    const Tensor b = random.tensor({batch(3), transposed ? n : k, transposed ? k : n}, kDtypes[random.between(0, 3)]);
    const Tensor product = run(ops::matmul, {a, b}, {{attr::transpose_b, transposed}, {attr::dtype, F32}});
    const Values left(a), right(b);
    const Reals expected = tabulate(product.shape(), [&](Ints at) {
      double sum = 0;
      for (int64_t i = 0; i < k; ++i)
        sum += left({at[0], at[1], at[2], i}) * right(transposed ? Ints{at[1], at[3], i} : Ints{at[1], i, at[3]});
      return sum;
    });
    EXPECT_TRUE(near(product, expected, 1e-5)) << fmt::format("{} by {}", a.type(), b.type());
  }
}

TEST(Matmul, IntegersAreExact) {
  EXPECT_EQ(run(ops::matmul, {ints(I64, {1, 2}, {1LL << 60, 1}), ints(I64, {2, 1}, {2, 3})}).ints(),
            Ints{(1LL << 61) + 3});
}

TEST(Matmul, ExplainsAMismatch) {
  EXPECT_EQ(refusal(ops::matmul, {counting({64, 256}), counting({128, 10})}),
            "cannot multiply f32[64,256] by f32[128,10]: inner sizes 256 and 128 differ");
}

TEST(Linear, APreparedKernelServesNewInputs) {
  Random random;
  for (const OpType activation :
       OpTypes{ops::relu, ops::relu6, ops::gelu, ops::gelu_tanh, ops::silu, ops::hardswish, ops::softplus})
    for (DType dtype : {F32, BF16}) {
      const Tensor weight = random.tensor({40, 33}, dtype), bias = random.tensor({1, 33}, dtype),
                   result(F32, {2, 5, 33});
      const OpCall call{ops::linear, {{attr::activation, activation}}};
      const Kernel kernel = semantics(call.def).prepare();
      for (int calls = 0; calls < 3; ++calls) {
        const Tensor x = random.tensor({2, 5, 40}, F32, -3, 3);
        kernel(call, std::array{x, weight, bias}, {&result, 1});
        EXPECT_TRUE(
            near(result, run(activation, {run(ops::add, {run(ops::matmul, {x.to(F64), weight}), bias})}).reals(), 1e-5))
            << activation->name;
      }
    }
}

/// A random window over a random image, in which it fits.
struct Sliding {
  Sliding(Random& random, int64_t axes) {
    for (int64_t axis = 0; axis < axes; ++axis) {
      kernel.push_back(random.between(1, axes > 2 ? 2 : 3));
      strides.push_back(random.between(1, axes > 2 ? 2 : 3));
      dilations.push_back(1 + (random.between(0, 3) == 0));
      before.push_back(random.between(0, kernel.back() - (random.between(0, 5) > 0)));
      after.push_back(random.between(0, kernel.back() - 1));
      sizes.push_back(axes > 2 ? 4 : random.between(6, 9));
    }
  }

  Attributes attrs() const {
    return {
        {attr::strides, strides}, {attr::dilations, dilations}, {attr::pads_before, before}, {attr::pads_after, after}};
  }

  /// Moves the spatial part of `at` to where a tap of the window there lies.
  Ints tap(Ints at, int64_t index) const {
    const Ints offset = position_of(index, kernel);
    for (size_t i = 0; i < kernel.size(); ++i)
      at[i + 2] = at[i + 2] * strides[i] + offset[i] * dilations[i] - before[i];
    return at;
  }

  Ints kernel, strides, dilations, before, after, sizes;
};

Shape joined(Shape front, const Shape& back) {
  front.append_range(back);
  return front;
}

bool inside(const Ints& at, const Shape& shape) {
  return std::ranges::equal(at, shape, [](int64_t index, int64_t size) { return index >= 0 && index < size; });
}

TEST(Conv, BothDirectionsFollowTheDefinition) {
  Random random;
  for (int round = 0; round < 80; ++round) {
    const Sliding window(random, round % 10 < 8 ? round % 2 + 1 : round % 2 + 3);
    const bool transposed = random.flip();
    const int64_t groups = random.between(1, 2), first = random.between(1, 4), second = random.between(1, 4);
    const Tensor x =
        random.tensor(joined({2, groups * (transposed ? first : second)}, window.sizes), round % 7 ? F32 : F64);
    const Tensor weight = random.tensor(joined({groups * first, second}, window.kernel));
    const Tensor bias = random.tensor({groups * (transposed ? second : first)});
    Attributes attrs = window.attrs().with({attr::groups, groups});
    if (transposed) attrs.set({attr::output_padding, Ints(window.kernel.size(), random.flip())});
    const Tensor y = run(transposed ? ops::conv_transpose : ops::conv, {x, weight, bias}, attrs);

    // Each weight links a pixel of the strided image to one of the dense image, whichever of them is the input.
    const Shape &strided = (transposed ? x : y).shape(), &dense = (transposed ? y : x).shape();
    const Reals inputs = x.reals(), weights = weight.reals(), biases = bias.reals();
    Reals expected = tabulate(y.shape(), [&](Ints at) { return biases[at[1]]; });
    const int64_t taps = element_count(window.kernel);
    for (int64_t i = 0; i < element_count(strided); ++i)
      for (int64_t w = 0; w < second * taps; ++w) {
        Ints at = window.tap(position_of(i, strided), w % taps);
        const double factor = weights[at[1] * second * taps + w];
        at[1] = at[1] / first * second + w / taps;
        if (!inside(at, dense)) continue;
        const int64_t j = flat_index(at, dense);
        expected[transposed ? j : i] += factor * inputs[transposed ? i : j];
      }
    EXPECT_TRUE(near(y, expected, 1e-5)) << "round " << round;
  }
}

TEST(Pools, FollowTheDefinition) {
  Random random;
  for (int round = 0; round < 120; ++round) {
    const Sliding window(random, round % 4 + 1);
    const bool max = round % 3 == 0, count_pads = random.flip();
    const Tensor x = random.tensor(joined({2, 3}, window.sizes));
    const Attributes attrs = window.attrs().with({attr::kernel, window.kernel}).with({attr::ceil_mode, random.flip()});
    const Tensor y = run(max ? ops::max_pool : ops::avg_pool, {x}, attrs.with({attr::count_pads, count_pads}));
    const Values image(x);
    const Reals expected = tabulate(y.shape(), [&](const Ints& pixel) {
      double largest = -kInf, sum = 0, count = 0;
      for (int64_t tap = 0; tap < element_count(window.kernel); ++tap) {
        const Ints at = window.tap(pixel, tap);
        bool in_padded = true;
        for (size_t i = 0; i < window.sizes.size(); ++i) in_padded &= at[i + 2] < window.sizes[i] + window.after[i];
        count += count_pads ? in_padded : inside(at, x.shape());
        if (!inside(at, x.shape())) continue;
        largest = std::max(largest, image(at));
        sum += image(at);
      }
      return max ? largest : sum / count;
    });
    EXPECT_TRUE(near(y, expected, 1e-6)) << "round " << round;
  }
}

TEST(Pools, CeilModeStartsNoWindowInThePadding) {
  const Attributes attrs{{attr::kernel, Ints{2}},      {attr::strides, Ints{2}},    {attr::dilations, Ints{1}},
                         {attr::pads_before, Ints{0}}, {attr::pads_after, Ints{1}}, {attr::ceil_mode, 1}};
  EXPECT_EQ(run(ops::max_pool, {counting({1, 1, 4}, U8)}, attrs).ints(), (Ints{1, 3}));
  EXPECT_EQ(run(ops::max_pool, {counting({1, 3, 2}, U8)}, attrs.with({attr::channels_last, 1})).ints(),
            (Ints{2, 3, 4, 5}));
}

}  // namespace
}  // namespace tessel::testing
