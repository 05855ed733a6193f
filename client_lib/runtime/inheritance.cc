#include "client_lib/runtime/inheritance.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

#include "core/base/cgroup.h"
#include "nnd/unique_fd.h"

namespace nnd {
namespace {

constexpr rlim_t kStackBytes = 8 << 20;
constexpr rlim_t kUsualCount = 4096;
constexpr unsigned long kTimerSlackNs = 50'000;
constexpr int kIoPriorityOfProcess = 1;

struct ResourceRule {
  decltype(RLIMIT_CPU) resource;
  const char* name;
  rlim_t enough;  ///< A hard limit below this holds the daemon back.
  enum : uint8_t { kCap, kAllowance, kScalesWithMachine } kind;
};
constexpr std::array<ResourceRule, 8> kResourceRules{{
    {RLIMIT_CPU, "cpu", RLIM_INFINITY, ResourceRule::kAllowance},
    {RLIMIT_AS, "as", RLIM_INFINITY, ResourceRule::kAllowance},
    {RLIMIT_DATA, "data", RLIM_INFINITY, ResourceRule::kAllowance},
    {RLIMIT_FSIZE, "fsize", RLIM_INFINITY, ResourceRule::kCap},
    {RLIMIT_STACK, "stack", kStackBytes, ResourceRule::kCap},
    {RLIMIT_NOFILE, "nofile", kUsualCount, ResourceRule::kCap},
    {RLIMIT_NPROC, "nproc", kUsualCount, ResourceRule::kScalesWithMachine},
    {RLIMIT_SIGPENDING, "sigpending", kUsualCount, ResourceRule::kScalesWithMachine},
}};

/// What only a privileged process can undo.
struct Restrictions {
  int nice = 0;
  int policy = SCHED_OTHER;
  std::array<rlim_t, kResourceRules.size()> hard_limits{};
};

Restrictions OwnRestrictions() {
  Restrictions own{getpriority(PRIO_PROCESS, 0), sched_getscheduler(0) & ~SCHED_RESET_ON_FORK};
  for (size_t i = 0; i < kResourceRules.size(); ++i) {
    rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(kResourceRules[i].resource, &limit);
    own.hard_limits[i] = limit.rlim_max;
  }
  return own;
}

/// Only trying tells what the kernel allows, so a child tries.
Restrictions RestrictionsAfterShedding() {
  Restrictions left = OwnRestrictions();
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return left;
  const UniqueFd reader(ends[0]);
  const UniqueFd writer(ends[1]);
  const pid_t child = _Fork();
  if (child == 0) {
    ShedInheritance();
    left = OwnRestrictions();
    _exit(write(writer.get(), &left, sizeof left) < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  if (child > 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  Restrictions told;
  return read(reader.get(), &told, sizeof told) == sizeof told ? told : left;
}

Handicap HandicapOf(const Restrictions& restrictions) {
  // The kernel's default for such limits is half of this, which on a small machine is few.
  rlim_t machine_threads = 4 * kUsualCount;
  std::ifstream("/proc/sys/kernel/threads-max") >> machine_threads;
  Handicap handicap;
  if (restrictions.nice > 0) handicap.name += fmt::format("-nice{}", restrictions.nice);
  if (restrictions.policy == SCHED_IDLE) handicap.name += "-idle";
  for (size_t i = 0; i < kResourceRules.size(); ++i) {
    const ResourceRule& rule = kResourceRules[i];
    const rlim_t enough = rule.kind == ResourceRule::kScalesWithMachine
                              ? std::min(rule.enough, machine_threads / 4)
                              : rule.enough;
    if (restrictions.hard_limits[i] >= enough) continue;
    handicap.name += fmt::format("-{}{}", rule.name, restrictions.hard_limits[i]);
    handicap.is_allowance |= rule.kind == ResourceRule::kAllowance;
  }
  return handicap;
}

void ShedLimits() {
  for (const ResourceRule& rule : kResourceRules) {
    rlimit limit{};
    if (getrlimit(rule.resource, &limit) != 0) continue;
    const rlimit raised{rule.enough, rule.enough};
    if (limit.rlim_max < rule.enough && setrlimit(rule.resource, &raised) == 0) continue;
    // The soft limit on the stack is also the size of each thread's.
    limit.rlim_cur =
        rule.resource == RLIMIT_STACK ? std::min(kStackBytes, limit.rlim_max) : limit.rlim_max;
    setrlimit(rule.resource, &limit);
  }
  if (rlimit nice{}; getrlimit(RLIMIT_NICE, &nice) == 0) {
    nice.rlim_cur = nice.rlim_max;
    setrlimit(RLIMIT_NICE, &nice);
  }
}

void ShedScheduling() {
  setpriority(PRIO_PROCESS, 0, 0);
  const sched_param no_priority{};
  sched_setscheduler(0, SCHED_OTHER, &no_priority);
  cpu_set_t every_core;
  std::memset(&every_core, 0xff, sizeof every_core);
  sched_setaffinity(0, sizeof every_core, &every_core);
  syscall(SYS_ioprio_set, kIoPriorityOfProcess, 0, 0);
  prctl(PR_SET_TIMERSLACK, kTimerSlackNs, 0, 0, 0);
}

void ShedMemorySettings() {
  prctl(PR_SET_THP_DISABLE, 0, 0, 0, 0);
  personality(static_cast<unsigned>(personality(0xffffffff)) & PER_MASK);
  const UniqueFd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const ssize_t written = write(score.get(), "0", 1);
}

}  // namespace

void ShedInheritance() {
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  const sigset_t none{};
  sigprocmask(SIG_SETMASK, &none, nullptr);
  umask(S_IRWXG | S_IRWXO);
  ShedLimits();
  ShedScheduling();
  ShedMemorySettings();
}

Handicap FindHandicap() {
  Handicap handicap = HandicapOf(OwnRestrictions());
  if (!handicap.name.empty()) handicap = HandicapOf(RestrictionsAfterShedding());
  if (struct stat unit{}; stat(Cgroups().LimitedUnit().c_str(), &unit) == 0) {
    handicap.name += fmt::format("-cgroup{}", unit.st_ino);
  }
  if (!handicap.name.empty()) handicap.name.insert(0, "limited");
  return handicap;
}

}  // namespace nnd
