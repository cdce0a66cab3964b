#include "frontend/ops/converters.h"

namespace tessel::frontend {

const Converter* find_converter(std::string_view op) {
  static const auto table = [] {
    std::map<std::string_view, Converter> rows;
    for (auto family :
         {activation_converters,  attention_converters,     classical_converters, control_flow_converters,
          convolution_converters, elementwise_converters,   gguf_converters,      indexing_converters,
          movement_converters,    normalization_converters, optimizer_converters, ort_attention_converters,
          packing_converters,     product_converters,       qlinear_converters,   quantization_converters,
          recurrent_converters,   reduction_converters,     resize_converters,    sampling_converters,
          sequence_converters,    signal_converters,        tensor_converters}) {
      for (const Converter& row : family()) rows.emplace(row.op, row);
    }
    return rows;
  }();
  const auto found = table.find(op);
  return found == table.end() ? nullptr : &found->second;
}

}  // namespace tessel::frontend
