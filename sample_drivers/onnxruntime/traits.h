// What a provider can do in general. ONNX Runtime does not say, so small models find it out.
#pragma once

#include "nnd/onnx_writer.h"
#include "provider.h"

namespace nnd::ort {

struct Traits {
  bool takes_open_shapes = false;
  /// Whether it compiles models to a context that can be saved.
  bool saves_context = false;
  /// See DeviceInfo.
  float float32_error = 0;
  /// How models are to be written for it.
  OnnxOptions writer;
  /// Differs between releases of the SDK that write ONNX differently.
  size_t writer_hash = 0;
};

/// Fails if the provider runs nothing, as when it has no device.
Result<Traits> FindTraits(const std::shared_ptr<const Provider>& provider);

}  // namespace nnd::ort
