#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "daemon/cache/digest.h"
#include "nnd/unique_fd.h"

namespace nnd::daemon {

/// The daemon's own place for entries: `UID/` for each user, and `secret`. Thread-safe.
class CacheDirectory {
 public:
  /// An empty `path` gives a directory that cannot be opened.
  CacheDirectory(std::string path, uint64_t max_bytes);

  /// Signs entries. It lasts as long as the directory, or the process if it cannot be stored.
  const Digest& secret() const { return secret_; }
  uint64_t max_bytes() const { return max_bytes_; }

  /// Creates the user's folder if need be. Invalid if it cannot be used.
  UniqueFd Open(uint32_t uid) const;

  /// Counts a new entry. Past the limit, the user who holds the most loses the entries that were
  /// used longest ago, so nobody can push out everybody else's.
  void Added(uint64_t size_bytes);

 private:
  void Trim();

  const std::string path_;
  const uint64_t max_bytes_;
  Digest secret_ = RandomDigest();
  std::mutex mutex_;
  uint64_t used_bytes_ = 0;  // Never too low; Trim makes it exact.
};

}  // namespace nnd::daemon
