#include "runtime/files/tensor_file.h"

#include "runtime/core/error.h"
#include "runtime/core/mapped_file.h"

namespace tessel {

NamedTensor read_tensor_file(const std::string& path) {
  const auto file = MappedFile::open(path);
  if (file->text().starts_with(kNpyMagic)) return {"", decode_npy(file->text())};
  require(!file->text().starts_with("PK\3\4"), "this is a zip archive; save each tensor by itself with numpy.save");
  return with_context([] { return "this is neither a .npy file nor a usable ONNX tensor"; },
                      [&] { return decode_tensor_proto(file->text()); });
}

}  // namespace tessel
