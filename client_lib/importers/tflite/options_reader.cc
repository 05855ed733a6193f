#include "client_lib/importers/tflite/options_reader.h"

#include "schema_generated.h"

namespace nnd::tflite {
namespace {

template <typename T>
std::vector<T> Copy(const flatbuffers::Vector<T>* list) {
  if (list == nullptr) return {};
  return {list->data(), list->data() + list->size()};
}

template <typename Table>
void ReadActivation(const Table& table, Options& o) {
  o.activation = static_cast<Fused>(table.activation());
}

template <typename Table>
void ReadWindow(const Table& table, Options& o) {
  ReadActivation(table, o);
  o.padding = static_cast<Padding>(table.padding());
  o.stride_w = table.stride_w();
  o.stride_h = table.stride_h();
}

template <typename Table>
void ReadDilatedWindow(const Table& table, Options& o) {
  ReadWindow(table, o);
  o.dilation_w = table.dilation_w();
  o.dilation_h = table.dilation_h();
}

template <typename Table>
void ReadResize(const Table& table, Options& o) {
  o.align_corners = table.align_corners();
  o.half_pixel_centers = table.half_pixel_centers();
}

template <typename Table>
void ReadLstm(const Table& table, Options& o) {
  ReadActivation(table, o);
  o.cell_clip = table.cell_clip();
  o.projection_clip = table.projection_clip();
}

void ReadLayer(const schema::Operator& op, Options& o) {
  if (const auto* table = op.options_as_Conv2d()) ReadDilatedWindow(*table, o);
  if (const auto* table = op.options_as_DepthwiseConv2d()) ReadDilatedWindow(*table, o);
  if (const auto* table = op.options_as_TransposeConv()) ReadWindow(*table, o);
  if (const auto* table = op.options_as_ResizeBilinear()) ReadResize(*table, o);
  if (const auto* table = op.options_as_ResizeNearest()) ReadResize(*table, o);
  if (const auto* table = op.options_as_Conv3d()) {
    ReadDilatedWindow(*table, o);
    o.stride_d = table->stride_d();
    o.dilation_d = table->dilation_d();
  }
  if (const auto* table = op.options_as_Pool2d()) {
    ReadWindow(*table, o);
    o.filter_w = table->filter_w();
    o.filter_h = table->filter_h();
  }
  if (const auto* table = op.options_as_FullyConnected()) {
    ReadActivation(*table, o);
    o.shuffled_weights = table->shuffled_weights();
    o.keep_dims = table->keep_dims();
    o.asymmetric_inputs = table->asymmetric_inputs();
  }
  if (const auto* table = op.options_as_BatchMatMul()) {
    o.transpose_a = table->transpose_a();
    o.transpose_b = table->transpose_b();
    o.asymmetric_inputs = table->asymmetric_inputs();
  }
}

void ReadMovement(const schema::Operator& op, Options& o) {
  if (const auto* table = op.options_as_SpaceToDepth()) o.block_size = table->size();
  if (const auto* table = op.options_as_DepthToSpace()) o.block_size = table->size();
  if (const auto* table = op.options_as_Pack()) o.axis = table->axis();
  if (const auto* table = op.options_as_Unpack()) o.axis = table->axis();
  if (const auto* table = op.options_as_OneHot()) o.axis = table->axis();
  if (const auto* table = op.options_as_Reshape()) o.dims = Copy(table->dims());
  if (const auto* table = op.options_as_Squeeze()) o.dims = Copy(table->dims());
  if (const auto* table = op.options_as_MirrorPad()) o.symmetric = table->symmetric();
  if (const auto* table = op.options_as_Concatenation()) {
    ReadActivation(*table, o);
    o.axis = table->axis();
  }
  if (const auto* table = op.options_as_Gather()) {
    o.axis = table->axis();
    o.batch_dims = table->batch_dims();
  }
  if (const auto* table = op.options_as_ReverseSequence()) {
    o.axis = table->time_axis();
    o.batch_axis = table->batch_axis();
  }
  if (const auto* table = op.options_as_StridedSlice()) {
    o.begin_mask = table->begin_mask();
    o.end_mask = table->end_mask();
    o.ellipsis_mask = table->ellipsis_mask();
    o.new_axis_mask = table->new_axis_mask();
    o.shrink_mask = table->shrink_mask();
    o.end_is_offset = table->end_is_offset();
  }
}

void ReadFunction(const schema::Operator& op, Options& o) {
  for (const schema::Activated* table :
       {op.options_as_Add(), op.options_as_Sub(), op.options_as_Mul(), op.options_as_Div(),
        op.options_as_L2Norm()}) {
    if (table != nullptr) ReadActivation(*table, o);
  }
  if (const auto* table = op.options_as_Reducer()) o.keep_dims = table->keep_dims();
  if (const auto* table = op.options_as_Softmax()) o.beta = table->beta();
  if (const auto* table = op.options_as_LeakyRelu()) o.alpha = table->alpha();
  if (const auto* table = op.options_as_Gelu()) o.approximate = table->approximate();
  if (const auto* table = op.options_as_Bucketize()) o.boundaries = Copy(table->boundaries());
  if (const auto* table = op.options_as_LshProjection()) o.projection_type = table->type();
  if (const auto* table = op.options_as_Cumsum()) {
    o.exclusive = table->exclusive();
    o.reverse = table->reverse();
  }
  if (const auto* table = op.options_as_LocalResponseNorm()) {
    o.radius = table->radius();
    o.bias = table->bias();
    o.alpha = table->alpha();
    o.beta = table->beta();
  }
  if (const auto* table = op.options_as_FakeQuant()) {
    o.min = table->min();
    o.max = table->max();
    o.bits = table->bits();
  }
}

void ReadRecurrent(const schema::Operator& op, Options& o) {
  if (const auto* table = op.options_as_Rnn()) ReadActivation(*table, o);
  if (const auto* table = op.options_as_Svdf()) {
    ReadActivation(*table, o);
    o.rank = table->rank();
    o.asymmetric_inputs = table->asymmetric_inputs();
  }
  if (const auto* table = op.options_as_SequenceRnn()) {
    ReadActivation(*table, o);
    o.time_major = table->time_major();
  }
  if (const auto* table = op.options_as_BidirectionalRnn()) {
    ReadActivation(*table, o);
    o.time_major = table->time_major();
    o.merge_outputs = table->merge_outputs();
  }
  if (const auto* table = op.options_as_Lstm()) {
    ReadLstm(*table, o);
    o.asymmetric_inputs = table->asymmetric_inputs();
  }
  if (const auto* table = op.options_as_SequenceLstm()) {
    ReadLstm(*table, o);
    o.time_major = table->time_major();
    o.asymmetric_inputs = table->asymmetric_inputs();
  }
  if (const auto* table = op.options_as_BidirectionalLstm()) {
    ReadLstm(*table, o);
    o.time_major = table->time_major();
    o.merge_outputs = table->merge_outputs();
  }
}

void ReadControlFlow(const schema::Operator& op, Options& o) {
  if (const auto* table = op.options_as_CallOnce()) o.subgraph = table->subgraph();
  if (const auto* table = op.more_options_as_Composite()) o.subgraph = table->decomposition();
  if (const auto* table = op.options_as_If()) {
    o.subgraph = table->then_subgraph();
    o.second_subgraph = table->else_subgraph();
  }
  if (const auto* table = op.options_as_While()) {
    o.subgraph = table->condition();
    o.second_subgraph = table->body();
  }
  if (const auto* table = op.options_as_VarHandle()) {
    o.container = flatbuffers::GetString(table->container());
    o.shared_name = flatbuffers::GetString(table->shared_name());
  }
}

}  // namespace

Options ReadOptions(const schema::Operator& table) {
  Options options;
  for (const auto read : {ReadLayer, ReadMovement, ReadFunction, ReadRecurrent, ReadControlFlow}) {
    read(table, options);
  }
  return options;
}

}  // namespace nnd::tflite
