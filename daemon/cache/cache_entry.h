// One file that holds all the cache files of one compilation.
//
// Devices never see it. They get copies in memory, so they cannot change an entry once it is
// checked or stored. Entries are signed, since a device may run what they hold as code, and those
// in a client's directory are in the client's hands.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "daemon/cache/digest.h"
#include "nnd/unique_fd.h"

namespace nnd::daemon {

inline constexpr size_t kMaxEntryFiles = 64;
inline constexpr uint64_t kMaxEntryBytes = uint64_t{4} << 30;

struct EntryId {
  Digest key;
  Digest secret;

  std::string file_name() const { return ToHex(key) + ".nnd"; }
};

/// Empty files in memory.
Result<std::vector<UniqueFd>> CreateEntryFiles(size_t count);

/// Copies of the `count` files of an entry, each at position 0. Fails unless it is intact.
Result<std::vector<UniqueFd>> LoadEntry(int directory, const EntryId& id, size_t count);

/// Creates or replaces an entry in one step, unless `files` are all empty or hold more than
/// `max_bytes`. Returns its size.
Result<uint64_t> StoreEntry(int directory, const EntryId& id, const std::vector<UniqueFd>& files,
                            uint64_t max_bytes);

void RemoveEntry(int directory, const EntryId& id);

}  // namespace nnd::daemon
