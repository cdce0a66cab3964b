#pragma once

// What the record of a device op uses to rebuild the op on copies of its operands, in the dtypes and page layouts that
// TTNN wants.

#include "compiler/tenstorrent/lower/copies.h"
#include "compiler/tenstorrent/lower/exactness.h"
#include "runtime/core/convert.h"

namespace tessel {

class Placer {
 public:
  Placer(const Block& block, const Ranges& ranges, const Exactness& exactness, const Device& device,
         const Precision& precision);

  // The copy of an operand; absent if the operand is.
  Value as(Value x, DType dtype, Page page = Page::Tile) { return x ? copies.on_device(x, dtype, page) : x; }
  Value bf16(Value x) { return as(x, DType::BF16); }
  /// bfp8 if it was computed so, and otherwise bf16.
  Value activation(Value x) { return stays_bfp8(x) ? as(x, DType::BFP8) : bf16(x); }
  /// The device would not notice one out of range, so all that may be are checked on their way from the host.
  Value indices(Value x, int64_t size, Page page, DType dtype = DType::U32);
  /// Positions and page numbers below `count`.
  Value places(Value x, int64_t count) { return x ? indices(x, count, Page::RowMajor, DType::I32) : x; }

  /// Whether the value must stay f32.
  bool is_exact(Value x) const { return exact_.contains(x); }
  /// The one dtype for values that must agree. A bool is 0 or 1 in whatever dtype it was computed in.
  DType common_dtype(std::span<const Value> values) const;

  /// The op without the dtype that the model gave its result.
  static OpCall call_of(const Op& op, std::optional<ComputeConfig> compute = {});
  /// The op on these copies, with a tiled result in the dtype of the first.
  static Op& build(const Op& op, const Values& operands, std::optional<ComputeConfig> compute = {});

  // Whole families, which a record can name as its `place`.
  static Op& elementwise(Placer& placer, const Op& op) { return placer.place_elementwise(op); }
  static Op& movement(Placer& placer, const Op& op) { return placer.place_movement(op); }
  static Op& with_weights(Placer& placer, const Op& op) { return placer.place_with_weights(op); }
  static Op& pool(Placer& placer, const Op& op);

  const Precision& precision;
  Copies copies;

 private:
  Op& place_elementwise(const Op& op);
  Op& place_movement(const Op& op);
  Op& place_with_weights(const Op& op);
  Op& window(const OpCall& call, Values operands, DType result);

  DType dtype_of(const Op& op, std::span<const Value> operands) const;
  bool is_bfp8(Value x) const { return copies.computed(x) && copies.computed(x).dtype() == DType::BFP8; }
  /// If the last columns share an exponent with padding, most readers take bf16, as they would make anything of that.
  bool stays_bfp8(Value x) const { return is_bfp8(x) && x.dim(-1) % kBlockFloatGroup == 0; }
  Page page_of(Value x, Value result) const;
  bool fits(const Op& op) const;

  const Device& device_;
  const Ranges& ranges_;
  const std::unordered_set<Value>& exact_;
  std::unordered_set<const Op*> compounding_;
};

}  // namespace tessel
