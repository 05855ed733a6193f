// Calls the daemon's Admin service. It opens no session and starts no daemon, so it works when a
// user's quota is used up, and does not show up in what it reports.
#pragma once

#include <string>

#include "core/ipc/messages/diagnostics.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {

inline constexpr uint64_t kAdminTimeoutNs = 10'000'000'000;

/// The directory of the daemon that this user's programs would use.
std::string FindDaemonDirectory();

Result<std::string> CallAdminWithBytes(const char* path, std::string_view request,
                                       uint64_t timeout_ns);

template <typename Request, typename Reply>
Result<Reply> CallAdmin(ipc::Method<Request, Reply> method, const Request& request = {},
                        uint64_t timeout_ns = kAdminTimeoutNs) {
  std::string bytes;
  NND_TRY(ipc::Encode(request, bytes));
  NND_ASSIGN(bytes, CallAdminWithBytes(method.path, bytes, timeout_ns));
  Reply reply;
  NND_TRY(ipc::Decode(bytes, reply));
  return reply;
}

template <typename T>
Json MessageToJson(const std::vector<T>& values);

/// A message, with the field names of its .proto file.
template <typename T>
Json MessageToJson(const T& value) {
  if constexpr (ipc::Message<T>) {
    Json object = Json::Object();
    ipc::Schema<T>::Fields(value, [&](ipc::codec::Tag, const char* name, const auto& member) {
      object.Set(name, MessageToJson(member));
    });
    return object;
  } else if constexpr (std::same_as<T, Code>) {
    return Name(value);
  } else {
    return value;
  }
}

template <typename T>
Json MessageToJson(const std::vector<T>& values) {
  Json list = Json::List();
  for (const T& value : values) list.Append(MessageToJson(value));
  return list;
}

/// The name of a user or a process on this machine; failing that, its number, or "?".
std::string UserName(uint32_t uid);
std::string ProgramName(uint32_t pid);

/// In megabytes, with one decimal.
std::string FormatMegabytes(uint64_t bytes);

}  // namespace nnd::nnctl
