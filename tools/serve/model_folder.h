#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "tools/serve/hosted_model.h"

namespace nnd::serve {

/// The models of a folder, each NAME.tflite or NAME.onnx. A request keeps the version that it
/// found, so replacing or removing a file fails none that has begun.
class ModelFolder {
 public:
  ModelFolder(std::string directory, CompileOptions options)
      : directory_(std::move(directory)), options_(std::move(options)) {}

  /// Acts on each file that has changed, and has then stayed the same since the last call, so that
  /// one which is being copied or swapped is left alone. The first call acts on all. Looking, and
  /// not inotify, also sees through the links that Kubernetes swaps. For one thread.
  void Rescan();

  /// Thread-safe. Fails with kNotFound, and says why if the file is broken.
  Result<std::shared_ptr<HostedModel>> Find(const std::string& name,
                                            const std::string& version) const;

  /// Thread-safe. Fails, and says why, until each model that the folder had when it was first read
  /// has loaded or been removed. It never fails again after that.
  Status CheckFirstModels() const;

  /// Thread-safe. See HostedModel::FreeIdleMemory.
  void FreeIdleMemory() const;

 private:
  struct File {
    std::string path;
    const char* platform = nullptr;
    std::string stamp;  ///< Changes whenever the file does.
    bool ambiguous = false;

    bool operator==(const File&) const = default;
  };
  struct Entry {
    File tried;
    Status status;
    std::shared_ptr<HostedModel> model;  ///< The last that loaded.
    uint64_t pause_ns = 0;               ///< Doubles with each failure of the same file.
    Deadline retry;
  };

  Result<std::map<std::string, File>> List() const;
  void Load(const std::string& name, const File& file);

  const std::string directory_;
  const CompileOptions options_;
  std::optional<std::map<std::string, File>> last_listing_;
  mutable std::mutex mutex_;  // Guards the rest, which only Rescan writes.
  std::map<std::string, Entry> entries_;
  /// The first models that are yet to load. None until the folder has been read.
  std::optional<std::set<std::string>> awaited_;
};

}  // namespace nnd::serve
