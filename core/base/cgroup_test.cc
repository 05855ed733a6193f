// tests/kernels/guest/limits does the same under a real kernel.
#include "core/base/cgroup.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace nnd {
namespace {

class CgroupTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text << '\n';
  }

  std::string root_ = testing::TempDir() + "cgroupXXXXXX";
};

TEST_F(CgroupTest, WithoutCgroupsThereIsNoLimit) {
  EXPECT_EQ(Cgroups(root_).MemoryBytes(), Cgroups::kUnlimited);
  EXPECT_EQ(Cgroups(root_).Cores(), Cgroups::kUnlimited);
}

TEST_F(CgroupTest, TheLeastLimitOfAnyAncestorHoldsAndMayChange) {
  Write("/proc/self/mountinfo", "30 24 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  Write("/proc/self/cgroup", "0::/a.slice/b.service");
  Write("/cg/a.slice/memory.max", "5000");
  Write("/cg/a.slice/cpu.max", "250000 100000");
  Write("/cg/a.slice/b.service/memory.max", "max");
  Write("/cg/a.slice/b.service/cpu.max", "max 100000");
  Write("/cg/a.slice/other.service/memory.max", "10");
  const Cgroups cgroups(root_);
  EXPECT_EQ(cgroups.MemoryBytes(), 5000U);
  EXPECT_EQ(cgroups.Cores(), 3U);
  EXPECT_EQ(cgroups.LimitedUnit(), "");

  Write("/cg/a.slice/b.service/memory.high", "4000");
  Write("/cg/a.slice/b.service/cpu.max", "1000 100000");
  EXPECT_EQ(cgroups.MemoryBytes(), 4000U);
  EXPECT_EQ(cgroups.Cores(), 1U);
  EXPECT_EQ(cgroups.LimitedUnit(), root_ + "/cg/a.slice/b.service");
}

TEST_F(CgroupTest, AContainerSeesItsOwnAsTheRoot) {
  Write("/proc/self/mountinfo", "30 24 0:26 / /cg ro - cgroup2 cgroup rw");
  Write("/proc/self/cgroup", "0::/");
  Write("/cg/memory.max", "7000");
  EXPECT_EQ(Cgroups(root_).MemoryBytes(), 7000U);
  EXPECT_EQ(Cgroups(root_).LimitedUnit(), "");
}

TEST_F(CgroupTest, Version1HasAMountForEachController) {
  Write("/proc/self/mountinfo",
        "1 0 0:1 /pod\\134x2d1 /cg/memory ro - cgroup cgroup rw,memory\n"
        "2 0 0:2 / /cg/cpuset ro - cgroup cgroup rw,cpuset\n"
        "3 0 0:3 / /cg/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct");
  Write("/proc/self/cgroup", "3:cpu,cpuacct:/a/b\n2:cpuset:/\n1:memory:/pod\\x2d1/c\n0::/");
  Write("/cg/memory/memory.limit_in_bytes", "6000");
  Write("/cg/memory/c/memory.limit_in_bytes", "9223372036854771712");
  Write("/cg/cpu,cpuacct/a/cpu.cfs_quota_us", "200000");
  Write("/cg/cpu,cpuacct/a/cpu.cfs_period_us", "100000");
  Write("/cg/cpu,cpuacct/a/b/cpu.cfs_quota_us", "-1");
  Write("/cg/cpu,cpuacct/a/b/cpu.cfs_period_us", "100000");
  EXPECT_EQ(Cgroups(root_).MemoryBytes(), 6000U);
  EXPECT_EQ(Cgroups(root_).Cores(), 2U);
}

}  // namespace
}  // namespace nnd
