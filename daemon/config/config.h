// The daemon's settings. deploy/nnd.toml describes each of them.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/base/log/log.h"
#include "core/ops/validate.h"
#include "daemon/config/principals.h"
#include "daemon/execute/compilation.h"
#include "daemon/placement/policy.h"

namespace nnd::daemon {

/// A POSIX extended regular expression that must match a whole name.
struct NamePattern {
  static Result<NamePattern> Parse(const std::string& text);
  bool Matches(const std::string& name) const;

  std::string text = ".*";
};

std::string_view Name(LogLevel level);
Result<LogLevel> ParseLogLevel(std::string_view name);

struct HoldingLimits {
  uint64_t memory_mb = 0;  ///< 0 is half of the machine's memory.
  uint64_t descriptors = 0;
  uint64_t compilations = 0;
  uint64_t executions = 0;
};

struct Config {
  LogLevel log_level = LogLevel::kInfo;
  bool telemetry = true;
  std::string metrics_address;

  std::string cache_directory;
  uint64_t cache_size_mb = 1024;

  NamePattern drivers;
  bool cpu_only = false;
  std::string instruction_set;
  uint64_t max_feature_level = static_cast<uint64_t>(kLatestFeatureLevel);
  uint64_t driver_timeout_ms = 30'000;

  PlanSettings plan;

  struct {
    Principals clients = Principals::Everyone();
    Principals drivers;
    Principals high_priority;
    Principals administrators;
  } access;

  uint64_t graph_operations = kMaxOperations;
  uint64_t graph_nesting = kMaxNesting;
  uint64_t compile_seconds = 600;
  uint64_t user_sessions = 1024;
  HoldingLimits user{.descriptors = 16'384, .compilations = 4096, .executions = 4096};
  HoldingLimits session{.descriptors = 4096, .compilations = 1024, .executions = 256};

  bool EnablesDriver(const std::string& name) const { return !cpu_only && drivers.Matches(name); }
};

/// Reads TOML over the defaults. An error begins with "`path`:line: ".
Result<Config> ParseConfig(std::string_view text, const std::string& path);

/// Every key, with its value as TOML writes it.
std::vector<std::pair<std::string, std::string>> ListSettings(const Config& config);

/// The settings in force, which a reload replaces. Thread-safe.
class LiveConfig {
 public:
  explicit LiveConfig(Config first) { Set(std::move(first)); }

  std::shared_ptr<const Config> Get() const {
    const std::scoped_lock lock(mutex_);
    return config_;
  }
  void Set(Config next) {
    const std::scoped_lock lock(mutex_);
    config_ = std::make_shared<const Config>(std::move(next));
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const Config> config_;
};

}  // namespace nnd::daemon
