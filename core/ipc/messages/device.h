// The messages of nnd/v1/device.proto, which documents them.
#pragma once

#include "core/ipc/codec.h"
#include "nnd/device.h"

namespace nnd::ipc {

NND_MESSAGE(Performance) {
  field(1, "exec_time", m.exec_time);
  field(2, "power", m.power);
}

NND_MESSAGE(TypePerformance) {
  field(1, "type", m.type);
  field(2, "performance", m.performance);
}

NND_MESSAGE(Capabilities) {
  field(1, "other_types", m.other_types);
  field(2, "by_type", m.by_type);
  field(3, "relaxed_scalar", m.relaxed_scalar);
  field(4, "relaxed_tensor", m.relaxed_tensor);
  field(5, "if_operation", m.if_operation);
  field(6, "while_operation", m.while_operation);
}

NND_MESSAGE(ExtensionOperandType) {
  field(1, "code", m.code);
  field(2, "is_tensor", m.is_tensor);
  field(3, "element_bytes", m.element_bytes);
}

NND_MESSAGE(Extension) {
  field(1, "name", m.name);
  field(2, "operand_types", m.operand_types);
}

NND_MESSAGE(DeviceInfo) {
  field(1, "name", m.name);
  field(2, "version", m.version);
  field(3, "type", m.type);
  field(4, "feature_level", m.feature_level);
  field(5, "updatable", m.updatable);
  field(6, "capabilities", m.capabilities);
  field(7, "extensions", m.extensions);
  field(8, "model_cache_files", m.model_cache_files);
  field(9, "data_cache_files", m.data_cache_files);
  field(10, "max_concurrency", m.max_concurrency);
  field(11, "takes_fences", m.takes_fences);
  field(12, "alignment_bytes", m.alignment_bytes);
  field(13, "padding_bytes", m.padding_bytes);
  field(14, "takes_open_shapes", m.takes_open_shapes);
  field(15, "imports_dma_bufs", m.imports_dma_bufs);
  field(16, "float32_error", m.float32_error);
  field(17, "quantized_error_steps", m.quantized_error_steps);
}

NND_MESSAGE(Support) {
  field(1, "supported", m.supported);
  field(2, "reason", m.reason);
}

NND_MESSAGE(Attribute) {
  field(1, "extension", m.extension);
  field(2, "code", m.code);
  field(3, "value", m.value);
}

NND_MESSAGE(PrepareOptions) {
  field(1, "preference", m.preference);
  field(2, "priority", m.priority);
  field(3, "deadline_ns", m.deadline);
  field(4, "attributes", m.attributes);
  field(5, "threads", m.threads);
  field(6, "uid", m.uid);
}

}  // namespace nnd::ipc
