#include "tools/serve/workers.h"

#include <system_error>
#include <thread>

#include "nnd/deadline.h"

namespace nnd::serve {
namespace {

constexpr std::chrono::seconds kIdleThreadLife(2);

}  // namespace

Workers::Workers(uint32_t max_threads) : max_threads_(max_threads) {
  const std::scoped_lock lock(mutex_);
  AddThread();
}

Workers::~Workers() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return threads_ == 0; });
}

void Workers::AddThread() {
  std::thread(&Workers::Work, this).detach();
  ++threads_;
}

Workers::Ticket Workers::Submit(std::function<void()> job, int rank) {
  std::unique_lock lock(mutex_);
  const Ticket ticket{rank, ++serial_};
  queue_.emplace(ticket, std::move(job));
  try {
    if (busy_ + queue_.size() > threads_ && threads_ < max_threads_) AddThread();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // The process may have no more threads, so the job waits for one of those that it has.
  }
  lock.unlock();
  changed_.notify_one();
  return ticket;
}

bool Workers::Withdraw(Ticket ticket) {
  const std::scoped_lock lock(mutex_);
  return queue_.erase(ticket) != 0;
}

uint64_t Workers::last_start_ns() const {
  const std::scoped_lock lock(mutex_);
  return last_start_ns_;
}

void Workers::Work() {
  std::unique_lock lock(mutex_);
  const auto called = [&] { return stopping_ || !queue_.empty(); };
  while (true) {
    if (threads_ == 1) {
      changed_.wait(lock, called);
    } else {
      changed_.wait_for(lock, kIdleThreadLife, called);
    }
    if (queue_.empty()) {
      if (stopping_ || threads_ > 1) break;
      continue;
    }
    std::function<void()> job = std::move(queue_.extract(queue_.begin()).mapped());
    last_start_ns_ = NowNs();
    ++busy_;
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
    --busy_;
  }
  --threads_;
  if (stopping_) changed_.notify_all();
}

}  // namespace nnd::serve
