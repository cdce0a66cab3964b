#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

namespace tessel {

/// Hands out again the memory of dead tensors, whose pages are already mapped and often still in cache.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  /// The buffer comes back when its last owner lets go, on any thread. It may outlive the pool.
  std::shared_ptr<void> allocate(size_t bytes);

 private:
  struct Free {
    void operator()(void* data) const;
  };
  using Block = std::unique_ptr<void, Free>;

  std::mutex mutex_;
  std::multimap<size_t, Block> idle_;  // by size; the latest first among equals
};

}  // namespace tessel
