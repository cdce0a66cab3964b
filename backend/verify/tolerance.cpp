#include "backend/verify/tolerance.h"

#include <algorithm>

#include "backend/dataflow.h"

namespace tessel {
namespace {

double tolerance_of(DType dtype) {
  switch (dtype) {
    case DType::F16: return 0.01;
    case DType::BF16: return 0.05;
    case DType::BFP8: return 0.1;
    case DType::BFP4: return 0.5;
    default: return 1e-4;
  }
}

/// The matrix engine keeps no more bits of an f32 than f16 has, and at HiFi2 about those of bf16.
double tolerance_of(Fidelity fidelity) {
  return fidelity == Fidelity::LoFi ? 0.25 : tolerance_of(fidelity == Fidelity::HiFi2 ? DType::BF16 : DType::F16);
}

double tolerance_of(const Instruction& op, const Entry& entry) {
  double tolerance = op.compute ? tolerance_of(op.compute->fidelity) : 0;
  if (op.attrs.has(attr::weights_dtype)) tolerance = std::max(tolerance, tolerance_of(op.attrs[attr::weights_dtype]));
  for (ValueId id : values_read(op)) tolerance = std::max(tolerance, tolerance_of(entry.values[id].type.dtype));
  if (op.body)
    for (const Instruction& inner : op.body->instructions) tolerance = std::max(tolerance, tolerance_of(inner, entry));
  return tolerance;
}

}  // namespace

double default_tolerance(const Entry& entry, size_t output) {
  const ValueId id = entry.code.outputs[output];
  double tolerance = tolerance_of(entry.values[id].type.dtype);
  for (const Instruction* op : instructions_behind(entry, id))
    tolerance = std::max(tolerance, tolerance_of(*op, entry));
  return tolerance;
}

}  // namespace tessel
