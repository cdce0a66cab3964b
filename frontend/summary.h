#pragma once

#include <map>
#include <string>
#include <vector>

namespace tessel {

/// What an ONNX file declares, and what it takes to compile it.
struct ModelSummary {
  struct Port {
    std::string name;
    std::string type;  // such as "i64[batch,128]"
  };

  std::string producer;
  std::map<std::string, int64_t> opsets;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::map<std::string, int64_t> ops;  // how many nodes of each op the main graph has
  std::vector<std::string> unsupported_ops;
  std::vector<std::string> flags;  // that fix the open dimensions, ready for a shell
};

/// Reads no weights.
ModelSummary summarize_onnx(const std::string& path);

std::string format_as(const ModelSummary& summary);

}  // namespace tessel
