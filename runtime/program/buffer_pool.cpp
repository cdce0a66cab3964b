#include "runtime/program/buffer_pool.h"

namespace tessel {

constexpr std::align_val_t kCacheLine{64};

void BufferPool::Free::operator()(void* data) const { operator delete(data, kCacheLine); }

std::shared_ptr<void> BufferPool::allocate(size_t bytes) {
  Block block;
  {
    const std::scoped_lock lock(mutex_);
    if (auto fit = idle_.lower_bound(bytes); fit != idle_.end() && fit->first <= 2 * bytes) {
      bytes = fit->first;
      block = std::move(idle_.extract(fit).mapped());
    }
  }
  if (!block) block.reset(operator new(bytes, kCacheLine));

  return {block.release(), [bytes, owner = weak_from_this()](void* data) {
            Block returned(data);
            const auto pool = owner.lock();
            if (!pool) return;
            const std::scoped_lock lock(pool->mutex_);
            pool->idle_.emplace_hint(pool->idle_.lower_bound(bytes), bytes, std::move(returned));
          }};
}

}  // namespace tessel
