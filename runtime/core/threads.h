#pragma once

// How many threads do the work.

#include <filesystem>
#include <optional>

namespace tessel {

/// The cores' worth of time that this process's cgroups allow it, rounded up; nothing if they set no quota. `root` is
/// the folder that holds `proc` and `sys`.
std::optional<int> cores_in_quota(const std::filesystem::path& root = "/");

/// Sets OpenMP's thread count for the calling thread, while it lives.
class ThreadCount {
 public:
  /// 0 keeps OpenMP's count, within the cgroup's quota unless OMP_NUM_THREADS has chosen it.
  explicit ThreadCount(int threads);
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount();

 private:
  int previous_;
};

}  // namespace tessel
