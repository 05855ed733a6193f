#include <fstream>
#include <set>

#include "core/base/errors.h"
#include "tools/nnctl/admin.h"
#include "tools/nnctl/command.h"

namespace nnd::nnctl {
namespace {

/// Chrome's trace event format, which Perfetto opens. Each client is a process, whose threads are
/// those of the daemon that worked for it. Events are written one by one, as there may be many.
void WriteTimeline(const std::vector<TraceEvent>& spans, std::ostream& out) {
  const char* separator = "";
  const auto write = [&](const Json& event) {
    out << std::exchange(separator, ",\n") << event.Dump();
  };
  out << "{\"traceEvents\": [\n";
  std::set<uint32_t> clients;
  for (const TraceEvent& span : spans) {
    if (clients.insert(span.pid).second) {
      const std::string name = span.pid == 0 ? "nnd" : "nnd for " + ProgramName(span.pid);
      write(Json::Object({{"ph", "M"},
                          {"name", "process_name"},
                          {"pid", span.pid},
                          {"args", Json::Object({{"name", name}})}}));
    }
    write(Json::Object({{"ph", "X"},
                        {"cat", span.category},
                        {"name", span.name},
                        {"ts", span.start_ns / 1e3},
                        {"dur", (span.end_ns - span.start_ns) / 1e3},
                        {"pid", span.pid},
                        {"tid", span.thread}}));
  }
  out << "\n]}\n";
}

class Trace final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Text("--output", "FILE", path_, "Where to write the timeline");
    arguments.Integer("--duration-ms", 1, ipc::kMaxTraceMs, duration_ms_, "How long to record");
  }

  Status Run(Format format) override {
    // A path that cannot be written is found out first, and an old file kept until there is a new.
    NND_TRY(CallAdmin(ipc::kGetStatus).status());
    if (!std::ofstream(path_, std::ios::app)) return CannotWrite();
    PrintNote(fmt::format("recording for {}", FormatDuration(duration_ms_ * 1e6)));
    NND_ASSIGN(const ipc::TraceReply reply,
               CallAdmin(ipc::kTrace, {static_cast<uint32_t>(duration_ms_)},
                         duration_ms_ * 1'000'000 + kAdminTimeoutNs));
    std::ofstream file(path_);
    WriteTimeline(reply.spans, file);
    if (!file.flush()) return CannotWrite();
    if (reply.full) PrintNote("the recording ended early, at the limit on spans");
    if (format == Format::kJson) {
      Json::Object({{"output", path_}, {"spans", reply.spans.size()}, {"full", reply.full}})
          .Print();
    } else {
      PrintLine(
          fmt::format("Wrote {} spans to {}. Open it in Perfetto.", reply.spans.size(), path_));
    }
    return {};
  }

 private:
  Status CannotWrite() const { return SystemError(Code::kOpFailed, "cannot write " + path_); }

  std::string path_ = "nnd-trace.json";
  int64_t duration_ms_ = 2000;
};

}  // namespace

CommandSpec TraceCommand() {
  return {"trace", "Record a timeline of calls, queueing, steps and kernels",
          "The file opens in Perfetto. It holds your own user's work, or everyone's for those in\n"
          "access.administrators, up to 500,000 spans.",
          std::make_unique<Trace>()};
}

}  // namespace nnd::nnctl
