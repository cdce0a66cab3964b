#include "backend/output_file.h"

#include <fcntl.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/Signals.h>
#include <unistd.h>

#include <filesystem>

#include "runtime/core/error.h"

namespace tessel {

namespace fs = std::filesystem;

OutputFile::OutputFile(std::string path, int64_t size) : path_(std::move(path)), size_(size) {
  std::error_code error;
  const fs::path destination = fs::weakly_canonical(path_, error);
  check(error);
  require(!fs::exists(destination) || fs::is_regular_file(destination), "cannot write {}: it is not a regular file",
          path_);
  destination_ = destination;
  // Not llvm::sys::fs::TempFile, which would replace each '%' in the folder's name.
  temporary_ = destination.parent_path() / fmt::format(".tessel-{:x}.tmp", llvm::sys::Process::GetRandomNumber());
  check(llvm::sys::fs::openFileForWrite(temporary_, descriptor_, llvm::sys::fs::CD_CreateNew));
  llvm::sys::RemoveFileOnSignal(temporary_);
  // Only to make the writes faster: they report a full disk themselves.
  fallocate(descriptor_, 0, 0, size_);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
  unlink(temporary_.c_str());
}

void OutputFile::write(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0) check(llvm::errnoAsErrorCode());
    bytes.remove_prefix(written);
    offset += written;
  }
}

void OutputFile::commit() {
  check(llvm::sys::fs::resize_file(descriptor_, size_));
  check(llvm::sys::fs::closeFile(descriptor_));
  check(llvm::sys::fs::rename(temporary_, destination_));
}

void OutputFile::check(std::error_code error) const {
  if (error) fail("cannot write {}: {}", path_, error.message());
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path, std::ssize(bytes));
  file.write(0, bytes);
  file.commit();
}

void make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) fail("cannot make the folder {}: {}", path, error.message());
}

}  // namespace tessel
