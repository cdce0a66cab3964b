#include "frontend/onnx/data_files.h"

#include "compiler/ir/text.h"
#include "runtime/core/error.h"

namespace tessel::frontend {
namespace {

namespace fs = std::filesystem;

bool leads_out(const fs::path& relative) {
  return relative.empty() || relative.is_absolute() || *relative.lexically_normal().begin() == "..";
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  require(!error, "{}; it must be beside the model", error.message());
  return real;
}

/// A link may lead to the folder that really holds the model, as in Hugging Face's cache, but nowhere else.
fs::path checked_path(const fs::path& model, const std::string& location) {
  require(!location.contains('\0') && !leads_out(location), "it lies outside the model's folder");
  const fs::path path = resolved(model.parent_path() / location);
  const auto inside = [&](const fs::path& folder) { return !leads_out(path.lexically_relative(folder)); };
  require(inside(resolved(model.parent_path())) || inside(resolved(model).parent_path()),
          "it is a link that leads outside the model's folder");
  return path;
}

std::shared_ptr<const MappedFile> open_data(const std::string& path) {
  auto file = MappedFile::open(path);
  require(!file->text().starts_with("version https://git-lfs"),
          "this is a Git LFS pointer: fetch the file itself with `git lfs pull`");
  return file;
}

}  // namespace

DataFiles::DataFiles(const std::string& model_path) {
  files_[""] = open_data(model_path);
  model_path_ = fs::absolute(model_path);
}

const std::shared_ptr<const MappedFile>& DataFiles::open(const std::string& location) {
  auto& file = files_[location];
  if (!file) {
    file = with_context([&] { return "cannot read the data file " + quote(location); },
                        [&] { return open_data(checked_path(model_path_, location)); });
  }
  return file;
}

}  // namespace tessel::frontend
