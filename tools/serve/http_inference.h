#pragma once

#include <memory>
#include <string>

#include "tools/serve/http_server.h"
#include "tools/serve/service.h"
#include "tools/serve/workers.h"

namespace nnd::serve {

/// Takes inference requests off the HTTP server's thread. A request is read, waits for one of the
/// --max-requests threads, and is run and answered there. It ends early, wherever it is, once its
/// deadline passes or its caller hangs up.
class HttpInference {
 public:
  HttpInference(Service& service, const Listener& listener);

  /// As HttpHandler::Handle.
  HttpWatch Begin(std::shared_ptr<HttpExchange> exchange, std::string model, std::string version);

 private:
  class Job;

  Service& service_;
  const size_t max_request_bytes_;
  Workers runners_;
  Workers readers_;
};

}  // namespace nnd::serve
