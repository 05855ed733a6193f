// What the opaque types hold, where more than one file needs to know.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "android/NeuralNetworksExtensions.h"
#include "client_lib/capi/model_builder.h"
#include "nnd/nnd.h"

struct ANeuralNetworksMemory {
  nnd::Memory memory;
};

struct ANeuralNetworksModel {
  nnd::capi::ModelBuilder builder;
};

struct ANeuralNetworksCompilation {
  nnd::Model model;
  nnd::CompileOptions options;
  bool finished = false;
  /// Present if finishing succeeded.
  std::optional<nnd::Compilation> compilation;

  nnd::Status RequireCompiled() const;
};

struct ANeuralNetworksBurst {
  nnd::Compilation compilation;
  nnd::Burst burst;
};

struct ANeuralNetworksEvent {
  nnd::Event event;
};

namespace nnd::capi {

/// Fails if the list is empty, or holds a null or a repeated device.
Result<std::vector<std::string>> DeviceNames(std::span<const ANeuralNetworksDevice* const> devices);

/// NNAPI allows `what` only where a single device answers for it.
Status RequireOneDevice(const CompileOptions& options, std::string_view what);

/// Fails if the attribute is there already.
Status AddAttribute(std::vector<Attribute>& attributes, const char* extension, uint16_t code,
                    std::span<const std::byte> value);

inline std::span<const std::byte> AsBytes(const void* data, size_t length) {
  return {static_cast<const std::byte*>(data), length};
}

}  // namespace nnd::capi
