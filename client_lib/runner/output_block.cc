#include "client_lib/runner/output_block.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "client_lib/runtime/memory_impl.h"
#include "core/ipc/caller/fork.h"

namespace nnd {
namespace {

/// Each is a mapping, and Linux allows a process 65,530.
constexpr size_t kMaxLoans = 8192;

struct AllLoans {
  std::map<const std::byte*, std::weak_ptr<const Loan>> by_address;
};

/// Whether any page of `bytes` is the process's own, or the kernel does not say.
bool MayHaveOwnPages(std::span<const std::byte> bytes) {
  constexpr uint64_t kPresent = uint64_t{1} << 63;
  constexpr uint64_t kSwapped = uint64_t{1} << 62;
  constexpr uint64_t kOfFile = uint64_t{1} << 61;
  const auto own = [](uint64_t entry) {
    return (entry & (kPresent | kSwapped)) != 0 && (entry & kOfFile) == 0;
  };
  const UniqueFd pages(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
  std::array<uint64_t, 1024> entries{};
  const auto read_entries = [&](uintptr_t first, size_t count) {
    const size_t size_bytes = count * sizeof(uint64_t);
    return pread(pages.get(), entries.data(), size_bytes,
                 static_cast<off_t>(first * sizeof(uint64_t))) == static_cast<ssize_t>(size_bytes);
  };
  const auto page_of = [](const void* address) {
    return reinterpret_cast<uintptr_t>(address) / getpagesize();
  };
  // A sandbox may answer without knowing. This stack is sure to be the process's own.
  if (!read_entries(page_of(entries.data()), 1) || !own(entries[0])) return true;
  const uintptr_t end = page_of(&bytes.back()) + 1;
  for (uintptr_t page = page_of(bytes.data()); page < end; page += entries.size()) {
    const size_t count = std::min<size_t>(end - page, entries.size());
    if (!read_entries(page, count) || std::any_of(entries.begin(), entries.begin() + count, own)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Loan::~Loan() {
  {
    const std::scoped_lock lock(ipc::ProcessMutex());
    ipc::ProcessWide<AllLoans>().by_address.erase(bytes_.data());
  }
  munmap(bytes_.data(), bytes_.size());
}

Result<std::unique_ptr<OutputBlock>> OutputBlock::Create(uint64_t size_bytes) {
  NND_ASSIGN(Memory memory, Memory::Allocate(size_bytes));
  return std::unique_ptr<OutputBlock>(new OutputBlock(std::move(memory)));
}

OutputBlock::~OutputBlock() {
  if (idle() || forked()) return;
  const std::span<std::byte> bytes = memory_->bytes();
  uint64_t begin = 0;
  const auto free_up_to = [&](uint64_t end) {
    if (begin < end) madvise(bytes.data() + begin, end - begin, MADV_REMOVE);
  };
  std::vector<std::shared_ptr<const Loan>> held;
  for (const auto& [offset, weak] : loans_) {
    if (auto loan = weak.lock()) held.push_back(std::move(loan));
  }
  // A child may have a loan that has ended here since.
  if (forked()) return;
  for (const auto& loan : held) {
    free_up_to(loan->offset_);
    begin = RoundUp(loan->offset_ + loan->bytes_.size(), getpagesize());
  }
  free_up_to(bytes.size());
}

bool OutputBlock::forked() const {
  return !loans_.empty() && forks_before_loans_ != ipc::ForkCount();
}

bool OutputBlock::idle() {
  const auto ended = [](const auto& entry) { return entry.second.expired(); };
  if (std::ranges::all_of(loans_, ended) && !forked()) {
    // `expired` alone would not order a borrower's last accesses before the block's next use.
    std::atomic_thread_fence(std::memory_order_acquire);
    loans_.clear();
  }
  return loans_.empty();
}

std::shared_ptr<const Loan> OutputBlock::Lend(uint64_t offset, uint64_t size_bytes) {
  if (size_bytes < kMinLoanBytes || loans_.contains(offset)) return nullptr;
  if (loans_.empty()) forks_before_loans_ = ipc::ForkCount();
  void* const address = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE,
                             memory_->impl().pool->fd(), static_cast<off_t>(offset));
  if (address == MAP_FAILED) return nullptr;
  std::shared_ptr<Loan> loan(new Loan);
  loan->bytes_ = {static_cast<std::byte*>(address), size_bytes};
  loan->offset_ = offset;
  loan->memory_ = memory_;
  const std::scoped_lock lock(ipc::ProcessMutex());
  auto& all = ipc::ProcessWide<AllLoans>().by_address;
  if (all.size() >= kMaxLoans) return nullptr;
  loans_[offset] = all[loan->bytes_.data()] = loan;
  return loan;
}

std::optional<OutputBlock::Original> OutputBlock::FindOriginal(std::span<const std::byte> bytes) {
  if (bytes.size() < kMinLoanBytes) return std::nullopt;
  std::shared_ptr<const Loan> loan;
  {
    const std::scoped_lock lock(ipc::ProcessMutex());
    const auto& all = ipc::ProcessWide<AllLoans>().by_address;
    const auto after = all.upper_bound(bytes.data());
    if (after != all.begin()) loan = std::prev(after)->second.lock();
  }
  if (loan == nullptr) return std::nullopt;
  const uint64_t skipped =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(loan->bytes_.data());
  const std::shared_ptr<const Memory> memory = loan->memory_.lock();
  if (skipped + bytes.size() > loan->bytes_.size() || memory == nullptr || MayHaveOwnPages(bytes)) {
    return std::nullopt;
  }
  return Original{loan, {*memory, loan->offset_ + skipped, bytes.size()}};
}

}  // namespace nnd
