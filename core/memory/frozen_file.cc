#include "core/memory/frozen_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "core/base/errors.h"

namespace nnd {

bool HaveEqualContents(int first, int second, uint64_t size_bytes) {
  constexpr uint64_t kComparedBytes = 64 << 10;
  std::string ours;
  std::string theirs;
  for (uint64_t at = 0; at < size_bytes; at += kComparedBytes) {
    const auto read = [&](int fd, std::string& bytes) {
      bytes.resize(std::min(kComparedBytes, size_bytes - at));
      return pread(fd, bytes.data(), bytes.size(), static_cast<off_t>(at)) == std::ssize(bytes);
    };
    if (!read(first, ours) || !read(second, theirs) || ours != theirs) return false;
  }
  return true;
}

Status MoveOntoEqualFile(const Pool& pool, UniqueFd file) {
  if (!pool.frozen() || pool.offset() != 0) return BadData("the pool is not a frozen file");
  // This proves that the file can be mapped, and cannot shrink.
  NND_ASSIGN(const auto other, Pool::Import(std::move(file), 0, pool.size(), Access::kRead));
  // The descriptor goes on to drivers, so it must hold nothing besides, now or later.
  char beyond = 0;
  if (!other->frozen() || (fcntl(other->fd(), F_GET_SEALS) & F_SEAL_GROW) == 0 ||
      pread(other->fd(), &beyond, 1, static_cast<off_t>(pool.size())) != 0 ||
      !HaveEqualContents(pool.fd(), other->fd(), pool.size())) {
    return BadData("the file is not a frozen copy of the pool");
  }
  // Each step is atomic, and between them both files are right.
  if (mmap(pool.data(), pool.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, other->fd(), 0) ==
          MAP_FAILED ||
      dup3(other->fd(), pool.fd(), O_CLOEXEC) < 0) {
    return SystemError(Code::kUnmappable, "cannot move the pool");
  }
  return {};
}

}  // namespace nnd
