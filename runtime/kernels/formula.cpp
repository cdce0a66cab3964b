#include "runtime/kernels/formula.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/core/error.h"
#include "runtime/core/parallel.h"
#include "runtime/kernels/strided.h"

namespace tessel {
namespace {

using enum formula_table::Trait;

constexpr Formula kFormulas[] = {
#define ROW(name, onnx, ttnn, operands, traits, ...) {ops::name, onnx, ttnn, operands, traits},
#include "runtime/ops/elementwise_table.h"
#undef ROW
};

constexpr int64_t kChunk = 1024;

struct alignas(64) Chunk {
  std::byte bytes[kChunk * sizeof(double)];
};

/// Hands out consecutive chunks of a broadcast operand in a wide dtype, copying only if it has to.
class ChunkReader {
 public:
  const void* read(const Tensor& x, const Strided& walk, DType wide, int64_t first, int64_t count) {
    if (walk.constant() && last_) return last_;
    const int64_t bytes = element_bytes(x.dtype());
    if (walk.contiguous()) {
      last_ = x.data() + first * bytes;
    } else {
      walk.read(x.data(), bytes, first, count, gathered_.bytes);
      last_ = gathered_.bytes;
    }
    if (x.dtype() == wide) return last_;
    convert(x.dtype(), last_, wide, widened_.bytes, count);
    return last_ = widened_.bytes;
  }

 private:
  Chunk gathered_, widened_;
  const void* last_ = nullptr;
};

}  // namespace

std::span<const Formula> all_formulas() { return kFormulas; }

const Formula& formula(OpType op) {
  const Formula* found = std::ranges::find(kFormulas, op, &Formula::op);
  require(found != std::end(kFormulas), "'{}' is not an elementwise op", op);
  return *found;
}

Loop Formula::loop(DType wide) const {
  return (wide == DType::F32 ? f32_loops() : scalar_loops(wide))[this - kFormulas];
}

void Formula::apply(DType wide, std::span<const Tensor> inputs, const Tensor& result) const {
  const DType dtype = result.dtype();
  if (is_block_float(dtype) && result.rank() > 1 && result.dim(-1) % kBlockFloatGroup != 0) {
    const Tensor unrounded(wide, result.shape());  // chunks would not start where groups do
    apply(wide, inputs, unrounded);
    return convert(unrounded, result);
  }
  Strided walks[3];
  for (int i = 0; i < operands; ++i) walks[i] = Strided::broadcast(inputs[i].shape(), result.shape());
  const Loop compute = loop(wide);
  const int64_t elements = result.elements();

  parallel_for(ceil_div(elements, kChunk), kChunk, [&](int64_t first_chunk, int64_t last_chunk) {
    ChunkReader readers[3];
    Chunk computed;
    for (int64_t first = first_chunk * kChunk; first < last_chunk * kChunk; first += kChunk) {
      const int64_t count = std::min(kChunk, elements - first);
      const void* chunks[3] = {};
      for (int i = 0; i < operands; ++i) chunks[i] = readers[i].read(inputs[i], walks[i], wide, first, count);
      std::byte* target = result.data() + first * element_bytes(dtype);
      compute(chunks[0], chunks[1], chunks[2], dtype == wide ? target : computed.bytes, count);
      if (dtype != wide) convert(wide, computed.bytes, dtype, target, count);
    }
  });
}

}  // namespace tessel
