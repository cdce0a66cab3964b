#include "backend/ttnn/authorship.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/CRC.h>

#include <filesystem>

#include "runtime/core/error.h"
#include "runtime/core/mapped_file.h"

namespace tessel {
namespace {

constexpr std::string_view kFirstLine = "# `tessel export` replaces this file unless it has been edited. Checksum: ";
/// Tessel 0.1.0 wrote no checksum.
constexpr std::string_view kOldFirstLine = R"("""A model that Tessel has compiled for TTNN.)";

bool exists(const std::string& path) {
  std::error_code unreachable;  // which writing the file reports
  return std::filesystem::exists(path, unreachable);
}

}  // namespace

std::string with_checksum(std::string_view source) {
  return fmt::format("{}{:08x}\n{}", kFirstLine, llvm::crc32(llvm::arrayRefFromStringRef(source)), source);
}

void require_replaceable(const std::string& module, const std::string& weights) {
  const auto refuse = [](const std::string& path, std::string_view why) {
    fail("will not replace {}, as {}; move it away, or name another folder", path, why);
  };
  if (!exists(module)) {
    if (exists(weights)) refuse(weights, "no exported model.py stands beside it");
    return;
  }
  const auto file = with_context([&] { return module; }, [&] { return MappedFile::open(module); });
  const std::string_view text = file->text();
  if (text.starts_with(kOldFirstLine)) refuse(module, "an older Tessel exported it with no checksum to show edits by");
  if (!text.starts_with(kFirstLine)) refuse(module, "it is not one that Tessel exported");
  if (text != with_checksum(text.substr(text.find('\n') + 1))) refuse(module, "it has been edited since its export");
}

}  // namespace tessel
