#include <fmt/ranges.h>

#include <unordered_set>

#include "compiler/ir/text.h"
#include "compiler/ops/attention.h"
#include "compiler/passes/attention/attention.h"

namespace tessel {
namespace {

std::vector<std::string> features(const Attention& attention) {
  std::vector<std::string> found;
  auto note = [&](bool present, std::string text) {
    if (present) found.push_back(std::move(text));
  };
  const int64_t heads = attention.q.dim(1), kv_heads = attention.k.dim(1), high = attention.band_high.value_or(0);
  note(true, fmt::format("{} heads of {}", heads, attention.q.dim(3)));
  note(kv_heads != heads, fmt::format("{} key/value heads", kv_heads));
  note(true, fmt::format("{} queries by {} keys", attention.queries(), attention.keys()));
  note(true, fmt::format("scale {:.6g}", attention.scale));
  note(attention.softcap != 0, fmt::format("softcap {:.6g}", attention.softcap));
  note(attention.causal(), attention.position ? "causal from a run-time position"
                           : high == 0        ? "causal"
                                              : fmt::format("causal with offset {}", high));
  note(attention.band_low && attention.band_high,
       fmt::format("a window of {} keys", high - attention.band_low.value_or(0) + 1));
  if (attention.bias) {
    const bool by_key = attention.bias.dim(2) == 1;
    note(true, fmt::format("{} {}", by_key ? "a key mask" : "a mask", to_string(attention.bias.shape())));
  }
  note(!!attention.sink, "a sink");
  note(attention.zero_dead_rows, "zeros for fully masked rows");
  return found;
}

}  // namespace

void explain_attention(const Function& function, const std::vector<NearMiss>& refusals, Remarks& remarks) {
  std::unordered_set<std::string> kept, explained;
  const std::vector<Op*> ops = function.all_ops();
  for (const Op* op : ops)
    if (op->is(ops::softmax)) kept.insert(op->sources.begin(), op->sources.end());
  for (const Op* op : ops) {
    if (!op->is(ops::sdpa)) continue;
    const Attention attention = Attention::of(*op);
    explained.insert(attention.source);
    remarks.push_back(
        fmt::format("{} fused, as sdpa with {}{}", quote(attention.source), fmt::join(features(attention), ", "),
                    kept.contains(attention.source) ? "; its weights are also computed, for another reader" : ""));
  }
  for (const NearMiss& refusal : refusals)
    if (explained.insert(refusal.source).second)
      remarks.push_back(fmt::format("{} not fused, because {}", quote(refusal.source), refusal.reason));
}

}  // namespace tessel
