#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>

namespace tessel {

/// A file that appears whole or not at all: until `commit`, an error or a signal leaves what was at the path untouched.
/// A link is followed, and a file that is replaced keeps its mode and owner. Errors name the path.
class OutputFile {
 public:
  OutputFile(std::string path, int64_t size);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// May be called from several threads. What is never written is zero.
  void write(int64_t offset, std::string_view bytes) const;
  void commit();

 private:
  void check(std::error_code error) const;

  std::string path_;
  std::string destination_;  // with links resolved
  std::string temporary_;
  int descriptor_ = -1;
  int64_t size_;
};

void write_file(const std::string& path, std::string_view bytes);

/// Creates the folder and its parents, where they are missing.
void make_folder(const std::string& path);

}  // namespace tessel
