// The engine multiplies in up to four phases (tt-isa-documentation, SrcASrcB.md). Phase 0 takes the top 6 mantissa bits
// of the left factor and the top 4 of the right one. Phase 1 adds 5 more bits of the right factor, phase 2 adds 4 more
// of the left one, and phase 3 multiplies the two remainders. That last term is below 2^-10 of the product, so HiFi3,
// which leaves it out, is computed like HiFi4.

#include "runtime/program/card_arithmetic.h"

#include <algorithm>

namespace tessel {
namespace {

/// How many leading operands are factors. The first is the left one; attention's keys and values are both right ones.
size_t factor_count(std::string_view op) {
  if (op.starts_with("sdpa")) return 3;
  return op == "matmul" || op == "linear" || op.starts_with("conv") ? 2 : 0;
}

int mantissa_bits_used(Fidelity fidelity, bool left) {
  if (left) return fidelity <= Fidelity::HiFi2 ? 6 : 10;
  return fidelity == Fidelity::LoFi ? 4 : 9;
}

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
  for (size_t i = 0; i < factor_count(op.name()); ++i) {
    const int used = mantissa_bits_used(op.compute->fidelity, i == 0);
    Tensor& x = operands[i];
    if (x.dtype() == DType::F32) x = without_low_bits<uint32_t>(x, 23 - used);
    if (x.dtype() == DType::BF16 || x.dtype() == DType::BFP8) x = without_low_bits<uint16_t>(x, 7 - used);
  }
}

}  // namespace

void run_as_card(const OpCall& op, const Kernel& kernel, std::span<Tensor> operands, std::span<const Tensor> results) {
  cut_to_fidelity(op, operands);
  kernel(op, operands, results);
}

}  // namespace tessel
