// The limits that control groups, of version 2 or 1, put on this process.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nnd {

/// Each answer is read anew, as limits change and processes are moved. Thread-safe.
class Cgroups {
 public:
  static constexpr uint64_t kUnlimited = UINT64_MAX;

  /// `root` goes before every path, those in /proc included.
  explicit Cgroups(std::string root = "");

  /// The least memory.max or memory.high of the process's cgroup and the ancestors that it can see.
  uint64_t MemoryBytes() const;
  /// The least cpu.max of the same, rounded up to whole cores.
  uint64_t Cores() const;
  /// The folder of the process's systemd scope or service, if that has such a limit of its own.
  /// Otherwise empty.
  std::string LimitedUnit() const;

 private:
  struct Mount {
    std::string cgroup;  ///< The one that is mounted.
    std::string folder;
    std::string controllers;  ///< Between commas. Empty for version 2.
  };
  /// Of the process's cgroup, and then of each ancestor.
  std::vector<std::string> Folders(std::string_view controller) const;

  std::string root_;
  std::vector<Mount> mounts_;
};

/// The machine's memory, or what the cgroups allow now if that is less.
uint64_t UsableMemoryBytes();

}  // namespace nnd
