#include "compiler/generation/generation.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "compiler/generation/cache.h"
#include "compiler/generation/positions.h"
#include "compiler/generation/tokenwise.h"
#include "compiler/ir/rewriter.h"
#include "compiler/passes/fuse.h"
#include "compiler/passes/simplify.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

void simplify_and_fuse(Module& module, int64_t capacity) {
  Remarks unused;
  module.options.kv_cache = capacity;
  simplify(module, unused);
  fuse(module, unused);
}

/// The most tokens, up to `wanted`, that the model's own tables have positions for.
int64_t usable_capacity(const DecoderImport& import, int64_t wanted) {
  const auto takes = [&](int64_t length) {
    try {
      check_table_lookups(import(0, length).entries.front());
      return true;
    } catch (const Error&) {
      if (length == kSmallestCache) throw;
      return false;
    }
  };
  if (takes(wanted)) return wanted;
  int64_t good = kSmallestCache;
  takes(good);
  for (int64_t bad = wanted; bad - good > 1;) {
    const int64_t middle = (good + bad) / 2;
    (takes(middle) ? good : bad) = middle;
  }
  return good;
}

/// The first op of `a` that differs from its counterpart in `b`, or null.
const Op* first_difference(const Function& a, const Function& b) {
  const auto computing = [](const Function& function) {
    std::vector<Op*> ops = function.body().ops();
    std::erase_if(ops, [](const Op* op) { return op->weight != nullptr; });
    ops.push_back(&function.body().terminator());
    return ops;
  };
  std::unordered_map<Value, Value> twin{{Value(), Value()}};
  const auto pair_up = [&](const Values& ours, const Values& theirs) {
    for (size_t i = 0; i < ours.size(); ++i) twin[ours[i]] = theirs[i];
  };
  const auto same_value = [&](Value x, Value y) {
    return x.weight() ? same_weight(x.weight(), y.weight()) : twin.at(x) == y;
  };
  pair_up(a.body().arguments(), b.body().arguments());
  const std::vector<Op*> ours = computing(a), theirs = computing(b);
  for (size_t i = 0; i < ours.size(); ++i) {
    const Op &x = *ours[i], &y = *theirs[i];
    if (x.def != y.def || x.attrs != y.attrs || !std::ranges::equal(x.operands(), y.operands(), same_value)) return &x;
    pair_up(x.results(), y.results());
  }
  return nullptr;
}

/// Builds the entry from the step that fills the cache, and proves that earlier steps give the same entry.
void add_entry(Module& module, const char* name, int64_t tokens, const DecoderImport& import, Positions& positions) {
  const int64_t last = module.options.kv_cache - tokens;
  CacheRewriter rewriter(module.options.kv_cache);
  Function& entry = module.entries.emplace_back(name);
  for (const int64_t past : std::set<int64_t, std::greater<>>{last, last / 3 + 1, std::min<int64_t>(last, 2)}) {
    Module step = import(past, tokens);
    positions.look_up_at_run_time(step.entries.front(), past, tokens);
    simplify_and_fuse(step, module.options.kv_cache);
    Function other(name);
    rewriter.rewrite(step.entries.front(), past, past == last ? entry : other);
    if (past == last) continue;
    if (const Op* op = first_difference(entry, other))
      fail("{} changes with the length of the past in a way that is not a position", describe(*op));
  }
  module.states = rewriter.states();
}

/// Runs the proof on a chunk whose length no other size is a multiple of, so that it marks the token axis.
void check_chunks(const DecoderImport& import, const Function& decode) {
  const int64_t tokens = unused_prime(decode), past = 2;
  Module step = import(past, tokens);
  Function& function = step.entries.front();
  function.add_input("position", {DType::I64, {}});
  simplify_and_fuse(step, past + tokens);
  Function probe("probe");
  CacheRewriter(past + tokens).rewrite(function, past, probe);
  check_tokenwise(probe, tokens);
}

}  // namespace

Module build_generator(const DecoderImport& import, int64_t capacity, int64_t chunk) {
  Module module;
  module.options.kv_cache = capacity = usable_capacity(import, capacity);
  with_context([] { return "--kv-cache cannot be used"; },
               [&] {
                 Positions positions(import, capacity);
                 add_entry(module, "prefill", std::clamp<int64_t>(chunk, 2, capacity / 2), import, positions);
                 add_entry(module, "decode", 1, import, positions);
                 check_chunks(import, module.entries.back());
               });
  return module;
}

}  // namespace tessel
