#include "client_lib/files/mapped_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/errors.h"
#include "core/memory/pool.h"

namespace nnd {
namespace {

Result<Bytes> Copy(int fd, uint64_t size_bytes, const std::string& path) {
  NND_ASSIGN(Buffer buffer, Buffer::Allocate(size_bytes, {}, path));
  for (uint64_t done = 0; done < size_bytes;) {
    const ssize_t count = read(fd, buffer.data() + done, size_bytes - done);
    if (count < 0) return SystemError(Code::kBadData, path);
    if (count == 0) return BadData("{}: the file shrank while it was being read", path);
    done += count;
  }
  const auto owner = std::make_shared<const Buffer>(std::move(buffer));
  return Bytes({owner->data(), owner->size()}, owner);
}

}  // namespace

Result<Bytes> MapFile(const std::string& path, FileAccess access) {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info{};
  if (!fd.valid() || fstat(fd.get(), &info) != 0) return SystemError(Code::kBadData, path);
  if (S_ISDIR(info.st_mode)) return BadData("{}: it is a directory, expected a file", path);
  if (!S_ISREG(info.st_mode)) return BadData("{}: it is not a regular file", path);
  if (info.st_size == 0) return BadData("{}: the file is empty", path);
  if (access == FileAccess::kCopy) return Copy(fd.get(), info.st_size, path);
  Result<Mapping> mapping = Mapping::Create(fd.get(), 0, info.st_size, Access::kRead);
  if (!mapping.ok()) return mapping.status().Within(path);
  const auto owner = std::make_shared<const Mapping>(*std::move(mapping));
  return Bytes(owner->bytes(), owner);
}

}  // namespace nnd
