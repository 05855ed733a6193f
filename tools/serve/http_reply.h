// Answers an HTTP request in the protocol's terms.
#pragma once

#include <string_view>

#include "tools/serve/http_server.h"

namespace nnd::serve {

inline constexpr const char* kBinaryContent = "application/octet-stream";

HttpReply ErrorReply(int http_status, std::string_view message);
HttpReply ErrorReply(const Status& status);

/// Compresses the reply, if the caller wants that and it is quick.
void Respond(HttpExchange& exchange, HttpReply reply);

}  // namespace nnd::serve
