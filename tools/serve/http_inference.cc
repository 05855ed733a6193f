#include "tools/serve/http_inference.h"

#include <charconv>

#include "core/base/cores.h"
#include "tools/serve/content_coding.h"
#include "tools/serve/http_reply.h"
#include "tools/serve/rest_reply.h"

namespace nnd::serve {
namespace {

constexpr const char* kJsonLength = "Inference-Header-Content-Length";
/// So little is read sooner than another thread wakes.
constexpr size_t kMaxJsonBytesInPlace = 4 << 10;
/// A burst of quick requests waits its turn. Behind slow ones, a caller is better told at once.
constexpr uint64_t kMaxStandstillNs = 250'000'000;
constexpr uint64_t kMaxQueuedNs = 5'000'000'000;

/// How much of the body is JSON.
Result<size_t> JsonBytes(HttpExchange& exchange) {
  const size_t body_bytes = exchange.body().size();
  const std::optional<std::string> text = exchange.Header(kJsonLength);
  if (!text) return body_bytes;
  size_t json_bytes = 0;
  const char* const end = text->data() + text->size();
  const auto [stop, error] = std::from_chars(text->data(), end, json_bytes);
  if (error == std::errc() && stop == end && json_bytes <= body_bytes) return json_bytes;
  return BadData("{} is not a number up to the body's {} bytes", kJsonLength, body_bytes);
}

}  // namespace

class HttpInference::Job : public std::enable_shared_from_this<Job> {
 public:
  Job(HttpInference& owner, std::shared_ptr<HttpExchange> exchange, Coding coding,
      std::string model, std::string version)
      : owner_(owner),
        exchange_(std::move(exchange)),
        coding_(coding),
        model_(std::move(model)),
        version_(std::move(version)) {}

  void Begin() {
    const Result<size_t> json_bytes = JsonBytes(*exchange_);
    if (coding_ == Coding::kIdentity && json_bytes.ok() && *json_bytes <= kMaxJsonBytesInPlace) {
      return Guard(&Job::Read);
    }
    read_ticket_ = owner_.readers_.Submit([self = shared_from_this()] { self->Guard(&Job::Read); });
  }

  void Watch() {
    const std::scoped_lock lock(mutex_);
    if (stage_ == Stage::kReading && exchange_->over()) owner_.readers_.Withdraw(read_ticket_);
    if (stage_ != Stage::kRunning) return;
    const InferRequest& infer = request_.infer;
    Status status = infer.Checkpoint();
    const bool given_up = !status.ok();
    if (!given_up && WaitedTooLong()) status = owner_.service_.Busy();
    const bool withdrawn = !status.ok() && owner_.runners_.Withdraw(run_ticket_);
    if (withdrawn) owner_.service_.CountRefusal(infer, status);
    if (withdrawn || given_up) Respond(*exchange_, ErrorReply(status));
  }

 private:
  /// kRunning includes the wait for a thread.
  enum class Stage : uint8_t { kReading, kRunning, kWriting };

  void Guard(Status (Job::*step)()) {
    Status status;
    try {
      status = (this->*step)();
    } catch (const std::exception& error) {
      status = OpFailed("the request failed: {}", error.what());
    }
    if (!status.ok()) Respond(*exchange_, ErrorReply(status));
  }

  Status Read() {
    std::string& body = exchange_->body();
    if (coding_ != Coding::kIdentity) {
      NND_ASSIGN(body, Decompress(coding_, body, owner_.max_request_bytes_));
      if (body.size() > owner_.max_request_bytes_) {
        Respond(*exchange_, ErrorReply(413, TooLargeMessage(owner_.max_request_bytes_)));
        return {};
      }
      NND_TRY(exchange_->Hold(body.size()));
    }
    NND_ASSIGN(const size_t json_bytes, JsonBytes(*exchange_));
    const std::string_view view = body;
    NND_ASSIGN(request_, ReadRestRequest(view.substr(0, json_bytes), view.substr(json_bytes)));
    InferRequest& infer = request_.infer;
    infer.model = model_;
    infer.version = version_;
    infer.abandoned = [this] { return exchange_->over(); };
    size_t tensor_bytes = 0;
    for (const InferInput& input : infer.inputs) tensor_bytes += input.array.bytes.size();
    if (json_bytes == body.size()) std::string().swap(body);
    NND_TRY(exchange_->Hold(tensor_bytes - std::min(tensor_bytes, view.size())));

    const std::scoped_lock lock(mutex_);
    stage_ = Stage::kRunning;
    queued_ns_ = NowNs();
    run_ticket_ = owner_.runners_.Submit([self = shared_from_this()] { self->Guard(&Job::Run); },
                                         -static_cast<int>(PriorityOf(infer.priority)));
    return {};
  }

  Status Run() {
    RestReplyWriter writer(request_);
    NND_TRY(owner_.service_.Infer(request_.infer, [&](const auto& name, const ArrayView& array) {
      {
        const std::scoped_lock lock(mutex_);
        stage_ = Stage::kWriting;
      }
      if (!exchange_->over()) writer.Add(name, array);
    }));
    RestReply written = std::move(writer).Finish();
    HttpReply reply{.body = std::move(written.body)};
    if (written.json_bytes) {
      reply.content_type = kBinaryContent;
      reply.headers.emplace_back(kJsonLength, std::to_string(*written.json_bytes));
    }
    Respond(*exchange_, std::move(reply));
    return {};
  }

  bool WaitedTooLong() const {
    const uint64_t moved_ns = std::max(queued_ns_, owner_.runners_.last_start_ns());
    const uint64_t now_ns = NowNs();
    return now_ns - moved_ns > kMaxStandstillNs || now_ns - queued_ns_ > kMaxQueuedNs;
  }

  HttpInference& owner_;
  const std::shared_ptr<HttpExchange> exchange_;
  const Coding coding_;
  const std::string model_;
  const std::string version_;
  Workers::Ticket read_ticket_;
  RestRequest request_;  // Constant after kReading.

  std::mutex mutex_;  // Guards the rest. Taken before the lock of any Workers.
  Stage stage_ = Stage::kReading;
  uint64_t queued_ns_ = 0;
  Workers::Ticket run_ticket_;
};

HttpInference::HttpInference(Service& service, const Listener& listener)
    : service_(service),
      max_request_bytes_(listener.max_request_bytes),
      runners_(listener.max_requests),
      // With one more than the cores, a long request does not hold up the rest.
      readers_(UsableCores() + 1) {}

HttpWatch HttpInference::Begin(std::shared_ptr<HttpExchange> exchange, std::string model,
                               std::string version) {
  const std::string encoding = exchange->Header("Content-Encoding").value_or("");
  const std::optional<Coding> coding = FindCoding(encoding);
  if (!coding) {
    Respond(*exchange, ErrorReply(415, fmt::format("the Content-Encoding is '{}', expected gzip, "
                                                   "deflate, br or none",
                                                   encoding)));
    return nullptr;
  }
  const auto job = std::make_shared<Job>(*this, std::move(exchange), *coding, std::move(model),
                                         std::move(version));
  job->Begin();
  return [job] { job->Watch(); };
}

}  // namespace nnd::serve
