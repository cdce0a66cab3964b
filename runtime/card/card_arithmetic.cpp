#include "runtime/card/card_arithmetic.h"

#include <algorithm>

#include "runtime/kernels/card_rounding.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

/// How many leading operands are factors. The first is the left one; attention's keys and values are both right ones.
size_t factor_count(OpType op) { return op.is(ops::sdpa, ops::sdpa_decode) ? 3 : op->has(OpDef::kMultiplies) ? 2 : 0; }

template <class Word>
Tensor without_low_bits(const Tensor& x, int bits) {
  if (bits <= 0) return x;
  Tensor cut(x.dtype(), x.shape());
  const auto mask = static_cast<Word>(~0U << bits);
  std::ranges::transform(std::span(x.data<Word>(), x.elements()), cut.data<Word>(),
                         [mask](Word word) { return static_cast<Word>(word & mask); });
  return cut;
}

void cut_to_fidelity(const OpCall& op, std::span<Tensor> operands) {
  if (!op.compute) return;
  for (size_t i = 0; i < factor_count(op.def); ++i) {
    const int used = mantissa_bits_used(op.compute->fidelity, i == 0);
    Tensor& x = operands[i];
    if (x.dtype() == DType::F32) x = without_low_bits<uint32_t>(x, 23 - used);
    if (x.dtype() == DType::BF16 || x.dtype() == DType::BFP8) x = without_low_bits<uint16_t>(x, 7 - used);
  }
}

Tensor scaled(const Tensor& x, double factor) {
  return !x || factor == 1 ? x : evaluate({ops::mul, {{attr::scalar, factor}, {attr::dtype, DType::F32}}}, {{x}})[0];
}

/// A mean multiplies its sum by 1/n, cut off to bf16. This is what that leaves of it.
double share_of_mean(const OpCall& op, const Tensor& x, const Tensor& result) {
  const bool is_mean = op.is(ops::reduce_mean) && x.dtype() != DType::F32 && result.elements() > 0;
  const int64_t count = op.is(ops::avg_pool2d) ? element_count(op.attrs[attr::kernel])
                        : is_mean              ? x.elements() / result.elements()
                                               : 1;
  return count > 0 ? count * static_cast<double>(truncated(1.0F / count, 7)) : 1;
}

}  // namespace

void run_as_card(const OpCall& op, const Kernel& kernel, std::span<Tensor> operands, std::span<const Tensor> results) {
  cut_to_fidelity(op, operands);
  operands[0] = scaled(operands[0], share_of_mean(op, operands[0], results[0]));
  if (op.is(ops::layer_norm, ops::rms_norm)) operands[1] = scaled(operands[1], norm_gain(op, operands[0].dim(-1)));
  const DType dtype = operands[0].dtype();
  if (!op.attrs.has(attr::scalar) || op.is(ops::pow) || (dtype != DType::BF16 && dtype != DType::BFP8))
    return kernel(op, operands, results);
  const double scalar = nearest_bf16(number_attribute(op, attr::scalar).reals()[0]);
  kernel({op.def, op.attrs.with({attr::scalar, scalar})}, operands, results);
}

}  // namespace tessel
