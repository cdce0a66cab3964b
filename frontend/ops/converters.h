#pragma once

// Each ONNX op is one row: its name and a formula over the IR's ops. The rows are in files by family.

#include "frontend/node.h"
#include "frontend/ops/formulas.h"

namespace tessel::frontend {

struct Converter {
  std::string_view op;  // with its domain, unless that is ONNX's own
  std::function<Items(Node&)> convert;
};

using Converters = std::vector<Converter>;

Converters activation_converters();
Converters attention_converters();
Converters classical_converters();
Converters control_flow_converters();
Converters convolution_converters();
Converters elementwise_converters();
Converters gguf_converters();
Converters indexing_converters();
Converters movement_converters();
Converters normalization_converters();
Converters optimizer_converters();
Converters ort_attention_converters();
Converters packing_converters();
Converters product_converters();
Converters qlinear_converters();
Converters quantization_converters();
Converters recurrent_converters();
Converters reduction_converters();
Converters resize_converters();
Converters sampling_converters();
Converters sequence_converters();
Converters signal_converters();
Converters tensor_converters();

/// Null if there is none.
const Converter* find_converter(std::string_view op);

}  // namespace tessel::frontend
