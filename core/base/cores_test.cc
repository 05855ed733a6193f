#include "core/base/cores.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <thread>

namespace nnd {
namespace {

cpu_set_t SetOf(const std::vector<int>& cores) {
  cpu_set_t set{};
  for (const int core : cores) CPU_SET(core, &set);
  return set;
}

std::vector<int> ListOf(const cpu_set_t& set) {
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

Topology MadeUp(const std::vector<std::string>& capacities, const std::vector<int>& allowed) {
  const std::string root = testing::TempDir() + "topology" + std::to_string(getpid());
  for (size_t core = 0; core < capacities.size(); ++core) {
    const std::string folder = root + "/sys/devices/system/cpu/cpu" + std::to_string(core);
    std::filesystem::create_directories(folder);
    std::ofstream(folder + "/cpu_capacity") << capacities[core] << '\n';
  }
  Topology topology(SetOf(allowed), root);
  std::filesystem::remove_all(root);
  return topology;
}

std::vector<int> OwnCores() {
  cpu_set_t set{};
  sched_getaffinity(0, sizeof set, &set);
  return ListOf(set);
}

TEST(TopologyTest, TheUpperTwoOfThreeClustersAreBig) {
  const std::vector<int> all{0, 1, 2, 3, 4};
  const Topology topology = MadeUp({"256", "256", "896", "896", "1024"}, all);
  EXPECT_TRUE(topology.mixed());
  EXPECT_EQ(topology.speeds(), (std::vector{1.0, 0.875, 0.875, 0.25, 0.25}));
  EXPECT_EQ(ListOf(topology.Select(SetOf(all), CoreKind::kBig)), (std::vector{2, 3, 4}));
  EXPECT_EQ(ListOf(topology.Select(SetOf(all), CoreKind::kLittle)), (std::vector{0, 1}));
  EXPECT_EQ(ListOf(topology.Select(SetOf(all), CoreKind::kAny)), all);
  EXPECT_EQ(ListOf(topology.Select(SetOf({0}), CoreKind::kBig)), std::vector{0});
}

TEST(TopologyTest, OnlyAllowedCoresCount) {
  const Topology topology = MadeUp({"414", "414", "1024", "1024"}, {0, 1});
  EXPECT_FALSE(topology.mixed());
  EXPECT_EQ(topology.speeds(), (std::vector{1.0, 1.0}));
}

TEST(TopologyTest, CoresAreEqualUnlessEachHasACapacity) {
  EXPECT_EQ(MadeUp({}, {0, 1}).big_count(), 2);
  EXPECT_EQ(MadeUp({"1024", "100"}, {0, 1, 2}).big_count(), 3);
  EXPECT_EQ(MadeUp({"1024", "fast"}, {0, 1}).big_count(), 2);
}

TEST(CoresTest, ATiedThreadGetsItsCoresBack) {
  const std::vector<int> all = OwnCores();
  if (all.size() < 2) GTEST_SKIP() << "there is only one core";
  const uint32_t usable = UsableCores();
  std::jthread([&] {
    EXPECT_FALSE(MayRunOn(all.back() + 1));
    EXPECT_FALSE(MayRunOn(UINT32_MAX));
    ASSERT_TRUE(MayRunOn(all[0]));
    TieThread(all[0]);
    EXPECT_EQ(OwnCores(), std::vector{all[0]});
    EXPECT_EQ(UsableCores(), usable);
    MoveThreadOff(gettid(), all[0]);
    EXPECT_EQ(OwnCores(), std::vector(all.begin() + 1, all.end()));
    UntieThread();
    EXPECT_EQ(OwnCores(), all);
  }).join();
}

}  // namespace
}  // namespace nnd
