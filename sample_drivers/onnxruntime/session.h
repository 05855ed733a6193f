// An ONNX model that ONNX Runtime has loaded for the provider.
#pragma once

#include "nnd/onnx_writer.h"
#include "provider.h"

namespace nnd::ort {

class Session {
 public:
  /// Fails if any node would run on ONNX Runtime's CPU in the provider's stead.
  static Result<std::unique_ptr<Session>> Create(std::shared_ptr<const Provider> provider,
                                                 const OnnxModel& model, uint32_t threads);
  /// The names of those nodes.
  static Result<std::vector<std::string>> FindRefusedNodes(std::shared_ptr<const Provider> provider,
                                                           const OnnxModel& model);
  /// A model whose nodes hold the provider's compiled context. Fails if it compiles nothing.
  static Result<std::string> Compile(const Provider& provider, const OnnxModel& model);

  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const Provider& provider() const { return *provider_; }
  OrtSession* get() const { return session_; }

 private:
  explicit Session(std::shared_ptr<const Provider> provider) : provider_(std::move(provider)) {}
  Status Open(const OnnxModel& model, uint32_t threads, const char* setting);

  const std::shared_ptr<const Provider> provider_;
  OrtSession* session_ = nullptr;
};

}  // namespace nnd::ort
