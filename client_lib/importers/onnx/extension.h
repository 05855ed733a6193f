// A node of a custom domain, for which nnd has no lowering, is operation 0 of an extension that a
// driver may claim. docs/drivers.md specifies its operands.
#pragma once

#include <string>
#include <vector>

#include "client_lib/importers/onnx/scope.h"

namespace nnd::onnx {

/// Whether the node is of none of ONNX's own domains.
bool HasCustomDomain(const NodeDef& node);

/// Such as "onnx.com.microsoft.epcontext".
std::string ExtensionName(const NodeDef& node);

/// Returns a value for each of the node's outputs. An input that is lacking is an omitted one.
Result<std::vector<Value>> LowerAsExtension(Scope& scope, const NodeDef& node,
                                            const std::vector<Scope::MaybeValue>& inputs,
                                            std::span<const Node::Attribute> attributes);

}  // namespace nnd::onnx
