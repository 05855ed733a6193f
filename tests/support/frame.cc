#include "tests/support/frame.h"

#include <fcntl.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <system_error>

#include "tests/support/latency.h"

namespace nnd {
namespace {

// The kernel's interface, which Debian's headers leave out.
struct CreateDumb {
  uint32_t height, width, bits_per_pixel, flags, handle, pitch;
  uint64_t size;
};
struct HandleToFd {
  uint32_t handle, flags;
  int32_t fd;
};
struct CloseHandle {
  uint32_t handle, padding;
};
struct AttachFence {
  uint32_t handle, flags, fence, padding;
};
struct SignalFence {
  uint32_t fence, flags;
};
constexpr auto kCloseHandle = _IOW('d', 0x09, CloseHandle);
constexpr auto kHandleToFd = _IOWR('d', 0x2d, HandleToFd);
constexpr auto kAttachFence = _IOWR('d', 0x41, AttachFence);
constexpr auto kSignalFence = _IOW('d', 0x42, SignalFence);
constexpr auto kCreateDumb = _IOWR('d', 0xb2, CreateDumb);
constexpr uint32_t kWriteFence = 1;

void CheckCall(bool succeeded, const char* action) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), action);
}

}  // namespace

Frame::Frame() : device_(open("/dev/dri/card0", O_RDWR | O_CLOEXEC)) {
  CheckCall(device_.valid(), "cannot open vgem; run this through tests/kernels/run");
  CreateDumb create{.height = 1, .width = kBytes, .bits_per_pixel = 8};
  CheckCall(ioctl(device_.get(), kCreateDumb, &create) == 0, "cannot create a buffer");
  handle_ = create.handle;
  HandleToFd prime{.handle = handle_, .flags = O_RDWR | O_CLOEXEC};
  CheckCall(ioctl(device_.get(), kHandleToFd, &prime) == 0, "cannot export a buffer");
  fd_.Reset(prime.fd);
  // Not through libc, where strict_dma_bufs would take this for the CPU's mapping.
  const long address =
      syscall(SYS_mmap, nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd(), 0L);
  CheckCall(address != -1, "cannot map a buffer");
  bytes_ = reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

Frame::~Frame() { Close(); }

void Frame::Close() {
  if (!fd_.valid()) return;
  munmap(bytes_, kBytes);
  fd_.Reset();
  CloseHandle close{.handle = handle_};
  ioctl(device_.get(), kCloseHandle, &close);
}

Memory Frame::At(uint64_t offset, uint64_t size_bytes) const {
  return OrThrow(Memory::FromFd(fd(), offset, size_bytes));
}

void Frame::Put(size_t offset, const Four& values) const {
  std::memcpy(bytes_ + offset, &values, sizeof values);
}

Four Frame::Get(size_t offset) const {
  Four values;
  std::memcpy(&values, bytes_ + offset, sizeof values);
  return values;
}

void Frame::Attach(uint32_t flags) {
  AttachFence attach{.handle = handle_, .flags = flags};
  CheckCall(ioctl(device_.get(), kAttachFence, &attach) == 0, "cannot attach a fence");
  fence_ = attach.fence;
}

void Frame::BeginWriting() { Attach(kWriteFence); }

void Frame::BeginReading() { Attach(0); }

bool Frame::Finish() {
  SignalFence signal{.fence = fence_};
  return ioctl(device_.get(), kSignalFence, &signal) == 0;
}

UniqueFd Frame::ExportSyncFile() const {
  dma_buf_export_sync_file exported{.flags = DMA_BUF_SYNC_RW, .fd = -1};
  CheckCall(ioctl(fd(), DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &exported) == 0 || errno == ENOTTY,
            "cannot export a sync file");
  return UniqueFd(exported.fd);
}

}  // namespace nnd
