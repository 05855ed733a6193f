#include "daemon/plan/calibration_store.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iomanip>

#include "core/cores.h"

namespace nnd {
namespace {

// The file is this line, then a line for each device: its quoted key, and its figures.
constexpr std::string_view kHeader = "nnd calibrations 1";
/// Keys of versions that are gone would pile up otherwise.
constexpr size_t kMaxEntries = 1024;

std::string KeyOf(const DeviceInfo& device, uint32_t threads) {
  // Only a CPU is affected by the number of threads, and a cap above the cores is no cap.
  const uint32_t cores = UsableCores();
  const uint32_t used = threads == 0 ? cores : std::min(threads, cores);
  return fmt::format("{}/{}/{}", device.type == DeviceType::kCpu ? used : 0, device.name,
                     device.version);
}

std::vector<double*> FiguresOf(DeviceSpeed& speed) {
  std::vector<double*> figures{&speed.call_ns, &speed.operation_ns, &speed.byte_ns};
  for (double& figure : speed.unit_ns) figures.push_back(&figure);
  return figures;
}

}  // namespace

CalibrationStore::CalibrationStore(const std::string& directory)
    : path_(directory.empty() ? "" : directory + "/calibrations") {
  Load();
}

std::optional<DeviceSpeed> CalibrationStore::Find(const DeviceInfo& device,
                                                  uint32_t threads) const {
  const std::scoped_lock lock(mutex_);
  const auto found = speeds_.find(KeyOf(device, threads));
  return found == speeds_.end() ? std::nullopt : std::optional(found->second);
}

Result<DeviceSpeed> CalibrationStore::FindOrMeasure(
    const DeviceInfo& device, uint32_t threads,
    const std::function<Result<DeviceSpeed>()>& measure) {
  if (const auto speed = Find(device, threads)) return *speed;
  const std::scoped_lock measuring(measuring_);
  if (const auto speed = Find(device, threads)) return *speed;
  Result<DeviceSpeed> speed = measure();
  if (!speed.ok()) {
    spdlog::warn("cannot time {}: {}", device.name, speed.status().message());
    return speed;
  }
  spdlog::debug("timed {}: a call takes {:.1f} us", device.name, speed->call_ns / 1000);
  const std::scoped_lock lock(mutex_);
  if (speeds_.size() >= kMaxEntries) speeds_.clear();
  speeds_[KeyOf(device, threads)] = *speed;
  Save();
  return speed;
}

void CalibrationStore::Load() {
  std::ifstream file(path_);
  std::string line;
  if (!std::getline(file, line) || line != kHeader) return;
  for (std::string key; file >> std::quoted(key);) {
    DeviceSpeed speed;
    for (double* figure : FiguresOf(speed)) {
      if (!(file >> *figure) || *figure < 0 || *figure > 1e12) return;
    }
    if (file.get() != '\n') return;
    speeds_[key] = speed;
  }
}

void CalibrationStore::Save() const {
  if (path_.empty()) return;
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), error);
  const std::string draft = path_ + ".new";
  std::ofstream file(draft);
  file << kHeader << '\n';
  for (auto [key, speed] : speeds_) {
    file << std::quoted(key);
    for (const double* figure : FiguresOf(speed)) file << fmt::format(" {}", *figure);
    file << '\n';
  }
  file.close();
  if (file) std::filesystem::rename(draft, path_, error);
  if (!file || error) spdlog::warn("cannot save the devices' speeds in {}", path_);
}

}  // namespace nnd
