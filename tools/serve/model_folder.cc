#include "tools/serve/model_folder.h"

#include <strings.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "client_lib/runtime/session.h"
#include "core/base/log/log.h"
#include "core/base/printable.h"

namespace nnd::serve {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kFirstPauseNs = 1'000'000'000;
constexpr uint64_t kLongestPauseNs = 16'000'000'000;

const char* PlatformOf(const fs::path& path) {
  if (strcasecmp(path.extension().c_str(), ".tflite") == 0) return "tensorflow_lite";
  return strcasecmp(path.extension().c_str(), ".onnx") == 0 ? "onnx_onnxv1" : nullptr;
}

/// Whether the same file may load later.
bool IsTransient(const Status& status) {
  return status.code() == Code::kDeadObject || status.code() == Code::kUnavailableDevice ||
         status.code() == Code::kResourceExhaustedTransient;
}

}  // namespace

Result<std::map<std::string, ModelFolder::File>> ModelFolder::List() const {
  std::map<std::string, File> files;
  std::error_code error;
  for (fs::directory_iterator entry(directory_, error); entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().stem();
    const char* const platform = PlatformOf(entry->path());
    if (platform == nullptr || name.starts_with('.')) continue;
    // A link that leads nowhere is a broken model at the start, and later one that was removed.
    struct stat info{};
    if (stat(entry->path().c_str(), &info) != 0 && awaited_ &&
        !awaited_->contains(Printable(name))) {
      continue;
    }
    const std::string stamp = fmt::format("{} {} {}.{}", info.st_ino, info.st_size,
                                          info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
    const auto [file, is_new] =
        files.emplace(Printable(name), File{entry->path(), platform, stamp});
    file->second.ambiguous = !is_new;
  }
  if (error) return OpFailed("cannot read {}: {}", directory_, error.message());
  return files;
}

void ModelFolder::Load(const std::string& name, const File& file) {
  const auto model = file.ambiguous ? BadData("two files have this name, with different extensions")
                                    : HostedModel::Load(file.path, file.platform, options_);
  std::shared_ptr<HostedModel> replaced;  // Freed once the lock is.
  const std::scoped_lock lock(mutex_);
  Entry& entry = entries_[name];
  if (model.ok()) {
    replaced = std::exchange(entry.model, *model);
    awaited_->erase(name);
    Log(LogLevel::kInfo, "serving {}", name);
  } else if (entry.tried != file || entry.status.message() != model.status().message()) {
    Log(LogLevel::kError, "cannot load {}{}: {}", name,
        entry.model ? ", so its last version stays" : "", Printable(model.status().message()));
  }
  entry.pause_ns =
      entry.tried != file ? 0 : std::clamp(2 * entry.pause_ns, kFirstPauseNs, kLongestPauseNs);
  entry.retry = Deadline{NowNs() + entry.pause_ns};
  entry.tried = file;
  entry.status = model.status();
}

void ModelFolder::Rescan() {
  Result<std::map<std::string, File>> listing = List();
  if (!listing.ok()) {
    if (!last_listing_ || !last_listing_->empty()) {
      Log(LogLevel::kError, "keeping the models: {}", Printable(listing.status().message()));
    }
    last_listing_.emplace();
    return;
  }
  if (!last_listing_ && listing->empty()) {
    Log(LogLevel::kWarning, "{} has no NAME.tflite or NAME.onnx yet", Printable(directory_));
  }
  if (!awaited_) {
    const std::scoped_lock lock(mutex_);
    awaited_.emplace();
    for (const auto& file : *listing) awaited_->insert(file.first);
  }
  // Each try reads and translates the whole file.
  const auto worth_retrying = [](const Entry& entry) {
    return IsTransient(entry.status) && entry.retry.passed() && DaemonConnection().ok();
  };
  const std::map<std::string, File>& last = last_listing_ ? *last_listing_ : *listing;
  for (const auto& [name, file] : *listing) {
    if (!last.contains(name) || last.at(name) != file) continue;
    const auto entry = entries_.find(name);
    if (entry == entries_.end() || entry->second.tried != file || worth_retrying(entry->second)) {
      Load(name, file);
    }
  }
  const std::scoped_lock lock(mutex_);
  const auto removed = [&](const std::string& name) {
    return !listing->contains(name) && !last.contains(name);
  };
  std::erase_if(*awaited_, removed);
  std::erase_if(entries_, [&](const auto& entry) {
    if (!removed(entry.first)) return false;
    Log(LogLevel::kInfo, "no longer serving {}", entry.first);
    return true;
  });
  last_listing_ = *std::move(listing);
}

Result<std::shared_ptr<HostedModel>> ModelFolder::Find(const std::string& name,
                                                       const std::string& version) const {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(name);
  if (found == entries_.end()) return Fail(kNotFound, "there is no model '{}'", name);
  const Entry& entry = found->second;
  if (!entry.model) {
    return Fail(IsTransient(entry.status) ? Code::kUnavailableDevice : kNotFound,
                "the model '{}' did not load: {}", name, entry.status.message());
  }
  if (version.empty() || version == kModelVersion) return entry.model;
  return Fail(kNotFound, "the model '{}' has no version '{}', only {}", name, version,
              kModelVersion);
}

Status ModelFolder::CheckFirstModels() const {
  const std::scoped_lock lock(mutex_);
  if (!awaited_) return Fail(Code::kUnavailableDevice, "the folder of models cannot be read");
  if (awaited_->empty()) return {};
  const std::string& name = *awaited_->begin();
  const auto entry = entries_.find(name);
  return Fail(Code::kUnavailableDevice, "the model '{}' did not load: {}", name,
              entry == entries_.end() ? "it is still changing" : entry->second.status.message());
}

void ModelFolder::FreeIdleMemory() const {
  std::vector<std::shared_ptr<HostedModel>> models;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& entry : entries_) {
      if (entry.second.model) models.push_back(entry.second.model);
    }
  }
  for (const auto& model : models) model->FreeIdleMemory();
}

}  // namespace nnd::serve
