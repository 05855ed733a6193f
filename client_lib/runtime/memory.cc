#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "client_lib/runtime/dma_buf_registry.h"
#include "client_lib/runtime/memory_impl.h"
#include "core/base/errors.h"
#include "core/memory/dma_buf_access.h"

namespace nnd {
namespace {

Status CopyBytes(const Memory::Impl& source, const Memory::Impl& target) {
  if (target.device) {
    return source.device ? source.device->CopyTo(*target.device)
                         : target.device->CopyFrom(source.bytes());
  }
  const std::span<std::byte> bytes = target.bytes();
  if (source.device) {
    NND_TRY(source.device->CopyTo(bytes));
  } else if (source.bytes().size() == bytes.size()) {
    std::memmove(bytes.data(), source.bytes().data(), bytes.size());
  } else {
    return BadData("cannot copy {} bytes to a memory of {}", source.bytes().size(), bytes.size());
  }
  return target.Flush(bytes);
}

Status Copy(const Memory::Impl& source, const Memory::Impl& target) {
  if (target.protection == Protection::kReadOnly) return BadData("the target is read-only");
  DmaBufAccess access;
  access.Add(source.pool.get(), Access::kRead);
  access.Add(target.pool.get(), Access::kReadWrite);
  NND_TRY(access.Begin());
  NND_TRY(CopyBytes(source, target));
  return access.End();
}

}  // namespace

Status Memory::Impl::Flush(std::span<std::byte> range) const {
  if (file.bytes().empty()) return {};
  const size_t lead = reinterpret_cast<uintptr_t>(range.data()) % getpagesize();
  if (msync(range.data() - lead, lead + range.size(), MS_SYNC) == 0) return {};
  return SystemError(Code::kOpFailed, "cannot flush the memory to its file");
}

Result<Memory> Memory::Allocate(uint64_t size_bytes) {
  auto impl = std::make_shared<Impl>();
  NND_ASSIGN(impl->pool, Pool::Create("nnd-memory", size_bytes));
  return Memory(std::move(impl));
}

Result<Memory> Memory::FromFd(int fd, uint64_t offset, uint64_t size_bytes, Protection protection) {
  struct stat file{};
  if (fstat(fd, &file) != 0) return BadData("{} is not an open descriptor", fd);
  if (size_bytes == 0) return BadData("the size of the memory is 0");
  if (const auto file_bytes = static_cast<uint64_t>(file.st_size);
      S_ISREG(file.st_mode) && (offset > file_bytes || size_bytes > file_bytes - offset)) {
    return BadData("{} bytes at offset {} do not fit a file of {}", size_bytes, offset, file_bytes);
  }
  auto impl = std::make_shared<Impl>();
  impl->protection = protection;
  const Access access = protection == Protection::kReadOnly ? Access::kRead : Access::kReadWrite;
  fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK);  // Import tells whether that was possible.
  NND_ASSIGN(UniqueFd duplicate, UniqueFd::Duplicate(fd));
  if (auto pool = Pool::Import(std::move(duplicate), offset, size_bytes, access); pool.ok()) {
    impl->pool = *std::move(pool);
    if (impl->pool->is_dma_buf()) RegisterDmaBuf(impl->pool);
  } else if (pool.status().code() == Code::kUnmappable) {
    NND_ASSIGN(impl->file, Mapping::Create(fd, offset, size_bytes, access));
  } else {
    return std::move(pool).status();
  }
  return Memory(std::move(impl));
}

Result<Memory> Memory::FromDesc(const MemoryDesc& desc) {
  auto impl = std::make_shared<Impl>();
  NND_ASSIGN(impl->device, DeviceMemory::Create(desc));
  return Memory(std::move(impl));
}

std::span<std::byte> Memory::bytes() const { return impl_->bytes(); }

Status Memory::CopyTo(const Memory& target) const {
  if (impl_ == target.impl_) return {};
  Status status = Copy(*impl_, *target.impl_);
  if (!status.ok() && target.impl_->device) target.impl_->device->MarkUnwritten();
  return status;
}

}  // namespace nnd
