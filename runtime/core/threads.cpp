#include "runtime/core/threads.h"

#include <omp.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fstream>

#include "runtime/core/shape.h"

namespace tessel {
namespace {

namespace fs = std::filesystem;

/// Without a quota, version 2 of cgroups writes "max" and version 1 writes -1.
std::optional<int> quota_of_group(const fs::path& folder, bool version_2) {
  int64_t quota = 0, period = 0;
  if (version_2) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    if (quota > 0) std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), INT_MAX));
}

}  // namespace

std::optional<int> cores_in_quota(const fs::path& root) {
  std::optional<int> fewest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    const bool version_2 = controllers.empty();
    if (!version_2 && !("," + controllers + ",").contains(",cpu,")) continue;
    // The quotas of the groups above bind too, and a container sees its own group at the top.
    const fs::path top = root / (version_2 ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto cores = quota_of_group(top / group, version_2)) fewest = std::min(fewest.value_or(*cores), *cores);
      if (group.empty()) break;
    }
  }
  return fewest;
}

// OpenMP counts the cores that the process may run on. Under a quota, so many threads would use it up by waiting for
// each other.
ThreadCount::ThreadCount(int threads) : previous_(omp_get_max_threads()) {
  static const int kMost = std::getenv("OMP_NUM_THREADS") ? INT_MAX : cores_in_quota().value_or(INT_MAX);
  omp_set_num_threads(threads > 0 ? threads : std::min(previous_, kMost));
}

ThreadCount::~ThreadCount() { omp_set_num_threads(previous_); }

}  // namespace tessel
