#pragma once

#include "compiler/ir/ir.h"
#include "compiler/one_of.h"

namespace tessel {

inline bool is_any(const Op& op, std::initializer_list<std::string_view> names) { return is_one_of(op.name(), names); }

inline bool moves_data(const Op& op) {
  return is_any(op, {"reshape", "transpose", "broadcast", "slice", "concat", "pad"});
}
inline bool is_reduction(const Op& op) { return is_any(op, {"reduce_sum", "reduce_mean", "reduce_max", "reduce_min"}); }
inline bool is_gather(const Op& op) { return is_any(op, {"gather", "gather_elements"}); }

}  // namespace tessel
