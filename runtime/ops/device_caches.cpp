// The ops that write into a KV cache `[B,G,N,D]`. A device does it in place.

#include "runtime/core/convert.h"
#include "runtime/ops/families.h"

namespace tessel {
namespace {

void check_cache_operands(OperandTypes operands) {
  require_rank(*operands[0], 4, "the cache");
  require_float(*operands[0], "the cache");
  require_rank(*operands[1], 4, "the new rows");
  require_float(*operands[1], "the new rows");
  require_integer(*operands[2], "the places");
}

Types infer_fill(const OpCall& /*call*/, OperandTypes operands) {
  check_cache_operands(operands);
  const TensorType &cache = *operands[0], &x = *operands[1], &pages = *operands[2];
  require(resized(x, 2, cache.dim(2)).shape == cache.shape && x.dim(2) % kTile == 0 && cache.dim(2) % kTile == 0,
          "{} is not whole tiles of rows for the cache {}", x, cache);
  require(pages.shape == Shape{1, x.dim(0) * x.dim(1) * x.dim(2) / kTile}, "{} is not one page for every 32 rows of {}",
          pages, x);
  return {cache};
}

void run_fill(const OpCall& /*call*/, TensorSpan operands, TensorSpan results) {
  const Tensor& cache = results[0];
  const int64_t size = kTile * cache.dim(3), pages = cache.elements() / size;
  convert(operands[0], cache);
  for (int64_t block = 0; const int64_t page : operands[2].ints()) {
    require(page >= 0 && page < pages, "the cache has {} pages, and no page {}", pages, page);
    convert(operands[1].view({size}, size * block++), cache.view({size}, size * page));
  }
}

Types infer_update(const OpCall& /*call*/, OperandTypes operands) {
  check_cache_operands(operands);
  const TensorType& cache = *operands[0];
  require(operands[1]->shape == Shape{1, cache.dim(0), cache.dim(1), cache.dim(3)} && cache.dim(2) > 0,
          "{} is not [1,B,G,D] for the cache {}", *operands[1], cache);
  require(operands[2]->shape == Shape{cache.dim(0)}, "{} is not one position for each batch entry", *operands[2]);
  return {cache};
}

void run_update(const OpCall& /*call*/, TensorSpan operands, TensorSpan results) {
  const Tensor& cache = operands[0];
  const Tensor rows = operands[1].view(resized(cache.type(), 2, 1).shape);
  const OpCall update{ops::update_slice, {{attr::axis, 2}}};
  semantics(update.def).run(update, {{cache, rows, operands[2]}}, results);
}

}  // namespace

void add_device_cache_ops(std::vector<OpSemantics>& all) {
  all.push_back({ops::fill_cache, infer_fill, run_fill, &padding::kUnknown});
  all.push_back({ops::update_cache, infer_update, run_update, &padding::kUnknown});
}

}  // namespace tessel
