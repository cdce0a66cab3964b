#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cmath>

#include "backend/assemble.h"
#include "compiler/ir/text.h"
#include "runtime/program/session.h"

namespace tessel {
namespace {

/// The first element of `softmax(f([1, 1]))`, in a program that no checker has seen.
double softmax_after(OpType function) {
  const Module module = parse_module(fmt::format(R"(module {{stage = "plan"}}
    func @main(%in "x": f32[1,2]) -> ("y") {{
      %x = to_device %in {{dtype = "bf16"}} : bf16[1,2]<tile, dram>
      %f = {} %x : bf16[1,2]<tile, dram>
      %s = softmax %f {{axis = 1}} : bf16[1,2]<tile, dram>
      %y = to_host %s {{dtype = "f32"}}
      return %y
    }})",
                                                 function));
  const Tensor ones = Tensor::from_reals(DType::F32, {1, 2}, std::array{1.0, 1.0});
  return Session(assemble_in_memory(module)).run({{"x", ones}})[0].reals()[0];
}

TEST(Padding, TheImitationTakesUnknownPaddingForNaN) {
  EXPECT_EQ(softmax_after(ops::tanh), 0.5);
  EXPECT_TRUE(std::isnan(softmax_after(ops::reciprocal)));
}

}  // namespace
}  // namespace tessel
