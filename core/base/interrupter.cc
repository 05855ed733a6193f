#include "core/base/interrupter.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "core/base/errors.h"
#include "core/base/timespec.h"

namespace nnd {
namespace {

std::atomic<int> interrupt_signal = 0;

}  // namespace

Status Interrupter::EnableInProcess() {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  for (int number = SIGRTMAX; interrupt_signal == 0 && number >= SIGRTMIN; --number) {
    struct sigaction action{};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action = {};  // Without SA_RESTART.
    action.sa_handler = [](int) {};
    if (sigaction(number, &action, nullptr) == 0) interrupt_signal = number;
  }
  return interrupt_signal != 0 ? Status() : OpFailed("every real-time signal is in use");
}

Status Interrupter::Start(uint64_t first_ns, uint64_t interval_ns) {
  const int number = interrupt_signal;
  if (number == 0) return {};
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = number;
  event._sigev_un._tid = gettid();
  timer_t timer{};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) {
    return SystemError(Code::kResourceExhaustedTransient, "cannot create a timer");
  }
  timer_ = timer;
  sigset_t ours;
  sigemptyset(&ours);
  sigaddset(&ours, number);
  pthread_sigmask(SIG_UNBLOCK, &ours, &mask_before_);
  // It repeats, since a signal that comes just before the call interrupts nothing.
  const itimerspec times{.it_interval = ToTimespec(interval_ns), .it_value = ToTimespec(first_ns)};
  if (timer_settime(timer, 0, &times, nullptr) == 0) return {};
  return SystemError(Code::kOpFailed, "cannot start a timer");
}

Interrupter::~Interrupter() {
  if (!timer_) return;
  timer_delete(*timer_);
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

}  // namespace nnd
