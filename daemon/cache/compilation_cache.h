// Keeps what devices compile, so that each model is compiled once.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "nnd/device.h"

namespace nnd::daemon {

class CacheDirectory;

/// What a client gave to `setCaching`.
struct UserCache {
  int directory = -1;  ///< Open, and borrowed for the call.
  CacheToken token{};
};

struct CachedPreparation {
  std::shared_ptr<PreparedModel> model;
  bool hit = false;  ///< Whether the device was spared compiling.
};

/// Thread-safe. Entries are keyed by user, graph, device, device version and options.
class CompilationCache {
 public:
  /// Creates `directory` if need be. If that fails, or it is empty, or `max_bytes` is 0, only
  /// clients' directories are used.
  CompilationCache(const std::string& directory, uint64_t max_bytes);
  ~CompilationCache();

  /// Device::Prepare, or Device::PrepareFromCache if there is an intact entry. Fails only as the
  /// former does. The entry is kept in `user_cache` (which may be null) if that directory belongs
  /// to `options.uid` and can be written, and otherwise in the cache's own.
  Result<CachedPreparation> Prepare(Device& device, std::shared_ptr<const Graph> graph,
                                    PrepareOptions options, const UserCache* user_cache = nullptr);

 private:
  std::unique_ptr<CacheDirectory> own_;
};

}  // namespace nnd::daemon
