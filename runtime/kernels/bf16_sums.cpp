#include "runtime/kernels/bf16_sums.h"

#include <oneapi/dnnl/dnnl.h>

#include <algorithm>

#include "runtime/core/parallel.h"
#include "runtime/kernels/card_rounding.h"

namespace tessel {
namespace {

constexpr int64_t kPanelRows = 64, kPanelColumns = 128;

/// The engine rounds to 11 bits and then to 8, both times with ties away from zero. That is why such sums grow.
float as_accumulated(float x) { return with_bits(x, 0x9000, 0xFFFF0000); }

/// The leading mantissa bits of each factor, and the rest of it. Each phase multiplies one pair of such parts.
std::array<std::vector<float>, 2> split(const float* x, int64_t count, int leading_bits) {
  std::array<std::vector<float>, 2> parts{std::vector<float>(count), std::vector<float>(count)};
  for (int64_t i = 0; i < count; ++i) {
    parts[0][i] = truncated(x[i], leading_bits);
    parts[1][i] = x[i] == parts[0][i] ? 0 : x[i] - parts[0][i];
  }
  return parts;
}

}  // namespace

std::optional<Bf16Sums> Bf16Sums::of(const OpCall& op) {
  if (!op.compute || op.compute->f32_accumulation) return std::nullopt;
  Bf16Sums sums{op.compute->fidelity};
  if (const int64_t tiles = op.config.fields.integer("in0_block_w", 0); tiles > 0) sums.block = tiles * kTile;
  return sums;
}

void Bf16Sums::multiply(const float* a, const float* b, bool transposed, int64_t rows, int64_t depth, int64_t columns,
                        float* result) const {
  const auto left = split(a, rows * depth, mantissa_bits_used(Fidelity::LoFi, true));
  const auto right = split(b, depth * columns, mantissa_bits_used(Fidelity::LoFi, false));
  const int64_t across = ceil_div(columns, kPanelColumns);
  const auto multiply_panel = [&](int64_t row, int64_t column) {
    const int64_t height = std::min(kPanelRows, rows - row), width = std::min(kPanelColumns, columns - column);
    std::vector<float> total(height * width), sums(height * width);
    for (int64_t start = 0; start < depth; start += block) {
      const int64_t end = std::min(start + block, depth);
      std::ranges::fill(sums, 0);
      if (resumes && end == depth) std::swap(sums, total);
      for (int64_t k = start; k < end; k += step)
        for (size_t phase = 0; phase <= static_cast<size_t>(fidelity); ++phase) {
          dnnl_sgemm('N', transposed ? 'T' : 'N', height, width, std::min(step, end - k), 1,
                     left[phase / 2].data() + row * depth + k, depth,
                     right[phase % 2].data() + (transposed ? column * depth + k : k * columns + column),
                     transposed ? depth : columns, 1, sums.data(), width);
          std::ranges::transform(sums, sums.begin(), as_accumulated);
        }
      std::ranges::transform(total, sums, total.begin(), [](float x, float y) { return nearest_bf16(x + y); });
    }
    for (int64_t i = 0; i < height; ++i) std::copy_n(&total[i * width], width, result + (row + i) * columns + column);
  };
  parallel_for(ceil_div(rows, kPanelRows) * across, kPanelColumns * depth, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) multiply_panel(i / across * kPanelRows, i % across * kPanelColumns);
  });
}

}  // namespace tessel
