#pragma once

#include <filesystem>

#include "frontend/onnx/model.h"

namespace tessel::frontend {

/// The model's own file and the external data beside it, each mapped once.
class DataFiles {
 public:
  explicit DataFiles(const std::string& model_path);

  /// The file at an external tensor's `location`, which must lie in the model's folder. Empty: the model itself.
  const std::shared_ptr<const MappedFile>& open(const std::string& location);

 private:
  std::filesystem::path model_path_;
  ByName<std::shared_ptr<const MappedFile>> files_;
};

}  // namespace tessel::frontend
