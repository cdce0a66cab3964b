// Any part of a lazy weight, and a weight streamed to a file, equal the weight computed whole.

#include "backend/weight_parts.h"

#include "backend/writer.h"
#include "runtime/program/loader.h"
#include "tests/unit/op_testing.h"

namespace tessel::testing {
namespace {

Weight lazily(std::string_view op, std::vector<Weight> operands, Attributes attrs = {}) {
  return deferred_weight({&op_def(op), std::move(attrs)}, std::move(operands), "");
}

Weight random_step(const Weight& x, Random& random) {
  Shape shape = x->type.shape;
  const int64_t axis = random.between(0, x->type.rank() - 1), size = shape[axis];
  switch (random.between(0, 7)) {
    case 0: {
      Ints perm = int_range(0, x->type.rank());
      std::swap(perm[axis], perm.back());
      return lazily("transpose", {x}, {{"perm", perm}});
    }
    case 1: std::swap(shape[axis], shape.front()); return lazily("reshape", {x}, {{"shape", shape}});
    case 2:
      return lazily("slice", {x}, {{"axis", axis}, {"start", size - 1}, {"size", ceil_div(size, 2)}, {"step", -2}});
    case 3: return lazily("concat", {x, lazily("neg", {x})}, {{"axis", axis}});
    case 4: return lazily("pad", {x}, {{"axis", axis}, {"before", 2}, {"after", 1}});
    case 5: shape[axis] = 1; return lazily("mul", {x, inline_weight(random.tensor(shape))});
    case 6: {
      const int64_t pick = random.between(-size, size - 1);
      return lazily("gather", {x, inline_weight(ints(I64, {2, 2}, {0, size - 1, pick, 0}))}, {{"axis", axis}});
    }
    default: return lazily("cast", {x}, {{"dtype", BFP4}});
  }
}

TEST(WeightParts, EqualThatPartOfTheWhole) {
  Random random;
  for (int round = 0; round < 500; ++round) {
    Weight weight = inline_weight(random.tensor({random.between(1, 4), 6, random.between(1, 20)}));
    for (int step = 0; step < 4; ++step) weight = lazily("cast", {random_step(weight, random)}, {{"dtype", F32}});
    Box box;
    Tensor expected = read_weight(weight);
    for (int64_t axis = 0; axis < expected.rank(); ++axis) {
      const int64_t start = box.start.emplace_back(random.between(0, expected.dim(axis) - 1));
      const int64_t size = box.size.emplace_back(random.between(1, expected.dim(axis) - start));
      expected = run("slice", {expected}, {{"axis", axis}, {"start", start}, {"size", size}});
    }
    ASSERT_TRUE(near(read_part(weight, box), expected.reals())) << "round " << round;
  }
}

TEST(WeightParts, StreamALargeTransposedWeight) {
  const Weight turned = lazily("transpose", {inline_weight(counting({9001, 100}))}, {{"perm", Ints{1, 0}}});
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
