#include "backend/output_file.h"

#include <fcntl.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/Signals.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <tuple>

#include "runtime/core/error.h"

namespace tessel {

namespace {

namespace fs = std::filesystem;

/// Where writing to `path` leads. `weakly_canonical` alone stops at a link whose target does not exist yet.
fs::path follow_links(fs::path path, std::error_code& error) {
  constexpr int kMostLinks = 40;  // as in Linux
  for (int links = 0; links < kMostLinks; ++links) {
    path = fs::weakly_canonical(path, error);
    if (std::error_code missing; error || !fs::is_symlink(path, missing)) return path;
    path = path.parent_path() / fs::read_symlink(path);
  }
  error = std::make_error_code(std::errc::too_many_symbolic_link_levels);
  return path;
}

}  // namespace

OutputFile::OutputFile(std::string path, int64_t size) : path_(std::move(path)), size_(size) {
  std::error_code error;
  const fs::path destination = follow_links(path_, error);
  check(error);
  struct stat old{};
  const bool replaces = stat(destination.c_str(), &old) == 0;
  require(!replaces || S_ISREG(old.st_mode), "cannot write {}: it is not a regular file", path_);
  destination_ = destination;
  // Not llvm::sys::fs::TempFile, which would replace each '%' in the folder's name.
  temporary_ = destination.parent_path() / fmt::format(".tessel-{:x}.tmp", llvm::sys::Process::GetRandomNumber());
  check(llvm::sys::fs::openFileForWrite(temporary_, descriptor_, llvm::sys::fs::CD_CreateNew, llvm::sys::fs::OF_None,
                                        replaces ? old.st_mode & ACCESSPERMS : DEFFILEMODE));
  llvm::sys::RemoveFileOnSignal(temporary_);
  if (replaces) {
    // Each is kept where it can be: only root may give a file away, and some file systems have no owners or modes.
    std::ignore = fchown(descriptor_, -1, old.st_gid);
    std::ignore = fchown(descriptor_, old.st_uid, -1);
    fchmod(descriptor_, old.st_mode & ACCESSPERMS);  // the umask has taken its bits
  }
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
