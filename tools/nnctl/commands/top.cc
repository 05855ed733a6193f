#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <thread>

#include "core/base/errors.h"
#include "tools/nnctl/admin.h"
#include "tools/nnctl/command.h"

namespace nnd::nnctl {
namespace {

struct Sample {
  uint64_t taken_ns = 0;
  std::vector<ipc::SessionStatus> sessions;
};

Result<Sample> TakeSample() {
  NND_ASSIGN(ipc::SessionList list, CallAdmin(ipc::kListSessions));
  return Sample{NowNs(), std::move(list.sessions)};
}

/// What one session did on one device between two samples.
struct Activity {
  const ipc::SessionStatus* session;
  ipc::DeviceUsage usage;

  double MeanNs(uint64_t total_ns) const {
    return static_cast<double>(total_ns) /
           static_cast<double>(std::max<uint64_t>(usage.executions, 1));
  }
  double wait_ns() const { return MeanNs(usage.queued_ns); }
  double latency_ns() const { return MeanNs(usage.queued_ns + usage.running_ns); }
};

/// The busiest first. A session that has run nothing has one entry, with no device.
std::vector<Activity> Compare(const Sample& before, const Sample& after) {
  std::map<std::pair<uint64_t, std::string>, ipc::DeviceUsage> earlier;
  for (const ipc::SessionStatus& session : before.sessions) {
    for (const ipc::DeviceUsage& usage : session.usage) earlier[{session.id, usage.device}] = usage;
  }
  std::vector<Activity> rows;
  for (const ipc::SessionStatus& session : after.sessions) {
    if (session.usage.empty()) rows.push_back({&session, {}});
    for (const ipc::DeviceUsage& now : session.usage) {
      const ipc::DeviceUsage& then = earlier[{session.id, now.device}];
      rows.push_back({&session,
                      {now.device, now.executions - then.executions, now.failures - then.failures,
                       now.queued_ns - then.queued_ns, now.running_ns - then.running_ns}});
    }
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Activity& row) { return row.usage.running_ns; });
  return rows;
}

Json ActivityJson(const std::vector<Activity>& rows, double seconds) {
  Json list = Json::List();
  for (const Activity& row : rows) {
    list.Append(Json::Object({{"session", row.session->id},
                              {"uid", row.session->uid},
                              {"pid", row.session->pid},
                              {"device", row.usage.device},
                              {"executions_per_second", row.usage.executions / seconds},
                              {"failures", row.usage.failures},
                              {"busy_percent", row.usage.running_ns / 1e7 / seconds},
                              {"queue_wait_us", row.wait_ns() / 1e3},
                              {"latency_us", row.latency_ns() / 1e3},
                              {"memory_bytes", row.session->memory_bytes}}));
  }
  return list;
}

Table ToTable(std::span<const Activity> rows, double seconds) {
  Table table({"PID", "USER", "PROGRAM", "DEVICE", "RUNS/S", "FAILED", "BUSY %", "WAIT US",
               "LATENCY US", "MEMORY MB"});
  const auto number = [](double value) { return fmt::format("{:.1f}", value); };
  for (const Activity& row : rows) {
    const ipc::SessionStatus& session = *row.session;
    table.AddRow({std::to_string(session.pid), UserName(session.uid), ProgramName(session.pid),
                  row.usage.device.empty() ? "-" : row.usage.device,
                  number(row.usage.executions / seconds), std::to_string(row.usage.failures),
                  number(row.usage.running_ns / 1e7 / seconds), number(row.wait_ns() / 1e3),
                  number(row.latency_ns() / 1e3), FormatMegabytes(session.memory_bytes)});
  }
  return table;
}

/// On a terminal, each view replaces the last, and is cut to fit.
void Show(std::span<const Activity> rows, double seconds) {
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
    std::fputs("\x1b[H\x1b[J", stdout);
    if (size.ws_row > 3) rows = rows.first(std::min<size_t>(rows.size(), size.ws_row - 3));
  }
  ToTable(rows, seconds).Print();
  PrintLine();
}

class Top final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Integer("--interval-ms", 10, 3'600'000, interval_ms_, "The time between views");
    arguments.Integer("--count", 1, INT32_MAX, count_,
                      "Stop after this many views; one with --json, otherwise never");
  }

  Status Run(Format format) override {
    if (count_ == 0 && format == Format::kJson) count_ = 1;
    NND_ASSIGN(Sample before, TakeSample());
    for (int64_t view = 0; count_ == 0 || view < count_; ++view) {
      std::this_thread::sleep_for(std::chrono::milliseconds(interval_ms_));
      NND_ASSIGN(Sample after, TakeSample());
      const double seconds = static_cast<double>(after.taken_ns - before.taken_ns) / 1e9;
      const std::vector<Activity> rows = Compare(before, after);
      format == Format::kJson ? ActivityJson(rows, seconds).Print() : Show(rows, seconds);
      if (std::fflush(stdout) != 0) break;
      before = std::move(after);
    }
    return {};
  }

 private:
  int64_t interval_ms_ = 1000;
  int64_t count_ = 0;
};

}  // namespace

CommandSpec TopCommand() {
  return {"top", "Watch who is using which device",
          "One line for each program and device, the busiest first. Wait is the mean time in the\n"
          "device's queue; latency is that plus the time on the device. Needs daemon.telemetry.",
          std::make_unique<Top>()};
}

}  // namespace nnd::nnctl
