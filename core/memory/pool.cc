#include "core/memory/pool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <atomic>
#include <map>

#include "core/base/errors.h"

namespace nnd {
namespace {

Result<UniqueFd> CreateMemfd(const char* name, uint64_t size_bytes) {
  UniqueFd fd(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd.valid() || ftruncate(fd.get(), static_cast<off_t>(size_bytes)) != 0) {
    return SystemError(Code::kOutOfMemory, "cannot create shared memory");
  }
  return fd;
}

Status Seal(int fd, int seals) {
  if (fcntl(fd, F_ADD_SEALS, seals | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return SystemError(Code::kOpFailed, "cannot seal shared memory");
  }
  return {};
}

Status WriteAt(int fd, std::span<const std::byte> bytes, uint64_t offset) {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(fd, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (count <= 0) return SystemError(Code::kOutOfMemory, "cannot fill shared memory");
    bytes = bytes.subspan(static_cast<size_t>(count));
    offset += static_cast<uint64_t>(count);
  }
  return {};
}

bool IsOnFileSystem(int fd, uint32_t magic) {
  struct statfs file_system{};
  return fstatfs(fd, &file_system) == 0 && static_cast<uint32_t>(file_system.f_type) == magic;
}

bool IsWriteSealed(int seals) { return seals >= 0 && (seals & F_SEAL_WRITE) != 0; }

/// The seals of a file that cannot shrink, or -1 for a dma-buf.
Result<int> RequireFixedSize(int fd) {
  // Seals come first: asking for them never calls into a file system, which might be a slow one.
  const int seals = fcntl(fd, F_GET_SEALS);
  if (seals >= 0 && (seals & F_SEAL_SHRINK) == 0) {
    return Fail(Code::kUnmappable, "the memory is not sealed against shrinking");
  }
  // A sealed hugetlb memfd can still raise SIGBUS, so only tmpfs will do.
  if (!IsOnFileSystem(fd, seals >= 0 ? TMPFS_MAGIC : DMA_BUF_MAGIC)) {
    return Fail(Code::kUnmappable, "the descriptor is neither a sealed memfd nor a dma-buf");
  }
  return seals;
}

}  // namespace

void Mapping::Unmap::operator()(void* address) const { munmap(address, length); }

Result<Mapping> Mapping::Create(int fd, uint64_t offset, uint64_t size_bytes, Access access) {
  if (size_bytes > PTRDIFF_MAX / 2 || offset > PTRDIFF_MAX / 2) {
    return Fail(Code::kUnmappable, "cannot map {} bytes at offset {}", size_bytes, offset);
  }
  const auto page = static_cast<uint64_t>(sysconf(_SC_PAGESIZE));
  // Many exporters of dma-bufs ignore mmap's offset, and map from the first page.
  const uint64_t lead =
      offset >= page && IsOnFileSystem(fd, DMA_BUF_MAGIC) ? offset : offset % page;
  const uint64_t length = RoundUp(lead + size_bytes, page);
  void* const pages =
      mmap(nullptr, length + page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) return SystemError(Code::kUnmappable, "cannot reserve addresses");
  Mapping mapping;
  mapping.pages_ = {pages, Unmap{length + page}};
  const int protection = access == Access::kRead ? PROT_READ : PROT_READ | PROT_WRITE;
  // Before 6.1.149, Linux refuses to share a write-sealed file even for reading. Nobody can change
  // such a file, so a private mapping shows the same pages.
  const bool unchanging = access == Access::kRead && IsWriteSealed(fcntl(fd, F_GET_SEALS));
  const int flags = (unchanging ? MAP_PRIVATE : MAP_SHARED) | MAP_FIXED;
  if (length > 0 &&
      mmap(pages, length, protection, flags, fd, static_cast<off_t>(offset - lead)) == MAP_FAILED) {
    return SystemError(Code::kUnmappable, "cannot map the memory");
  }
  mapping.bytes_ = {static_cast<std::byte*>(pages) + lead, size_bytes};
  return mapping;
}

Result<std::shared_ptr<Pool>> Pool::Create(const char* name, uint64_t size_bytes,
                                           const std::shared_ptr<MemoryAccount>& account) {
  NND_ASSIGN(UniqueFd fd, CreateMemfd(name, size_bytes));
  NND_TRY(Seal(fd.get(), 0));
  return Import(std::move(fd), 0, size_bytes, Access::kReadWrite, account);
}

Result<std::shared_ptr<Pool>> Pool::Import(UniqueFd fd, uint64_t offset, uint64_t size_bytes,
                                           Access access,
                                           const std::shared_ptr<MemoryAccount>& account) {
  static std::atomic<uint64_t> next_serial = 1;
  // Check the seal first: a file shrunk after the size check would raise SIGBUS.
  NND_ASSIGN(const int seals, RequireFixedSize(fd.get()));
  struct stat file{};
  if (fstat(fd.get(), &file) != 0) return SystemError(Code::kUnmappable, "cannot size the memory");
  const auto file_bytes = static_cast<uint64_t>(file.st_size);
  if (offset > file_bytes || size_bytes > file_bytes - offset) {
    return BadData("the pool declares {} bytes at offset {}, but its file holds {}", size_bytes,
                   offset, file_bytes);
  }
  std::shared_ptr<Pool> pool(new Pool);
  // Reading a sparse pool allocates it, so the declared size is what counts.
  NND_ASSIGN(pool->reservation_, Reservation::Make(account, size_bytes, "a memory pool"));
  NND_ASSIGN(pool->mapping_, Mapping::Create(fd.get(), offset, size_bytes, access));
  pool->fd_ = std::move(fd);
  pool->offset_ = offset;
  pool->access_ = access;
  pool->frozen_ = IsWriteSealed(seals);
  pool->is_dma_buf_ = seals < 0;
  pool->inode_ = file.st_ino;
  pool->serial_ = next_serial.fetch_add(1, std::memory_order_relaxed);
  return pool;
}

Status Pool::Freeze(std::span<Bytes* const> values, const std::shared_ptr<MemoryAccount>& account) {
  // Values that view the same bytes share one copy.
  std::map<std::pair<const std::byte*, size_t>, uint64_t> placed;
  std::vector<uint64_t> offsets;
  uint64_t total = 0;
  for (const Bytes* value : values) {
    const auto [entry, is_new] = placed.try_emplace({value->data(), value->size()}, total);
    offsets.push_back(entry->second);
    if (is_new) total = RoundUp(total + value->size(), kTensorAlignment);
  }
  NND_TRY(Reservation::Make(account, total, "the constants").status());
  NND_ASSIGN(UniqueFd fd, CreateMemfd("nnd-weights", total));
  // F_SEAL_WRITE fails while a writable mapping exists, so the pool is filled with write.
  uint64_t written = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (offsets[i] < written) continue;
    NND_TRY(WriteAt(fd.get(), values[i]->view(), offsets[i]));
    written = offsets[i] + values[i]->size();
  }
  NND_TRY(Seal(fd.get(), F_SEAL_WRITE));
  NND_ASSIGN(const auto pool, Import(std::move(fd), 0, total, Access::kRead, account));
  for (size_t i = 0; i < values.size(); ++i) {
    *values[i] = Bytes({pool->data() + offsets[i], values[i]->size()}, pool, pool.get());
  }
  return {};
}

Pool::~Pool() {
  for (const auto& hook : hooks_) hook();
}

Result<std::span<std::byte>> Pool::Slice(uint64_t offset, uint64_t size_bytes) const {
  if (offset > size() || size_bytes > size() - offset) {
    return BadData("{} bytes at offset {} do not fit a pool of {}", size_bytes, offset, size());
  }
  return mapping_.bytes().subspan(offset, size_bytes);
}

void Pool::OnDestruction(std::function<void()> hook) const {
  const std::scoped_lock lock(mutex_);
  hooks_.push_back(std::move(hook));
}

Status FreezeConstants(Graph& graph, const std::shared_ptr<MemoryAccount>& account) {
  std::vector<Bytes*> loose;
  for (Subgraph& subgraph : graph.subgraphs) {
    for (Operand& operand : subgraph.operands) {
      if (operand.value.size() > kMaxInlineConstantBytes && operand.value.pool() == nullptr) {
        loose.push_back(&operand.value);
      }
    }
  }
  return loose.empty() ? Status() : Pool::Freeze(loose, account);
}

}  // namespace nnd
