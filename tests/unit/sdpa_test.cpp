#include <algorithm>

#include "tests/unit/op_testing.h"

namespace tessel::testing {
namespace {

enum { kQ, kK, kV, kBias, kOutside, kKeep, kSink, kPosition, kOperands };

/// The definition in docs/ir-ops.md, a whole row at a time.
Reals attend_plainly(const Tensors& operands, const Attributes& attrs) {
  const std::vector<Values> x(operands.begin(), operands.end());
  const int64_t keys = operands[kK].dim(2), depth = operands[kK].dim(3), width = operands[kV].dim(3);
  const Shape rows(x[kQ].shape.begin(), x[kQ].shape.end() - 1);
  const double softcap = attrs[attr::softcap];
  Reals result;
  for (int64_t row = 0; row < element_count(rows); ++row) {
    Ints at = position_of(row, rows);
    const int64_t first_key = flat_index({at[0], at[1] / (rows[1] / x[kK].shape[1]), 0, 0}, x[kK].shape) / depth;
    const int64_t centre = at[2] + (operands[kPosition] ? x[kPosition]({at[0]}) : 0);
    const int64_t low = centre + attrs.get(attr::band_low, -10000), high = centre + attrs.get(attr::band_high, 10000);
    at.push_back(0);
    Reals scores;
    for (int64_t& key = at[3]; key < keys; ++key) {
      float score = 0;
      for (int64_t i = 0; i < depth; ++i)
        score += x[kQ].values[row * depth + i] * x[kK].values[(first_key + key) * depth + i];
      score *= attrs[attr::scale];
      if (softcap != 0) score = softcap * std::tanh(score / softcap);
      if (operands[kKeep] && x[kKeep](at) == 0) score = 0;
      const bool in_band = key >= low && key <= high;
      score += in_band ? (operands[kBias] ? x[kBias](at) : 0) : operands[kOutside] ? x[kOutside](at) : -kInf;
      scores.push_back(score);
    }
    if (operands[kSink]) scores.push_back(x[kSink](at));
    const double max = std::ranges::max(scores);
    double sum = 0;
    for (double& score : scores) sum += score = std::exp(score - max);
    for (int64_t i = 0; i < width; ++i) {
      double value = 0;
      for (int64_t key = 0; key < keys; ++key) value += scores[key] / sum * x[kV].values[(first_key + key) * width + i];
      result.push_back(std::isnan(sum) && attrs[attr::zero_dead_rows] ? 0 : value);
    }
  }
  return result;
}

TEST(Sdpa, EveryPartFollowsTheDefinition) {
  Random random;
  for (int round = 0; round < 80; ++round) {
    const int64_t queries = round % 8 == 0 ? 140 : random.between(1, 9),
                  keys = random.flip() ? 600 : random.between(1, 40);
    const auto maybe = [&](int64_t size) { return random.flip() ? size : 1; };
    const auto mask_shape = [&] { return Shape{maybe(2), maybe(4), maybe(queries), maybe(keys)}; };
    const Tensor fill = reals({std::array{-kInf, kLowest, -8.0, -200.0}[round / 8 % 4]});
    const DType dtype = random.flip() ? F32 : BF16;
    Tensors operands(kOperands);
    operands[kQ] = random.tensor({2, 4, queries, 5}, dtype);
    operands[kK] = random.tensor({2, 2, keys, 5}, dtype);
    operands[kV] = random.tensor({2, 2, keys, 3}, dtype);
    if (random.flip())
      operands[kBias] = run(ops::where, {random.tensor(mask_shape(), I32, 0, 2), fill, random.tensor({})});
    if (random.flip()) operands[kOutside] = run(ops::broadcast, {fill}, {{attr::shape, mask_shape()}});
    if (random.flip()) operands[kKeep] = random.tensor(mask_shape(), I32, 0, 2).to(Bool);
    if (round % 3 == 0) operands[kSink] = random.tensor({1, 4, maybe(queries), 1});
    if (random.flip()) operands[kPosition] = random.tensor({maybe(2)}, I32, -3, keys);
    Attributes attrs{
        {attr::scale, random.flip() ? 2.0 : -0.5}, {attr::zero_dead_rows, random.flip()}, {attr::dtype, F32}};
    if (random.flip()) attrs.set({attr::softcap, 1.5});
    if (random.flip()) attrs.set({attr::band_low, random.between(-9, 0)});
    if (random.flip()) attrs.set({attr::band_high, random.between(-1, 3)});
    EXPECT_TRUE(near(run(ops::sdpa, operands, attrs), attend_plainly(operands, attrs), 1e-5)) << "round " << round;
  }
}

TEST(Sdpa, ARowMaskedByFiniteValuesAveragesAllKeys) {
  Tensors operands{counting({1, 1, 2, 1}), counting({1, 1, 3, 1}), reals(F32, {1, 1, 3, 1}, {1, 2, 6}),
                   reals(F32, {1, 1, 1, 3}, {kLowest, 0, 0}), reals(F32, {1, 1, 1, 1}, {kLowest})};
  EXPECT_TRUE(near(run(ops::sdpa, operands, {{attr::scale, 1.0}, {attr::band_high, 0}}), {3, 2}, 1e-6));
}

TEST(Rotary, TurnsPairsHalfARowApart) {
  const Tensor turned = run(ops::rotary, {counting({2, 4}), reals({0, 1, 0, 1}), reals({1, 0, 1, 0})});
  EXPECT_EQ(turned.ints(), (Ints{-2, 1, 0, 3, -6, 5, 4, 7}));
}

}  // namespace
}  // namespace tessel::testing
