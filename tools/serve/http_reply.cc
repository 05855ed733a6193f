#include "tools/serve/http_reply.h"

#include "tools/serve/content_coding.h"
#include "tools/serve/rest_reply.h"

namespace nnd::serve {
namespace {

/// Less than this fits a packet anyway. More takes longer to compress than a local network takes to
/// carry it, and by enough to notice.
constexpr size_t kMinCompressedBytes = 1 << 10;
constexpr size_t kMaxCompressedBytes = 1 << 20;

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

}  // namespace

HttpReply ErrorReply(int http_status, std::string_view message) {
  return {http_status, ErrorJson(message)};
}

HttpReply ErrorReply(const Status& status) {
  return ErrorReply(HttpStatus(status.code()), status.message());
}

void Respond(HttpExchange& exchange, HttpReply reply) {
  if (exchange.over()) return;
  const size_t size_bytes = reply.body.size();
  const bool pays = size_bytes >= kMinCompressedBytes && size_bytes <= kMaxCompressedBytes &&
                    std::string_view(reply.content_type) != kBinaryContent;
  const Coding coding = ChooseCoding(exchange.Header("Accept-Encoding").value_or(""), pays);
  if (coding != Coding::kIdentity) {
    Result<std::string> packed = Compress(coding, reply.body);
    if (!packed.ok()) return exchange.Reply(ErrorReply(packed.status()));
    reply.body = *std::move(packed);
    reply.headers.emplace_back("Content-Encoding", CodingName(coding));
    reply.headers.emplace_back("Vary", "Accept-Encoding");
  }
  exchange.Reply(std::move(reply));
}

}  // namespace nnd::serve
