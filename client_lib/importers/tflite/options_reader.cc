#include "client_lib/importers/tflite/options_reader.h"

#include <type_traits>

namespace nnd::tflite {
namespace {

/// A field that is not needed.
struct Skip {};

/// Reads a table's fields, in the order of their ids, as the types of the targets. A target whose
/// field is absent keeps its value.
class Fields {
 public:
  Fields(const flatbuffers::Table& table, const flatbuffers::Verifier& verifier)
      : table_(table), verifier_(verifier) {}

  template <typename... Targets>
  bool operator()(Targets&&... targets) const {
    flatbuffers::voffset_t id = 0;
    return (Read(flatbuffers::FieldIndexToOffset(id++), targets) && ...);
  }

 private:
  static bool Read(flatbuffers::voffset_t /*field*/, Skip /*target*/) { return true; }

  template <typename T>
    requires std::is_scalar_v<T>
  bool Read(flatbuffers::voffset_t field, T& target) const {
    using Stored = std::conditional_t<sizeof(T) == 1, int8_t, T>;
    if (!table_.VerifyField<Stored>(verifier_, field, sizeof(Stored))) return false;
    target = static_cast<T>(table_.GetField<Stored>(field, static_cast<Stored>(target)));
    return true;
  }

  template <typename List, typename T = typename List::value_type>
  bool Read(flatbuffers::voffset_t field, List& target) const {
    if (!table_.VerifyOffset(verifier_, field)) return false;
    const auto* const list = table_.GetPointer<const flatbuffers::Vector<T>*>(field);
    if (!verifier_.VerifyVector(list)) return false;
    if (list != nullptr) target.assign(list->data(), list->data() + list->size());
    return true;
  }

  const flatbuffers::Table& table_;
  const flatbuffers::Verifier& verifier_;
};

/// The options tables that have fields in use.
enum Kind : int {
  kConv2d = 1,
  kDepthwiseConv2d = 2,
  kLshProjection = 4,
  kPool2d = 5,
  kSvdf = 6,
  kRnn = 7,
  kFullyConnected = 8,
  kSoftmax = 9,
  kConcatenation = 10,
  kAdd = 11,
  kL2Norm = 12,
  kLocalResponseNorm = 13,
  kLstm = 14,
  kResizeBilinear = 15,
  kReshape = 17,
  kSpaceToDepth = 19,
  kMul = 21,
  kGather = 23,
  kReducer = 27,
  kSub = 28,
  kDiv = 29,
  kSqueeze = 30,
  kSequenceRnn = 31,
  kStridedSlice = 32,
  kTransposeConv = 49,
  kFakeQuant = 58,
  kPack = 59,
  kOneHot = 61,
  kUnpack = 64,
  kBidirectionalLstm = 69,
  kBidirectionalRnn = 70,
  kSequenceLstm = 71,
  kResizeNearest = 74,
  kLeakyRelu = 75,
  kMirrorPad = 77,
  kReverseSequence = 87,
  kIf = 92,
  kWhile = 93,
  kDepthToSpace = 94,
  kBatchMatMul = 101,
  kCumsum = 102,
  kCallOnce = 103,
  kConv3d = 106,
  kVarHandle = 111,
  kBucketize = 115,
  kGelu = 116,
  kComposite = kMoreOptions + 21,
};

}  // namespace

bool ReadOptions(const flatbuffers::Table& table, int kind, const flatbuffers::Verifier& verifier,
                 Options& options) {
  const Fields read(table, verifier);
  Options& o = options;
  switch (kind) {
    case kAdd:
    case kSub:
    case kMul:
    case kDiv:
    case kL2Norm:
    case kRnn: return read(o.activation);
    case kConv2d:
      return read(o.padding, o.stride_w, o.stride_h, o.activation, o.dilation_w, o.dilation_h);
    case kDepthwiseConv2d:
      return read(o.padding, o.stride_w, o.stride_h, Skip(), o.activation, o.dilation_w,
                  o.dilation_h);
    case kConv3d:
      return read(o.padding, o.stride_d, o.stride_w, o.stride_h, o.activation, o.dilation_d,
                  o.dilation_w, o.dilation_h);
    case kTransposeConv: return read(o.padding, o.stride_w, o.stride_h, o.activation);
    case kPool2d:
      return read(o.padding, o.stride_w, o.stride_h, o.filter_w, o.filter_h, o.activation);
    case kResizeBilinear: return read(Skip(), Skip(), o.align_corners, o.half_pixel_centers);
    case kResizeNearest: return read(o.align_corners, o.half_pixel_centers);
    case kSpaceToDepth:
    case kDepthToSpace: return read(o.block_size);
    case kFullyConnected:
      return read(o.activation, o.shuffled_weights, o.keep_dims, o.asymmetric_inputs);
    case kBatchMatMul: return read(o.transpose_a, o.transpose_b, o.asymmetric_inputs);
    case kConcatenation: return read(o.axis, o.activation);
    case kPack:
    case kUnpack: return read(Skip(), o.axis);
    case kOneHot: return read(o.axis);
    case kGather: return read(o.axis, o.batch_dims);
    case kReverseSequence: return read(o.axis, o.batch_axis);
    case kReducer: return read(o.keep_dims);
    case kReshape:
    case kSqueeze: return read(o.dims);
    case kStridedSlice:
      return read(o.begin_mask, o.end_mask, o.ellipsis_mask, o.new_axis_mask, o.shrink_mask,
                  o.end_is_offset);
    case kMirrorPad: return read(o.symmetric);
    case kCumsum: return read(o.exclusive, o.reverse);
    case kSoftmax: return read(o.beta);
    case kLeakyRelu: return read(o.alpha);
    case kLocalResponseNorm: return read(o.radius, o.bias, o.alpha, o.beta);
    case kGelu: return read(o.approximate);
    case kFakeQuant: return read(o.min, o.max, o.bits);
    case kBucketize: return read(o.boundaries);
    case kLshProjection: return read(o.projection_type);
    case kSvdf: return read(o.rank, o.activation, o.asymmetric_inputs);
    case kSequenceRnn: return read(o.time_major, o.activation);
    case kBidirectionalRnn: return read(o.time_major, o.activation, o.merge_outputs);
    case kLstm:
      return read(o.activation, o.cell_clip, o.projection_clip, Skip(), o.asymmetric_inputs);
    case kSequenceLstm:
      return read(o.activation, o.cell_clip, o.projection_clip, o.time_major, o.asymmetric_inputs);
    case kBidirectionalLstm:
      o.time_major = true;
      return read(o.activation, o.cell_clip, o.projection_clip, o.merge_outputs, o.time_major);
    case kIf:
    case kWhile: return read(o.subgraph, o.second_subgraph);
    case kCallOnce: return read(o.subgraph);
    case kComposite: return read(Skip(), o.subgraph);
    case kVarHandle: return read(o.container, o.shared_name);
    default: return true;
  }
}

}  // namespace nnd::tflite
