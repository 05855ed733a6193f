#include "core/base/cores.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <optional>

#include "core/base/cgroup.h"

namespace nnd {
namespace {

constexpr double kBigSpeed = 0.75;

/// Empty while the thread has the cores that it inherited.
constinit thread_local std::optional<CoreKind> thread_kind;
/// What a tied thread had before.
constinit thread_local cpu_set_t untied_cores{};

/// Those of the main thread, which follow taskset and cpusets, and which nothing here narrows.
cpu_set_t ProcessCores() {
  cpu_set_t cores{};
  sched_getaffinity(getpid(), sizeof cores, &cores);
  return cores;
}

cpu_set_t ThreadCores() {
  return Topology::OfProcess().Select(ProcessCores(), thread_kind.value_or(CoreKind::kAny));
}

bool RunOn(pid_t thread, const cpu_set_t& cores) {
  return sched_setaffinity(thread, sizeof cores, &cores) == 0;
}

}  // namespace

uint32_t UsableCores() {
  static const uint64_t kQuota = Cgroups().Cores();
  const cpu_set_t cores = ProcessCores();
  return static_cast<uint32_t>(std::clamp<uint64_t>(CPU_COUNT(&cores), 1, kQuota));
}

Topology::Topology(const cpu_set_t& cores, const std::string& root) {
  std::map<int, double> capacities;
  double best = 0;
  bool known = true;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (!CPU_ISSET(core, &cores)) continue;
    double& capacity = capacities[core];
    std::ifstream(root + "/sys/devices/system/cpu/cpu" + std::to_string(core) + "/cpu_capacity") >>
        capacity;
    known &= capacity > 0;
    best = std::max(best, capacity);
  }
  for (const auto& [core, capacity] : capacities) {
    speeds_.push_back(known ? capacity / best : 1);
    if (speeds_.back() >= kBigSpeed) CPU_SET(core, &big_);
  }
  std::ranges::sort(speeds_, std::greater());
}

const Topology& Topology::OfProcess() {
  // Never destroyed, since threads that use it outlive main.
  static const auto* const kTopology = new Topology(ProcessCores(), "");
  return *kTopology;
}

cpu_set_t Topology::Select(const cpu_set_t& cores, CoreKind kind) const {
  if (kind == CoreKind::kAny || !mixed()) return cores;
  cpu_set_t selected;
  CPU_AND(&selected, &cores, &big_);
  if (kind == CoreKind::kLittle) CPU_XOR(&selected, &selected, &cores);
  return CPU_COUNT(&selected) == 0 ? cores : selected;
}

void KeepThreadOn(CoreKind kind) {
  if (!Topology::OfProcess().mixed() || thread_kind == kind) return;
  if (gettid() == getpid()) return;
  thread_kind = kind;
  RunOn(0, ThreadCores());
}

bool MayRunOn(uint32_t core) {
  untied_cores = ThreadCores();
  return core < CPU_SETSIZE && CPU_COUNT(&untied_cores) > 1 && CPU_ISSET(core, &untied_cores);
}

void TieThread(uint32_t core) {
  cpu_set_t cores{};
  CPU_SET(core, &cores);
  RunOn(0, cores);
}

void UntieThread() { RunOn(0, untied_cores); }

void LeaveCore() {
  const cpu_set_t all = ThreadCores();
  cpu_set_t others = all;
  CPU_CLR(sched_getcpu(), &others);
  if (RunOn(0, others)) RunOn(0, all);
}

void MoveThreadOff(pid_t thread, uint32_t core) {
  cpu_set_t cores = ProcessCores();
  CPU_CLR(core, &cores);
  RunOn(thread, cores);
}

}  // namespace nnd
