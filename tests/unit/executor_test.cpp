#include <gmock/gmock.h>

#include "backend/assemble.h"
#include "compiler/cpu/plan.h"
#include "compiler/ir/text.h"
#include "runtime/core/error.h"
#include "runtime/program/session.h"
#include "runtime/program/validate.h"

namespace tessel {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// The code has the inputs `%x`, `%part` and `%n`, and the state "s".
std::shared_ptr<const Program> program_of(std::string_view code, bool planned) {
  Module module = parse_module(fmt::format(R"(module {{stage = "layout", target = "cpu"}}
    state "s" : f32[3]
    func @main(%x "x": f32[3], %part "part": f32[1], %n "n": i64[]) {{
      {}
    }})",
                                           code));
  if (planned) cpu::plan_memory(module);
  return assemble_in_memory(module);
}

NamedTensors inputs(double part, int64_t n) {
  return {{"x", Tensor::from_reals(DType::F32, {3}, {{1, 2, 3}})},
          {"part", Tensor::from_reals(DType::F32, {1}, {&part, 1})},
          {"n", Tensor::from_ints(DType::I64, {}, {&n, 1})}};
}

/// Each test runs with and without a plan.
class Executing : public testing::TestWithParam<bool> {
 protected:
  static Session session(std::string_view code, SessionOptions options = {}) {
    return Session(program_of(code, GetParam()), std::move(options));
  }
};
INSTANTIATE_TEST_SUITE_P(Plan, Executing, testing::Bool());

constexpr std::string_view kUpdateState = R"(
  %old = load_state {name = "s", dtype = "f32", shape = [3]}
  %new = update_slice %old, %part, %n {axis = 0}
  store_state %new {name = "s"}
)";

TEST_P(Executing, UpdatesAStateInPlaceUnlessTheCallerHoldsIt) {
  Session calls = session(fmt::format("{}return %new", kUpdateState));
  const std::byte* const memory = calls.run(inputs(5, 0))[0].data();
  const Tensor held = calls.run(inputs(6, 1))[0];
  EXPECT_EQ(held.data(), memory);
  EXPECT_THAT(calls.run(inputs(7, 2))[0].reals(), ElementsAre(5, 6, 7));
  EXPECT_THAT(held.reals(), ElementsAre(5, 6, 0));
}

TEST_P(Executing, ReadsAStatesOldValueAfterReplacingIt) {
  Session calls = session(fmt::format("{}%change = sub %new, %old\nreturn %change", kUpdateState));
  calls.run(inputs(5, 1));
  EXPECT_THAT(calls.run(inputs(7, 1))[0].reals(), ElementsAre(0, 2, 0));
}

TEST_P(Executing, AnErrorResetsTheStates) {
  Session calls = session(fmt::format("{}return %new", kUpdateState));
  calls.run(inputs(5, 0));
  EXPECT_THROW(calls.run(inputs(6, 3)), Error);
  EXPECT_THAT(calls.run(inputs(7, 2))[0].reals(), ElementsAre(0, 0, 7));
}

TEST_P(Executing, ComputesAConstantOnceAndNeverUpdatesIt) {
  int count = 0;
  Session calls = session(R"(
    %index = iota {size = 3}
    %ramp = cast %index {dtype = "f32"}
    %view = reshape %ramp {shape = [3]}
    %y = update_slice %view, %part, %n {axis = 0}
    return %y)",
                          {.after_each = [&](const Instruction& op) { count += op.is(ops::cast); }});
  EXPECT_THAT(calls.run(inputs(7, 0))[0].reals(), ElementsAre(7, 1, 2));
  EXPECT_THAT(calls.run(inputs(8, 2))[0].reals(), ElementsAre(0, 1, 8));
  EXPECT_EQ(count, 1);
}

TEST_P(Executing, ALoopSwapsItsValuesAndLeavesOuterOnesAlone) {
  Session calls = session(R"(
    %outer = neg %x
    %first, %second = for %n, %x, %x do (%i: i64[], %a: f32[3], %b: f32[3]) {
      %marked = update_slice %outer, %part, %i {axis = 0}
      %sum = add %a, %marked
      return %b, %sum
    }
    return %first, %second)");
  EXPECT_THAT(calls.run(inputs(9, 0))[1].reals(), ElementsAre(1, 2, 3));
  const Tensors outputs = calls.run(inputs(9, 3));
  EXPECT_THAT(outputs[0].reals(), ElementsAre(0, 11, 0));
  EXPECT_THAT(outputs[1].reals(), ElementsAre(9, -2, 9));
}

constexpr std::string_view kChain = "%a = neg %x\n%b = add %a, %a\n%c = abs %b\n%y = neg %c\nreturn %y";

TEST_P(Executing, AnObserverMayKeepWhatItSees) {
  Tensors seen;
  session(kChain, {.observer = [&](const Instruction&, ValueId, const Tensor& x) { seen.push_back(x); }})
      .run(inputs(0, 0));
  EXPECT_THAT(seen.at(0).reals(), ElementsAre(-1, -2, -3));
}

TEST(Loading, RefusesImpossibleAddresses) {
  Program program = *program_of(kChain, true);
  validate(program);
  const auto refuses = [&](int64_t address, const std::string& reason) {
    Entry& entry = program.entries[0];
    entry.values[entry.code.instructions[1].results[0]].address = address;
    EXPECT_THAT([&] { validate(program); }, ThrowsMessage<Error>(HasSubstr(reason)));
  };
  refuses(-64, "impossible address");
  refuses(192, "reaches outside an arena of at most 192 bytes");
  refuses(68, "not a multiple of 64");
  refuses(0, "overlaps");
}

}  // namespace
}  // namespace tessel
