// Private memory for tensors, and the accounts that bound it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/tensor_layout.h"
#include "nnd/status.h"

namespace nnd {

constexpr uint64_t RoundUp(uint64_t value, uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// A limit on bytes, within that of an optional parent. Thread-safe.
class MemoryAccount {
 public:
  /// `name` is what errors call the limit.
  MemoryAccount(std::string name, uint64_t limit_bytes,
                std::shared_ptr<MemoryAccount> parent = nullptr);

  /// What is charged when no account is given: three quarters of the machine's memory.
  static const std::shared_ptr<MemoryAccount>& Process();

  /// Before any account refuses a charge, it calls `release` to free what it can of its bytes.
  using ReleaseIdle = void (*)(const MemoryAccount& full);
  static void SetReleaseIdle(ReleaseIdle release);

  /// Whether what is charged to this is charged to `other` too.
  bool IsWithin(const MemoryAccount& other) const;
  uint64_t used_bytes() const { return used_bytes_.load(std::memory_order_relaxed); }
  void set_limit_bytes(uint64_t bytes) { limit_bytes_.store(bytes, std::memory_order_relaxed); }

 private:
  friend class Reservation;
  Status Charge(uint64_t bytes, std::string_view purpose);
  void Refund(uint64_t bytes);

  const std::string name_;
  const std::shared_ptr<MemoryAccount> parent_;
  std::atomic<uint64_t> limit_bytes_;
  std::atomic<uint64_t> used_bytes_ = 0;
};

/// Bytes charged to an account until this is destroyed.
class Reservation {
 public:
  Reservation() = default;
  Reservation(Reservation&&) noexcept = default;
  Reservation& operator=(Reservation&& other) noexcept;
  ~Reservation();

  /// Fails with kResourceExhausted*, naming the limit and `purpose`. A null account is
  /// MemoryAccount::Process().
  static Result<Reservation> Make(const std::shared_ptr<MemoryAccount>& account, uint64_t bytes,
                                  std::string_view purpose);

 private:
  std::shared_ptr<MemoryAccount> account_;
  uint64_t bytes_ = 0;
};

/// Zeroed heap memory, aligned to kTensorAlignment and followed by kTensorTailBytes.
class Buffer {
 public:
  Buffer() = default;
  static Result<Buffer> Allocate(uint64_t size_bytes, const std::shared_ptr<MemoryAccount>& account,
                                 std::string_view purpose);

  std::byte* data() const;
  size_t size() const { return size_bytes_; }
  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }

 private:
  struct Free {
    void operator()(std::byte* block) const;
  };
  std::unique_ptr<std::byte, Free> block_;
  size_t size_bytes_ = 0;
  Reservation reservation_;
};

inline std::byte* Buffer::data() const {
  return block_.get() + (-reinterpret_cast<uintptr_t>(block_.get()) % kTensorAlignment);
}

}  // namespace nnd
