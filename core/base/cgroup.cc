#include "core/base/cgroup.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace nnd {
namespace {

/// The file's positive number at `index`. Both "max" and -1 stand for no limit.
uint64_t LimitIn(const std::string& path, int index = 0) {
  std::ifstream file(path);
  int64_t value = 0;
  for (int i = 0; i <= index; ++i) file >> value;
  return file && value > 0 ? static_cast<uint64_t>(value) : Cgroups::kUnlimited;
}

uint64_t MemoryLimitOf(const std::string& folder) {
  return std::min({LimitIn(folder + "/memory.max"), LimitIn(folder + "/memory.high"),
                   LimitIn(folder + "/memory.limit_in_bytes")});
}

uint64_t CoreLimitOf(const std::string& folder) {
  const auto cores = [](uint64_t quota_us, uint64_t period_us) {
    return quota_us == Cgroups::kUnlimited ? quota_us : (quota_us - 1) / period_us + 1;
  };
  return std::min(
      cores(LimitIn(folder + "/cpu.max"), LimitIn(folder + "/cpu.max", 1)),
      cores(LimitIn(folder + "/cpu.cfs_quota_us"), LimitIn(folder + "/cpu.cfs_period_us")));
}

uint64_t LeastLimit(const std::vector<std::string>& folders, uint64_t (*of)(const std::string&)) {
  uint64_t least = Cgroups::kUnlimited;
  for (const std::string& folder : folders) least = std::min(least, of(folder));
  return least;
}

/// mountinfo writes a space, or the backslash of a systemd unit's name, as \ and three octal
/// digits.
std::string UnescapeMountPath(std::string path) {
  for (size_t at = path.find('\\'); at < path.size() && path.size() - at > 3;
       at = path.find('\\', at + 1)) {
    const auto digit = [&](size_t i) { return path[at + i] - '0'; };
    path.replace(at, 4, 1, static_cast<char>(digit(1) * 64 + digit(2) * 8 + digit(3)));
  }
  return path;
}

}  // namespace

Cgroups::Cgroups(std::string root) : root_(std::move(root)) {
  // "36 27 0:32 CGROUP FOLDER rw,relatime shared:9 - TYPE cgroup rw,cpu,cpuacct"
  std::ifstream table(root_ + "/proc/self/mountinfo");
  for (std::string line; std::getline(table, line);) {
    const size_t dash = line.find(" - cgroup");
    if (dash == std::string::npos) continue;
    std::string skipped;
    std::string type;
    Mount mount;
    std::istringstream(line) >> skipped >> skipped >> skipped >> mount.cgroup >> mount.folder;
    std::istringstream(line.substr(dash)) >> skipped >> type >> skipped >> mount.controllers;
    mounts_.push_back({UnescapeMountPath(mount.cgroup == "/" ? "" : mount.cgroup),
                       root_ + UnescapeMountPath(mount.folder),
                       type == "cgroup2" ? "" : "," + mount.controllers + ","});
  }
}

std::vector<std::string> Cgroups::Folders(std::string_view controller) const {
  const std::string listed = "," + std::string(controller) + ",";
  std::vector<std::string> folders;
  // "4:cpu,cpuacct:/PATH" for version 1, and "0::/PATH" for version 2.
  std::ifstream table(root_ + "/proc/self/cgroup");
  for (std::string number, controllers, path; std::getline(table, number, ':') &&
                                              std::getline(table, controllers, ':') &&
                                              std::getline(table, path);) {
    const bool unified = controllers.empty();
    if (!unified && ("," + controllers + ",").find(listed) == std::string::npos) continue;
    if (path == "/") path.clear();
    for (const Mount& mount : mounts_) {
      const bool has_controller =
          unified ? mount.controllers.empty() : mount.controllers.find(listed) != std::string::npos;
      if (!has_controller || !(path + "/").starts_with(mount.cgroup + "/")) continue;
      std::string inner = path.substr(mount.cgroup.size());
      for (; !inner.empty(); inner.resize(inner.rfind('/'))) {
        folders.push_back(mount.folder + inner);
      }
      folders.push_back(mount.folder);
    }
  }
  return folders;
}

uint64_t Cgroups::MemoryBytes() const { return LeastLimit(Folders("memory"), MemoryLimitOf); }

uint64_t Cgroups::Cores() const { return LeastLimit(Folders("cpu"), CoreLimitOf); }

std::string Cgroups::LimitedUnit() const {
  // No controller of version 1 has the empty name.
  const std::vector<std::string> folders = Folders("");
  if (folders.empty()) return {};
  const std::string& own = folders[0];
  const bool is_unit = own.ends_with(".scope") || own.ends_with(".service");
  return is_unit && std::min(MemoryLimitOf(own), CoreLimitOf(own)) != kUnlimited ? own : "";
}

uint64_t UsableMemoryBytes() {
  // Never destroyed: other threads may still ask while the process exits.
  static const auto* const kCgroups = new Cgroups;
  const auto machine = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(machine, kCgroups->MemoryBytes());
}

}  // namespace nnd
