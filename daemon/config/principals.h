#pragma once

#include <string>
#include <vector>

#include "core/ipc/socket.h"

namespace nnd::daemon {

/// A set of users. Root and the daemon's own user are always in it.
class Principals {
 public:
  static Principals Everyone();
  /// Each entry is "*", a user, or "@" and a group, by name or by number. Names are looked up here,
  /// so that Allows never blocks.
  static Result<Principals> Parse(std::vector<std::string> entries);

  bool Allows(const ipc::Peer& peer) const;
  const std::vector<std::string>& entries() const { return entries_; }

 private:
  std::vector<std::string> entries_;
  bool everyone_ = false;
  std::vector<uid_t> users_;
  std::vector<gid_t> groups_;
};

}  // namespace nnd::daemon
