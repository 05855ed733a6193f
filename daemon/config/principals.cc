#include "daemon/config/principals.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "core/base/errors.h"

namespace nnd::daemon {
namespace {

std::optional<uint32_t> AsNumber(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

Result<uid_t> FindUser(const std::string& name) {
  if (const auto number = AsNumber(name)) return *number;
  if (const passwd* user = getpwnam(name.c_str())) return user->pw_uid;
  return BadData("there is no user \"{}\"", name);
}

Result<gid_t> FindGroup(const std::string& name) {
  if (const auto number = AsNumber(name)) return *number;
  if (const group* found = getgrnam(name.c_str())) return found->gr_gid;
  return BadData("there is no group \"{}\"", name);
}

}  // namespace

Principals Principals::Everyone() { return *Parse({"*"}); }

Result<Principals> Principals::Parse(std::vector<std::string> entries) {
  Principals principals;
  for (const std::string& entry : entries) {
    if (entry == "*") {
      principals.everyone_ = true;
    } else if (entry.starts_with('@')) {
      NND_ASSIGN(principals.groups_.emplace_back(), FindGroup(entry.substr(1)));
    } else {
      NND_ASSIGN(principals.users_.emplace_back(), FindUser(entry));
    }
  }
  principals.entries_ = std::move(entries);
  return principals;
}

bool Principals::Allows(const ipc::Peer& peer) const {
  const auto has_group = [&](gid_t gid) {
    return gid == peer.gid || std::ranges::count(peer.groups, gid) != 0;
  };
  return everyone_ || peer.uid == 0 || peer.uid == geteuid() ||
         std::ranges::count(users_, peer.uid) != 0 || std::ranges::any_of(groups_, has_group);
}

}  // namespace nnd::daemon
