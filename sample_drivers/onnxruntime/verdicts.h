// Remembers what a provider made of each model, since finding out takes a whole compilation.
#pragma once

#include <cstdint>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace nnd::ort {

struct Verdict {
  std::string problem;  ///< Empty if the provider took all of the model.
  /// The operations at fault, ascending. May be empty even so, if nodes have lost their names.
  std::vector<uint32_t> blamed;
};

/// Models are told apart by a hash, without their large weights. A wrong entry is harmless: it can
/// only withhold an operation, or fail a compilation, which lets no node fall back. Thread-safe.
class Verdicts {
 public:
  /// `version` is the device's. If `lasting`, entries are also kept in the user's cache folder.
  Verdicts(const std::string& version, bool lasting);

  std::optional<Verdict> Find(const std::string& model) const;
  void Add(const std::string& model, const Verdict& verdict);

 private:
  size_t KeyOf(const std::string& model) const;
  std::filesystem::path FileOf(size_t key) const;

  const size_t salt_;
  std::filesystem::path folder_;  ///< Empty if there is none.
  mutable std::mutex mutex_;
  std::unordered_map<size_t, Verdict> recent_;
};

}  // namespace nnd::ort
