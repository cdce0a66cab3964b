// Any part of a lazy weight, and a weight streamed to a file, equal the weight computed whole.

#include "backend/weight_parts.h"

#include "backend/writer.h"
#include "runtime/program/loader.h"
#include "tests/unit/op_testing.h"

namespace tessel::testing {
namespace {

Weight lazily(OpType op, std::vector<Weight> operands, Attributes attrs = {}) {
  return deferred_weight({op, std::move(attrs)}, std::move(operands), "");
}

Weight random_step(const Weight& x, Random& random) {
  Shape shape = x->type.shape;
  const int64_t axis = random.between(0, x->type.rank() - 1), size = shape[axis];
  switch (random.between(0, 7)) {
    case 0: {
      Ints perm = int_range(0, x->type.rank());
      std::swap(perm[axis], perm.back());
      return lazily(ops::transpose, {x}, {{attr::perm, perm}});
    }
    case 1: std::swap(shape[axis], shape.front()); return lazily(ops::reshape, {x}, {{attr::shape, shape}});
    case 2:
      return lazily(ops::slice, {x},
                    {{attr::axis, axis}, {attr::start, size - 1}, {attr::size, ceil_div(size, 2)}, {attr::step, -2}});
    case 3: return lazily(ops::concat, {x, lazily(ops::neg, {x})}, {{attr::axis, axis}});
    case 4: return lazily(ops::pad, {x}, {{attr::axis, axis}, {attr::before, 2}, {attr::after, 1}});
    case 5: shape[axis] = 1; return lazily(ops::mul, {x, inline_weight(random.tensor(shape))});
    case 6: {
      const int64_t pick = random.between(-size, size - 1);
      return lazily(ops::gather, {x, inline_weight(ints(I64, {2, 2}, {0, size - 1, pick, 0}))}, {{attr::axis, axis}});
    }
    default: return lazily(ops::cast, {x}, {{attr::dtype, BFP4}});
  }
}

TEST(WeightParts, EqualThatPartOfTheWhole) {
  Random random;
  for (int round = 0; round < 500; ++round) {
    Weight weight = inline_weight(random.tensor({random.between(1, 4), 6, random.between(1, 20)}));
    for (int step = 0; step < 4; ++step)
      weight = lazily(ops::cast, {random_step(weight, random)}, {{attr::dtype, F32}});
    Box box;
    Tensor expected = read_weight(weight);
    for (int64_t axis = 0; axis < expected.rank(); ++axis) {
      const int64_t start = box.start.emplace_back(random.between(0, expected.dim(axis) - 1));
      const int64_t size = box.size.emplace_back(random.between(1, expected.dim(axis) - start));
      expected = run(ops::slice, {expected}, {{attr::axis, axis}, {attr::start, start}, {attr::size, size}});
    }
    ASSERT_TRUE(near(read_part(weight, box), expected.reals())) << "round " << round;
  }
}

TEST(WeightParts, StreamALargeTransposedWeight) {
  const Weight turned = lazily(ops::transpose, {inline_weight(counting({9001, 100}))}, {{attr::perm, Ints{1, 0}}});
  Module module;
  module.options.target = "cpu";
  module.entries.emplace_back("main");
  Assembly assembly = assemble(module);
  assembly.program.weights.push_back({"turned", turned->type});
  assembly.weights.push_back(turned);
  const std::string path = ::testing::TempDir() + "turned.tsl";
  write_program(assembly, path, {});
  EXPECT_TRUE(near(load_program(path)->weights[0].data, read_weight(turned).reals()));
  std::remove(path.c_str());
}

}  // namespace
}  // namespace tessel::testing
