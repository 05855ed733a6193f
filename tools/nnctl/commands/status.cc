// The commands that show one reply of the Admin service, and the one that sets the log level.
#include <fmt/chrono.h>

#include <ctime>

#include "core/base/errors.h"
#include "tools/nnctl/admin.h"
#include "tools/nnctl/command.h"

namespace nnd::nnctl {
namespace {

using std::to_string;

/// `print` shows the reply as text.
template <typename Request, typename Reply>
class Query final : public Command {
 public:
  Query(ipc::Method<Request, Reply> method, void (*print)(const Reply&))
      : method_(method), print_(print) {}

  Status Run(Format format) override {
    NND_ASSIGN(const Reply reply, CallAdmin(method_));
    format == Format::kJson ? MessageToJson(reply).Print() : print_(reply);
    return {};
  }

 private:
  ipc::Method<Request, Reply> method_;
  void (*print_)(const Reply&);
};

template <typename Request, typename Reply>
std::unique_ptr<Command> MakeQuery(ipc::Method<Request, Reply> method,
                                   void (*print)(const Reply&)) {
  return std::make_unique<Query<Request, Reply>>(method, print);
}

void PrintStatus(const ipc::DaemonStatus& status) {
  const uint64_t seconds = status.uptime_ms / 1000;
  PrintLine(fmt::format("# nnd {} in {}", status.version, status.runtime_dir));
  PrintLine(fmt::format("# pid {}, user {}, up {}:{:02}:{:02}, logging at level {}", status.pid,
                        UserName(status.uid), seconds / 3600, seconds / 60 % 60, seconds % 60,
                        status.log_level));
  for (const auto& [key, value] : status.settings) PrintLine(fmt::format("{} = {}", key, value));
}

void PrintSessions(const ipc::SessionList& list) {
  Table table({"SESSION", "USER", "PID", "PROGRAM", "MEMORY MB", "DESCRIPTORS", "COMPILATIONS",
               "EXECUTIONS"});
  for (const ipc::SessionStatus& session : list.sessions) {
    uint64_t executions = 0;
    for (const ipc::DeviceUsage& usage : session.usage) executions += usage.executions;
    table.AddRow({to_string(session.id), UserName(session.uid), to_string(session.pid),
                  ProgramName(session.pid), FormatMegabytes(session.memory_bytes),
                  to_string(session.descriptors), to_string(session.compilations),
                  to_string(executions)});
  }
  table.Print();
}

/// Such as "npu (12), nnd-cpu (3)".
std::string Summarize(const ipc::PlanReport& plan) {
  constexpr size_t kMaxSteps = 6;
  std::string text;
  for (size_t i = 0; i < std::min(plan.steps.size(), kMaxSteps); ++i) {
    const ipc::StepReport& step = plan.steps[i];
    text += fmt::format("{}{} ({})", i == 0 ? "" : ", ", step.device, step.operations.size());
  }
  if (plan.steps.size() > kMaxSteps)
    text += fmt::format(", {} more", plan.steps.size() - kMaxSteps);
  return text;
}

void PrintCompilations(const ipc::CompilationList& list) {
  Table table({"SESSION", "ID", "OPERATIONS", "INPUT SHAPES", "STEPS (OPERATIONS)"});
  for (const ipc::CompilationStatus& compilation : list.compilations) {
    const auto add = [&](const std::string& shapes, const std::string& steps) {
      table.AddRow({to_string(compilation.session), to_string(compilation.id),
                    to_string(compilation.operations), shapes, steps});
    };
    if (compilation.plans.empty()) add("?", "planned when it first runs");
    for (const ipc::PlanReport& plan : compilation.plans) {
      std::string shapes;
      for (const Shape& shape : plan.input_shapes) shapes += ToString(shape) + " ";
      add(shapes, Summarize(plan));
    }
  }
  table.Print();
}

void PrintEvents(const ipc::EventList& list) {
  Table table({"TIME", "KIND", "USER", "PID", "SUBJECT", "CODE", "MESSAGE"});
  for (const ipc::WireEvent& event : list.events) {
    const std::tm time = fmt::localtime(static_cast<std::time_t>(event.unix_ms / 1000));
    table.AddRow({fmt::format("{:%F %T}", time), event.kind, UserName(event.uid),
                  to_string(event.pid), event.subject, std::string(Name(event.code)),
                  event.message});
  }
  table.Print();
}

class SetLevel final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Choice("level", {"debug", "info", "warning", "error"}, request_.level,
                     "The least severe messages to log");
  }
  Status Run(Format format) override {
    NND_TRY(CallAdmin(ipc::kSetLogLevel, request_).status());
    if (format == Format::kJson) MessageToJson(request_).Print();
    return {};
  }

 private:
  ipc::LogLevelRequest request_;
};

constexpr const char* kWhoSees =
    "You see your own user's; those in access.administrators see everyone's.";

}  // namespace

CommandSpec StatusCommand() {
  return {"status", "Show the daemon's version, log level and settings",
          "The settings are those in force, in TOML that --config accepts.",
          MakeQuery(ipc::kGetStatus, PrintStatus)};
}

CommandSpec SessionsCommand() {
  return {"sessions", "List connected programs, and what each holds", kWhoSees,
          MakeQuery(ipc::kListSessions, PrintSessions)};
}

CommandSpec CompilationsCommand() {
  return {"compilations", "List compiled models, and where each runs", kWhoSees,
          MakeQuery(ipc::kListCompilations, PrintCompilations)};
}

CommandSpec EventsCommand() {
  return {"events", "List recent errors, fallbacks and demotions", kWhoSees,
          MakeQuery(ipc::kListEvents, PrintEvents)};
}

CommandSpec LogLevelCommand() {
  return {"log-level", "Set the daemon's log level",
          "It holds until the settings are reloaded. Needs access.administrators.",
          std::make_unique<SetLevel>()};
}

}  // namespace nnd::nnctl
