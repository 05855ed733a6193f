#include "core/memory/buffer.h"

#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "core/base/errors.h"

namespace nnd {
namespace {

std::atomic<MemoryAccount::ReleaseIdle> release_idle = nullptr;

}  // namespace

MemoryAccount::MemoryAccount(std::string name, uint64_t limit_bytes,
                             std::shared_ptr<MemoryAccount> parent)
    : name_(std::move(name)), parent_(std::move(parent)), limit_bytes_(limit_bytes) {}

const std::shared_ptr<MemoryAccount>& MemoryAccount::Process() {
  // Never destroyed: other threads may still allocate while the process exits.
  static const auto* const kAccount = new auto(std::make_shared<MemoryAccount>(
      "the memory limit of the process",
      static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 4 * 3));
  return *kAccount;
}

void MemoryAccount::SetReleaseIdle(ReleaseIdle release) { release_idle = release; }

bool MemoryAccount::IsWithin(const MemoryAccount& other) const {
  return this == &other || (parent_ && parent_->IsWithin(other));
}

Status MemoryAccount::Charge(uint64_t bytes, std::string_view purpose) {
  const uint64_t limit = limit_bytes_.load(std::memory_order_relaxed);
  if (bytes > limit) {
    return Fail(Code::kResourceExhaustedPersistent, "{} needs {} bytes, but {} is {} bytes",
                purpose, bytes, name_, limit);
  }
  if (const ReleaseIdle release = release_idle;
      release != nullptr && used_bytes() > limit - bytes) {
    release(*this);
  }
  uint64_t used = used_bytes();
  do {
    if (used > limit - bytes) {
      return Fail(Code::kResourceExhaustedTransient,
                  "{} needs {} bytes, but {} is {} bytes, of which {} are in use", purpose, bytes,
                  name_, limit, used);
    }
  } while (!used_bytes_.compare_exchange_weak(used, used + bytes, std::memory_order_relaxed));
  Status status = parent_ ? parent_->Charge(bytes, purpose) : Status();
  if (!status.ok()) used_bytes_.fetch_sub(bytes, std::memory_order_relaxed);
  return status;
}

void MemoryAccount::Refund(uint64_t bytes) {
  used_bytes_.fetch_sub(bytes, std::memory_order_relaxed);
  if (parent_) parent_->Refund(bytes);
}

Result<Reservation> Reservation::Make(const std::shared_ptr<MemoryAccount>& account, uint64_t bytes,
                                      std::string_view purpose) {
  if (sizeof(size_t) < sizeof bytes && bytes > PTRDIFF_MAX) {
    return Fail(Code::kOutOfMemory, "cannot address {} bytes for {}", bytes, purpose);
  }
  const std::shared_ptr<MemoryAccount>& charged = account ? account : MemoryAccount::Process();
  NND_TRY(charged->Charge(bytes, purpose));
  Reservation reservation;
  reservation.account_ = charged;
  reservation.bytes_ = bytes;
  return reservation;
}

Reservation& Reservation::operator=(Reservation&& other) noexcept {
  std::swap(account_, other.account_);
  std::swap(bytes_, other.bytes_);
  return *this;
}

Reservation::~Reservation() {
  if (account_) account_->Refund(bytes_);
}

Result<Buffer> Buffer::Allocate(uint64_t size_bytes, const std::shared_ptr<MemoryAccount>& account,
                                std::string_view purpose) {
  Buffer buffer;
  NND_ASSIGN(buffer.reservation_, Reservation::Make(account, size_bytes, purpose));
  // calloc leaves fresh pages untouched, where an aligned allocation and memset would fault them
  // in.
  buffer.block_.reset(
      static_cast<std::byte*>(std::calloc(1, size_bytes + kTensorAlignment + kTensorTailBytes)));
  if (!buffer.block_) {
    return Fail(Code::kOutOfMemory, "cannot allocate {} bytes for {}", size_bytes, purpose);
  }
  buffer.size_bytes_ = size_bytes;
  return buffer;
}

void Buffer::Free::operator()(std::byte* block) const { std::free(block); }

}  // namespace nnd
