#include "tests/unit/random_graph.h"

#include <random>

#include "compiler/ops/build.h"

namespace tessel {
namespace {

class Generator {
 public:
  Generator(unsigned seed, Function& function, Tensors& inputs)
      : random_(seed), function_(function), inputs_(inputs), builder_(function.body()) {}

  void generate() {
    Shape shape(between(1, 4));
    for (int64_t& size : shape) size = pick(Ints{1, 2, 3, 4, 6});
    Values made{input(shape)};
    for (int64_t steps = between(3, 14); steps > 0; --steps) {
      builder_.sources = {"step " + std::to_string(made.size())};
      const Value next = step(between(0, 4) == 0 ? pick(made) : made.back());
      if (next.elements() <= 4096 && next.rank() <= 5) made.push_back(next);
    }
    function_.add_output("last", made.back());
    function_.add_output("other", pick(made));
  }

 private:
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(random_() % (high - low + 1)); }

  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }

  Tensor noise(const Shape& shape) {
    std::vector<double> values(element_count(shape));
    for (double& value : values) value = static_cast<double>(between(-64, 64)) / 64;
    return Tensor::from_reals(DType::F32, shape, values);
  }

  Value input(const Shape& shape) {
    inputs_.push_back(noise(shape));
    return function_.add_input("input " + std::to_string(inputs_.size()), inputs_.back().type());
  }

  /// An input, a constant or a splat that broadcasts to `shape`.
  Value operand(Shape shape) {
    for (int64_t& size : shape) size = between(0, 1) == 0 ? 1 : size;
    shape.erase(shape.begin(), shape.begin() + between(0, std::ssize(shape)));
    switch (between(0, 2)) {
      case 0: return input(shape);
      case 1: return builder_.constant(noise(shape));
      default: return broadcast(builder_.scalar(DType::F32, pick<double>({0, 1, 0.5})), shape);
    }
  }

  Value regrouped(Value x) {
    Shape shape;
    int64_t rest = x.elements();
    for (int64_t tries = between(0, 4); tries > 0; --tries)
      if (const int64_t size = between(1, 6); rest % size == 0) rest /= shape.emplace_back(size);
    shape.insert(shape.begin() + between(0, std::ssize(shape)), rest);
    return reshape(x, shape);
  }

  Value shuffled(Value x) {
    Ints permutation = int_range(0, x.rank());
    for (int64_t i = 1; i < x.rank(); ++i) std::swap(permutation[i], permutation[between(0, i)]);
    return transpose(x, permutation);
  }

  Value repeated(Value x, int64_t axis) {
    Shape shape = x.shape();
    shape.insert(shape.begin() + axis, 1);
    x = reshape(x, shape);
    shape[axis] = between(2, 3);
    return broadcast(x, shape);
  }

  Value gathered(Value x, int64_t axis) {
    Ints indices;
    const int64_t step = between(-1, 2), repeat = between(1, 2), first = between(0, x.dim(axis) - 1);
    for (int64_t i = 0, count = between(1, 4); i < count; ++i)
      indices.push_back((first + i / repeat * step) % x.dim(axis));
    return gather(x, index_list(x, indices), axis);
  }

  Value normalized(Value x, int64_t axis) {
    if (between(0, 1) == 0) x = x - reduce(ops::reduce_mean, x, {axis});
    return x / emit(ops::sqrt, {reduce(ops::reduce_mean, x * x, {axis}) + 0.25}) * operand(x.shape());
  }

  Value attended(Value x) {
    if (x.rank() < 2) x = reshape(x, {1, x.elements()});
    Value scores = matmul(x, swap_axes(x + operand(x.shape()), -1, -2)) * 0.25;
    const Value keys = iota(x, scores.dim(-1)), queries = reshape(keys, {scores.dim(-1), 1});
    if (between(0, 1) == 0)
      scores = where(emit(ops::less_equal, {keys, queries + static_cast<double>(between(-1, 1))}), scores,
                     scalar_like(x, pick<double>({-1e9, -3e38, 0})));
    if (between(0, 1) == 0) scores = swap_axes(scores + operand(scores.shape()), -1, -2);
    return matmul(softmax(scores, pick(Ints{-1, -1, -1, -2})), x);
  }

  Value step(Value x) {
    const int64_t axis = between(0, x.rank() - 1), start = between(0, x.dim(axis) - 1);
    switch (between(0, 15)) {
      case 0:
      case 1: return regrouped(x);
      case 2:
      case 3: return shuffled(x);
      case 4: return repeated(x, axis);
      case 5: return slice(x, axis, start, between(1, x.dim(axis) - start));
      case 6:
        return concat({slice(x, axis, 0, start), between(0, 1) == 0 ? slice(x, axis, start, x.dim(axis) - start) : x},
                      axis);
      case 7: return gathered(x, axis);
      case 8:
      case 9: return emit(pick<OpType>({ops::add, ops::sub, ops::mul, ops::maximum}), {x, operand(x.shape())});
      case 10: return emit(pick<OpType>({ops::relu, ops::tanh, ops::neg, ops::abs}), {x});
      case 11: return x * emit(ops::sigmoid, {x});
      case 12: return reduce(pick<OpType>({ops::reduce_mean, ops::reduce_max}), x, {axis});
      case 13: return normalized(x, pick(Ints{axis, -1}));
      case 14:
        return matmul(reshape(x, padded_to_rank(x.shape(), 2)), builder_.constant(noise({x.dim(-1), between(1, 6)})));
      default: return attended(x);
    }
  }

  std::mt19937 random_;
  Function& function_;
  Tensors& inputs_;
  Builder builder_;
};

}  // namespace

RandomGraph::RandomGraph(unsigned seed) { Generator(seed, module.entries.emplace_back("main"), inputs).generate(); }

}  // namespace tessel
