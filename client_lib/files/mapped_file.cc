#include "client_lib/files/mapped_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "core/errors.h"
#include "core/pool.h"

namespace nnd {

Result<Bytes> MapFile(const std::string& path) {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat info{};
  if (!fd.valid() || fstat(fd.get(), &info) != 0) return SystemError(Code::kBadData, path);
  if (S_ISDIR(info.st_mode)) return BadData("{}: it is a directory, expected a file", path);
  if (!S_ISREG(info.st_mode)) return BadData("{}: it is not a regular file", path);
  if (info.st_size == 0) return BadData("{}: the file is empty", path);
  Result<Mapping> mapping = Mapping::Create(fd.get(), 0, info.st_size, Access::kRead);
  if (!mapping.ok()) return mapping.status().Within(path);
  const auto owner = std::make_shared<const Mapping>(*std::move(mapping));
  return Bytes(owner->bytes(), owner);
}

}  // namespace nnd
