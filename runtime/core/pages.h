#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace tessel {

/// Zeroed memory straight from the system, on huge pages if it is large. A page costs nothing until it is touched.
std::shared_ptr<std::byte> allocate_pages(int64_t bytes);

}  // namespace tessel
