// Reads the ops between the two products in order, and keeps what they have done so far in the form
//     softmax(where(keep, softcap(scale * q.k), 0) + bias, sink) . v
// which any order of scales, masks and biases stays within.

#include <algorithm>
#include <cmath>

#include "compiler/ir/constants.h"
#include "compiler/ops/attention.h"
#include "compiler/ops/build.h"
#include "compiler/ops/dtypes.h"
#include "compiler/passes/attention/attention.h"
#include "compiler/passes/attention/axes.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

/// Near the largest f16.
constexpr double kHalfRange = 6e4;

/// What a truth value says of `scores`.
enum class Masked : uint8_t { Unknown, Each, EachNot, All, NotAll };

Masked negated(Masked masked) {
  using enum Masked;
  return std::array{Unknown, EachNot, Each, NotAll, All}[static_cast<size_t>(masked)];
}

Masked what_is_masked(Value truth, const Op& softmax, int depth = 0) {
  using enum Masked;
  const Op* op = truth.op();
  if (!op || op->operands().empty() || depth > 12) return Unknown;
  const Value scores = softmax.operand(0), x = op->operand(0);
  auto along_keys = [&](const Op& reduction) { return reduction.attrs[attr::axes] == Ints{softmax.attrs[attr::axis]}; };
  const std::optional<double> number = op->operand(1) ? scalar_value(op->operand(1)) : std::nullopt;
  if (op->is(ops::equal) && number == -INFINITY) {
    const Op* largest = x.defined_by(ops::reduce_max);
    return x == scores ? Each : largest && largest->operand(0) == scores && along_keys(*largest) ? All : Unknown;
  }
  const Masked inner = what_is_masked(x, softmax, depth + 1);
  if (op->is(ops::cast) || ((op->is(ops::greater, ops::not_equal)) && number == 0)) return inner;
  if (op->is(ops::not_) || (op->is(ops::equal) && number == 0)) return negated(inner);
  if (op->is(ops::reduce_min) && inner == Each && along_keys(*op)) return All;
  if ((op->is(ops::reduce_max, ops::reduce_sum)) && inner == EachNot && along_keys(*op)) return NotAll;
  return Unknown;
}

/// Whether every element is 0 or 1.
bool is_binary(Value value) {
  value = View::trace(value).source;
  if (const Op* converted = value.defined_by(ops::cast)) return converted->operand(0).dtype() == DType::Bool;
  return value.weight() &&
         std::ranges::all_of(read_weight(value.weight()).reals(), [](double x) { return x == 0 || x == 1; });
}

class Recognizer {
 public:
  explicit Recognizer(const Path& path)
      : path_(path), axes_(path), sdpa_{.q = axes_.queries(), .k = axes_.keys(), .v = axes_.values()} {}

  Value build() {
    const Op& second = *path_.back().op;
    const DType dtype = second.result().dtype();
    if (dtype == DType::F64) refuse(second, "is in f64, and sdpa computes in f32");
    for (at_ = 0; at_ + 1 < path_.size(); ++at_) {
      const Op& op = *path_[at_].op;
      if (is_movement(&op)) continue;
      if (op.is(ops::cast))
        read_cast(op, dtype);
      else if (op.is(ops::softmax))
        read_softmax(op);
      else if (op.is(ops::concat, ops::slice))
        read_sink(op);
      else if (softmax_)
        read_weights(op);
      else
        read_scores(op);
    }
    if (!(sdpa_.scale > 0)) sdpa_.q = sdpa_.q * (sdpa_.scale == 0 ? 0 : -1);  // kernels take the maximum before scaling
    sdpa_.scale = sdpa_.scale == 0 ? 1 : std::abs(sdpa_.scale);
    Value result = cast(sdpa_.build(), dtype);
    for (const auto& step : after_) result = step(result);
    return axes_.restore(result);
  }

 private:
  size_t scores_operand() const { return path_[at_].operand; }
  Value beside(Value operand) const { return axes_.beside(at_, operand); }
  Value real_beside(Value operand) const { return cast(beside(operand), DType::F32); }
  Value bias() const { return sdpa_.bias ? sdpa_.bias : Builder::of(sdpa_.q).scalar(DType::F32, 0); }

  /// The other operand of a binary op, or the other branch of a `where`.
  Value other(const Op& op) const {
    const Value operand = op.operand((op.is(ops::where) ? 3 : 1) - scores_operand());
    if (!operand || op.attrs.has(attr::dtype)) refuse(op, "is not a step of attention");
    return operand;
  }
  /// Where a `where` passes the scores on.
  Value kept_by(const Op& op) const {
    const Value condition = cast(beside(op.operand(0)), DType::Bool);
    return scores_operand() == 1 ? condition : emit(ops::not_, {condition});
  }
  void keep_only(Value kept) { sdpa_.keep = sdpa_.keep ? emit(ops::and_, {sdpa_.keep, kept}) : kept; }

  void read_cast(const Op& op, DType working) {
    const DType from = op.operand(0).dtype(), to = op.result().dtype();
    if (!is_float(from) || !is_float(to)) refuse(op, "converts to or from integers");
    if (!holds_exactly(to, working) && !holds_exactly(to, from))
      refuse(op, fmt::format("rounds to {}, which is narrower than the values", to));
    // Where the model's fill overflows, ours must too.
    if (sdpa_.bias && !softmax_ && !holds_exactly(to, from)) sdpa_.bias = cast(cast(sdpa_.bias, to), DType::F32);
  }

  void read_scores(const Op& op) {
    if (op.is(ops::neg)) return scale_by(op, -1);
    if (op.is(ops::tanh)) {
      if (sdpa_.softcap != 0 || sdpa_.bias || sdpa_.keep) refuse(op, "caps the scores after a mask or a bias");
      sdpa_.softcap = 1;
      return;
    }
    const Value operand = other(op);
    const double number = scalar_value(operand).value_or(NAN);
    // Only a masked score reaches a floor or a ceiling this far out.
    const double reach = op.result().dtype() == DType::F16 ? kHalfRange : kAbsorbing;
    if (op.is(ops::add, ops::sub)) {
      if (op.is(ops::sub) && scores_operand() == 1) scale_by(op, -1);
      const Value term = op.is(ops::sub) && scores_operand() == 0 ? -real_beside(operand) : real_beside(operand);
      sdpa_.bias = sdpa_.bias ? sdpa_.bias + term : term;
    } else if (op.is(ops::mul) || (op.is(ops::div) && scores_operand() == 0)) {
      if (std::isnan(number)) return scale_by(op, operand);
      scale_by(op, op.is(ops::mul) ? number : 1 / number);
    } else if (op.is(ops::where)) {
      const Value kept = kept_by(op);
      if (!(number <= -kAbsorbing)) keep_only(kept);
      sdpa_.bias = where(kept, bias(), real_beside(operand));
    } else if (op.is(ops::maximum) && number <= -reach) {
      if (!sdpa_.bias) return;
      if (number > -kAbsorbing) keep_only(emit(ops::greater, {sdpa_.bias, real_beside(operand)}));
      sdpa_.bias = maximum(sdpa_.bias, real_beside(operand));
    } else if (!(op.is(ops::minimum) && number >= reach)) {
      refuse(op, "is neither a scale, a cap, a bias nor a mask");
    }
  }

  void scale_by(const Op& op, double factor) {
    // A tiny factor would bring an absorbing fill back within reach of the scores.
    if (!std::isfinite(factor) || (std::abs(factor) < 1e-12 && (sdpa_.bias || sdpa_.softcap != 0)))
      refuse(op, "scales by zero or infinity");
    sdpa_.scale *= factor;
    sdpa_.softcap *= std::abs(factor);
    if (sdpa_.bias) sdpa_.bias = sdpa_.bias * factor;
  }

  void scale_by(const Op& op, Value operand) {
    const Value factor = beside(operand);
    auto scaled = [&](Value x, Value by) { return emit(op.def, {x, cast(by, x.dtype())}); };
    if (op.is(ops::mul) && is_binary(operand) && factor.dim(3) > 1)
      keep_only(cast(factor, DType::Bool));
    else if (sdpa_.softcap != 0)
      refuse(op, "scales the capped scores by a tensor");
    else if (factor.dim(3) == 1)
      sdpa_.q = scaled(sdpa_.q, factor);
    else if (factor.dim(2) == 1)
      sdpa_.k = scaled(sdpa_.k, swap_axes(factor, 2, 3));
    else
      refuse(op, "scales each score by a factor of its own");
    if (sdpa_.bias) sdpa_.bias = scaled(sdpa_.bias, factor);
  }

  void read_softmax(const Op& op) {
    softmax_ = &op;
    sdpa_.source = op.sources.empty() ? "" : op.sources.back();
    if (sink_ && sink_->op->attrs[attr::axis] != op.attrs[attr::axis])
      refuse(*sink_->op, "joins scores along another axis than the keys");
  }

  void read_sink(const Op& op) {
    const int64_t axis = op.attrs[attr::axis];
    if (op.is(ops::concat)) {
      if (softmax_ || sink_ || op.operands().size() != 2 || other(op).dim(axis) != 1)
        refuse(op, "joins more than one sink logit to the scores");
      sink_ = path_[at_];
      sdpa_.sink = real_beside(other(op));
      if (sdpa_.sink.dim(3) != 1) refuse(op, "joins scores along another axis than the keys");
    } else if (!softmax_ || op.attrs != Attributes{{attr::axis, sink_->op->attrs[attr::axis]},
                                                   {attr::start, sink_->operand},
                                                   {attr::size, sink_->input().dim(axis)}}) {
      refuse(op, "does not remove exactly the sink's column");
    }
  }

  void read_weights(const Op& op) {
    if (op.is(ops::where) && scalar_value(other(op)) == 0) {
      const Op* test = op.operand(0).defined_by(ops::isnan);
      const bool drops_nan = test && test->operand(0) == path_[at_].input() && scores_operand() == 2;
      const Masked tested =
          softmax_->result() == path_[at_].input() ? what_is_masked(op.operand(0), *softmax_) : Masked::Unknown;
      if (!weights_changed_ && (drops_nan || tested == (scores_operand() == 2 ? Masked::All : Masked::NotAll))) {
        sdpa_.zero_dead_rows = true;
        return;
      }
      const Value kept = kept_by(op);
      if (kept.dim(3) != 1) refuse(op, "masks the weights after the softmax");
      after_.emplace_back([kept](Value result) { return where(kept, result, scalar_like(result, 0)); });
    } else if (op.is(ops::mul) || (op.is(ops::div) && scores_operand() == 0)) {
      const Value factor = cast(beside(other(op)), sdpa_.v.dtype());
      if (factor.dim(3) == 1)
        after_.emplace_back([factor, name = op.def](Value result) { return emit(name, {result, factor}); });
      else if (factor.dim(2) == 1)
        sdpa_.v = emit(op.def, {sdpa_.v, swap_axes(factor, 2, 3)});
      else
        refuse(op, "scales each weight by a factor of its own");
    } else {
      refuse(op, "changes the weights after the softmax");
    }
    weights_changed_ = true;
  }

  const Path& path_;
  const AttentionAxes axes_;
  Attention sdpa_;
  size_t at_ = 0;
  const Op* softmax_ = nullptr;  // once it has been read
  std::optional<Link> sink_;
  bool weights_changed_ = false;
  std::vector<std::function<Value(Value)>> after_;  // what has moved from the weights to the result
};

bool has_weight_operand(const Op& product) { return product.operand(0).weight() || product.operand(1).weight(); }

/// Tries each product that the scores may come from. Gives the reason of the likeliest if none will do.
std::optional<std::string> fuse_block(const Path& from_softmax, std::vector<Path> to_softmax) {
  Op& second = *from_softmax.back().op;
  // A bias may be a product too: with a table, or of a column and a row.
  std::ranges::stable_partition(to_softmax, [](const Path& path) {
    const Op& product = *path.front().input().op();
    return !has_weight_operand(product) && product.operand(0).dim(-1) > 1;
  });
  std::optional<std::string> reason;
  for (Path& path : to_softmax) {
    const Op& first = *path.front().input().op();
    path.append_range(from_softmax);
    Builder builder(second);
    builder.sources = first.sources;
    for (const Link& link : path)
      if (link.op->is(ops::softmax) || link.op == &second) builder.sources.append_range(link.op->sources);
    try {
      if (has_weight_operand(first) && has_weight_operand(second))
        refuse(second, "is a linear layer, and so is the product before it");
      second.result().replace_uses_with(Recognizer(path).build());
      return std::nullopt;
    } catch (const NotAttention& refusal) {
      if (!reason) reason = refusal.reason;
    }
  }
  return reason;
}

}  // namespace

std::vector<NearMiss> recognize_attention(Function& function) {
  std::vector<NearMiss> refusals;
  for (Op* product : function.all_ops()) {
    if (!product->is(ops::matmul)) continue;
    for (const size_t side : {0, 1}) {
      for (const Path& from_softmax : paths_from(ops::softmax, {product, side})) {
        Op& softmax = *from_softmax.front().input().op();
        if (product->result().users().empty()) break;
        if (std::optional<std::string> reason = fuse_block(from_softmax, paths_from(ops::matmul, {&softmax, 0})))
          refusals.push_back({softmax.sources.empty() ? "" : softmax.sources.back(), std::move(*reason)});
      }
    }
  }
  return refusals;
}

}  // namespace tessel
