#pragma once

#include "runtime/core/error.h"
#include "runtime/device/padding_rules.h"
#include "runtime/ops/op.h"

namespace tessel {

// Each file in this folder defines one family of ops. The registry in op.cpp lists them.
void add_structure_ops(std::vector<OpSemantics>& all);
void add_elementwise_ops(std::vector<OpSemantics>& all);
void add_movement_ops(std::vector<OpSemantics>& all);
void add_indexing_ops(std::vector<OpSemantics>& all);
void add_reduction_ops(std::vector<OpSemantics>& all);
void add_matmul_ops(std::vector<OpSemantics>& all);
void add_window_ops(std::vector<OpSemantics>& all);
void add_norm_ops(std::vector<OpSemantics>& all);
void add_attention_ops(std::vector<OpSemantics>& all);
void add_device_transfer_ops(std::vector<OpSemantics>& all);
void add_device_layer_ops(std::vector<OpSemantics>& all);
void add_device_cache_ops(std::vector<OpSemantics>& all);

using TensorSpan = std::span<const Tensor>;

// Checks that type rules share. `role` names the operand in the message.
void require_float(const TensorType& type, std::string_view role);
void require_integer(const TensorType& type, std::string_view role);
void require_rank(const TensorType& type, int64_t rank, std::string_view role);
/// Floats of any dtypes go together; other dtypes must be equal.
void require_same_kind(const TensorType& a, const TensorType& b);

/// The attribute `axis`, which must be one of `type`'s.
int64_t axis_of(const OpCall& call, const TensorType& type);
/// An integer attribute from `least` up to the largest size of a tensor, so that sums of them cannot overflow.
int64_t size_attribute(const OpCall& call, const Key<int64_t>& key, int64_t least = 0);
/// An attribute that may be an integer or a real, as an i64 or f64 scalar; 0 if it is absent.
Tensor number_attribute(const OpCall& call, const Key<Number>& key);

/// `type` with another size on one axis.
TensorType resized(TensorType type, int64_t axis, int64_t size);

}  // namespace tessel
