#include "runtime/core/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "runtime/core/error.h"

namespace tessel {

std::shared_ptr<const MappedFile> MappedFile::open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail("cannot open the file: {}", std::strerror(errno));
  const std::unique_ptr<const int, void (*)(const int*)> closer(&descriptor, [](const int* open) { close(*open); });

  struct stat status{};
  require(fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode), "this is {}, not a regular file",
          S_ISDIR(status.st_mode) ? "a folder" : "a pipe or a device");

  std::shared_ptr<MappedFile> file(new MappedFile);
  file->path_ = std::filesystem::absolute(path);
  if (const auto size = static_cast<size_t>(status.st_size)) {
    void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) fail("cannot map the file: {}", std::strerror(errno));
    file->bytes_ = {static_cast<const std::byte*>(data), size};
  }
  return file;
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::release_pages() const {
  if (!bytes_.empty()) madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

}  // namespace tessel
