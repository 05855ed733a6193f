// Preloaded, this stands in for a machine whose caches are not coherent. A dma-buf's mappings allow
// only what DMA_BUF_IOCTL_SYNC has begun and not yet ended, so any other access is a SIGSEGV.
// Halves that do not pair up abort. The calls still go to the kernel.
//
// If the file $NND_TEST_PAUSE exists, the next access renames it to end in ".paused", and does not
// begin until that is removed. A test can add a fence meanwhile.
#include <linux/dma-buf.h>
#include <linux/ioctl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace {

struct Range {
  char* start;
  size_t length;
  int protection;
};

struct Buffer {
  std::vector<Range> ranges;
  int readers = 0;
  int writers = 0;
};

std::mutex mutex;

/// By inode. Never destroyed, since threads unmap during exit.
std::map<ino_t, Buffer>& Buffers() {
  static auto* const kBuffers = new std::map<ino_t, Buffer>;
  return *kBuffers;
}

/// 0 for any other kind of file.
ino_t DmaBufInode(int fd) {
  struct statfs file_system{};
  struct stat file{};
  const bool is_one = fd >= 0 && fstatfs(fd, &file_system) == 0 &&
                      file_system.f_type == DMA_BUF_MAGIC && fstat(fd, &file) == 0;
  return is_one ? file.st_ino : 0;
}

void Require(bool condition, const char* fault) {
  if (condition) return;
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, fault);
  std::abort();
}

void Protect(const Buffer& buffer) {
  const int allowed = (buffer.readers > 0 ? PROT_READ : 0) | (buffer.writers > 0 ? PROT_WRITE : 0);
  for (const Range& range : buffer.ranges) {
    Require(mprotect(range.start, range.length, range.protection & allowed) == 0,
            "mprotect failed");
  }
}

void PauseIfAsked() {
  const char* const request = std::getenv("NND_TEST_PAUSE");
  if (request == nullptr) return;
  const std::string paused = std::string(request) + ".paused";
  if (std::rename(request, paused.c_str()) != 0) return;
  while (access(paused.c_str(), F_OK) == 0) usleep(1000);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-*,performance-no-int-to-ptr)
extern "C" {

[[gnu::visibility("default")]] void* mmap(void* address, size_t length, int protection, int flags,
                                          int fd, off_t offset) noexcept {
  const ino_t inode = DmaBufInode(fd);
  auto* const start =
      reinterpret_cast<char*>(syscall(SYS_mmap, address, length, protection, flags, fd, offset));
  if (inode == 0 || start == MAP_FAILED) return start;
  const std::scoped_lock lock(mutex);
  Buffer& buffer = Buffers()[inode];
  buffer.ranges.push_back({start, length, protection});
  Protect(buffer);
  return start;
}

[[gnu::visibility("default")]] int munmap(void* address, size_t length) noexcept {
  const std::scoped_lock lock(mutex);
  for (auto& [inode, buffer] : Buffers()) {
    std::erase_if(buffer.ranges, [&](const Range& range) {
      return range.start >= address && range.start < static_cast<char*>(address) + length;
    });
    Require(!buffer.ranges.empty() || buffer.readers + buffer.writers == 0,
            "access to a dma-buf never ended");
  }
  return static_cast<int>(syscall(SYS_munmap, address, length));
}

[[gnu::visibility("default")]] int ioctl(int fd, unsigned long request, void* argument) {
  if (request != DMA_BUF_IOCTL_SYNC) {
    return static_cast<int>(syscall(SYS_ioctl, fd, request, argument));
  }
  const auto flags = static_cast<const dma_buf_sync*>(argument)->flags;
  const int step = (flags & DMA_BUF_SYNC_END) != 0 ? -1 : 1;
  if (step > 0) PauseIfAsked();
  if (syscall(SYS_ioctl, fd, request, argument) != 0) return -1;
  const std::scoped_lock lock(mutex);
  Buffer& buffer = Buffers()[DmaBufInode(fd)];
  if ((flags & DMA_BUF_SYNC_READ) != 0) buffer.readers += step;
  if ((flags & DMA_BUF_SYNC_WRITE) != 0) buffer.writers += step;
  Require(buffer.readers >= 0 && buffer.writers >= 0, "access to a dma-buf ended but never began");
  Protect(buffer);
  return 0;
}
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-*,performance-no-int-to-ptr)
