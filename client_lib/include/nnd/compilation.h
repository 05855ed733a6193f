#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "nnd/device.h"
#include "nnd/model.h"

namespace nnd {
inline namespace api {

struct CompileOptions {
  /// If any are named, only these devices are used, and nothing falls back to the CPU.
  std::vector<std::string> devices;
  Preference preference = Preference::kFastSingleAnswer;
  Priority priority = Priority::kMedium;
  /// Limits the time to compile; 0 is no limit.
  uint64_t timeout_ns = 0;
  /// A cap on the CPU threads of one execution; 0 leaves it to the daemon.
  uint32_t threads = 0;
  std::vector<Attribute> attributes;
  /// If not empty, a directory where drivers may keep compiled forms of the model, which
  /// `cache_token` must then identify. A cache that cannot be used is ignored.
  std::string cache_dir;
  CacheToken cache_token{};
};

/// A model that the daemon has placed on devices and prepared.
class Compilation {
 public:
  /// Blocks until the model is compiled.
  static Result<Compilation> Create(const Model& model, CompileOptions options = {});

  const Model& model() const;
  const CompileOptions& options() const;

  /// One for each input, or output, of the model.
  std::span<const MemoryPreference> input_preferences() const;
  std::span<const MemoryPreference> output_preferences() const;

  /// Whether both are handles of one compilation.
  bool operator==(const Compilation&) const = default;

  class Impl;
  /// For the library's own use.
  Impl& impl() const { return *impl_; }

 private:
  explicit Compilation(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace api
}  // namespace nnd
