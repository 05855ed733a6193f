// 64 clients and two drivers share a daemon, while they are killed, stopped and restarted at
// random. Fails on a wrong answer, an error without excuse, a hang, a crash, or anything left
// behind. They all leave after the first minute, or a third of a short soak, and at the end the
// daemon's memory must be within 10 MB of what it then rested at.
//
//   nnd_soak SECONDS [SEED]
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <random>
#include <thread>

#include "nnd/deadline.h"
#include "tests/soak/client.h"
#include "tests/support/processes.h"

namespace nnd {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;
/// On a saturated device, each step of a low-priority plan waits for a turn.
constexpr uint64_t kHangNs = (NND_SANITIZED != 0 ? 300 : 90) * kSecondNs;
constexpr size_t kClients = Scoreboard::kClients;
constexpr size_t kDrivers = 2;

/// The clients, and then the drivers.
class Crowd {
 public:
  Crowd(Scoreboard& board, uint64_t seed) : board_(board), random_(seed) {
    for (size_t seat = seats_.size(); seat-- > 0;) Start(seat);
  }

  /// Kills or stops one of them, and brings back those whose time has come.
  void Disturb() {
    const bool driver = random_() % 25 == 0;
    const size_t seat = driver ? kClients + random_() % kDrivers : random_() % kClients;
    if (Seat& chosen = seats_[seat]; chosen.back_at.never()) {
      chosen.back_at = Deadline::After(random_() % (2 * kSecondNs));
      const int signal = std::array{SIGKILL, SIGKILL, SIGTERM, SIGSTOP}[random_() % 4];
      chosen.process->Signal(signal);
      chosen.stopped = signal == SIGSTOP;
      ++disturbances;
    }
    for (size_t i = 0; i < seats_.size(); ++i) {
      if (seats_[i].back_at.passed()) BringBack(i);
      if (seats_[i].back_at.never()) CheckAlive(i);
    }
  }

  /// Lets every client finish.
  void Finish() {
    for (size_t seat = 0; seat < seats_.size(); ++seat) {
      if (!seats_[seat].back_at.never()) BringBack(seat);
    }
    board_.stop = true;
    for (size_t seat = 0; seat < kClients; ++seat) {
      ChildProcess& client = *seats_[seat].process;
      if (!WaitUntil([&] { return !client.running(); }, kHangNs / 1e9)) return Fault(seat, "hangs");
      if (client.Wait() != 0) Fault(seat, "failed");
    }
  }

  uint64_t disturbances = 0;

 private:
  struct Seat {
    std::optional<ChildProcess> process;
    Deadline back_at;
    bool stopped = false;
  };

  void Start(size_t seat) {
    if (seat >= kClients) {
      const bool first = seat == kClients;
      seats_[seat].process.emplace(std::vector<std::string>{
          BuildPath("bin/nnd-driver-sim"), "--name", first ? "npu" : "dsp", "--ops",
          first ? "ADD,LESS" : "MUL", "--call-us", first ? "0" : "200"});
      return;
    }
    board_.last_progress_ns[seat] = NowNs();
    const uint64_t seed = random_();
    seats_[seat].process.emplace([&] { return RunSoakClient(board_, seat, seed); });
  }

  void BringBack(size_t seat) {
    seats_[seat].back_at = {};
    if (!seats_[seat].stopped) return Start(seat);
    if (seat < kClients) board_.last_progress_ns[seat] = NowNs();
    seats_[seat].process->Signal(SIGCONT);
  }

  void CheckAlive(size_t seat) {
    if (!seats_[seat].process->running()) return Fault(seat, "has ended");
    if (seat < kClients && board_.last_progress_ns[seat] + kHangNs < NowNs()) Fault(seat, "hangs");
  }

  void Fault(size_t seat, const char* what) {
    fmt::print(stderr, "{} {} {}\n", seat < kClients ? "client" : "driver", seat, what);
    ++board_.faults;
  }

  Scoreboard& board_;
  std::mt19937_64 random_;
  std::array<Seat, kClients + kDrivers> seats_;
};

std::string Settings(bool by_cost) {
  return fmt::format("devices.driver_timeout_ms = 1000\nplacement.policy = '{}'\n",
                     by_cost ? "cost" : "declared");
}

void Disturb(TestDaemon& daemon, Scoreboard& board, uint64_t seconds, uint64_t seed) {
  board.stop = false;
  Crowd crowd(board, seed);
  const Deadline end = Deadline::After(seconds * kSecondNs);
  bool by_cost = false;
  for (uint64_t tick = 1; !end.passed() && board.faults == 0 && daemon.process().running();
       ++tick) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    crowd.Disturb();
    if (tick % 100 != 0) continue;
    by_cost = !by_cost;
    std::ofstream(daemon.directory() / "nnd.toml") << "daemon.log_level = 'error'\n"
                                                   << Settings(by_cost);
    daemon.process().Signal(SIGHUP);
    if (tick % 600 == 0) fmt::print(stderr, "{} s to go\n", end.remaining_ns() / kSecondNs);
  }
  crowd.Finish();
  fmt::print("{} right answers, {} excused errors, {} faults, through {} kills and stops\n",
             board.answers.load(), board.excused.load(), board.faults.load(), crowd.disturbances);
}

/// Once it has had time to free what it keeps for a while.
size_t RestingKb(pid_t pid) {
  size_t least_kb = HoldingsOf(pid).resident_kb;
  const auto falls = [&] { return HoldingsOf(pid).resident_kb + 256 < least_kb; };
  while (WaitUntil(falls, 3)) least_kb = HoldingsOf(pid).resident_kb;
  return least_kb;
}

bool Soak(uint64_t seconds, uint64_t seed) {
  auto& board = *new (mmap(nullptr, sizeof(Scoreboard), PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Scoreboard{};
  TestDaemon daemon({}, Settings(false));
  const pid_t pid = daemon.process().pid();
  const Holdings before = HoldingsOf(pid);
  const uint64_t first_seconds = std::min<uint64_t>(60, seconds / 3);
  Disturb(daemon, board, first_seconds, seed);
  if (board.faults != 0 || !daemon.process().running()) return false;
  const size_t warm_kb = RestingKb(pid);
  Disturb(daemon, board, seconds - first_seconds, seed + 1);

  // What starts on demand and stays: a thread and four descriptors for each driver's name, and the
  // threads of nnd-cpu and of gRPC; and code that has been paged in. A sanitizer keeps freed
  // memory, and looks for leaks itself.
  const size_t spare_threads = kDrivers + 2 * std::thread::hardware_concurrency() + 2;
  const size_t spare_kb = NND_SANITIZED != 0 ? SIZE_MAX / 2 : 32 << 10;
  const size_t growth_kb = NND_SANITIZED != 0 ? SIZE_MAX / 2 : 10'000'000 / 1024;
  const size_t last_kb = RestingKb(pid);
  Holdings after;
  const bool returned = WaitUntil([&] {
    after = HoldingsOf(pid);
    return after.descriptors <= before.descriptors + 4 * kDrivers &&
           after.threads <= before.threads + spare_threads &&
           after.resident_kb <= before.resident_kb + spare_kb;
  });
  fmt::print("descriptors {} -> {}, threads {} -> {}, resident KB {} -> {} -> {}\n",
             before.descriptors, after.descriptors, before.threads, after.threads,
             before.resident_kb, warm_kb, last_kb);
  return returned && last_kb <= warm_kb + growth_kb && board.faults == 0 && board.answers != 0 &&
         daemon.process().running();
}

}  // namespace
}  // namespace nnd

int main(int argc, char** argv) {
  if (argc < 2) return std::puts("usage: nnd_soak SECONDS [SEED]"), 2;
  const bool passed = nnd::Soak(std::stoul(argv[1]), argc > 2 ? std::stoul(argv[2]) : 1);
  std::puts(passed ? "passed" : "FAILED");
  return passed ? 0 : 1;
}
