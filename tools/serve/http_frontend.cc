#include <httplib.h>

#include <charconv>
#include <thread>

#include "core/ipc/host_port.h"
#include "tools/serve/rest.h"

namespace nnd::serve {
namespace {

using httplib::Request;
using httplib::Response;

constexpr const char* kJsonLength = "Inference-Header-Content-Length";
constexpr const char* kJsonType = "application/json";
/// An open connection holds a thread. These are for probes, refusals and idle connections.
constexpr uint32_t kSpareHttpThreads = 64;
constexpr time_t kIdleSeconds = 5;

int HttpStatus(Code code) {
  switch (code) {
    case kNotFound: return 404;
    case Code::kBadData:
    case Code::kResourceExhaustedPersistent: return 400;
    case Code::kResourceExhaustedTransient:
    case Code::kUnavailableDevice:
    case Code::kDeadObject: return 503;
    default: return IsMissedDeadline(code) ? 504 : 500;
  }
}

void Refuse(Response& response, int status, std::string_view message) {
  response.status = status;
  response.set_content(ErrorJson(message), kJsonType);
}

void Refuse(Response& response, const Status& status) {
  Refuse(response, HttpStatus(status.code()), status.message());
}

bool ParseNumber(const std::string& text, size_t& number) {
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  return error == std::errc() && stop == end;
}

class HttpFrontend final : public Frontend {
 public:
  HttpFrontend(Service& service, Listener listener)
      : service_(service), listener_(std::move(listener)) {}
  ~HttpFrontend() override {
    if (thread_.joinable()) server_->stop();
  }

  int port() const override { return port_; }
  void Drain() override {
    server_->stop();
    thread_.join();
  }

  Status Start() {
    server_ = listener_.certificate.empty()
                  ? std::make_unique<httplib::Server>()
                  : std::make_unique<httplib::SSLServer>(listener_.certificate.c_str(),
                                                         listener_.key.c_str());
    if (!server_->is_valid()) {
      return BadData("{} and {} are not a certificate and its key in PEM", listener_.certificate,
                     listener_.key);
    }
    server_->new_task_queue = [threads = listener_.max_requests + kSpareHttpThreads] {
      return new httplib::ThreadPool(threads);
    };
    int listening = -1;
    server_->set_tcp_nodelay(true)
        .set_keep_alive_max_count(SIZE_MAX)
        .set_keep_alive_timeout(kIdleSeconds)
        .set_payload_max_length(listener_.max_request_bytes)
        .set_socket_options([&](int socket) {
          // The library's default would let a second server share the port.
          const int on = 1;
          setsockopt(listening = socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
        });
    AddRoutes();
    NND_TRY(Bind());
    listen(listening, SOMAXCONN);  // The library's backlog of 5 drops bursts of connections.
    thread_ = std::jthread([this] { server_->listen_after_bind(); });
    // Stopping a server that has not begun to run would do nothing.
    while (!server_->is_running()) std::this_thread::yield();
    return {};
  }

 private:
  Status Bind() {
    const std::string& address = listener_.address;
    NND_ASSIGN(const ipc::HostPort parsed, ipc::ParseHostPort(address));
    const auto& [host, port] = parsed;
    port_ = port == 0                           ? server_->bind_to_any_port(host)
            : server_->bind_to_port(host, port) ? port
                                                : -1;
    return port_ > 0 ? Status() : SystemError(Code::kOpFailed, "cannot serve HTTP at " + address);
  }

  void AddRoutes() {
    const std::string model = "/v2/models/([^/]+)(?:/versions/([^/]+))?";
    const auto about_model = [this](auto describe) {
      return [=, this](const Request& request, Response& response) {
        const auto found = service_.models().Find(request.matches[1], request.matches[2]);
        if (!found.ok()) return Refuse(response, found.status());
        describe(request.matches[1].str(), **found, response);
      };
    };
    const auto ready = [this](Response& response) {
      if (!service_.Ready()) return Refuse(response, 503, "the server is not ready");
      response.set_content(R"({"ready":true})", kJsonType);
    };
    server_->Get("/v2/?",
                 [](auto&, Response& out) { out.set_content(ServerMetadataJson(), kJsonType); });
    server_->Get("/v2/health/live",
                 [](auto&, Response& out) { out.set_content(R"({"live":true})", kJsonType); });
    server_->Get("/v2/health/ready", [=](auto&, Response& out) { ready(out); });
    server_->Get(model + "/ready", about_model([=](auto&&, auto&, Response& out) { ready(out); }));
    server_->Get(model + "/config", about_model([](auto&& name, auto& found, Response& out) {
                   out.set_content(ModelConfigJson(name, found), kJsonType);
                 }));
    server_->Get(model, about_model([](auto&& name, auto& found, Response& out) {
                   out.set_content(ModelMetadataJson(name, found), kJsonType);
                 }));
    server_->Get("/metrics", [this](auto&, Response& out) {
      out.set_content(service_.Metrics(), "text/plain; version=0.0.4");
    });
    server_->Post(model + "/infer", [this](const Request& request, Response& response,
                                           const httplib::ContentReader& reader) {
      Infer(request, response, reader);
    });
    // Elsewhere the library would read a chunked or compressed body of any size.
    server_->set_pre_routing_handler([](const Request& request, Response& response) {
      using enum httplib::Server::HandlerResponse;
      if (request.method == "GET" || request.method == "HEAD") return Unhandled;
      if (request.method == "POST" && !request.is_multipart_form_data()) return Unhandled;
      RefuseUnread(response, 405, "only GET, and POST of JSON, are allowed");
      return Handled;
    });
    server_->Post(".*", [](const Request&, Response& response, const httplib::ContentReader&) {
      RefuseUnread(response, 404, "there is no such route");
    });
    server_->set_error_handler([](const Request&, Response& response) {
      if (!response.body.empty()) return;
      Refuse(response, response.status,
             response.status == 404 ? "there is no such route" : "the request is malformed");
    });
  }

  static void RefuseUnread(Response& response, int status, std::string_view message) {
    Refuse(response, status, message);
    response.set_header("Connection", "close");
  }

  void Infer(const Request& request, Response& response, const httplib::ContentReader& reader) {
    std::string body;
    bool too_large = false;
    const bool whole = reader([&](const char* bytes, size_t size) {
      too_large = size > listener_.max_request_bytes - body.size();
      if (!too_large) body.append(bytes, size);
      return !too_large;
    });
    if (too_large || response.status == 413) {
      return RefuseUnread(response, 413,
                          fmt::format("the request is above --max-request-mb, which is {}",
                                      listener_.max_request_bytes >> 20));
    }
    if (!whole) return RefuseUnread(response, 400, "the body is cut short or wrongly encoded");
    size_t json_bytes = body.size();
    if (request.has_header(kJsonLength) &&
        (!ParseNumber(request.get_header_value(kJsonLength), json_bytes) ||
         json_bytes > body.size())) {
      return Refuse(response, BadData("{} is not a number up to the body's {} bytes", kJsonLength,
                                      body.size()));
    }
    const std::string_view view = body;
    Result<RestReply> reply = InferFromJson(service_, request.matches[1], request.matches[2],
                                            view.substr(0, json_bytes), view.substr(json_bytes));
    if (!reply.ok()) return Refuse(response, reply.status());
    if (reply->json_bytes) response.set_header(kJsonLength, std::to_string(*reply->json_bytes));
    response.set_content(reply->body, reply->json_bytes ? "application/octet-stream" : kJsonType);
  }

  Service& service_;
  const Listener listener_;
  int port_ = 0;
  std::unique_ptr<httplib::Server> server_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<Frontend>> ServeHttp(Service& service, const Listener& listener) {
  auto frontend = std::make_unique<HttpFrontend>(service, listener);
  NND_TRY(frontend->Start());
  return std::unique_ptr<Frontend>(std::move(frontend));
}

}  // namespace nnd::serve
