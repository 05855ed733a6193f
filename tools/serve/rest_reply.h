// Writes the protocol's JSON, and Triton's binary tensors after it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tools/serve/hosted_model.h"
#include "tools/serve/rest_request.h"

namespace nnd::serve {

std::string ErrorJson(std::string_view message);
std::string ServerMetadataJson();
std::string ModelMetadataJson(const std::string& name, const HostedModel& model);
std::string ModelConfigJson(const std::string& name, const HostedModel& model);

struct RestReply {
  std::string body;
  /// If set, only this much of the body is JSON, and tensors follow.
  std::optional<size_t> json_bytes;
};

/// The reply to an inference. Numbers go straight from a tensor into the text.
class RestReplyWriter {
 public:
  /// `request` must outlive this.
  explicit RestReplyWriter(const RestRequest& request);

  /// An OutputSink.
  void Add(const std::string& name, const ArrayView& array);
  RestReply Finish() &&;

 private:
  const RestRequest& request_;
  size_t outputs_ = 0;
  std::string json_;
  std::optional<std::string> tensors_;
};

}  // namespace nnd::serve
