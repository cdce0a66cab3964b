#include "compiler/generation/cache.h"

#include <algorithm>
#include <unordered_map>

#include "compiler/generation/tokenwise.h"
#include "compiler/ir/constants.h"
#include "compiler/ir/rewriter.h"
#include "compiler/ir/text.h"
#include "compiler/ops/build.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

constexpr int64_t kTokenAxis = 2;

/// Keys or values that are an input's first `past` tokens and then the new ones.
struct Appended {
  Value past, fresh;
};

std::optional<Appended> find_appended(Value all, int64_t past) {
  const Op* op = all.op();
  if (!op || op->attrs.get(attr::axis, 0) != kTokenAxis) return std::nullopt;
  Value before = op->operand(0);
  if (op->is(ops::update_slice)) {
    if (scalar_value(op->operand(2)) != past) return std::nullopt;
  } else if (op->is(ops::concat) && op->operands().size() == 2 && before.dim(kTokenAxis) == past) {
    const Op* cut = before.defined_by(ops::slice);
    if (cut && cut->attrs[attr::axis] == kTokenAxis && cut->attrs[attr::start] == 0 && cut->attrs[attr::step] == 1)
      before = cut->operand(0);
  } else {
    return std::nullopt;
  }
  return before.op() ? std::nullopt : std::optional(Appended{before, op->operand(1)});
}

/// Whether the model hands `all` to its caller, as it is or at the start of a longer buffer.
bool is_returned(Value all) {
  return std::ranges::any_of(all.users(), [](const Op* user) {
    return user->is(ops::return_) || (user->is(ops::pad) && user->attrs[attr::axis] == kTokenAxis &&
                                      user->attrs[attr::before] == 0 && is_returned(user->result()));
  });
}

}  // namespace

Value token_input(const Function& step) {
  return *std::ranges::find_if(step.body().arguments(), [](Value input) { return is_integer(input.dtype()); });
}

/// The copying of one step.
class CacheRewriter::Copy {
 public:
  Copy(CacheRewriter& shared, const Function& step, int64_t past, Function& entry)
      : shared_(shared), step_(step), past_(past), builder_(entry.body()) {
    const Value tokens = token_input(step), position = step.body().arguments().back();
    tokens_ = tokens.dim(1);
    copies_[tokens] = entry.add_input("tokens", tokens.type());
    copies_[position] = position_ = entry.add_input("position", position.type());
    const Value last = tokens_ > 1 ? entry.add_input("last", {DType::I64, {tokens.dim(0)}}) : Value();
    for (const Op* op : step.body().ops()) copy(*op);

    const Value logits = step.body().results().front();
    require(
        logits.rank() == 3 && logits.dim(0) == tokens.dim(0) && logits.dim(1) == tokens_ && is_float(logits.dtype()),
        "its first output, {}, is {} and so does not hold the logits of each of the {} new tokens",
        quote(step.output_names.front()), logits.type(), tokens_);
    const Value all = copied(logits);
    entry.add_output("logits", reshape(last ? select_tokens(all, last) : all, {logits.dim(0), logits.dim(2)}));
  }

 private:
  void copy(const Op& op) {
    builder_.sources = op.sources;
    if (op.is(ops::sdpa)) {
      copies_[op.result()] = over_cache(Attention::of(op));
      return;
    }
    require(!op.body, "{} is a loop", describe(op));
    Values operands;
    for (Value operand : op.operands()) {
      if (!copies_.contains(operand)) return;  // it reads a past, which matters only if the logits need it
      operands.push_back(copies_[operand]);
    }
    const Values results = op.weight ? Values{builder_.constant(op.weight)} : builder_.create(op, operands).results();
    for (size_t i = 0; i < results.size(); ++i) copies_[op.result(i)] = results[i];
  }

  Value copied(Value value) {
    if (copies_.contains(value)) return copies_[value];
    const Op* reader = nullptr;
    for (; value.op(); value = *std::ranges::find_if(reader->operands(), [&](Value x) { return !copies_.contains(x); }))
      reader = value.op();
    fail(
        "{} reaches the logits through {}, and not as the keys or values of an attention block; --remarks on a plain "
        "compile says which blocks are fused",
        quote(input_name(value)), reader ? describe(*reader) : "no op");
  }

  const std::string& input_name(Value input) const {
    const Values& inputs = step_.body().arguments();
    return step_.input_names[std::ranges::find(inputs, input) - inputs.begin()];
  }

  Value cached(Value all, std::string_view what, const Attention& block) {
    if (caches_.contains(all)) return caches_[all];
    const std::optional<Appended> parts = find_appended(all, past_);
    if (!parts || parts->fresh.dim(kTokenAxis) != tokens_)
      fail("the {} of {} are not a past input with the new tokens appended", what, quote(block.source));
    const std::string& name = input_name(parts->past);
    require(is_returned(all), "no output is {} with the new tokens appended", quote(name));
    require(!caches_.contains(parts->past), "two different tensors are appended to {}", quote(name));
    TensorType type = all.type();
    type.shape[kTokenAxis] = shared_.capacity_;
    if (!std::ranges::contains(shared_.states_, name, &State::name)) shared_.states_.push_back({name, type});
    const Value before =
        builder_.op(ops::load_state, {}, {{attr::name, name}, {attr::dtype, type.dtype}, {attr::shape, type.shape}});
    const Value after = emit(ops::update_slice, {before, copied(parts->fresh), position_}, {{attr::axis, kTokenAxis}});
    builder_.create({ops::store_state, {{attr::name, name}}}, {after});
    return caches_[all] = caches_[parts->past] = after;
  }

  /// Counts the band from the position.
  void shift_band(Attention& block) {
    const std::optional<double> baked = block.position ? scalar_value(block.position) : 0;
    const int64_t shift = static_cast<int64_t>(baked.value_or(0)) - past_;
    const int64_t high = std::min(block.band_high.value_or(kMaxElements) + shift, block.keys() - 1 - past_);
    require(baked && high == 0, "{} is not causal", quote(block.source));
    require(!block.outside && !block.keep,
            "the mask of {} is too mild to be sure of hiding a key; export the model with -inf as its fill",
            quote(block.source));
    block.band_high = 0;
    block.position = position_;

    // A window shows only once the past is longer than it.
    const auto hides_a_key = [&](std::optional<int64_t> low) { return low && past_ + tokens_ - 1 + *low > 0; };
    std::optional<int64_t> low = block.band_low ? std::optional(*block.band_low + shift) : std::nullopt;
    if (!hides_a_key(low)) low.reset();
    if (shared_.blocks_.size() == block_) shared_.blocks_.push_back({.band_low = low});
    block.band_low = shared_.blocks_[block_].band_low;
    require(low == (hides_a_key(block.band_low) ? block.band_low : std::nullopt),
            "the window of {} changes with the length of the past", quote(block.source));
  }

  /// A bias that is left, as ALiBi's is, must give each key the same value at every step.
  Value key_bias(const Attention& block) {
    if (!block.bias) return {};
    const Value bias = copied(block.bias);
    const int64_t keys = past_ + tokens_, rows = bias.dim(2);
    const auto refuse = [&] { fail("the bias of {} is not one fixed value for each key", quote(block.source)); };
    if (!constants_.find(bias)) refuse();
    // A bias that varies by query has been folded with the mask, and counts only within the band.
    const Value seen =
        emit(ops::less_equal, {iota(bias, bias.dim(3)), reshape(iota(bias, rows) + (keys - rows), {rows, 1})});
    const auto equals = [&](Value other) {
      const Value differs = emit(ops::and_, {seen, emit(ops::not_equal, {bias, other})});
      return std::ranges::max(read_weight(constants_.find(differs)).ints()) == 0;
    };
    if (equals(scalar_like(bias, 0))) return {};
    Weight& full = shared_.blocks_[block_].key_bias;
    if (keys == shared_.capacity_) full = constants_.find(slice(bias, 2, rows - 1, 1));
    if (!full || bias.dim(3) != keys || !equals(slice(builder_.constant(full), 3, 0, keys))) refuse();
    return builder_.constant(full);
  }

  Value over_cache(Attention block) {
    const Value k = cached(block.k, "keys", block), v = cached(block.v, "values", block);
    shift_band(block);

    block.bias = key_bias(block);
    block.q = copied(block.q);
    block.k = k;
    block.v = v;
    block.sink = copied(block.sink);
    block.zero_dead_rows = false;  // each query sees itself
    ++block_;
    return block.build();
  }

  CacheRewriter& shared_;
  const Function& step_;
  int64_t past_;
  int64_t tokens_ = 0;
  size_t block_ = 0;
  Builder builder_;
  Value position_;
  ConstantFinder constants_;  // of the entry
  std::unordered_map<Value, Value> copies_{{Value(), Value()}};
  std::unordered_map<Value, Value> caches_;
};

void CacheRewriter::rewrite(const Function& step, int64_t past, Function& entry) {
  {
    const Copy copy(*this, step, past, entry);
  }
  tessel::rewrite(entry, {});
  require(!states_.empty(), "no attention block reads a past");
}

}  // namespace tessel
