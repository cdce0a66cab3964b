#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace tessel {

/// A whole file, mapped read-only.
class MappedFile {
 public:
  /// Fails with the system's reason, without the path.
  static std::shared_ptr<const MappedFile> open(const std::string& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  /// Absolute, so that a dump that names it can be read from any folder.
  const std::string& path() const { return path_; }
  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

  /// Drops the pages read so far from this process's memory. They stay readable.
  void release_pages() const;

 private:
  MappedFile() = default;

  std::string path_;
  std::span<const std::byte> bytes_;
};

}  // namespace tessel
