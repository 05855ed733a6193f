#pragma once

#include <string>
#include <vector>

#include "proto/caller/connection.h"
#include "proto/mailbox.h"

namespace nnd {

/// A mailbox that the server is serving, and storage that its calls reuse.
struct Lane {
  Mailbox mailbox;
  RemoteObject registration;
  ExecuteRequest request;
  ExecuteReply reply;
  std::string bytes;
  std::vector<RemoteObject> fences;
};

}  // namespace nnd
