#include "compiler/cpu/noise.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "compiler/cpu/access.h"
#include "compiler/ir/constants.h"

namespace tessel::cpu {
namespace {

constexpr int kMaxDepth = 12;
/// A root, a logarithm or a reciprocal is not steep from here on.
constexpr double kClearOfZero = 0.01;
/// A smaller number in a weight may be an epsilon, which noise outweighs.
constexpr double kSmallestTrained = 1e-4;
/// A box, a cross or a difference of such filters has no more different taps than this.
constexpr size_t kMostDesignedTaps = 8;
/// A factor this large makes a step out of a ramp. Scaling an image by 255 does not.
constexpr double kSteep = 1000;

/// Whether the op changes little when any operand does. An op that is not known to be continuous notices noise.
bool is_always_continuous(OpType op) {
  // clang-format off
  static constexpr OpType kOthers[] = {
      ops::neg, ops::abs, ops::add, ops::sub, ops::mul, ops::maximum, ops::minimum, ops::exp, ops::erf, ops::sin,
      ops::cos, ops::atan, ops::sinh, ops::cosh, ops::tanh, ops::asinh, ops::relu, ops::relu6, ops::sigmoid, ops::silu,
      ops::gelu, ops::gelu_tanh, ops::softplus, ops::hardsigmoid, ops::hardswish,
      ops::isnan, ops::isinf,  // noise leaves a finite number finite
      ops::update_slice, ops::split_heads, ops::concat_heads, ops::cumsum, ops::softmax, ops::layer_norm,
      ops::rms_norm, ops::rotary};
  // clang-format on
  return op->has(OpDef::kMovesData) || op->has(OpDef::kIndexed) || op->has(OpDef::kReduction) ||
         op->has(OpDef::kPool) || op->has(OpDef::kMultiplies) || std::ranges::contains(kOthers, op);
}

enum class Sign : uint8_t { Unknown, NotNegative, ClearOfZero };

/// What holds of a value however noisy its sources are. An exponential counts as clear of zero, since its error
/// shrinks along with it.
Sign sign_of(Value value, int depth = kMaxDepth) {
  using enum Sign;
  if (const auto number = scalar_value(value))
    return *number >= kClearOfZero ? ClearOfZero : *number >= 0 ? NotNegative : Unknown;
  const Op* op = value.op();
  if (!op || depth == 0 || op->attrs.has(attr::scalar)) return Unknown;
  const auto of = [&](size_t operand) { return sign_of(op->operand(operand), depth - 1); };
  const OpType last = op->attrs.get(attr::activation, op->def);
  if (last.is(ops::exp, ops::sigmoid, ops::softmax, ops::softplus)) return ClearOfZero;
  if (last.is(ops::abs, ops::relu, ops::relu6)) return NotNegative;
  if (last == ops::mul) return op->operand(0) == op->operand(1) ? NotNegative : std::min(of(0), of(1));
  if (last == ops::pow) return of(0) == ClearOfZero ? ClearOfZero : Unknown;
  if (last == ops::maximum) return std::max(of(0), of(1));
  if (last == ops::minimum) return std::min(of(0), of(1));
  if (last == ops::add) {
    const Sign a = of(0), b = of(1);
    return std::min(a, b) == Unknown ? Unknown : std::max(a, b);
  }
  if (last.is(ops::pad, ops::avg_pool) && op->attrs[attr::value] == 0) return std::min(of(0), NotNegative);
  return is_view(*op) || last.is(ops::reduce_sum, ops::reduce_mean, ops::reduce_max, ops::sqrt) ? of(0) : Unknown;
}

/// The number in `value` wherever `x` holds `number`, if elementwise ops on that and on scalars decide it.
std::optional<double> value_at(Value value, Value x, double number, int depth = kMaxDepth) {
  if (value == x) return number;
  const Op* op = value.op();
  if (!op || depth == 0 || !op->has(OpDef::kElementwise) || !is_float(value.dtype())) return scalar_value(value);
  Tensors operands;
  for (Value operand : op->operands()) {
    const std::optional<double> known = value_at(operand, x, number, depth - 1);
    if (known == 0 && op->is(ops::mul)) return 0;
    if (known) operands.push_back(Tensor::scalar(operand.dtype(), *known));
  }
  if (operands.size() < op->operands().size()) return std::nullopt;
  return evaluate(*op, operands)[0].reals()[0];
}

/// Whether a comparison only chooses between branches that meet at its threshold, as in a leaky ReLU or an ELU.
bool joins_branches(const Op& comparison) {
  const Value x = comparison.operand(0), truth = comparison.result();
  const std::optional<double> threshold = comparison.operand(1) ? scalar_value(comparison.operand(1)) : std::nullopt;
  return threshold && std::ranges::all_of(truth.users(), [&](const Op* user) {
           if (!user->is(ops::where) || user->operand(0) != truth) return false;
           const std::optional<double> one = value_at(user->operand(1), x, *threshold);
           return one && one == value_at(user->operands().back(), x, *threshold);
         });
}

bool is_continuous(const Op& op, size_t index) {
  const auto avoids_pole = [&](size_t operand) { return sign_of(op.operand(operand)) == Sign::ClearOfZero; };
  if (op.is(ops::sqrt, ops::rsqrt, ops::log, ops::reciprocal)) return avoids_pole(0);
  if (op.is(ops::less, ops::less_equal, ops::greater, ops::greater_equal)) return joins_branches(op);
  if (op.is(ops::div)) return index == 0 || avoids_pole(1);
  if (op.is(ops::where)) return index > 0;
  if (op.is(ops::cast)) return is_float(op.result().dtype()) && element_bytes(op.result().dtype()) > 1;
  if (op.is(ops::pow)) {
    const double exponent = op.operand(1) ? scalar_value(op.operand(1)).value_or(0) : 0;
    return (exponent >= 1 && exponent == std::floor(exponent)) || avoids_pole(0);
  }
  return is_always_continuous(op.def);
}

/// Whether each row of a norm holds whole images, and so the large pixels beside the noise that they cause.
bool spans_images(const Op& norm) {
  const Op* flatten = norm.operand(0).defined_by(ops::reshape);
  const Value images = flatten ? flatten->operand(0) : Value();
  if (!images || images.rank() < 4) return false;
  const int64_t pixels = images.dim(-1) * images.dim(-2);
  return pixels > images.dim(-1) && images.dim(-1) > 1 && norm.result().dim(-1) % pixels == 0;
}

/// How many different numbers there are that nobody would write: not tiny, not whole, and no simple binary fraction.
size_t count_trained(const std::vector<double>& numbers) {
  std::set<double> found;
  for (const double number : numbers)
    if (std::abs(number) > kSmallestTrained && 256 * number != std::round(256 * number)) found.insert(number);
  return found.size();
}

bool is_layer(const Op& op) { return op.is(ops::linear, ops::conv, ops::conv_transpose); }

/// After such a bias no channel is exactly zero, whole, or equal to another.
bool has_trained_bias(const Op& op) {
  const Value bias = is_layer(op) ? op.operand(ops::linear.bias) : Value();
  return bias && bias.weight() &&
         2 * static_cast<int64_t>(count_trained(read_weight(bias.weight()).reals())) > bias.elements();
}

/// The last filter of a layer stands for them all. Empty unless the weights are constant.
std::vector<double> last_filter(const Op& layer) {
  const Value weights = is_layer(layer) ? layer.operand(1) : Value();
  if (!weights || !weights.weight() || weights.elements() == 0) return {};
  const Tensor filters = read_weight(weights.weight());
  const int64_t size = filters.elements() / filters.dim(0);
  return filters.view({size}, filters.elements() - size).reals();
}

/// Whether the weights may count or average. Whoever reads an output may rely on such sums to be whole, or never
/// negative.
bool has_designed_filters(const Op& layer) {
  const std::vector<double> taps = last_filter(layer);
  if (taps.empty()) return true;
  const auto [least, most] = std::ranges::minmax(taps);
  const bool pruned = std::max(-least, most) <= kSmallestTrained;
  return !pruned && (least >= 0 || most <= 0 || count_trained(taps) <= kMostDesignedTaps);
}

/// The numbers of a constant, which may lie behind views. Empty for any other value.
std::vector<double> numbers_in(Value value) {
  if (!value) return {};
  if (const auto number = scalar_value(value)) return {*number};
  const Value source = Access::of(value).source;
  return source.weight() ? read_weight(source.weight()).reals() : std::vector<double>();
}

/// The largest constant that the op multiplies this operand by, and at least 1.
double factor_of(const Op& op, size_t operand) {
  std::vector<double> factors;
  if (op.is(ops::sdpa)) factors = {op.attrs.get(attr::scale, 1)};
  if (op.is(ops::mul)) factors = numbers_in(op.operand(1 - operand));
  if (operand == 0 && is_layer(op)) factors = last_filter(op);
  if (operand == 0 && op.is(ops::div, ops::layer_norm, ops::rms_norm)) factors = numbers_in(op.operand(1));
  double most = 1;
  for (const double factor : factors) most = std::max(most, std::abs(op.is(ops::div) ? 1 / factor : factor));
  return most;
}

}  // namespace

NoiseReaders::NoiseReaders(const Function& function) {
  const std::vector<Op*> ops = function.all_ops();
  for (const Op* op : ops)
    if (op->is(ops::conv)) images_ = std::min(images_.value_or(op->result().dim(0)), op->result().dim(0));
  if (!images_) return;
  // A caller may make a mask of an output.
  for (Value output : function.body().results()) readers_[output].notices = Notices::Zeros;
  for (const Op* op : ops | std::views::reverse) {
    // What one trip of a loop hands to the next is not followed.
    for (Value carried : op->body ? op->body->results() : Values()) readers_[carried].notices = Notices::Anything;
    for (size_t i = 0; i < op->operands().size(); ++i) {
      const Value operand = op->operand(i);
      if (operand && !operand.weight()) readers_[operand].add(through(*op, i));
    }
  }
}

bool NoiseReaders::overlook(const Op& conv) const {
  return through(conv, 0).notices == Notices::Nothing && !has_designed_filters(conv);
}

void NoiseReaders::Readers::add(const Readers& more) {
  notices = std::max(notices, more.notices);
  gain = std::max(gain, more.gain);
}

NoiseReaders::Readers NoiseReaders::after(const Op& op) const {
  const OpType activation = op.attrs[attr::activation];
  if (activation && !is_always_continuous(activation)) return {Notices::Anything};
  Readers all;
  for (Value result : op.results())
    if (readers_.contains(result) && is_float(result.dtype())) all.add(readers_.at(result));
  return all;
}

NoiseReaders::Readers NoiseReaders::through(const Op& op, size_t operand) const {
  if (!is_continuous(op, operand)) return {Notices::Anything};
  const Readers later = after(op);
  // A trained layer with one row for each image, such as a classifier, rounds its own sums and has nothing exact to
  // keep. One with a row for each pixel gives equal results all over a flat region, where a reader may look for ties.
  if (op.is(ops::linear) && operand == 0 && op.result().elements() <= *images_ * op.result().dim(-1) &&
      (has_trained_bias(op) || (later.notices <= Notices::Zeros && !has_designed_filters(op))))
    return {};
  if (later.notices == Notices::Anything) return later;
  const double gain = later.gain * factor_of(op, operand);
  if (gain >= kSteep) return {Notices::Anything};
  if (op.is(ops::layer_norm, ops::rms_norm)) return {spans_images(op) ? later.notices : Notices::Zeros};
  if (is_layer(op)) return {later.notices == Notices::Zeros && has_trained_bias(op) ? Notices::Nothing : later.notices};
  return {later.notices, gain};
}

}  // namespace tessel::cpu
