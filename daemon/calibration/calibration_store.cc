#include "daemon/calibration/calibration_store.h"

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <thread>

#include "core/base/cores.h"
#include "core/base/errors.h"
#include "core/base/log/log.h"
#include "core/base/printable.h"
#include "daemon/calibration/figures_file.h"

namespace nnd::daemon {
namespace {

// The file is this line, then a line for each device: its quoted key, whether it was
// disturbed, and its figures.
constexpr std::string_view kHeader = "nnd calibrations 1";
/// Keys of versions that are gone would pile up otherwise.
constexpr size_t kMaxEntries = 1024;
/// A driver that hangs while it is timed must not hold up every compilation behind it.
constexpr uint64_t kLongestWaitNs = 10'000'000'000;

std::string KeyOf(const DeviceInfo& device, uint32_t threads) {
  // Only a CPU is affected by the number of threads, and a cap above the cores is no cap.
  const uint32_t cores = UsableCores();
  const uint32_t used = threads == 0 ? cores : std::min(threads, cores);
  return fmt::format("{}/{}/{}", device.type == DeviceType::kCpu ? used : 0, device.name,
                     device.version);
}

std::vector<double*> FiguresOf(DeviceSpeed& speed) {
  std::vector<double*> figures{&speed.call_ns, &speed.operation_ns, &speed.spread_ns,
                               &speed.byte_ns, &speed.layout_byte_ns};
  for (double& figure : speed.unit_ns) figures.push_back(&figure);
  return figures;
}

}  // namespace

bool MachineIsBusy() {
  // "0.50 0.40 0.30 2/150 9999": three averages, then the runnable tasks, of which we are one.
  double averages[3] = {};
  double runnable = 0;
  std::ifstream("/proc/loadavg") >> averages[0] >> averages[1] >> averages[2] >> runnable;
  return std::max(averages[0], runnable - 1) >= std::thread::hardware_concurrency();
}

CalibrationStore::CalibrationStore(const std::string& directory, std::function<bool()> is_busy)
    : path_(directory.empty() ? "" : directory + "/calibrations"), is_busy_(std::move(is_busy)) {
  Load();
}

std::optional<CalibrationStore::Entry> CalibrationStore::FindEntry(const std::string& key) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<DeviceSpeed> CalibrationStore::Find(const DeviceInfo& device,
                                                  uint32_t threads) const {
  const std::optional<Entry> entry = FindEntry(KeyOf(device, threads));
  return entry ? std::optional(entry->speed) : std::nullopt;
}

Result<DeviceSpeed> CalibrationStore::FindOrMeasure(
    const DeviceInfo& device, uint32_t threads, const std::function<Result<DeviceSpeed>()>& measure,
    Deadline deadline) {
  const std::string key = KeyOf(device, threads);
  std::optional<Entry> entry = FindEntry(key);
  if (entry && (!entry->disturbed || is_busy_())) return entry->speed;
  // The other half of the caller's time is left for making a plan without the figure.
  const uint64_t wait_ns = entry ? 0 : std::min(kLongestWaitNs, deadline.remaining_ns() / 2);
  const std::unique_lock measuring(measuring_, std::chrono::nanoseconds(wait_ns));
  const bool busy = is_busy_();
  entry = FindEntry(key);
  if (entry && (!entry->disturbed || busy || !measuring)) return entry->speed;
  if (!measuring) {
    return Fail(Code::kResourceExhaustedTransient, "another compilation is still timing a device");
  }
  Result<DeviceSpeed> speed = measure();
  if (!speed.ok()) {
    Log(LogLevel::kWarning, "cannot time {}: {}", device.name, Printable(speed.status().message()));
    return speed;
  }
  Log(LogLevel::kDebug, "timed {}: a call takes {:.1f} us", device.name, speed->call_ns / 1000);
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= kMaxEntries) entries_.clear();
  entries_[key] = {*speed, busy};
  Save();
  return speed;
}

void CalibrationStore::Load() {
  std::ifstream file(path_);
  std::string line;
  if (!std::getline(file, line) || line != kHeader) return;
  for (std::string key; file >> std::quoted(key);) {
    Entry entry;
    file >> entry.disturbed;
    for (double* figure : FiguresOf(entry.speed)) {
      if (!(file >> *figure) || *figure < 0 || *figure > 1e12) return;
    }
    if (file.get() != '\n') return;
    entries_[key] = entry;
  }
}

void CalibrationStore::Save() const {
  std::ostringstream file;
  file << kHeader << '\n';
  for (auto [key, entry] : entries_) {
    file << std::quoted(key) << ' ' << entry.disturbed;
    for (const double* figure : FiguresOf(entry.speed)) file << fmt::format(" {}", *figure);
    file << '\n';
  }
  SaveFigures(path_, file.str());
}

}  // namespace nnd::daemon
