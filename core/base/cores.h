// The machine's cores, and which of them a thread runs on.
#pragma once

#include <sched.h>
#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

namespace nnd {

/// How many cores the process may run on, and its cgroup's quota of time can keep busy. The quota
/// is read once, since threads and queues are sized by it.
uint32_t UsableCores();

/// Where cores differ in speed, the big ones are those with at least 3/4 of the best one's.
enum class CoreKind : uint8_t { kAny, kBig, kLittle };

/// The speeds of some cores, by the capacities that the kernel's scheduler gives them.
class Topology {
 public:
  /// `root` goes before /sys. Unless each of `cores` has a capacity there, all count as equal.
  Topology(const cpu_set_t& cores, const std::string& root);
  /// Of the cores that the process could use when it first asked.
  static const Topology& OfProcess();

  /// Over the best core's. One for each core, the fastest first.
  const std::vector<double>& speeds() const { return speeds_; }
  uint32_t big_count() const { return static_cast<uint32_t>(CPU_COUNT(&big_)); }
  bool mixed() const { return big_count() < speeds_.size(); }
  /// Those of `cores` that are of this kind. If none is, all of them.
  cpu_set_t Select(const cpu_set_t& cores, CoreKind kind) const;

 private:
  std::vector<double> speeds_;
  cpu_set_t big_{};
};

/// Keeps the calling thread to one kind of the process's cores. It is free unless that changes
/// something.
void KeepThreadOn(CoreKind kind);

/// Whether `core` is one of several that the calling thread may run on.
bool MayRunOn(uint32_t core);
/// Keeps the calling thread to a core that it MayRunOn.
void TieThread(uint32_t core);
/// Gives the calling thread the cores that MayRunOn last found.
void UntieThread();
/// Moves the calling thread to another of its cores, and leaves it free to come back.
void LeaveCore();
/// Moves another thread from the core that it is tied to onto the process's others.
void MoveThreadOff(pid_t thread, uint32_t core);

/// Tells the core that this thread is only waiting.
inline void Relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // Most cores take no time at all over "yield".
#endif
}

}  // namespace nnd
