// Hands large outputs to a caller, and takes them back as inputs, without copying them.
//
// A loan is a private mapping of the block that the daemon wrote. The caller's writes go to pages
// of its own, and a forked child has its own as well. So the block must not be written again while
// a loan lasts, nor ever after a fork during one.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "nnd/execution.h"

namespace nnd {

/// Bytes that behave as a private copy. Thread-safe.
class Loan {
 public:
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan();

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  friend class OutputBlock;
  Loan() = default;

  std::span<std::byte> bytes_;
  uint64_t offset_ = 0;  // In its block.
  std::weak_ptr<const Memory> memory_;
};

/// Shared memory for the large outputs of one run. Serves one thread at a time. Loans outlive it.
class OutputBlock {
 public:
  /// Smaller outputs are copied faster than they are mapped.
  static constexpr uint64_t kMinLoanBytes = 8 << 10;

  static Result<std::unique_ptr<OutputBlock>> Create(uint64_t size_bytes);
  /// Frees the pages that no loan has.
  ~OutputBlock();

  const Memory& memory() const { return *memory_; }
  bool holds(const Memory& other) const { return &other.impl() == &memory_->impl(); }
  /// Whether a run may write to it.
  bool idle();
  /// Whether it can never be idle again.
  bool forked() const;

  /// Null if the bytes have to be copied instead. Requires: `offset` is that of a page.
  std::shared_ptr<const Loan> Lend(uint64_t offset, uint64_t size_bytes);

  /// Shared memory that holds what `bytes` hold, for as long as `loan` lasts.
  struct Original {
    std::shared_ptr<const Loan> loan;
    MemoryRegion region;
  };
  /// Nothing, unless `bytes` lie in a loan whose block still exists, and have not been written to.
  static std::optional<Original> FindOriginal(std::span<const std::byte> bytes);

 private:
  explicit OutputBlock(Memory memory)
      : memory_(std::make_shared<const Memory>(std::move(memory))) {}

  std::shared_ptr<const Memory> memory_;
  std::map<uint64_t, std::weak_ptr<const Loan>> loans_;  // By offset.
  uint32_t forks_before_loans_ = 0;
};

}  // namespace nnd
