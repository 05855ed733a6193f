// The protocol's REST routes.
#include <charconv>

#include "tools/serve/http_inference.h"
#include "tools/serve/http_reply.h"
#include "tools/serve/rest_reply.h"

namespace nnd::serve {
namespace {

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    auto byte = static_cast<uint8_t>(text[i]);
    if (uint8_t escaped = 0; byte == '%' && i + 2 < text.size()) {
      const char* const end = &text[i] + 3;
      if (std::from_chars(&text[i + 1], end, escaped, 16).ptr == end) {
        byte = escaped;
        i += 2;
      }
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

/// If `path` is `prefix`, a name, and perhaps more, gives the name and leaves the rest.
std::string TakeName(std::string_view& path, std::string_view prefix) {
  if (!path.starts_with(prefix)) return {};
  const std::string_view rest = path.substr(prefix.size());
  const std::string_view name = rest.substr(0, rest.find('/'));
  if (!name.empty()) path = rest.substr(name.size());
  return PercentDecoded(name);
}

class Routes final : public HttpHandler {
 public:
  Routes(Service& service, const Listener& listener)
      : service_(service), inference_(service, listener) {}

  HttpReply Refusal(int status, std::string_view message) const override {
    return ErrorReply(status, message);
  }

  HttpWatch Handle(const std::shared_ptr<HttpExchange>& exchange) override {
    std::string_view path = exchange->target().substr(0, exchange->target().find('?'));
    std::string model = TakeName(path, "/v2/models/");
    std::string version = model.empty() ? "" : TakeName(path, "/versions/");
    const std::string_view method = exchange->method();
    if (method == "POST") {
      if (model.empty() || path != "/infer") return Answer(*exchange, NoRoute());
      return inference_.Begin(exchange, std::move(model), std::move(version));
    }
    if (method != "GET" && method != "HEAD") {
      HttpReply reply = ErrorReply(405, "only GET, and POST of JSON, are allowed");
      reply.headers.emplace_back("Allow", "GET, HEAD, POST");
      return Answer(*exchange, std::move(reply));
    }
    return model.empty() ? AboutServer(exchange, path) : AboutModel(exchange, model, version, path);
  }

 private:
  static HttpReply NoRoute() { return ErrorReply(404, "there is no such route"); }

  static HttpWatch Answer(HttpExchange& exchange, HttpReply reply) {
    Respond(exchange, std::move(reply));
    return nullptr;
  }

  HttpWatch AboutServer(const std::shared_ptr<HttpExchange>& exchange, std::string_view path) {
    if (path == "/v2/health/ready") return Ready(exchange, Service::Scope::kServer);
    if (path == "/v2/health/live") return Answer(*exchange, {.body = R"({"live":true})"});
    if (path == "/v2" || path == "/v2/") return Answer(*exchange, {.body = ServerMetadataJson()});
    if (path != "/metrics") return Answer(*exchange, NoRoute());
    return Answer(*exchange,
                  {.body = service_.Metrics(), .content_type = "text/plain; version=0.0.4"});
  }

  HttpWatch AboutModel(const std::shared_ptr<HttpExchange>& exchange, const std::string& name,
                       const std::string& version, std::string_view path) {
    if (!path.empty() && path != "/config" && path != "/ready") return Answer(*exchange, NoRoute());
    const auto model = service_.models().Find(name, version);
    if (!model.ok()) return Answer(*exchange, ErrorReply(model.status()));
    if (path == "/ready") return Ready(exchange, Service::Scope::kModel);
    const auto describe = path.empty() ? ModelMetadataJson : ModelConfigJson;
    return Answer(*exchange, {.body = describe(name, **model)});
  }

  HttpWatch Ready(const std::shared_ptr<HttpExchange>& exchange, Service::Scope scope) {
    const auto answer = [exchange](const Status& status) {
      Respond(*exchange, status.ok()
                             ? HttpReply{.body = R"({"ready":true})"}
                             : ErrorReply(503, status.Within("the server is not ready").message()));
    };
    service_.AskIfReady(scope, answer);
    return [answer, limit = Deadline::After(DaemonProbe::kPatienceNs)] {
      if (limit.passed()) answer(DaemonProbe::Silence());
    };
  }

  Service& service_;
  HttpInference inference_;
};

}  // namespace

Result<std::unique_ptr<Frontend>> ServeHttp(Service& service, const Listener& listener) {
  return StartHttpServer(listener, std::make_unique<Routes>(service, listener));
}

}  // namespace nnd::serve
