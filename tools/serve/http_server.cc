#include "tools/serve/http_server.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <poll.h>
#include <sys/resource.h>

#include <atomic>
#include <list>
#include <sstream>
#include <thread>

#include "core/base/errors.h"
#include "core/ipc/host_port.h"
#include "nnd/deadline.h"

namespace nnd::serve {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::awaitable;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using RequestParser = http::request_parser<http::string_body>;

constexpr size_t kMaxConnections = 16384;
constexpr size_t kMaxAcceptBatch = 1024;
/// Kept from connections, for gRPC and for the memory that is shared with the daemon.
constexpr size_t kSpareDescriptors = 1024;
/// So many requests of the largest size may be in memory, beyond those that may run.
constexpr size_t kSpareBodies = 64;
constexpr uint32_t kMaxHeadBytes = 32 << 10;
constexpr size_t kSmallReadBytes = 2 << 10;
constexpr size_t kLargeReadBytes = 64 << 10;

constexpr uint64_t kSecondNs = 1'000'000'000;
/// Longer than proxies keep an idle connection, so that they are the ones to close it.
constexpr uint64_t kIdleNs = 120 * kSecondNs;
/// A request or a reply that is under way must move so many bytes in each period. A reply's is
/// longer, as the kernel reports room in a socket only in large steps.
constexpr size_t kProgressBytes = 10 << 10;
constexpr uint64_t kReadPeriodNs = 10 * kSecondNs;
constexpr uint64_t kWritePeriodNs = 30 * kSecondNs;
constexpr uint64_t kLingerNs = 30 * kSecondNs;
constexpr std::chrono::milliseconds kSweepInterval(250);
constexpr std::chrono::milliseconds kAcceptPause(5);

/// Makes an operation awaitable, with its error in `error`.
auto Into(ErrorCode& error) { return asio::redirect_error(asio::use_awaitable, error); }

class Connection;

/// What connections share. Apart from `held_bytes`, it belongs to the server's thread.
struct ServerState {
  const Listener listener;
  const std::unique_ptr<HttpHandler> handler;
  std::optional<asio::ssl::context> tls;
  /// The one that has been quiet for longest is first.
  std::list<Connection*> connections;
  std::atomic<size_t> held_bytes = 0;
  bool draining = false;
  asio::io_context io{1};
};

class Exchange final : public HttpExchange, public std::enable_shared_from_this<Exchange> {
 public:
  explicit Exchange(ServerState& server) : server_(server) {}
  ~Exchange() override { server_.held_bytes -= held_bytes_; }

  std::string_view method() const override { return request.method_string(); }
  std::string_view target() const override { return request.target(); }
  std::string& body() override { return request.body(); }
  bool over() const override { return over_; }

  std::optional<std::string> Header(std::string_view name) const override {
    std::optional<std::string> joined;
    for (auto [field, end] = request.equal_range(name); field != end; ++field) {
      joined = (joined ? *joined + "," : "") + std::string(field->value());
    }
    return joined;
  }

  Status Hold(size_t size_bytes) override {
    const Listener& listener = server_.listener;
    const size_t limit = (listener.max_requests + kSpareBodies) * listener.max_request_bytes;
    if (size_bytes == 0 || Count(size_bytes) <= limit) return {};
    return Fail(Code::kResourceExhaustedTransient,
                "the server holds {} MB of requests and replies, which is all that "
                "--max-requests and --max-request-mb allow",
                limit >> 20);
  }

  void Reply(HttpReply given) override {
    if (over_.exchange(true)) return;
    Count(given.body.size());
    asio::dispatch(server_.io, [self = shared_from_this(), given = std::move(given)]() mutable {
      self->reply = std::move(given);
      if (self->waiter != nullptr) self->waiter->cancel();
    });
  }

  void Abandon() { over_ = true; }

  http::request<http::string_body> request;
  // These belong to the server's thread.
  std::optional<HttpReply> reply;
  asio::steady_timer* waiter = nullptr;

 private:
  size_t Count(size_t size_bytes) {
    held_bytes_ += size_bytes;
    return server_.held_bytes += size_bytes;
  }

  ServerState& server_;
  std::atomic<size_t> held_bytes_ = 0;
  std::atomic<bool> over_ = false;
};

/// One caller's requests, one after another.
class Connection {
 public:
  Connection(ServerState& server, tcp::socket socket)
      : server_(server),
        socket_(std::move(socket)),
        place_(server.connections.insert(server.connections.end(), this)) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { Close(); }

  static awaitable<void> Serve(std::unique_ptr<Connection> self) {
    self->socket_.set_option(tcp::no_delay(true), self->error_);
    if (self->server_.tls) {
      self->tls_ = std::make_unique<TlsStream>(self->socket_, *self->server_.tls);
      self->Enter(Phase::kIdle, kReadPeriodNs);
      co_await self->tls_->async_handshake(TlsStream::server, Into(self->error_));
    }
    while (!self->error_ && self->keep_alive_) co_await self->ServeRequest();
    if (!self->error_) co_await self->Linger();
  }

  /// Ends the wait for a caller that is too slow, or that a draining server has no need of.
  void Sweep() {
    ErrorCode ignored;
    const bool unneeded =
        server_.draining && (phase_ == Phase::kLingering ||
                             (phase_ == Phase::kIdle && socket_.available(ignored) == 0));
    if (unneeded || deadline_.passed()) socket_.cancel(ignored);
  }

  bool handling() const { return phase_ == Phase::kHandling; }

  void Close() {
    if (!socket_.is_open()) return;
    ErrorCode ignored;
    socket_.close(ignored);
    server_.connections.erase(place_);
  }

 private:
  using TlsStream = asio::ssl::stream<tcp::socket&>;
  enum class Phase : uint8_t { kIdle, kReading, kHandling, kWriting, kLingering };

  void Enter(Phase phase, uint64_t period_ns) {
    phase_ = phase;
    period_ns_ = period_ns;
    deadline_ = Deadline::After(period_ns);
    moved_bytes_ = 0;
    if (!socket_.is_open()) return;
    server_.connections.splice(server_.connections.end(), server_.connections, place_);
  }

  void Progress(size_t size_bytes) {
    moved_bytes_ += size_bytes;
    if (moved_bytes_ >= kProgressBytes) Enter(phase_, period_ns_);
  }

  awaitable<void> ServeRequest() {
    const auto exchange = std::make_shared<Exchange>(server_);
    RequestParser parser;
    parser.header_limit(kMaxHeadBytes);
    parser.body_limit(server_.listener.max_request_bytes);
    std::optional<HttpReply> reply = co_await Receive(parser, *exchange);
    if (error_) co_return;
    const bool head_only = parser.is_header_done() && parser.get().method() == http::verb::head;
    const unsigned version = parser.get().version();
    keep_alive_ = !reply && parser.keep_alive();
    if (!reply) {
      exchange->request = parser.release();
      if (pending_.capacity() > 2 * kSmallReadBytes) pending_.shrink_to_fit();
      co_await Handle(exchange);
      if (error_) co_return;
      reply = std::move(exchange->reply);
    }
    keep_alive_ &= !server_.draining;
    const std::string head = HeadOf(*reply, version);
    Enter(Phase::kWriting, kWritePeriodNs);
    co_await Send(head, head_only ? std::string_view() : reply->body);
  }

  /// Gives a refusal, unless the whole request is in `parser` or the connection has failed.
  awaitable<std::optional<HttpReply>> Receive(RequestParser& parser, Exchange& exchange) {
    Enter(Phase::kIdle, kIdleNs);
    while (!error_ && !parser.is_done()) {
      if (phase_ == Phase::kIdle && pending_.size() != 0) Enter(Phase::kReading, kReadPeriodNs);
      const bool had_head = parser.is_header_done();
      ErrorCode fault = http::error::need_more;
      const size_t used = pending_.size() == 0 ? 0 : parser.put(pending_.data(), fault);
      pending_.consume(used);
      if (fault && fault != http::error::need_more) co_return RefusalFor(fault);
      if (const Status held = exchange.Hold(had_head ? used : 0); !held.ok()) {
        co_return server_.handler->Refusal(503, held.message());
      }
      if (!had_head && parser.is_header_done()) {
        const auto& head = parser.get();
        if (head.count(http::field::transfer_encoding) != 0 && !parser.chunked()) {
          co_return RefusalFor(http::error::bad_transfer_encoding);
        }
        if (boost::beast::iequals(head[http::field::expect], "100-continue")) {
          co_await Send("HTTP/1.1 100 Continue\r\n\r\n", {});
        }
      }
      if (!fault) continue;
      // The parser does not limit the lines between a body's chunks.
      if (pending_.size() > kMaxHeadBytes) co_return RefusalFor(http::error::header_limit);
      co_await ReadSome(had_head ? kLargeReadBytes : kSmallReadBytes);
      if (error_ == asio::error::operation_aborted && phase_ == Phase::kReading) {
        error_ = {};
        co_return server_.handler->Refusal(
            408, fmt::format("less than {} KB of the request came in {} s", kProgressBytes >> 10,
                             kReadPeriodNs / kSecondNs));
      }
    }
    co_return std::nullopt;
  }

  HttpReply RefusalFor(ErrorCode fault) const {
    const HttpHandler& handler = *server_.handler;
    if (fault == http::error::body_limit) {
      return handler.Refusal(413, TooLargeMessage(server_.listener.max_request_bytes));
    }
    if (fault == http::error::header_limit) {
      return handler.Refusal(431, fmt::format("the headers are above {} KB", kMaxHeadBytes >> 10));
    }
    return handler.Refusal(400, "the request is malformed: " + fault.message());
  }

  /// Ends with the exchange's reply, or with an error.
  awaitable<void> Handle(std::shared_ptr<Exchange> exchange) {
    Enter(Phase::kHandling, Deadline::kNever);
    const HttpWatch watch = server_.handler->Handle(exchange);
    asio::steady_timer timer(server_.io);
    while (!exchange->reply && !error_) {
      timer.expires_after(std::chrono::nanoseconds(kHttpWatchNs));
      ErrorCode woken;
      exchange->waiter = &timer;
      co_await timer.async_wait(Into(woken));
      exchange->waiter = nullptr;
      if (exchange->reply) break;
      // Unlike a read, this sees past requests that were sent ahead.
      pollfd caller{.fd = socket_.native_handle(), .events = POLLRDHUP};
      if (poll(&caller, 1, 0) > 0) {
        exchange->Abandon();
        error_ = asio::error::eof;
      }
      if (watch) watch();
    }
  }

  std::string HeadOf(const HttpReply& reply, unsigned version) const {
    http::response<http::empty_body> head(static_cast<http::status>(reply.status), version);
    head.set(http::field::content_type, reply.content_type);
    for (const auto& [name, value] : reply.headers) head.set(name, value);
    head.content_length(reply.body.size());
    head.keep_alive(keep_alive_);
    std::ostringstream text;
    text << head.base();
    return std::move(text).str();
  }

  awaitable<void> ReadSome(size_t max_bytes) {
    const asio::mutable_buffer room = pending_.prepare(max_bytes);
    auto read = tls_ ? tls_->async_read_some(room, Into(error_))
                     : socket_.async_read_some(room, Into(error_));
    const size_t size_bytes = co_await std::move(read);
    pending_.commit(size_bytes);
    Progress(size_bytes);
  }

  awaitable<void> Send(std::string_view head, std::string_view body) {
    std::array<asio::const_buffer, 2> rest{asio::buffer(head), asio::buffer(body)};
    while (!error_ && asio::buffer_size(rest) != 0) {
      auto write = tls_ ? tls_->async_write_some(rest, Into(error_))
                        : socket_.async_write_some(rest, Into(error_));
      const size_t size_bytes = co_await std::move(write);
      rest[1] += size_bytes - std::min(size_bytes, rest[0].size());
      rest[0] += size_bytes;
      Progress(size_bytes);
    }
  }

  /// A socket that closes while its peer still writes is reset, and the peer loses the reply.
  awaitable<void> Linger() {
    Enter(Phase::kLingering, kLingerNs);
    if (tls_) co_await tls_->async_shutdown(Into(error_));
    socket_.shutdown(tcp::socket::shutdown_send, error_);
    pending_.clear();
    for (size_t room = kSmallReadBytes; !error_ && !deadline_.passed(); room = kLargeReadBytes) {
      co_await socket_.async_read_some(pending_.prepare(room), Into(error_));
    }
  }

  ServerState& server_;
  tcp::socket socket_;
  const std::list<Connection*>::iterator place_;  // Valid while the socket is open.
  std::unique_ptr<TlsStream> tls_;
  boost::beast::flat_buffer pending_;  // Read, and not yet parsed.
  ErrorCode error_;                    // Once there is one, the connection ends.
  bool keep_alive_ = true;
  Phase phase_ = Phase::kIdle;
  uint64_t period_ns_ = 0;
  Deadline deadline_;
  size_t moved_bytes_ = 0;
};

size_t ConnectionLimit() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const size_t descriptors = files.rlim_cur;
  return std::min(kMaxConnections, descriptors - std::min(descriptors / 2, kSpareDescriptors));
}

class HttpServer final : public Frontend {
 public:
  HttpServer(const Listener& listener, std::unique_ptr<HttpHandler> handler)
      : state_{listener, std::move(handler)} {}
  ~HttpServer() override { state_.io.stop(); }

  int port() const override { return port_; }

  void Drain() override {
    asio::post(state_.io, [this] {
      state_.draining = true;
      acceptor_.close();
      sweep_timer_.cancel();
    });
    thread_.join();
  }

  Status Start() {
    if (!state_.listener.certificate.empty()) NND_TRY(LoadCertificate());
    NND_TRY(Listen());
    asio::co_spawn(state_.io, Accept(), asio::detached);
    asio::co_spawn(state_.io, Sweep(), asio::detached);
    thread_ = std::jthread([this] { state_.io.run(); });
    return {};
  }

 private:
  Status LoadCertificate() {
    const Listener& listener = state_.listener;
    asio::ssl::context& tls = state_.tls.emplace(asio::ssl::context::tls_server);
    SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
    ErrorCode error;
    tls.use_certificate_chain_file(listener.certificate, error);
    if (!error) tls.use_private_key_file(listener.key, asio::ssl::context::pem, error);
    if (!error && SSL_CTX_check_private_key(tls.native_handle()) == 1) return {};
    return BadData("{} and {} are not a certificate and its key in PEM", listener.certificate,
                   listener.key);
  }

  Status Listen() {
    const std::string& address = state_.listener.address;
    NND_ASSIGN(const ipc::HostPort parsed, ipc::ParseHostPort(address));
    ErrorCode error;
    const auto found = tcp::resolver(state_.io).resolve(parsed.host, std::to_string(parsed.port),
                                                        tcp::resolver::numeric_service, error);
    for (const tcp::endpoint endpoint : found) {
      acceptor_.close(error);
      acceptor_.open(endpoint.protocol(), error);
      if (!error) acceptor_.set_option(tcp::acceptor::reuse_address(true), error);
      if (!error && endpoint.address().is_v6()) acceptor_.set_option(asio::ip::v6_only(), error);
      if (!error) acceptor_.bind(endpoint, error);
      if (!error) acceptor_.listen(tcp::acceptor::max_listen_connections, error);
      if (!error) acceptor_.non_blocking(true, error);
      if (error) continue;
      port_ = acceptor_.local_endpoint().port();
      return {};
    }
    return OpFailed("cannot serve HTTP at {}: {}", address, error.message());
  }

  /// Takes callers many at a time. One in each round of the busy connections would be too few.
  awaitable<void> Accept() {
    const size_t batch = std::clamp<size_t>(max_connections_ / 4, 1, kMaxAcceptBatch);
    asio::steady_timer pause(state_.io);
    while (acceptor_.is_open()) {
      ErrorCode error;
      for (size_t i = 0; i < batch && !error; ++i) error = AcceptOne();
      if (!error || error == asio::error::would_block) {
        co_await acceptor_.async_wait(tcp::acceptor::wait_read, Into(error));
      } else {
        pause.expires_after(kAcceptPause);
        co_await pause.async_wait(Into(error));
      }
    }
  }

  ErrorCode AcceptOne() {
    // The kernel reports a lack of descriptors even if nobody is calling.
    pollfd callers{.fd = acceptor_.native_handle(), .events = POLLIN};
    if (poll(&callers, 1, 0) <= 0) return asio::error::would_block;
    if (state_.connections.size() >= max_connections_ && !CloseQuietest()) {
      return asio::error::no_descriptors;
    }
    ErrorCode error;
    tcp::socket socket(state_.io);
    acceptor_.accept(socket, error);
    if (error == asio::error::no_descriptors && CloseQuietest()) acceptor_.accept(socket, error);
    if (error) return error;
    auto connection = std::make_unique<Connection>(state_, std::move(socket));
    asio::co_spawn(state_.io, Connection::Serve(std::move(connection)), asio::detached);
    return {};
  }

  /// A new caller may be a probe, so it is never the one that is turned away.
  bool CloseQuietest() {
    const auto found = std::ranges::find(state_.connections, false, &Connection::handling);
    if (found == state_.connections.end()) return false;
    (*found)->Close();
    return true;
  }

  /// One timer for all connections spares each request the setting of its own.
  awaitable<void> Sweep() {
    while (!state_.draining || !state_.connections.empty()) {
      ErrorCode woken;
      sweep_timer_.expires_after(kSweepInterval);
      co_await sweep_timer_.async_wait(Into(woken));
      for (Connection* connection : state_.connections) connection->Sweep();
    }
  }

  ServerState state_;
  tcp::acceptor acceptor_{state_.io};
  asio::steady_timer sweep_timer_{state_.io};
  const size_t max_connections_ = ConnectionLimit();
  int port_ = 0;
  std::jthread thread_;
};

}  // namespace

std::string TooLargeMessage(size_t max_request_bytes) {
  return fmt::format("the request is above --max-request-mb, which is {}", max_request_bytes >> 20);
}

Result<std::unique_ptr<Frontend>> StartHttpServer(const Listener& listener,
                                                  std::unique_ptr<HttpHandler> handler) {
  auto server = std::make_unique<HttpServer>(listener, std::move(handler));
  NND_TRY(server->Start());
  return std::unique_ptr<Frontend>(std::move(server));
}

}  // namespace nnd::serve
