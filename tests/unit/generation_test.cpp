#include "runtime/program/generation.h"

#include <gmock/gmock.h>

#include <thread>

#include "backend/assemble.h"
#include "compiler/ir/text.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

using testing::ElementsAre;

/// A program whose first logit is the sum of the tokens so far, and whose second is their count.
std::shared_ptr<const Program> summing_program() {
  const auto entry = [](std::string_view head, std::string_view newest) {
    return fmt::format(R"(
      func @{} -> ("logits") {{
        %cache = load_state {{name = "tokens", dtype = "i64", shape = [1,6]}}
        %all = update_slice %cache, %tokens, %position {{axis = 1}}
        store_state %all {{name = "tokens"}}
        %newest = {}
        %index = iota {{size = 6}}
        %seen = less_equal %index, %newest
        %weights = cast %seen {{dtype = "i64"}}
        %row = reshape %weights {{shape = [1,6]}}
        %kept = mul %all, %row
        %sum = reduce_sum %kept {{axes = [1]}}
        %count = reduce_sum %row {{axes = [1]}}
        %both = concat %sum, %count {{axis = 1}}
        %logits = cast %both {{dtype = "f32"}}
        return %logits
      }})",
                       head, newest);
  };
  return assemble_in_memory(parse_module(
      "module {target = \"cpu\", kv_cache = 6}\nstate \"tokens\" : i64[1,6]" +
      entry(R"(prefill(%tokens "tokens": i64[1,4], %position "position": i64[], %last "last": i64[1]))",
            "add %position, %last") +
      entry(R"(decode(%tokens "tokens": i64[1,1], %position "position": i64[1]))", "reshape %position {shape = []}")));
}

TEST(Generation, ContinuesAcrossCallsUntilReset) {
  Generation text(summing_program());
  EXPECT_THAT(text.feed({{1, 0, 1}}).reals(), ElementsAre(2, 3));
  EXPECT_THAT(text.feed({{1, 1}}).reals(), ElementsAre(4, 5));
  text.reset();
  EXPECT_THAT(text.feed({{1}}).reals(), ElementsAre(1, 1));
}

TEST(Generation, AFullCacheChangesNothing) {
  Generation text(summing_program());
  text.feed({{1, 1, 1, 1, 1}});
  EXPECT_THROW(text.feed({{1, 1}}), Error);
  EXPECT_THAT(text.feed({{0}}).reals(), ElementsAre(5, 6));
}

TEST(Generation, SeveralRunAtOnce) {
  const auto program = summing_program();
  std::vector<std::jthread> threads;
  for (const int64_t token : {0, 1, 0, 1})
    threads.emplace_back([=] {
      Generation text(program);
      for (int round = 0; round < 100; ++round, text.reset())
        for (int64_t length = 2; length <= 6; length += 2)
          EXPECT_THAT(text.feed({{token, token}}).reals(), ElementsAre(token * length, length));
    });
}

}  // namespace
}  // namespace tessel
