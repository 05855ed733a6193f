#include "daemon/cache/cache_entry.h"

#include <fcntl.h>
#include <openssl/crypto.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/base/errors.h"

namespace nnd::daemon {
namespace {

// Format 1, in the machine's byte order. The files follow the header, back to back.
struct Header {
  std::array<char, 8> magic{'n', 'n', 'd', 'c', 'a', 'c', 'h', 'e'};
  uint32_t version = 1;
  uint32_t file_count = 0;
  std::array<uint64_t, kMaxEntryFiles> file_bytes{};
  Digest key{};
  Digest content{};    // Of the files.
  Digest signature{};  // Of all the above.
};
static_assert(sizeof(Header) == 624);

Digest SignatureOf(const Header& header, const Digest& secret) {
  return Sign(secret, std::as_bytes(std::span(&header, 1)).first(offsetof(Header, signature)));
}

struct FilePosition {
  int fd;
  uint64_t offset;
};

Status Read(FilePosition from, std::span<std::byte> bytes) {
  const ssize_t count = TEMP_FAILURE_RETRY(
      pread(from.fd, bytes.data(), bytes.size(), static_cast<off_t>(from.offset)));
  if (count < 0) return SystemError(Code::kOpFailed, "cannot read");
  return static_cast<size_t>(count) == bytes.size() ? Status() : BadData("the file is cut short");
}

Status Write(FilePosition to, std::span<const std::byte> bytes) {
  const ssize_t count =
      TEMP_FAILURE_RETRY(pwrite(to.fd, bytes.data(), bytes.size(), static_cast<off_t>(to.offset)));
  if (count < 0) return SystemError(Code::kOpFailed, "cannot write");
  return static_cast<size_t>(count) == bytes.size() ? Status() : OpFailed("the disk is full");
}

/// Hashes the very bytes that it writes, whatever happens to the source meanwhile.
Status Copy(FilePosition from, FilePosition to, uint64_t size_bytes, Hasher& hasher) {
  std::vector<std::byte> buffer(std::min<uint64_t>(size_bytes, 256 << 10));
  for (uint64_t done = 0; done < size_bytes; done += buffer.size()) {
    buffer.resize(std::min<uint64_t>(buffer.size(), size_bytes - done));
    NND_TRY(Read({from.fd, from.offset + done}, buffer));
    hasher.AddBytes(buffer);
    NND_TRY(Write({to.fd, to.offset + done}, buffer));
  }
  return {};
}

Status WriteEntry(int fd, Header& header, const EntryId& id, const std::vector<UniqueFd>& files) {
  Hasher hasher;
  uint64_t offset = sizeof header;
  for (size_t i = 0; i < files.size(); ++i) {
    NND_TRY(Copy({files[i].get(), 0}, {fd, offset}, header.file_bytes[i], hasher));
    offset += header.file_bytes[i];
  }
  header.content = hasher.Finish();
  header.signature = SignatureOf(header, id.secret);
  return Write({fd, 0}, std::as_bytes(std::span(&header, 1)));
}

}  // namespace

Result<std::vector<UniqueFd>> CreateEntryFiles(size_t count) {
  std::vector<UniqueFd> files;
  while (files.size() < count) {
    if (!files.emplace_back(memfd_create("nnd-cache", MFD_CLOEXEC)).valid()) {
      return SystemError(Code::kOutOfMemory, "cannot create a cache file");
    }
  }
  return files;
}

Result<std::vector<UniqueFd>> LoadEntry(int directory, const EntryId& id, size_t count) {
  // Without O_NONBLOCK, opening a FIFO of that name would wait for a writer.
  const UniqueFd fd(openat(directory, id.file_name().c_str(),
                           O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY));
  struct stat file{};
  if (!fd.valid() || fstat(fd.get(), &file) != 0) return SystemError(Code::kOpFailed, "no entry");
  if (!S_ISREG(file.st_mode)) return BadData("the entry is not a regular file");

  Header header;
  NND_TRY(Read({fd.get(), 0}, std::as_writable_bytes(std::span(&header, 1))));
  const Digest signature = SignatureOf(header, id.secret);
  if (CRYPTO_memcmp(signature.data(), header.signature.data(), signature.size()) != 0 ||
      header.version != Header().version || header.key != id.key || header.file_count != count) {
    return BadData("the entry's header is damaged");
  }

  NND_ASSIGN(auto files, CreateEntryFiles(count));
  Hasher hasher;
  uint64_t offset = sizeof header;
  for (size_t i = 0; i < count; ++i) {
    NND_TRY(Copy({fd.get(), offset}, {files[i].get(), 0}, header.file_bytes[i], hasher));
    offset += header.file_bytes[i];
  }
  if (hasher.Finish() != header.content) return BadData("the entry's contents are damaged");
  futimens(fd.get(), nullptr);  // Eviction goes by this time.
  return files;
}

Result<uint64_t> StoreEntry(int directory, const EntryId& id, const std::vector<UniqueFd>& files,
                            uint64_t max_bytes) {
  Header header{.file_count = static_cast<uint32_t>(files.size()), .key = id.key};
  uint64_t total = sizeof header;
  for (size_t i = 0; i < files.size(); ++i) {
    struct stat file{};
    if (fstat(files[i].get(), &file) != 0) return SystemError(Code::kOpFailed, "cannot size");
    header.file_bytes[i] = static_cast<uint64_t>(file.st_size);
    total += header.file_bytes[i];
    if (total > max_bytes) return OpFailed("the entry is larger than {} bytes", max_bytes);
  }
  if (total == sizeof header) return Unsupported("the device wrote nothing");

  // There is no fsync: an entry that a power cut tears fails its checks, which is a miss.
  const std::string temporary = ToHex(RandomDigest()) + ".tmp";
  const UniqueFd fd(
      openat(directory, temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!fd.valid()) return SystemError(Code::kOpFailed, "cannot create an entry");
  Status status = WriteEntry(fd.get(), header, id, files);
  if (status.ok()) {
    if (renameat(directory, temporary.c_str(), directory, id.file_name().c_str()) == 0)
      return total;
    status = SystemError(Code::kOpFailed, "cannot name an entry");
  }
  unlinkat(directory, temporary.c_str(), 0);
  return status;
}

void RemoveEntry(int directory, const EntryId& id) {
  unlinkat(directory, id.file_name().c_str(), 0);
}

}  // namespace nnd::daemon
