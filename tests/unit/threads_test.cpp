#include "runtime/core/threads.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>

namespace tessel {
namespace {

namespace fs = std::filesystem;

/// The quota of a process whose /proc/self/cgroup holds `groups`, with these files under /sys/fs/cgroup.
std::optional<int> quota(const std::string& groups, const std::map<std::string, std::string>& files) {
  const fs::path root = testing::TempDir() + "tessel-cgroups-" + std::to_string(getpid());
  const auto write = [](const fs::path& path, const std::string& text) {
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  };
  write(root / "proc/self/cgroup", groups);
  for (const auto& [name, text] : files) write(root / "sys/fs/cgroup" / name, text);
  const std::optional<int> cores = cores_in_quota(root);
  fs::remove_all(root);
  return cores;
}

TEST(Threads, AQuotaIsRoundedUpToWholeCores) {
  EXPECT_EQ(quota("0::/", {{"cpu.max", "250000 100000"}}), 3);
  EXPECT_EQ(quota("0::/", {{"cpu.max", "10000 100000"}}), 1);
  EXPECT_EQ(quota("0::/", {{"cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(quota("", {}), std::nullopt);
}

TEST(Threads, TheTightestGroupAboveTheProcessBinds) {
  EXPECT_EQ(quota("0::/a/b:c/d", {{"a/cpu.max", "800000 100000"},
                                  {"a/b:c/cpu.max", "100000 50000"},
                                  {"a/b:c/d/cpu.max", "max 100000"},
                                  {"a/other/cpu.max", "100000 100000"}}),
            2);
}

TEST(Threads, Version1InAContainerHasItsGroupAtTheTop) {
  const std::string groups = "5:cpuset:/small\n4:cpu,cpuacct:/docker/abc\n0::/";
  EXPECT_EQ(quota(groups, {{"cpu/cpu.cfs_quota_us", "400000"},
                           {"cpu/cpu.cfs_period_us", "100000"},
                           {"cpu/small/cpu.cfs_quota_us", "100000"},
                           {"cpu/small/cpu.cfs_period_us", "100000"}}),
            4);
  EXPECT_EQ(quota(groups, {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}), std::nullopt);
}

}  // namespace
}  // namespace tessel
