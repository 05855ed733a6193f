#pragma once

#include <string>
#include <vector>

#include "core/ipc/caller/connection.h"
#include "core/ipc/mailbox.h"

namespace nnd::ipc {

/// A mailbox that the server is serving, and storage that its calls reuse.
struct OpenMailbox {
  Mailbox mailbox;
  RemoteObject registration;
  ExecuteRequest request;
  ExecuteReply reply;
  std::string bytes;
  std::vector<RemoteObject> fences;
};

}  // namespace nnd::ipc
