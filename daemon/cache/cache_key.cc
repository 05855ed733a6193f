#include "daemon/cache/cache_key.h"

#include <xxhash.h>

#include "daemon/cache/digest.h"

namespace nnd::daemon {
namespace {

/// Weights go through a hash that is several times faster than SHA-256. Users share no entries, so
/// one who crafts a collision misleads nobody else.
void AddConstant(Hasher& hasher, const Bytes& bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  hasher.Add(bytes.size(), hash.low64, hash.high64);
}

void AddOperand(Hasher& hasher, const Operand& operand) {
  const Quantization& quantization = operand.quantization;
  hasher.Add(operand.type, operand.lifetime, operand.subgraph, operand.shape.has_rank(),
             quantization.scale, quantization.zero_point, quantization.channel_dim);
  hasher.AddRange(operand.shape.dims());
  hasher.AddRange(quantization.channel_scales);
  AddConstant(hasher, operand.value);
  AddConstant(hasher, operand.extension_data);
}

void AddGraph(Hasher& hasher, const Graph& graph) {
  hasher.Add(graph.relaxed, graph.extensions.size(), graph.subgraphs.size());
  for (const std::string& extension : graph.extensions) hasher.AddRange(extension);
  for (const Subgraph& subgraph : graph.subgraphs) {
    hasher.Add(subgraph.operands.size(), subgraph.operations.size());
    for (const Operand& operand : subgraph.operands) AddOperand(hasher, operand);
    for (const Operation& operation : subgraph.operations) {
      hasher.Add(operation.type);
      hasher.AddRange(operation.inputs);
      hasher.AddRange(operation.outputs);
    }
    hasher.AddRange(subgraph.inputs);
    hasher.AddRange(subgraph.outputs);
  }
}

}  // namespace

CacheToken CacheKey(const DeviceInfo& device, const Graph& graph, const PrepareOptions& options,
                    const CacheToken* client_token) {
  Hasher hasher;
  hasher.Add(options.uid, client_token != nullptr);
  if (client_token != nullptr) hasher.AddRange(*client_token);
  hasher.AddRange(device.name);
  hasher.AddRange(device.version);
  hasher.Add(device.model_cache_files, device.data_cache_files);
  hasher.Add(options.preference, options.priority, options.threads, options.attributes.size());
  for (const Attribute& attribute : options.attributes) {
    hasher.AddRange(attribute.extension);
    hasher.Add(attribute.code);
    hasher.AddRange(attribute.value);
  }
  AddGraph(hasher, graph);
  return hasher.Finish();
}

}  // namespace nnd::daemon
