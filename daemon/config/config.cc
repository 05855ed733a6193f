#include "daemon/config/config.h"

#include <fmt/format.h>
#include <regex.h>
#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <optional>
#include <sstream>

#include "core/base/errors.h"
#include "core/ipc/host_port.h"
#include "cpu_backend/tuned/tuned_device.h"

namespace nnd::daemon {
namespace {

struct Range {
  uint64_t min;
  uint64_t max;
};
constexpr Range kCount{1, UINT32_MAX};
constexpr Range kMegabytes{0, UINT32_MAX};

/// HOST:PORT, or empty.
struct Address {};

/// Empty, or one that this machine runs.
struct InstructionSet {};

/// The names of an enum's values, from `first` up.
struct Choices {
  std::vector<std::string_view> names;
  size_t first = 0;
};
Choices LogLevels() { return {{"debug", "info", "warning", "error"}, 1}; }

/// The one list of keys. `setting` takes a key, its field and, for some types, what it may be.
void VisitSettings(auto& config, const auto& setting) {
  setting("daemon.log_level", config.log_level, LogLevels());
  setting("daemon.telemetry", config.telemetry);
  setting("daemon.metrics_address", config.metrics_address, Address{});
  setting("cache.directory", config.cache_directory);
  setting("cache.size_mb", config.cache_size_mb, kMegabytes);
  setting("devices.drivers", config.drivers);
  setting("devices.cpu_only", config.cpu_only);
  setting("devices.instruction_set", config.instruction_set, InstructionSet{});
  setting("devices.max_feature_level", config.max_feature_level, Range{1, 10});
  setting("devices.driver_timeout_ms", config.driver_timeout_ms, kCount);
  setting("placement.policy", config.plan.placement, Choices{{"cost", "declared"}});
  setting("placement.partitioning", config.plan.partitioning,
          Choices{{"off", "with-fallback", "without-fallback"}});
  setting("placement.strict_slicing", config.plan.strict_slicing);
  setting("access.clients", config.access.clients);
  setting("access.drivers", config.access.drivers);
  setting("access.high_priority", config.access.high_priority);
  setting("access.administrators", config.access.administrators);
  setting("limits.graph_operations", config.graph_operations, Range{1, kMaxOperations});
  setting("limits.graph_nesting", config.graph_nesting, Range{0, kMaxNesting});
  setting("limits.compile_seconds", config.compile_seconds, kCount);
  setting("limits.user.sessions", config.user_sessions, kCount);
  for (auto [table, limits] : {std::pair("user", &config.user), {"session", &config.session}}) {
    const std::string prefix = fmt::format("limits.{}.", table);
    setting(prefix + "memory_mb", limits->memory_mb, kMegabytes);
    setting(prefix + "descriptors", limits->descriptors, kCount);
    setting(prefix + "compilations", limits->compilations, kCount);
    setting(prefix + "executions", limits->executions, kCount);
  }
}

template <typename Enum>
Result<Enum> Choose(std::string_view name, const Choices& choices) {
  const auto found = std::ranges::find(choices.names, name);
  if (found == choices.names.end()) {
    return BadData("expected one of {}", fmt::to_string(fmt::join(choices.names, ", ")));
  }
  return static_cast<Enum>(choices.first + (found - choices.names.begin()));
}

Status Read(const toml::node& node, bool& value) {
  if (!node.is_boolean()) return BadData("expected true or false");
  value = node.ref<bool>();
  return {};
}

Status Read(const toml::node& node, std::string& value) {
  if (!node.is_string()) return BadData("expected a string");
  value = node.ref<std::string>();
  return {};
}

Status Read(const toml::node& node, std::string& value, Address) {
  NND_TRY(Read(node, value));
  return value.empty() ? Status() : ipc::ParseHostPort(value).status();
}

Status Read(const toml::node& node, std::string& value, InstructionSet) {
  NND_TRY(Read(node, value));
  return value.empty() ? Status() : Choose<size_t>(value, {InstructionSets()}).status();
}

Status Read(const toml::node& node, uint64_t& value, Range range) {
  value = static_cast<uint64_t>(node.value_exact<int64_t>().value_or(-1));
  if (value >= range.min && value <= range.max) return {};
  return BadData("expected a whole number from {} to {}", range.min, range.max);
}

template <typename Enum>
Status Read(const toml::node& node, Enum& value, const Choices& choices) {
  NND_ASSIGN(value, Choose<Enum>(node.value_or(std::string_view()), choices));
  return {};
}

Status Read(const toml::node& node, NamePattern& value) {
  NND_TRY(Read(node, value.text));
  return NamePattern::Parse(value.text).status();
}

Status Read(const toml::node& node, Principals& value) {
  if (!node.is_array()) return BadData("expected a list of users and @groups");
  std::vector<std::string> entries;
  for (const toml::node& entry : *node.as_array()) {
    if (entry.is_integer()) {
      entries.push_back(std::to_string(entry.ref<int64_t>()));
    } else {
      NND_TRY(Read(entry, entries.emplace_back()));
    }
  }
  NND_ASSIGN(value, Principals::Parse(std::move(entries)));
  return {};
}

std::string Show(bool value) { return value ? "true" : "false"; }
std::string Show(uint64_t value, Range) { return std::to_string(value); }
std::string Show(const std::string& value) {
  std::ostringstream out;
  out << toml::toml_formatter(toml::value(value), toml::format_flags::allow_unicode_strings);
  return out.str();
}
std::string Show(const std::string& value, Address) { return Show(value); }
std::string Show(const std::string& value, InstructionSet) { return Show(value); }
std::string Show(const NamePattern& value) { return Show(value.text); }
template <typename Enum>
std::string Show(Enum value, const Choices& choices) {
  return Show(std::string(choices.names[static_cast<size_t>(value) - choices.first]));
}
std::string Show(const Principals& value) {
  std::vector<std::string> entries;
  for (const std::string& entry : value.entries()) entries.push_back(Show(entry));
  return fmt::format("[{}]", fmt::join(entries, ", "));
}

Status ReadTable(const toml::table& table, const std::string& prefix, const std::string& path,
                 Config& config) {
  for (const auto& entry : table) {
    const toml::node& node = entry.second;
    const std::string key = prefix + std::string(entry.first.str());
    std::optional<Status> status;
    bool is_section = false;
    std::string hint;
    VisitSettings(config, [&](std::string_view name, auto& value, const auto&... allowed) {
      if (name == key) status = Read(node, value, allowed...);
      is_section |= name.starts_with(key + ".");
      if (name.ends_with(fmt::format(".{}", entry.first.str()))) {
        hint += fmt::format("{} {}", hint.empty() ? ", but there is" : " and", name);
      }
    });
    if (is_section && node.is_table()) {
      NND_TRY(ReadTable(*node.as_table(), key + ".", path, config));
      continue;
    }
    if (is_section) status = BadData("expected a table of settings, such as [{}]", key);
    NND_TRY(status.value_or(BadData("there is no such setting{}", hint))
                .Within(fmt::format("{}:{}: {}", path, entry.first.source().begin.line, key)));
  }
  return {};
}

/// Whether `name` matches, or why the pattern is not one.
Result<bool> Match(const std::string& pattern, const std::string& name) {
  regex_t compiled;
  if (const int error = regcomp(&compiled, pattern.c_str(), REG_EXTENDED); error != 0) {
    std::array<char, 128> message{};
    regerror(error, &compiled, message.data(), message.size());
    return BadData("expected a regular expression: {}", message.data());
  }
  // POSIX finds the longest match, so a whole one is found if there is one.
  regmatch_t match{};
  const bool whole = regexec(&compiled, name.c_str(), 1, &match, 0) == 0 && match.rm_so == 0 &&
                     static_cast<size_t>(match.rm_eo) == name.size();
  regfree(&compiled);
  return whole;
}

}  // namespace

Result<NamePattern> NamePattern::Parse(const std::string& text) {
  NND_TRY(Match(text, "").status());
  return NamePattern{text};
}

bool NamePattern::Matches(const std::string& name) const {
  const Result<bool> matched = Match(text, name);
  return matched.ok() && *matched;
}

std::string_view Name(LogLevel level) {
  return LogLevels().names[static_cast<size_t>(level) - LogLevels().first];
}

Result<LogLevel> ParseLogLevel(std::string_view name) {
  return Choose<LogLevel>(name, LogLevels());
}

Result<Config> ParseConfig(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos) {
    return BadData("{}:1: it is not UTF-8 text; save it as UTF-8", path);
  }
  Config config;
  try {
    NND_TRY(ReadTable(toml::parse(text), "", path, config));
  } catch (const toml::parse_error& error) {
    return BadData("{}:{}: {}", path, error.source().begin.line, error.description());
  }
  return config;
}

std::vector<std::pair<std::string, std::string>> ListSettings(const Config& config) {
  std::vector<std::pair<std::string, std::string>> settings;
  VisitSettings(config, [&](std::string_view key, const auto& value, const auto&... allowed) {
    settings.emplace_back(key, Show(value, allowed...));
  });
  return settings;
}

}  // namespace nnd::daemon
