#pragma once

// ONNX's activations by name, as recurrences and ONNX Runtime's fused ops refer to them.

#include "compiler/ops/build.h"

namespace tessel::frontend {

struct Activation {
  struct Parameter {
    std::string_view attribute;  // empty if the activation has no such parameter
    double value = 0;
  };

  std::string_view name;
  Value (*formula)(Value x, double alpha, double beta);
  Parameter alpha{}, beta{};

  Value operator()(Value x) const { return formula(x, alpha.value, beta.value); }
};

/// Parameters that are not given have their defaults. Case does not matter.
Activation activation(std::string_view name, const std::vector<double>& parameters = {});

}  // namespace tessel::frontend
