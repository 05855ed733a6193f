#include "client_lib/importers/tflite/reader.h"

#include <algorithm>
#include <cstring>

#include "client_lib/importers/tflite/options_reader.h"
#include "core/base/errors.h"
#include "core/ops/validate.h"
#include "schema_generated.h"

namespace nnd::tflite {
namespace {

constexpr uint32_t kFormatVersion = 3;
/// Tables may share lists and strings, so a small file could otherwise unpack to any size.
constexpr uint64_t kUnpackedBytesPerFileByte = 64;
constexpr uint64_t kFreeUnpackedBytes = 1 << 20;

template <typename T>
using Vector = flatbuffers::Vector<T>;
template <typename T>
using Tables = Vector<flatbuffers::Offset<T>>;

template <typename T>
uint32_t Count(const Vector<T>* list) {
  return list == nullptr ? 0 : list->size();
}

class Reader {
 public:
  explicit Reader(const Bytes& file)
      : file_(std::make_shared<const Bytes>(file)),
        verifier_(reinterpret_cast<const uint8_t*>(file.data()),
                  std::min<size_t>(file.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1),
                  /*max_depth=*/16, /*max_tables=*/std::min<size_t>(file.size(), UINT32_MAX)) {}

  Result<ModelDef> Read() {
    if (!schema::VerifyModelBuffer(verifier_)) {
      return BadData("the .tflite file is truncated or damaged");
    }
    root_ = schema::GetModel(file_->data());
    if (root_->version() != kFormatVersion) {
      return BadData("its .tflite format is {}, expected {}", root_->version(), kFormatVersion);
    }
    ModelDef model;
    NND_TRY(ReadAll(root_->subgraphs(), "subgraph", kMaxSubgraphs, model.subgraphs));
    NND_TRY(ReadAll(root_->signatures(), "signature", kMaxSubgraphs, model.signatures));
    model.metadata = ReadMetadata();
    return model;
  }

 private:
  /// A model runs without it, so an entry that is damaged is left out.
  std::map<std::string, std::string> ReadMetadata() {
    std::map<std::string, std::string> metadata;
    for (uint32_t i = 0; i < Count(root_->metadata()); ++i) {
      const schema::Metadata& entry = *root_->metadata()->Get(i);
      if (entry.buffer() >= Count(root_->buffers())) continue;
      const schema::Buffer& buffer = *root_->buffers()->Get(entry.buffer());
      const Result<Bytes> data = ReadData(buffer.data(), buffer.offset(), buffer.size());
      if (!data.ok() || !Charge(data->size())) continue;
      const std::span<const char> text = data->as<char>();
      metadata.emplace(Text(entry.name()), std::string(text.begin(), text.end()));
    }
    return metadata;
  }

  template <typename Table, typename Def>
  Status ReadAll(const Tables<Table>* tables, std::string_view what, size_t limit,
                 std::vector<Def>& defs) {
    if (Count(tables) > limit) {
      return BadData("there are {} {}s; the limit is {}", Count(tables), what, limit);
    }
    for (uint32_t i = 0; i < Count(tables); ++i) {
      const Status status = Read(*tables->Get(i), defs.emplace_back());
      if (!status.ok()) return status.Within(fmt::format("{} {}", what, i));
      if (!Charge(sizeof(Def))) {
        return BadData("the tables unpack to more than {} times the size of the file",
                       kUnpackedBytesPerFileByte);
      }
    }
    return {};
  }

  bool Charge(uint64_t size_bytes) {
    unpacked_bytes_ += size_bytes;
    return unpacked_bytes_ <= kFreeUnpackedBytes + kUnpackedBytesPerFileByte * file_->size();
  }

  /// Empty past the limit, which ReadAll then reports. Files do not always align 64-bit lists.
  template <typename T>
  std::vector<T> Copy(const Vector<T>* list) {
    if (Count(list) == 0 || !Charge(list->size() * sizeof(T))) return {};
    std::vector<T> values(list->size());
    std::memcpy(values.data(), list->Data(), values.size() * sizeof(T));
    return values;
  }

  std::string Text(const flatbuffers::String* text) {
    return text != nullptr && Charge(text->size()) ? text->str() : "";
  }

  Result<Shape> ReadShape(const Vector<int32_t>* list) {
    const std::vector<int32_t> dims = Copy(list);
    return Shape::Checked(std::vector<int64_t>(dims.begin(), dims.end()));
  }

  Result<Bytes> ReadData(const Vector<uint8_t>* inside, uint64_t offset, uint64_t size) const {
    if (Count(inside) != 0) {
      return Bytes(std::as_bytes(std::span(inside->data(), inside->size())), file_);
    }
    if (offset <= 1) return Bytes();
    if (offset > file_->size() || size > file_->size() - offset) {
      return BadData("the file is truncated: it has {} bytes, but {} should lie at offset {}",
                     file_->size(), size, offset);
    }
    return Bytes(file_->view().subspan(offset, size), file_);
  }

  template <typename Table>
  std::vector<int32_t> Widen(const void* table) {
    const auto values = Copy(static_cast<const Table*>(table)->values());
    return {values.begin(), values.end()};
  }

  std::vector<int32_t> ReadIndices(schema::Indices type, const void* table) {
    switch (table == nullptr ? schema::Indices::NONE : type) {
      case schema::Indices::Int32s: return Widen<schema::Int32s>(table);
      case schema::Indices::Uint16s: return Widen<schema::Uint16s>(table);
      case schema::Indices::Uint8s: return Widen<schema::Uint8s>(table);
      default: return {};
    }
  }

  Status Read(const schema::SparseLevel& table, SparseLevel& level) {
    level = {.compressed = table.compressed(),
             .size = table.size(),
             .segments = ReadIndices(table.segments_type(), table.segments()),
             .indices = ReadIndices(table.indices_type(), table.indices())};
    return {};
  }

  Status Read(const schema::Tensor& table, TensorDef& tensor) {
    tensor.name = Text(table.name());
    tensor.type = static_cast<TensorType>(table.type());
    tensor.is_variable = table.is_variable();
    NND_ASSIGN(tensor.shape, ReadShape(table.shape()));
    if (Count(table.shape_signature()) != 0) {
      NND_ASSIGN(tensor.signature, ReadShape(table.shape_signature()));
    }
    if (const schema::Quantization* quantization = table.quantization()) {
      tensor.scales = Copy(quantization->scales());
      tensor.zero_points = Copy(quantization->zero_points());
      tensor.quantized_axis = quantization->axis();
      if (const schema::Blocks* blocks = quantization->details_as_Blocks()) {
        tensor.blocks = {blocks->size(), blocks->scales()};
        if (blocks->zero_points() != kNoTensor) tensor.unsupported = "blocks with zero points";
      } else if (quantization->details_type() != schema::QuantizationDetails::NONE) {
        tensor.unsupported = "custom quantization";
      }
    }
    if (const schema::Sparsity* sparsity = table.sparsity()) {
      tensor.sparsity = {Copy(sparsity->traversal_order()), Copy(sparsity->block_axes())};
      NND_TRY(ReadAll(sparsity->levels(), "sparse level", 2 * kMaxRank, tensor.sparsity.levels));
    }
    if (table.external_buffer() != 0) tensor.unsupported = "weights in another file";
    if (table.buffer() == 0) return {};
    if (table.buffer() >= Count(root_->buffers())) {
      return BadData("it names buffer {} of {}", table.buffer(), Count(root_->buffers()));
    }
    const schema::Buffer& buffer = *root_->buffers()->Get(table.buffer());
    NND_ASSIGN(tensor.data, ReadData(buffer.data(), buffer.offset(), buffer.size()));
    return {};
  }

  Status Read(const schema::Operator& table, NodeDef& node) {
    if (const uint32_t count = Count(root_->operator_codes()); table.code_index() >= count) {
      return BadData("it names operator code {} of {}", table.code_index(), count);
    }
    const schema::OperatorCode& code = *root_->operator_codes()->Get(table.code_index());
    // Old files have only the short code, which stops at 127.
    node.code = std::max<int32_t>(code.short_code(), static_cast<int32_t>(code.code()));
    node.custom_name = Text(code.custom_name());
    node.inputs = Copy(table.inputs());
    node.outputs = Copy(table.outputs());
    node.intermediates = Copy(table.intermediates());
    NND_ASSIGN(node.custom_options, ReadData(table.custom_options(), table.custom_options_offset(),
                                             table.custom_options_size()));
    const Options& options = node.options = ReadOptions(table);
    Charge(node.custom_options.size() + options.container.size() + options.shared_name.size() +
           sizeof(int32_t) * (options.dims.size() + options.boundaries.size()));
    return {};
  }

  Status Read(const schema::Subgraph& table, SubgraphDef& subgraph) {
    subgraph.inputs = Copy(table.inputs());
    subgraph.outputs = Copy(table.outputs());
    NND_TRY(ReadAll(table.tensors(), "tensor", kMaxOperands, subgraph.tensors));
    for (const TensorDef& tensor : subgraph.tensors) {
      if (!tensor.blocks || static_cast<uint32_t>(tensor.blocks->scales) < subgraph.tensors.size())
        continue;
      return BadData("the scales of '{}' are tensor {} of {}", tensor.name, tensor.blocks->scales,
                     subgraph.tensors.size());
    }
    return ReadAll(table.operators(), "operator", kMaxOperations, subgraph.nodes);
  }

  std::map<int32_t, std::string> ReadNames(const Tables<schema::NamedTensor>* tables) {
    std::map<int32_t, std::string> names;
    for (uint32_t i = 0; i < Count(tables); ++i) {
      names.emplace(tables->Get(i)->tensor(), Text(tables->Get(i)->name()));
    }
    return names;
  }

  Status Read(const schema::Signature& table, SignatureDef& signature) {
    signature = {Text(table.name()), table.subgraph(), ReadNames(table.inputs()),
                 ReadNames(table.outputs())};
    return {};
  }

  std::shared_ptr<const Bytes> file_;
  flatbuffers::Verifier verifier_;
  const schema::Model* root_ = nullptr;
  uint64_t unpacked_bytes_ = 0;
};

}  // namespace

Result<ModelDef> ReadModel(const Bytes& file) { return Reader(file).Read(); }

}  // namespace nnd::tflite
