// A custom operator NAME is operation 0 of the extension "tflite.custom.name", for a driver to
// claim. Its inputs are the operator's, and then its options as a TENSOR_QUANT8_ASYMM of bytes.
#include <algorithm>
#include <cctype>

#include "client_lib/importers/tflite/node.h"

namespace nnd::tflite {
namespace {

constexpr size_t kMaxCustomOperators = 1000;

std::string ExtensionName(std::string_view custom_name) {
  std::string name = "tflite.custom.";
  for (const unsigned char letter : custom_name) {
    name +=
        letter < 0x80 && std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
  }
  return name;
}

Results Extension(const Node& n) {
  ImportedModel& imported = n.scope().translation().imported;
  std::vector<std::string>& extensions = imported.graph.extensions;
  const std::string name = ExtensionName(n.def().custom_name);
  const size_t index = std::ranges::find(extensions, name) - extensions.begin();
  if (index == kMaxCustomOperators) return n.Refuse("too many kinds of custom operator");
  if (index == extensions.size()) extensions.push_back(name);
  imported.custom_operations[n.def().custom_name] = name;

  Values inputs;
  for (size_t i = 0; i < n.input_count(); ++i) {
    if (!n.has(i)) {
      inputs.push_back(Omitted(n.g(), OperandType::kTensorFloat32));
    } else if (n.scope().CanRead(n.def().inputs[i])) {
      inputs.push_back(n.in(i));
    } else {
      // Working memory, as an Ethos-U operator asks for it.
      const TensorDef& scratch = n.tensor(i);
      inputs.push_back(n.g().Add(n.scope().Declare(scratch, scratch.shape), Lifetime::kOmitted));
    }
  }
  constexpr OperandType kBytes = OperandType::kTensorQuant8Asymm;
  const Bytes& options = n.def().custom_options;
  inputs.push_back(options.size() == 0
                       ? Omitted(n.g(), kBytes)
                       : n.g().Constant({kBytes, Shape{std::ssize(options.view())}}, options));
  std::vector<Declaration> outputs;
  for (size_t i = 0; i < n.output_count(); ++i) {
    // Nothing but the file can tell the shape, and it says nothing by an empty one.
    const Shape& shape = n.result(i).declared_shape();
    outputs.push_back(n.out(shape.rank() == 0 ? Shape::UnknownRank() : shape, i));
  }
  return n.g().Emit(static_cast<OpType>(ExtensionType(index + 1, 0)), inputs, outputs);
}

constexpr Operator kExtension{"CUSTOM", Extension};

}  // namespace

const Operator& ExtensionOperator() { return kExtension; }

}  // namespace nnd::tflite
