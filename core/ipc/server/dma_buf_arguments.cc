#include "core/ipc/server/dma_buf_arguments.h"

#include <algorithm>

namespace nnd::ipc {

void DmaBufArguments::Clear() {
  in_place_.clear();
  copies_.clear();
}

Status DmaBufArguments::AddCopy(const Pool& pool, Access access, size_t index, Argument& argument,
                                const std::shared_ptr<MemoryAccount>& account) {
  NND_ASSIGN(Buffer buffer, Buffer::Allocate(argument.size_bytes, account, "an aligned copy"));
  copies_.push_back({&pool, access, index, argument.data, std::move(buffer)});
  argument.data = copies_.back().buffer.data();
  argument.pool = nullptr;
  return {};
}

void DmaBufArguments::AddInPlaceTo(DmaBufAccess& access) const {
  for (const auto& [pool, kind] : in_place_) access.Add(pool, kind);
}

Status DmaBufArguments::BeginCopies(DmaBufAccess& access, Access kind,
                                    const Request& request) const {
  for (const Copy& copy : copies_) {
    if (copy.access == kind) access.Add(copy.pool, kind);
  }
  return access.Begin(request.deadline, request.control);
}

Status DmaBufArguments::CopyInputs(const Request& request) const {
  DmaBufAccess access;
  NND_TRY(BeginCopies(access, Access::kRead, request));
  for (const Copy& copy : copies_) {
    if (copy.access != Access::kRead) continue;
    std::copy_n(copy.original, copy.buffer.size(), copy.buffer.data());
  }
  return access.End();
}

Status DmaBufArguments::CopyOutputs(const Request& request,
                                    std::span<const uint64_t> sizes_bytes) const {
  DmaBufAccess access;
  NND_TRY(BeginCopies(access, Access::kReadWrite, request));
  for (const Copy& copy : copies_) {
    if (copy.access != Access::kReadWrite) continue;
    std::copy_n(copy.buffer.data(), std::min<uint64_t>(copy.buffer.size(), sizes_bytes[copy.index]),
                copy.original);
  }
  return access.End();
}

}  // namespace nnd::ipc
