#include "compiler/tenstorrent/lower/exactness.h"

#include <ranges>

#include "compiler/passes/view.h"
#include "compiler/tenstorrent/lower/device_forms.h"
#include "compiler/tenstorrent/lower/origins.h"
#include "runtime/core/error.h"

namespace tessel {
namespace {

/// bf16 is off by up to 1/256, so with this gain an error reaches 6% of a pixel, of a step or of a radian.
constexpr double kMostGain = 16;
constexpr int64_t kFewColumns = 16;
/// Trained weights hardly ever have a sum that is this small beside their length.
constexpr double kNoSum = 1e-5;
/// bf16 holds every whole number up to this one.
constexpr double kLargestWhole = 256;
constexpr int64_t kLargeTable = 1 << 16;

/// How far back from a use the rounding to bf16 must be avoided.
enum class Reach : uint8_t {
  Nowhere,
  RawValues,   // in values that no layer has rounded yet, or that have a detailed part
  AfterLayer,  // from the last layer's result on
  IntoLayer,   // and in that layer's activation, or in a softmax
  Layers,      // in the layers too, if they are shallow or their errors are magnified much
};

struct Need {
  Reach reach = Reach::Nowhere;
  const Op* cause = nullptr;
  double gain = 0;  // by which an error in the value has grown when it gets to the cause
};

struct Uses {
  Need need;
  bool shown = false;            // it reaches an output with no layer in between
  bool counted = false;          // and is not scaled down on the way, so that a step of 1 shows
  bool relative = false;         // its small values matter as much as its large ones, as in a divisor
  const Op* centring = nullptr;  // an op that takes an offset off it
  bool by_host = false;          // the host reads it before the device starts
};

void raise(Need& need, const Need& other) {
  if (std::pair(other.reach, other.gain) > std::pair(need.reach, need.gain)) need = other;
}

bool makes_whole(const Op& op) {
  if (op.is(ops::cast)) return is_float(op.operand(0).dtype()) && is_integer(op.result().dtype());
  return op.is(ops::floor, ops::ceil, ops::round);
}

bool is_index(const Op& op, size_t operand) {
  if (op.is(ops::embedding, ops::checked_index)) return operand == 0;
  if (op.is(ops::update_slice)) return operand == 2;
  return operand == 1 && op.has(OpDef::kIndexed);
}

bool compares(const Op& op) {
  return op.is(ops::argmax, ops::argmin, ops::topk) ||
         (op.has(OpDef::kElementwise) && op.result().dtype() == DType::Bool);
}

bool magnifies_small_values(const Op& op, size_t operand) {
  return op.is(ops::log, ops::sqrt, ops::rsqrt, ops::reciprocal) || (op.is(ops::div) && operand == 1);
}

bool has_weights(const Op& op) {
  return op.is(ops::linear, ops::conv, ops::conv_transpose, ops::conv2d) && op.operand(1).weight();
}

/// Whether an export has the op on the host.
bool has_host_form(const Op& op) {
  return !is_layer(op) || is_pool(op) || (multiplies(op) && !op.is(ops::sdpa, ops::sdpa_decode));
}

/// A few columns may each be a quantity of its own. Among many, a stray one is chance.
bool is_many(int64_t count, int64_t columns) { return count > (columns <= kFewColumns ? 0 : columns / 4); }

bool is_whole(Value constant) {
  return std::ranges::all_of(read_weight(constant.weight()).reals(), [](double x) { return x == std::trunc(x); });
}

/// The typical size of a layer's result, without its bias, for inputs of size 1.
double gain_of_layer(const Op& op) {
  if (!has_weights(op)) return 1;
  double squares = 0;
  for (const double weight : read_weight(op.operand(1).weight()).reals()) squares += weight * weight;
  return std::sqrt(squares / op.result().dim(channel_axis(op)));
}

/// What each column of a layer makes of an offset of 1, and the length of that column's weights.
struct ColumnSums {
  std::vector<double> sums, lengths;

  explicit ColumnSums(const Op& layer) {
    if (!has_weights(layer) || layer.is(ops::conv_transpose)) return;
    const std::vector<double> weights = read_weight(layer.operand(1).weight()).reals();
    const int64_t columns = layer.operand(1).dim(layer.is(ops::linear) ? -1 : 0), count = std::ssize(weights);
    sums = lengths = std::vector<double>(columns);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t column = layer.is(ops::linear) ? i % columns : i / (count / columns);
      sums[column] += weights[i];
      lengths[column] += weights[i] * weights[i];
    }
    for (double& length : lengths) length = std::sqrt(length);
  }

  bool cancel() const {
    const auto cancels = [&](int64_t i) { return std::abs(sums[i]) < kNoSum * lengths[i]; };
    return is_many(std::ranges::count_if(int_range(0, std::ssize(sums)), cancels), std::ssize(sums));
  }
};

/// Whether the weights of a layer add up to nothing, so that its input may have any offset. A network's first filters
/// may have been standardised, but their padding would show an offset.
bool takes_differences(const Op& layer) {
  const bool is_stem = pads_with_zeros(layer) && layer.result().dim(channel_axis(layer)) > kFewColumns;
  return !is_stem && ColumnSums(layer).cancel();
}

/// Whether an offset cancels in the sum of two layers' results.
bool are_opposite(const Op& a, const Op& b) {
  ColumnSums both(a);
  const ColumnSums other(b);
  if (both.sums.size() != other.sums.size()) return false;
  std::ranges::transform(both.sums, other.sums, both.sums.begin(), std::plus());
  return both.cancel();
}

/// Each channel has an offset of its own, which a mean over them all does not take off.
bool is_mean_of_channels(Value x, const Op& layer) {
  const Op* mean = View::trace(x).source.defined_by(ops::reduce_mean);
  if (!mean || mean->attrs[attr::axes].size() != 1) return false;
  const int64_t axis = mean->attrs[attr::axes].front(), channels = layer.result().dim(channel_axis(layer));
  return channels > 1 && mean->operand(0).dim(axis) == channels &&
         (axis == channel_axis(layer) || axis == x.rank() - 1);
}

std::string_view purpose(const Op& cause) {
  if (cause.is(ops::return_)) return "an output may hold numbers that bf16 cannot";
  if (makes_whole(cause)) return "it makes whole numbers";
  if (compares(cause)) return "it compares numbers that may be close";
  if (cause.is(ops::add, ops::sub)) return "its operands may nearly cancel";
  return cause.is(ops::sin, ops::cos, ops::tan, ops::mod, ops::fmod) ? "it is periodic" : "it magnifies rounding";
}

class Analysis {
 public:
  Analysis(const Block& block, const Ranges& ranges, const Precision& precision)
      : block_(block),
        ranges_(ranges),
        precision_(precision),
        origins_(block, ranges),
        uses_(block.function().value_count()) {}

  Exactness run() {
    const std::vector<Op*> ops = block_.ops();
    for (Value output : block_.results()) uses_[output.id()].shown = uses_[output.id()].counted = true;
    for (Op* op : ops | std::views::reverse)
      if (!op->weight && !op->results().empty()) pass_back(*op);
    for (Value input : block_.arguments())
      if (uses_[input.id()].need.reach > Reach::Nowhere || shows_detail(input)) keep_f32(input, /*explains=*/true);
    for (const Op* op : ops)
      if (!op->results().empty()) decide(*op);
    return std::move(result_);
  }

 private:
  bool shows_detail(Value x) const { return uses_[x.id()].shown && origins_.of(x).detailed; }

  bool is_large_and_raw(Value x) const { return x && origins_.of(x).raw && origins_.of(x).detailed; }

  /// Whether the last digits of an operand count, since no other operand is rounded.
  bool works_on_detail(const Op& op) const {
    const auto is_detailed = [&](Value x) { return origins_.of(x).detailed; };
    return std::ranges::any_of(op.operands(), is_detailed) &&
           std::ranges::all_of(op.operands(), [&](Value x) { return is_detailed(x) || origins_.of(x).raw; });
  }

  /// As in `1 - p`, whose result can come much nearer to zero than the constant is. An epsilon is too small to count.
  bool nearly_cancels(const Op& op) const {
    if (!op.is(ops::add, ops::sub)) return false;
    const double least = std::max(kOrdinary * least_magnitude(ranges_.of(op.result())), 1 / kOrdinary);
    return std::ranges::any_of(op.operands(), [&](Value x) { return x.weight() && magnitude(ranges_.of(x)) > least; });
  }

  /// Whether the op takes off an offset that has come through a layer into that operand.
  bool centres(const Op& op, size_t operand) const {
    const Op& layer = *origins_.of(op.operand(operand)).offset_layer;
    if (multiplies(op)) return operand == 0 && takes_differences(op);
    const bool subtracts = op.is(ops::sub) || (compares(op) && op.operands().size() == 2);
    if (!subtracts && !op.is(ops::add)) return false;
    const Value other = op.operand(1 - operand);
    const bool is_repeated = other.elements() < op.result().elements();
    if (other.weight()) return is_repeated && other.rank() <= 1 && largest_offset(ranges_.of(other)) > kOrdinary;
    // One for each row is what an expanded squared distance adds.
    if (is_large_and_raw(other)) return subtracts || is_repeated;
    const Op* second = origins_.of(other).offset_layer;
    return second && (subtracts ? !is_mean_of_channels(other, layer) : are_opposite(layer, *second));
  }

  /// By how much an op that is no layer multiplies an error in one operand.
  double gain_of(const Op& op, size_t operand) const {
    if (op.is(ops::cumsum)) return op.result().dim(op.attrs[attr::axis]);
    if (op.operands().size() != 2 || !(op.is(ops::mul) || (op.is(ops::div) && operand == 0))) return 1;
    const Interval other = ranges_.of(op.operand(1 - operand));
    const double factor = op.is(ops::mul) ? magnitude(other) : 1 / least_magnitude(other);
    return std::isfinite(factor) ? factor : 1;
  }

  bool may_scale_down(const Op& op, size_t operand) const {
    if (!is_float(op.result().dtype()) || !op.is(ops::mul, ops::div)) return false;
    return op.is(ops::div) || op.operands().size() < 2 || least_magnitude(ranges_.of(op.operand(1 - operand))) < 1;
  }

  /// What an op that is no layer needs of an operand, for its own sake and for that of its result's uses.
  Need need_of(const Op& op, size_t operand, const Uses& uses) const {
    if (is_index(op, operand)) return {Reach::Layers, &op, 1};
    if (makes_whole(op)) {
      // A step that is only scaled back, as in a quantised model, errs no more than what it was made from.
      const bool counts = uses.need.reach == Reach::Layers || uses.counted;
      return {counts ? Reach::Layers : Reach::AfterLayer, &op, std::min(uses.need.gain, 1.0)};
    }
    Need need = compares(op) && !op.is(ops::topk) ? Need() : uses.need;
    need.gain *= gain_of(op, operand);
    if (compares(op)) raise(need, {Reach::RawValues, &op});
    if (!is_float(op.result().dtype())) return need;
    if (op.is(ops::sin, ops::cos, ops::tan, ops::mod, ops::fmod)) raise(need, {Reach::Layers, &op, 1});
    if (op.is(ops::asin, ops::acos, ops::atanh, ops::acosh) || (uses.relative && nearly_cancels(op)))
      raise(need, {Reach::IntoLayer, &op});
    if (op.is(ops::add, ops::sub, ops::exp, ops::log, ops::pow) && works_on_detail(op))
      raise(need, {Reach::RawValues, &op});
    return need;
  }

  double largest_bias(const Op& op) const {
    const Value bias = has_weights(op) ? op.operand(2) : Value();
    return bias && bias.weight() ? largest_offset(ranges_.of(bias)) : 0;
  }

  bool has_offsets(const Op& layer) const {
    if (largest_bias(layer) <= kOrdinary) return false;
    const std::vector<double> bias = read_weight(layer.operand(2).weight()).reals();
    const auto is_offset = [](double x) { return largest_offset(Interval::point(x)) > kOrdinary; };
    return is_many(std::ranges::count_if(bias, is_offset), std::ssize(bias));
  }

  /// Why the device must not run a layer; empty if it may.
  std::string why_too_coarse(const Op& layer, const Uses& uses) const {
    const Origin& origin = origins_.of(layer.result());
    const Need& need = uses.need;
    if (layer.result().dtype() == DType::BF16) return {};
    const bool pools_raw_values = origin.raw && need.reach > Reach::Nowhere;
    if (shows_detail(layer.result())) return "an output may hold numbers that bf16 cannot";
    if (pools_raw_values ||
        (need.reach == Reach::Layers &&
         (origin.depth <= kShallow || need.gain * (gain_of_layer(layer) + largest_bias(layer)) > kMostGain)))
      return fmt::format("bf16 is too coarse for {}: {}", describe(*need.cause), purpose(*need.cause));
    const bool is_last = uses.shown && !layer.attrs.has(attr::activation);
    if ((is_last || is_large_and_raw(layer.operand(0))) && has_offsets(layer))
      return "its bias is so large that bf16 would lose the rest of its result";
    if (origin.offset_layer == &layer && uses.centring)
      return fmt::format("its input may have an offset, which only {} takes off", describe(*uses.centring));
    if ((is_large_and_raw(layer.operand(0)) || origins_.of(layer.operand(0)).offset_layer) && takes_differences(layer))
      return "it takes differences of its input, which may have an offset";
    if (is_last && has_weights(layer) && largest_offset(ranges_.of(layer.operand(1))) > kLargestWhole &&
        is_whole(layer.operand(1)))
      return "its weights are whole numbers for an output that bf16 cannot hold";
    return {};
  }

  /// Decides whether the op goes to the host, or must be spelled out. Returns false for a layer that stays in bf16.
  bool place(Op& op, const Pins& pins, bool f32, const Uses& uses) {
    if (op.has(OpDef::kStateful) || writes_cache(op)) return false;
    std::string why;
    if (pins.on_host) {
      why = "it is pinned there";
    } else if (is_layer(op) && f32) {
      if (!op.is(ops::matmul, ops::linear)) why = "the device has it only in bf16";
    } else if (is_layer(op) && !pins.dtype) {
      why = why_too_coarse(op, uses);
    } else if (looks_up_embedding(op) && op.operand(0).elements() > kLargeTable && uses.need.reach > Reach::Nowhere) {
      why = "the device looks up rows only in bf16";
    }
    const bool leaves = !why.empty() || uses.by_host;
    if (leaves && has_host_form(op)) result_.on_host[&op] = why;
    if (!is_layer(op)) return true;
    // A softmax and an activation can round a number to its bound, which the other layers have none of.
    const OpType activation = op.attrs[attr::activation];
    const bool saturates = op.is(ops::softmax) || activation.is(ops::sigmoid, ops::tanh);
    const bool opens = saturates && !pins.dtype && uses.need.reach >= Reach::IntoLayer;
    if (f32 || (leaves ? !has_host_form(op) : opens)) result_.to_spell_out.push_back(&op);
    if (f32 || leaves) keep_f32(op.result());
    return f32 || leaves;
  }

  void pass_centring_back(const Op& op, Uses& uses) {
    for (size_t i = 0; i < op.operands().size(); ++i) {
      if (!op.operand(i) || !origins_.of(op.operand(i)).offset_layer) continue;
      Uses& own = uses_[op.operand(i).id()];
      if (centres(op, i))
        own.centring = &op;
      else if (uses.centring && origins_.of(op.result()).offset_layer)
        own.centring = uses.centring;
    }
    if (uses.centring) raise(uses.need, {Reach::RawValues, uses.centring});
  }

  /// Finds what the op, and the uses of its result, ask of its operands.
  void pass_back(Op& op) {
    const Pins pins = pins_for(op, precision_.overrides);
    Uses& uses = uses_[op.result().id()];
    const bool f32 = precision_.wants_f32(op);
    if (f32) raise(uses.need, {Reach::AfterLayer, &op});
    pass_centring_back(op, uses);
    if (!place(op, pins, f32, uses)) return;
    const bool on_host = result_.on_host.contains(&op);
    const bool starts_early = on_host && !pins.on_host && !f32 && origins_.of(op.result()).depth <= kShallow;
    const double layer_gain = is_layer(op) && uses.need.gain > 0 ? gain_of_layer(op) : 1;
    for (size_t i = 0; i < op.operands().size(); ++i) {
      if (!op.operand(i)) continue;
      Uses& own = uses_[op.operand(i).id()];
      Need need = need_of(op, i, uses);
      need.gain *= layer_gain;
      raise(own.need, need);
      if (on_host) raise(own.need, {Reach::RawValues, &op});
      own.by_host |= starts_early;
      const bool passes = !is_layer(op) && !is_index(op, i) && (!compares(op) || op.is(ops::topk));
      own.shown |= uses.shown && passes && (!origins_.of(op.operand(i)).raw || origins_.of(op.result()).detailed);
      own.counted |= uses.counted && passes && !may_scale_down(op, i);
      own.relative |= magnifies_small_values(op, i) || (uses.relative && !is_layer(op) && !is_reduction(op));
    }
  }

  void keep_f32(Value x, bool explains = false) {
    if (!is_float(x.dtype()) || x.dtype() == DType::BF16) return;
    result_.floats.insert(x);
    const Op* cause = uses_[x.id()].need.cause;
    if (explains) explain(cause ? *cause : block_.terminator());
  }

  void decide(const Op& op) {
    const Value result = op.result();
    const Need& need = uses_[result.id()].need;
    if (result_.on_host.contains(&op)) return keep_f32(result);
    if (is_layer(op) || op.is(ops::embedding) || writes_cache(op) || op.has(OpDef::kStateful)) return;
    const bool from_f32 = std::ranges::all_of(
        op.operands(), [&](Value x) { return !x || !is_float(x.dtype()) || result_.floats.contains(x); });
    const bool has_digits = from_f32 || origins_.of(result).detailed;
    const bool wanted = need.reach >= (has_digits ? Reach::RawValues : Reach::AfterLayer) || shows_detail(result);
    if (!wanted && (!from_f32 || looks_up_embedding(op))) return;
    keep_f32(result, wanted && !op.weight);
    if (std::ranges::any_of(op.operands(), [&](Value x) { return x && x.dtype() == DType::F64 && origins_.of(x).raw; }))
      result_.on_host[&op] = "the device has no f64";
  }

  void explain(const Op& cause) {
    if (precision_.wants_f32(cause) || result_.on_host.contains(&cause)) return;
    const std::string reader = cause.is(ops::return_) ? "the outputs" : describe(cause);
    if (explained_.insert(reader).second)
      result_.remarks.push_back(fmt::format("what leads to {} stays f32, because {}", reader, purpose(cause)));
  }

  const Block& block_;
  const Ranges& ranges_;
  const Precision& precision_;
  Origins origins_;
  std::vector<Uses> uses_;
  std::unordered_set<std::string> explained_;
  Exactness result_;
};

}  // namespace

Exactness find_exactness(const Block& block, const Ranges& ranges, const Precision& precision) {
  return Analysis(block, ranges, precision).run();
}

}  // namespace tessel
