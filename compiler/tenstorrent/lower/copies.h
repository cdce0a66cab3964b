#pragma once

#include <unordered_map>

#include "compiler/ir/builder.h"

namespace tessel {

/// The copies of the graph's values on the device and on the host. Each is made once, by the current builder, when it
/// is first asked for: as a constant, an upload, a download, or a conversion of another copy.
class Copies {
 public:
  /// `value` is computed on the device, as `copy`.
  void define(Value value, Value copy) { on_device_[value] = {copy}; }
  /// `value` has the same numbers as `source`, in another dtype.
  void define_as(Value value, Value source) { same_as_[value] = origin(source); }

  /// The copy that the device computes; absent for a value that comes from the host.
  Value computed(Value value) const;

  Value on_device(Value value, DType dtype, Page page = Page::Tile);
  /// As u32 or i32 from 0 to `size - 1`, for negative indices too.
  Value as_indices(Value value, int64_t size, Page page, DType dtype = DType::U32);
  /// In the value's own dtype.
  Value on_host(Value value);
  Value on_host(Value value, DType dtype);

 private:
  Value origin(Value value) const;
  Value convert(Value value, DType dtype, Page page);

  std::unordered_map<Value, Values> on_device_;  // the computed copy comes first
  std::unordered_map<Value, Values> uploads_;
  std::unordered_map<Value, Value> same_as_;
};

/// Inserts an op whose results are in DRAM, the first with that dtype.
Op& emit_on_device(OpCall call, const Values& operands, DType dtype, Page page = Page::Tile);

}  // namespace tessel
