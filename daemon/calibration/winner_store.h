#pragma once

#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <semaphore>
#include <string>

namespace nnd::daemon {

/// The plan of a model that proved fastest.
struct Winner {
  /// The device that gets all that it supports. Empty for the plan that is predicted best.
  std::string favourite;
  /// Real runs that take longer than this call for another trial.
  uint64_t doubt_ns = 0;
};

/// Remembers winners, the most recent kMaxWinners. Thread-safe.
class WinnerStore {
 public:
  static constexpr size_t kMaxWinners = 1024;

  /// Keeps them in a file in `directory`, or only in memory if that is empty. A file that is
  /// missing, damaged or cannot be written only means that trials are held again.
  explicit WinnerStore(const std::string& directory);

  std::optional<Winner> Find(const std::string& key) const;
  void Put(const std::string& key, Winner winner);

  /// Held through a trial, so that none disturbs another.
  std::binary_semaphore track{1};

 private:
  struct Entry {
    std::string key;
    Winner winner;
  };

  const std::string path_;
  mutable std::mutex mutex_;
  std::list<Entry> entries_;  // The oldest first.
};

}  // namespace nnd::daemon
