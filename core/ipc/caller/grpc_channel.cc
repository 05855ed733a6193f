#include "core/ipc/caller/grpc_channel.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "core/base/errors.h"
#include "core/ipc/grpc_codes.h"
#include "core/ipc/messages/session.h"
#include "core/ipc/socket.h"

namespace nnd::ipc {
namespace {

/// A gRPC message starts with a compression flag and a big-endian length.
constexpr size_t kPrefixBytes = 5;
constexpr int32_t kWindowBytes = 1 << 30;

std::string_view Text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

int ParseInt(std::string_view text, int base = 10) {
  int value = -1;
  std::from_chars(text.begin(), text.end(), value, base);
  return value;
}

std::string PercentDecode(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size() && decoded.size() < kMaxErrorBytes; ++at) {
    const int byte =
        text[at] == '%' && at + 2 < text.size() ? ParseInt(text.substr(at + 1, 2), 16) : -1;
    decoded += byte < 0 ? text[at] : static_cast<char>(byte);
    if (byte >= 0) at += 2;
  }
  return decoded;
}

nghttp2_nv Header(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

}  // namespace

/// One call, as nghttp2's callbacks see it.
struct GrpcChannel::Stream {
  std::string request;
  size_t sent_bytes = 0;
  std::string reply;
  std::optional<int> grpc_code;
  std::optional<Code> exact_code;
  std::string message;
  bool closed = false;

  static Stream* Of(nghttp2_session* session, int32_t id) {
    return static_cast<Stream*>(nghttp2_session_get_stream_user_data(session, id));
  }

  static ssize_t OnSend(nghttp2_session*, const uint8_t* data, size_t size, int, void* channel) {
    const ssize_t count = send(static_cast<GrpcChannel*>(channel)->socket_.get(), data, size,
                               MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) return count;
    return errno == EAGAIN ? NGHTTP2_ERR_WOULDBLOCK : NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static ssize_t OnBody(nghttp2_session*, int32_t, uint8_t* data, size_t size, uint32_t* flags,
                        nghttp2_data_source* source, void*) {
    Stream& stream = *static_cast<Stream*>(source->ptr);
    const size_t count =
        stream.request.copy(reinterpret_cast<char*>(data), size, stream.sent_bytes);
    stream.sent_bytes += count;
    if (stream.sent_bytes == stream.request.size()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(count);
  }

  static int OnHeader(nghttp2_session* session, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t, void*) {
    Stream* const stream = Of(session, frame->hd.stream_id);
    if (stream == nullptr) return 0;
    const std::string_view key = Text(name, name_size);
    const std::string_view text = Text(value, value_size);
    if (key == "grpc-status") stream->grpc_code = ParseInt(text);
    if (key == "grpc-message") stream->message = PercentDecode(text);
    if (key == kCodeTrailer) stream->exact_code = Code{ParseInt(text)};
    return 0;
  }

  static int OnData(nghttp2_session* session, uint8_t, int32_t id, const uint8_t* data, size_t size,
                    void*) {
    Stream* const stream = Of(session, id);
    if (stream == nullptr) return 0;
    if (stream->reply.size() + size > kPrefixBytes + kMaxMessageBytes) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    stream->reply += Text(data, size);
    return 0;
  }

  static int OnClose(nghttp2_session* session, int32_t id, uint32_t, void*) {
    if (Stream* const stream = Of(session, id)) stream->closed = true;
    return 0;
  }
};

Result<std::unique_ptr<GrpcChannel>> GrpcChannel::Open(const std::string& socket_path,
                                                       Deadline deadline) {
  NND_ASSIGN(UniqueFd socket, Connect(socket_path, SOCK_STREAM, deadline));
  std::unique_ptr<GrpcChannel> channel(new GrpcChannel(std::move(socket)));
  nghttp2_session_callbacks* callbacks = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) == 0) {
    nghttp2_session_callbacks_set_send_callback(callbacks, Stream::OnSend);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, Stream::OnHeader);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Stream::OnData);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Stream::OnClose);
    nghttp2_session_client_new(&channel->session_, callbacks, channel.get());
    nghttp2_session_callbacks_del(callbacks);
  }
  const nghttp2_settings_entry settings[] = {{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindowBytes},
                                             {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}};
  if (channel->session_ == nullptr ||
      nghttp2_submit_settings(channel->session_, 0, settings, std::size(settings)) != 0 ||
      nghttp2_session_set_local_window_size(channel->session_, 0, 0, kWindowBytes) != 0) {
    return Fail(Code::kOutOfMemory, "cannot start an HTTP/2 session");
  }
  return channel;
}

GrpcChannel::~GrpcChannel() { nghttp2_session_del(session_); }

GrpcChannel::GrpcChannel(UniqueFd socket) : socket_(std::move(socket)) {}

Status GrpcChannel::Pump(const Stream& stream, Deadline deadline) {
  while (nghttp2_session_send(session_) == 0) {
    if (stream.closed) return {};
    const short events = nghttp2_session_want_write(session_) != 0 ? POLLIN | POLLOUT : POLLIN;
    if (deadline.passed() || !WaitForEvents(socket_.get(), events, deadline)) {
      return Fail(Code::kMissedDeadlineTransient, "no answer came in time");
    }
    uint8_t bytes[16384];
    const ssize_t count = recv(socket_.get(), bytes, sizeof bytes, MSG_DONTWAIT);
    if (count < 0 && errno == EAGAIN) continue;
    if (count <= 0 || nghttp2_session_mem_recv(session_, bytes, static_cast<size_t>(count)) < 0)
      break;
  }
  return stream.closed ? Status() : Fail(Code::kDeadObject, "the connection broke during the call");
}

Status GrpcChannel::Start(std::string_view path, std::string_view token, std::string_view request) {
  if (request.size() > kMaxMessageBytes) {
    return Fail(Code::kResourceExhaustedPersistent,
                "the message has {} bytes, above the limit of {}", request.size(),
                kMaxMessageBytes);
  }
  stream_ = std::make_unique<Stream>(Stream{.request = std::string(kPrefixBytes, '\0')});
  Stream& stream = *stream_;
  const uint32_t length = htonl(static_cast<uint32_t>(request.size()));
  std::memcpy(&stream.request[1], &length, sizeof length);
  stream.request += request;
  const nghttp2_nv headers[] = {
      Header(":method", "POST"),    Header(":scheme", "http"),
      Header(":path", path),        Header(":authority", "localhost"),
      Header("te", "trailers"),     Header("content-type", "application/grpc"),
      Header(kTokenMetadata, token)};
  const nghttp2_data_provider body{{.ptr = &stream}, Stream::OnBody};
  reusable_ = false;
  if (socket_.inherited() ||
      nghttp2_submit_request(session_, nullptr, headers,
                             std::size(headers) - (token.empty() ? 1 : 0), &body, &stream) < 0) {
    return Fail(Code::kDeadObject, "the connection is closed");
  }
  return {};
}

Result<std::string> GrpcChannel::Finish(Deadline deadline) {
  NND_TRY(Pump(*stream_, deadline));
  Stream stream = std::move(*std::exchange(stream_, nullptr));
  if (!stream.grpc_code) return Fail(Code::kDeadObject, "the call ended without a status");
  reusable_ = nghttp2_session_check_request_allowed(session_) != 0;
  if (*stream.grpc_code != 0) {
    const bool exact = stream.exact_code && *stream.exact_code != Code::kOk;
    return PeerStatus(exact ? *stream.exact_code : FromGrpcCode(*stream.grpc_code),
                      std::move(stream.message));
  }
  if (stream.reply.size() < kPrefixBytes || stream.reply[0] != 0) {
    return OpFailed("the reply is missing or compressed");
  }
  return std::move(stream.reply.erase(0, kPrefixBytes));
}

}  // namespace nnd::ipc
