#include "daemon/execute/contest.h"

#include <algorithm>

#include "core/base/errors.h"
#include "core/base/log/log.h"
#include "core/base/printable.h"
#include "core/base/wait_limit.h"

namespace nnd::daemon {
namespace {

using std::chrono::nanoseconds;

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kFirstTrialWaitNs = 3000 * kMillisecond;
/// The time between trials starts here, and doubles.
constexpr uint64_t kFirstBackoffNs = 500 * kMillisecond;
constexpr uint64_t kMaxBackoffNs = 3'600'000 * kMillisecond;
/// A client that rests less is taken not to, and one that rests more to rest this long.
constexpr uint64_t kMinRestNs = kMillisecond;
constexpr uint64_t kMaxRestNs = 30 * kMillisecond;

template <size_t kCount>
uint64_t Median(std::array<uint64_t, kCount> values) {
  std::ranges::sort(values);
  return values[kCount / 2];
}

}  // namespace

Contest::Contest(const Planner& planner, const Planner::Goal& goal)
    : planner_(planner),
      fixed_(goal.fixed.begin(), goal.fixed.end()),
      sample_(goal.sample.begin(), goal.sample.end()) {}

Result<std::unique_ptr<Contest>> Contest::Open(const Planner& planner, const Specialized& source,
                                               Planner::Goal goal, Supervision supervision) {
  std::unique_ptr<Contest> contest(new Contest(planner, goal));
  Winner winner;
  if (const WinnerStore* const winners = planner.device_set().winners()) {
    contest->key_ = planner.WinnerKey(goal.fixed);
    winner = winners->Find(contest->key_).value_or(Winner());
  }
  goal.favourite = winner.favourite;
  NND_ASSIGN(contest->plan_, planner.MakePlan(source, goal, supervision));
  if (contest->plan_->favourite == winner.favourite) contest->doubt_ns_ = winner.doubt_ns;
  contest->open_ = !contest->plan_->rivals.empty();
  return contest;
}

Contest::~Contest() {
  open_ = false;
  if (thread_.joinable()) thread_.join();
}

std::shared_ptr<const Plan> Contest::plan() const {
  if (!open()) return {std::shared_ptr<void>(), plan_.get()};
  const std::scoped_lock lock(mutex_);
  return plan_;
}

const Plan& Contest::Close() const {
  const std::scoped_lock lock(mutex_);
  open_ = false;
  return *plan_;
}

void Contest::HoldFirstTrial(Supervision supervision) const {
  const DeviceSet& device_set = planner_.device_set();
  std::unique_lock lock(mutex_);
  if (!open() || doubt_ns_ != 0 || !device_set.idle()) return;
  StartTrial([&] { return TrialArguments::MakeUp(*plan_, device_set.options().account); }, 0, 0);
  const uint64_t wait_ns = std::min(kFirstTrialWaitNs, supervision.deadline.remaining_ns() / 4);
  std::ignore = WaitLimit::Wait(Deadline::After(wait_ns), [&](Deadline until) {
    return changed_.wait_for(lock, nanoseconds(until.remaining_ns()), [&] { return !in_trial_; });
  });
}

void Contest::GiveWay(const Request& request) const {
  const bool urgent = request.deadline.remaining_ns() < kFirstTrialWaitNs ||
                      planner_.device_set().options().priority == Priority::kHigh;
  if (!open() || urgent) return;
  std::unique_lock lock(mutex_);
  if (!turn_end_.passed()) changed_.wait_for(lock, nanoseconds(turn_end_.remaining_ns()));
}

void Contest::Learn(const Request& request, uint64_t start_ns, uint64_t running_ns) const {
  if (!open()) return;
  const std::scoped_lock lock(mutex_);
  if (in_trial_) return;
  times_ns_[runs_] = running_ns;
  rests_ns_[runs_] = start_ns - std::min(start_ns, std::exchange(last_end_ns_, NowNs()));
  runs_ = (runs_ + 1) % kWindow;
  if (runs_ != 0 || Median(times_ns_) <= doubt_ns_ || !next_trial_.passed()) return;
  const uint64_t rest_ns = Median(rests_ns_);
  StartTrial([&] { return TrialArguments::Copy(request, planner_.device_set().options().account); },
             Median(times_ns_), rest_ns < kMinRestNs ? 0 : std::min(rest_ns, kMaxRestNs));
}

Status Contest::Checkpoint() {
  return open() ? Status() : Fail(Code::kCancelled, "the plan can no longer change");
}

void Contest::StartTrial(const std::function<Result<TrialArguments>()>& arguments, uint64_t real_ns,
                         uint64_t rest_ns) const {
  std::binary_semaphore& track = planner_.device_set().winners()->track;
  if (!track.try_acquire()) return;
  const auto end = [this, &track, real_ns] {
    // What made-up inputs could not settle, the first real runs may.
    if (real_ns != 0) backoff_ns_ = std::clamp(2 * backoff_ns_, kFirstBackoffNs, kMaxBackoffNs);
    next_trial_ = Deadline::After(backoff_ns_);
    in_trial_ = false;
    track.release();
    changed_.notify_all();
  };
  Result<TrialArguments> made = arguments();
  if (!made.ok()) return end();
  if (thread_.joinable()) thread_.join();
  in_trial_ = true;
  try {
    thread_ = std::thread([=, this, made = *std::move(made)] {
      const Status status = HoldTrial(made, real_ns, rest_ns);
      if (!status.ok())
        Log(LogLevel::kDebug, "a trial of plans ended: {}", Printable(status.message()));
      const std::scoped_lock lock(mutex_);
      end();
    });
  } catch (const std::system_error&) {
    end();
  }
}

Status Contest::WhenIdle(uint64_t real_ns, const std::function<void()>& turn) const {
  const DeviceSet& device_set = planner_.device_set();
  const auto await_idle = [&](Deadline deadline) {
    while (open() && !device_set.idle() && !deadline.passed()) {
      std::this_thread::sleep_for(nanoseconds(kMillisecond / 5));
    }
    return open() && device_set.idle();
  };
  const auto hold_runs_for = [&](uint64_t time_ns) {
    const std::scoped_lock lock(mutex_);
    turn_end_ = Deadline::After(time_ns);
    if (time_ns == 0) changed_.notify_all();
  };
  // A client that never rests is held back for the turn, and then gets as long to itself.
  constexpr int kAttempts = 8;
  const uint64_t run_ns = real_ns + 3 * kMillisecond;
  for (int attempt = 0; attempt < kAttempts && open(); ++attempt) {
    if (real_ns != 0) std::this_thread::sleep_for(nanoseconds(std::min(run_ns, kMaxRestNs)));
    hold_runs_for(4 * run_ns);
    const bool idle = await_idle(Deadline::After(2 * run_ns));
    if (idle) turn();
    hold_runs_for(0);
    if (idle) return {};
    await_idle(Deadline::After(kMaxRestNs));
  }
  return Fail(Code::kResourceExhaustedTransient, "the devices are never idle");
}

Status Contest::HoldTrial(const TrialArguments& arguments, uint64_t real_ns,
                          uint64_t rest_ns) const {
  ExecutionControl& control = const_cast<Contest&>(*this);
  const WaitLimit limit({}, [&] { return control.Checkpoint(); });
  const Supervision supervision{.control = &control};
  Rehearsal rehearsal;
  std::vector<std::shared_ptr<const Plan>> plans{plan()};
  NND_ASSIGN(const Specialized source, planner_.SpecializeFor(fixed_, supervision));
  for (const std::string& favourite : plans[0]->rivals) {
    auto rival = planner_.MakePlan(source, {fixed_, sample_, favourite}, supervision);
    if (rival.status().code() == Code::kResourceExhaustedTransient) return rival.status();
    if (!std::exchange(rehearsal.fell_back, false) && rival.ok())
      plans.push_back(*std::move(rival));
  }
  const Trial trial{planner_.device_set(), arguments, rest_ns, control,
                    std::bind_front(&Contest::WhenIdle, this, real_ns)};
  NND_ASSIGN(std::vector<uint64_t> times, TimeInTurns(trial, plans));
  size_t best = std::ranges::min_element(times) - times.begin();
  // Made-up inputs may be what it failed on, and real runs have their own fallback.
  if (times[0] == UINT64_MAX) return OpFailed("the plan in use failed");
  // A change of plan changes the rounding, so it has to be worth something.
  if (times[0] <= times[best] + times[best] / 32) best = 0;
  const uint64_t best_ns = std::exchange(times[best], UINT64_MAX);
  const uint64_t next_ns = std::min(std::ranges::min(times), 16 * best_ns);
  const uint64_t usual_ns = best == 0 ? std::max(best_ns, real_ns) : best_ns;
  const Winner winner{plans[best]->favourite,
                      std::max(next_ns + next_ns / 10, usual_ns + usual_ns / 2)};
  Log(LogLevel::kDebug, "of {} plans, the fastest takes {:.1f} us and the next {:.1f} us",
      plans.size(), static_cast<double>(best_ns) / 1000, static_cast<double>(next_ns) / 1000);
  planner_.device_set().winners()->Put(key_, winner);
  const std::scoped_lock lock(mutex_);
  if (open()) plan_ = plans[best];
  doubt_ns_ = winner.doubt_ns;
  runs_ = 0;
  return {};
}

}  // namespace nnd::daemon
