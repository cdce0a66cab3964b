#include "runtime/core/pages.h"

#include <sys/mman.h>

#include "runtime/core/error.h"
#include "runtime/core/shape.h"

namespace tessel {

std::shared_ptr<std::byte> allocate_pages(int64_t bytes) {
  constexpr int64_t kHugePage = 1 << 21;
  const bool huge = bytes >= kHugePage / 2;
  // The system aligns a mapping whose size is a whole number of huge pages.
  const int64_t size = huge ? round_up(bytes, kHugePage) : bytes + 1;
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(data != MAP_FAILED, "there is not enough memory for another {} bytes", bytes);
  if (huge) madvise(data, size, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(data), [size](std::byte* mapped) { munmap(mapped, size); }};
}

}  // namespace tessel
