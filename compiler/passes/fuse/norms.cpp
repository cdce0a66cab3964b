// Builds a norm up step by step: first the division by the root mean square, then the centring, the weight, the bias
// and the residual.

#include "compiler/ir/constants.h"
#include "compiler/ir/pattern.h"
#include "compiler/ops/build.h"
#include "compiler/passes/fuse/channels.h"
#include "compiler/passes/fuse/rules.h"

namespace tessel {
namespace {

const Pattern x = Pattern::variable(0), mean = Pattern::variable(1), epsilon = Pattern::variable(2),
              other = Pattern::variable(3), inverse = Pattern::variable(4), squares = Pattern::variable(5);

enum NormOperand : uint8_t { kInput, kWeight, kBias, kResidual };

bool over_last_axis(Value reduced) { return reduced.op()->attrs[attr::axes] == Ints{reduced.rank() - 1}; }

const Op* norm_of(Value value) {
  return value.defined_by(ops::layer_norm) ? value.op() : value.defined_by(ops::rms_norm);
}

Value with_operand(const Op& norm, NormOperand index, Value operand) {
  Values operands = norm.operands();
  operands.resize(4);
  operands[index] = operand;
  return emit(norm.def, operands, norm.attrs);
}

Value rms_norm(const Match& m) {
  const std::optional<double> added = scalar_value(m[epsilon]);
  if (!added || *added < 0 || !is_float(m[x].dtype()) || !over_last_axis(m[mean])) return {};
  return emit(ops::rms_norm, {m[x]}, {{attr::epsilon, *added}});
}

/// The tensor that `value` is the centred form of, if any.
Value uncentred(Value value) {
  return Match::find(x - mean.is(op(ops::reduce_mean, x)), value,
                     [](const Match& m) { return over_last_axis(m[mean]) ? m[x] : Value(); });
}

/// The mean of the squares less the square of the mean, as the mean square of the centred values.
Value variance(const Match& m) {
  if (!is_float(m[x].dtype()) || !over_last_axis(m[mean]) || !over_last_axis(m[squares])) return {};
  const Value centred = uncentred(m[x]) ? m[x] : m[x] - m[mean];
  return reduce(ops::reduce_mean, centred * centred, {-1});
}

Value centre(Op& norm) {
  const Value input = norm.operand(kResidual) ? Value() : uncentred(norm.operand(kInput));
  return input ? emit(ops::layer_norm, {input, norm.operand(kWeight), norm.operand(kBias)}, norm.attrs) : input;
}

/// A norm computes in f32 whatever it is given.
Value drop_widening(const Match& m) {
  const Op* norm = norm_of(m[x]);
  const Op* widened = norm && norm->operands().size() == 1 ? norm->operand(kInput).defined_by(ops::cast) : nullptr;
  const DType narrow = m.root().dtype();
  if (!widened || m[x].dtype() != DType::F32 || widened->operand(0).dtype() != narrow) return {};
  return narrow == DType::F16 || narrow == DType::BF16 ? with_operand(*norm, kInput, widened->operand(0)) : Value();
}

Rule absorb(std::string_view name, const Pattern& before, NormOperand index) {
  return rule(name, before, [index](const Match& m) {
    const Op* norm = m[x].only_user() ? norm_of(m[x]) : nullptr;
    if (!norm || norm->operand(index) || norm->operand(kBias) || !m[other].weight() ||
        !is_per_channel(m[other], m[x], -1))
      return Value();
    return with_operand(*norm, index, broadcast(reshape(m[other], {m[other].elements()}), {m[x].dim(-1)}));
  });
}

/// Only where nothing else reads the sum, since the norm does not give it back.
Value absorb_residual(Op& norm) {
  const Op* sum = norm.operand(kInput).only_user() ? norm.operand(kInput).defined_by(ops::add) : nullptr;
  if (!sum || norm.operand(kResidual) || !sum->operand(1) || sum->operand(0).type() != sum->operand(1).type())
    return {};
  return emit(norm.def, {sum->operand(0), norm.operand(kWeight), norm.operand(kBias), sum->operand(1)}, norm.attrs);
}

}  // namespace

Rules norm_rules() {
  const Pattern mean_square = mean.is(op(ops::reduce_mean, x * x)) + epsilon;
  const Pattern average = mean.is(op(ops::reduce_mean, x)), weighted = inverse.is(op(ops::rsqrt, squares) * epsilon);
  return {
      // How Flax, Keras and TensorFlow arrange the same arithmetic.
      rule("variance", squares.is(op(ops::reduce_mean, x * x)) - average * mean, variance),
      equation("variance-is-positive", op(ops::relu, squares.is(op(ops::reduce_mean, x * x))), squares),
      equation("centre-first", x * weighted + (other - average * inverse), (x - mean) * inverse + other),
      equation("weight-last", x * (inverse.is(op(ops::rsqrt, mean_square)) * other), x * inverse * other),
      rule("rms-norm", x * op(ops::rsqrt, mean_square), rms_norm),
      rule("rms-norm", x / op(ops::sqrt, mean_square), rms_norm),
      {"layer-norm", ops::rms_norm, centre},
      rule("norm-in-place-of-casts", op(ops::cast, x), drop_widening),
      absorb("norm-weight", x * other, kWeight),
      absorb("norm-bias", x + other, kBias),
      {"norm-residual", ops::layer_norm, absorb_residual},
      {"norm-residual", ops::rms_norm, absorb_residual},
  };
}

}  // namespace tessel
