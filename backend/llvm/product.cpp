// A `dot`, as blocks of sums that stay in registers from the first step of the depth to the last.

#include <algorithm>

#include "backend/llvm/nests.h"

namespace tessel::codegen {
namespace {

/// Steps of the depth in one round of the innermost loop.
constexpr int64_t kUnroll = 4;
/// Fewer sums than this leave the multiply-add units waiting for their own results.
constexpr int64_t kBusySums = 8;

/// `panels` pieces of `vectors` registers each, side by side, for each of `rows`.
struct RegisterBlock {
  int64_t rows, vectors, panels = 1;
};

RegisterBlock choose_block(int64_t rows, int64_t panels, int64_t columns, const InstructionSet& set) {
  const int64_t all_vectors = ceil_div(columns, set.lanes);
  RegisterBlock best{};
  double least = 0;
  for (int64_t vectors = 1; vectors <= std::min(all_vectors, kBusySums); ++vectors) {
    const int64_t room = (set.registers - 2) / vectors - 1;  // a row of `b` and two elements of `a` need registers too
    const int64_t blocks = ceil_div(rows, std::max<int64_t>(room, 1));
    const double height = static_cast<double>(rows) / blocks;
    const auto cost = [&](int64_t width) {
      return width == 0 ? 0 : std::max({height * width, height + width, kBusySums + 0.5}) + 0.2 * (height + width);
    };
    const int64_t whole_blocks = all_vectors / vectors;
    const double total = blocks * (whole_blocks * cost(vectors) + cost(all_vectors % vectors));
    if (vectors > 1 && total >= least) continue;
    best = {ceil_div(rows, blocks), vectors};
    least = total;
  }
  for (const int64_t more : {2, 3, 4})
    if (panels % more == 0 && (best.rows + (best.rows > 1)) * best.vectors * more < set.registers &&
        best.rows * best.vectors * best.panels < kBusySums)
      best.panels = more;
  return best;
}

class Multiplier {
 public:
  Multiplier(const Tile& target, const Product& product, const InstructionSet& set)
      : target_(target), product_(product), set_(set) {}

  void run() {
    const int64_t rows = target_.shape[0], columns = target_.shape.back();
    Shape outer(target_.shape.begin() + 1, target_.shape.end() - 1);
    const RegisterBlock block = choose_block(rows, outer.empty() ? 1 : outer.back(), columns, set_);
    if (!outer.empty()) outer.back() /= block.panels;
    const int64_t blocks = ceil_div(rows, block.rows), width = block.vectors * set_.lanes;
    const Shape& depth = product_.depth;
    rounds_ = blocks * element_count(outer) * ceil_div(columns, width) * element_count(depth) / depth.back() *
              ceil_div(depth.back(), kUnroll);

    // Blocks differ by one row at most, as a short last one would be slow.
    const int64_t tall = rows - blocks * (block.rows - 1);
    const auto visit = [&](int64_t first, int64_t count, int64_t height) {
      for_steps(first, count, height, {}, [&](Position row, const Nums&) {
        for_indices(outer, [&](Index panel) {
          if (block.panels > 1 && panel.back().variable.value)
            panel.back().variable = panel.back().variable * block.panels;
          for_pieces(columns, width, [&](Position column, int64_t count) {
            compute(row, height, vectors_of(panel, block.panels, column, count));
          });
        });
        return Nums();
      });
    };
    visit(0, tall, block.rows);
    visit(tall * block.rows, blocks - tall, block.rows - 1);
  }

 private:
  /// The part of the columns that each register of a row holds.
  std::vector<Lanes> vectors_of(Index panel, int64_t panels, Position column, int64_t count) const {
    std::vector<Lanes> vectors;
    panel.push_back(column);
    for (int64_t i = 0; i < panels; ++i) {
      if (i > 0) ++panel.end()[-2].constant;
      std::ranges::move(Lanes{panel, count}.split(set_.lanes), std::back_inserter(vectors));
    }
    return vectors;
  }

  static Lanes after(Index front, Lanes lanes) {
    lanes.first.insert(lanes.first.begin(), front.begin(), front.end());
    return lanes;
  }

  void compute(Position row, int64_t height, const std::vector<Lanes>& vectors) {
    Nums sums;
    for (size_t i = 0; i < height * vectors.size(); ++i)
      sums.push_back(splat(constant(float_type(), 0), vectors[i % vectors.size()].count));
    sums = accumulate({}, sums, [&](const Index& step, Nums& running) {
      Nums right;
      for (const Lanes& lanes : vectors) right.push_back(product_.b(after(step, lanes)));
      for (int64_t i = 0; i < height; ++i) {
        const Num left = product_.a(after({row + i}, {step}));
        for (size_t j = 0; j < right.size(); ++j) {
          Num& sum = running[i * right.size() + j];
          sum = fma(left, right[j], sum);
        }
      }
    });
    for (size_t i = 0; i < sums.size(); ++i) {
      const Lanes lanes = after({row + static_cast<int64_t>(i / vectors.size())}, vectors[i % vectors.size()]);
      target_.write(lanes.first, product_.finish(lanes, sums[i]));
    }
  }

  /// Loops over the axes of the depth that `step` lacks.
  Nums accumulate(Index step, Nums sums, const std::function<void(const Index&, Nums&)>& add) {
    const size_t axis = step.size();
    const int64_t size = product_.depth[axis];
    step.emplace_back();
    if (step.size() < product_.depth.size())
      return for_steps(0, size, 1, sums, [&](Position position, const Nums& so_far) {
        step[axis] = position;
        return accumulate(step, so_far, add);
      });
    const auto round = [&](Position first, int64_t count, Nums running) {
      product_.prefetch.step(rounds_);
      for (int64_t i = 0; i < count; ++i) {
        step[axis] = first + i;
        add(step, running);
      }
      return running;
    };
    sums = for_steps(0, size / kUnroll, kUnroll, sums,
                     [&](Position first, const Nums& so_far) { return round(first, kUnroll, so_far); });
    return size % kUnroll == 0 ? sums : round({.constant = size - size % kUnroll}, size % kUnroll, sums);
  }

  const Tile& target_;
  const Product& product_;
  const InstructionSet& set_;
  int64_t rounds_ = 0;  // of the innermost loop, in all
};

}  // namespace

void multiply(const Tile& target, const Product& product, const InstructionSet& set) {
  Multiplier(target, product, set).run();
}

}  // namespace tessel::codegen
