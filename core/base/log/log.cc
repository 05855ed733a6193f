#include "core/base/log/log.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>

namespace nnd {
namespace {

static_assert(static_cast<int>(LogLevel::kDebug) == spdlog::level::debug);
static_assert(static_cast<int>(LogLevel::kError) == spdlog::level::err);

class JournalPrefix final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& message, const std::tm&,
              spdlog::memory_buf_t& out) override {
    // The priorities of syslog.
    static constexpr std::array<std::string_view, spdlog::level::n_levels> kPrefixes = {
        "<7>", "<7>", "<6>", "<4>", "<3>", "<2>", "<7>"};
    out.append(kPrefixes[message.level]);
  }
  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<JournalPrefix>();
  }
};

}  // namespace

void StartLog(const char* name, const char* pattern) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt(name));
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<JournalPrefix>('j').set_pattern(pattern);
  spdlog::set_formatter(std::move(formatter));
}

LogLevel GetLogLevel() { return static_cast<LogLevel>(spdlog::get_level()); }

void SetLogLevel(LogLevel level) {
  spdlog::set_level(static_cast<spdlog::level::level_enum>(level));
}

void WriteLog(LogLevel level, fmt::string_view format, fmt::format_args args) {
  if (level < GetLogLevel()) return;
  const std::string line = fmt::vformat(format, args);
  spdlog::default_logger_raw()->log(static_cast<spdlog::level::level_enum>(level),
                                    spdlog::string_view_t(line));
}

}  // namespace nnd
