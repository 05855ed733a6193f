#include "tests/support/examples.h"

#include <algorithm>
#include <sstream>
#include <string>

#include "core/ops/boxes.h"
#include "core/ops/op_table.h"
#include "tests/support/expect.h"

namespace nnd {
namespace {

using enum OperandType;

struct Form {
  std::string_view operations;
  std::string_view operands;
};

// Inputs, then ">" and the outputs if they are not just "T". "*N" repeats an operand.
//   Scalars:  3 is INT32; 0.5 the real type that goes with T; 0.5f FLOAT32; true and false BOOL.
//   Tensors:  a letter (see TypeOfLetter); then [dimensions], =values, both, or "-" to omit it.
constexpr Form kForms[] = {
    {"ABS ACOS ACOSH ASIN ASINH ATAN ATANH CEIL COS COSH ERF EXP FLOOR HARD_SWISH LOG LOGICAL_NOT "
     "LOGISTIC NEG RELU RELU1 RELU6 ROUND RSQRT SIGN SIN SINH SOFTPLUS SQRT TAN TANH "
     "L2_NORMALIZATION",
     "T[2,3]"},
    {"ELU SOFTMAX", "T[2,3] 0.5"},
    {"GELU", "T[2,3] true"},
    {"ADD DIV MUL SUB", "T[2,1,3] T[4,1] 0"},
    {"ATAN2 BITWISE_AND BITWISE_OR BITWISE_XOR LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM POW PRELU "
     "SHIFT_LEFT SHIFT_RIGHT TRUNCATE_DIV",
     "T[2,3] T[3]"},
    {"MOD", "T[2,3] T[3] true"},
    {"EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", "T[2,3] T[3] > b"},
    {"SELECT", "b[2,3] T[2,3]*2"},
    {"CAST DEQUANTIZE", "T[2,3] > f"},
    {"CAST QUANTIZE", "f[2,3]"},
    {"CAST NON_ZERO SHAPE", "T[2,3] > l"},
    {"RANK", "T[2,3] > 0"},
    {"QUANTIZE_LINEAR", "f[2,4] f[2,2] T[2,2] 1 2"},
    {"DEQUANTIZE_LINEAR", "T[2,3] f[3] T[3] 1 0 > f"},
    {"DYNAMIC_QUANTIZE", "f[2,3] > p f p"},

    {"RESHAPE RESHAPE_INHERIT", "T[2,3,2] i=4,-1"},
    {"SQUEEZE SQUEEZE_AXES UNSQUEEZE REVERSE", "T[2,1,3] i=1"},
    {"EXPAND_DIMS L2_NORMALIZATION", "T[2,3] 1"},
    {"TRANSPOSE", "T[2,3,4] i=2,0,1"},
    {"TILE BROADCAST_TO", "T[1,3] i=2,3"},
    {"CHANNEL_SHUFFLE", "T[2,6] 3 1"},
    {"SPACE_TO_DEPTH DEPTH_TO_SPACE", "T[1,4,2,4] 2 false"},
    {"SPACE_TO_BATCH_ND", "T[1,3,4,2] i=2,2 i[2,2]=1,0,0,2 false"},
    {"BATCH_TO_SPACE_ND", "T[4,1,3,2] i=2,2 false"},
    {"SLICE", "T[3,4] i=1,0 i=2,-1"},
    {"STRIDED_SLICE", "T[3,4] i=0,3 i=3,0 i=2,-1 0 0 0"},
    {"SLICE_AXES", "T[3,4] l=0,3 l=3,0 l=0,1 l=2,-1"},
    {"CONCATENATION", "T[2,3] T[2,1] 1"},
    {"PACK", "1 T[2,3]*2"},
    {"SPLIT", "T[2,4] 1 2 > T T"},
    {"SPLIT_SIZES", "T[2,4] 1 l=1,-1 > T T"},
    {"PAD", "T[2,3] i[2,2]=1,0,2,1"},
    {"PAD_V2", "T[2,3] i[2,2]=1,0,2,1 T[1]"},
    {"MIRROR_PAD", "T[2,3] i[2,2]=1,0,2,1 0"},
    {"PAD_MODE", "T[2,3] l[2,2]=1,0,2,-1 T[1] 1"},
    {"FILL", "i=2,3 T[1]"},
    {"RANGE", "T=1 T=9 T=2"},
    {"ONE_HOT", "l=0,2 i=3 T[1]*2 -1 true"},
    {"TRIANGLE", "T[3,4] l=1 true"},
    {"CUMULATIVE_SUM", "T[3,4] l=1 true false"},
    {"MEAN", "T[2,3,4] i=0,2 1"},
    {"REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_SUM", "T[2,3,4] i=0,2 false"},
    {"ARGMAX ARGMIN", "T[2,3] 1 > i"},
    {"TOPK_V2", "T[2,4] 2 > T i"},
    {"TOP_K_AXIS", "T[4,2] l=2 0 true > T l"},

    {"GATHER", "T[3,2] 0 i=2,0"},
    {"TAKE", "T[2,3,2] l[2,2]=2,0,-1,1 1 1"},
    {"GATHER_ELEMENTS", "T[3,2] l[1,2]=2,0 0"},
    {"GATHER_ND", "T[2,3,2] l[2,1]=2,0 1"},
    {"SCATTER_ELEMENTS", "T[3,2] l[1,2]=2,0 T[1,2] 0 1"},
    {"SCATTER_ND", "T[3,2] l[2,1]=2,0 T[2,2] 1"},
    {"REVERSE_SEQUENCE", "T[2,3] l=3,1 0 1"},
    {"EMBEDDING_LOOKUP", "i=2,0 T[3,2]"},
    {"HASHTABLE_LOOKUP", "i=2,7 i=1,2,3 T[3,2] > T p"},
    {"LSH_PROJECTION", "f[4,2] T[3,2] f[3] 3 > i"},
    {"RANDOM_MULTINOMIAL", "T[2,3] 4 i=1,2 > i"},

    {"CONV_2D", "T[1,5,4,2] T[3,2,2,2] B[3] 1 0 0 1 1 2 0 false 1 1"},
    {"CONV_2D", "T[1,2,5,4] T[3,2,2,2] B[3] 1 2 1 1 true 2 1"},
    {"DEPTHWISE_CONV_2D", "T[1,5,4,2] T[1,3,3,4] B[4] 1 0 0 1 1 2 2 0 false 1 1"},
    {"GROUPED_CONV_2D", "T[1,5,3,4] T[6,2,2,2] B[6] 1 1 2 2 0 false"},
    {"TRANSPOSE_CONV_2D", "T[1,3,4,2] T[5,2,2,2] B[5] 1 0 0 1 2 2 0 false"},
    {"TRANSPOSE_CONV_2D", "T[1,3,4,2] T[5,2,2,2] B[5] i=1,6,8,5 1 2 2 0 false"},
    {"AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D", "T[1,5,4,2] 1 0 0 1 1 2 2 3 0 false"},
    {"AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D", "T[1,2,5,4] 1 2 1 2 3 1 true"},
    {"CONV_ND", "T[1,4,5] T[6,2,3] T[6] l=2 l=1 l=1,0 0 2"},
    {"TRANSPOSE_CONV_ND", "T[1,4,5] T[4,2,3] T[4] l=2 l=1 l=1,0 0 2 l=1 l=10"},
    {"POOL_ND", "T[1,2,5,4] l=2,3 true l=2,1 l=1,1 l=1,0,0,1 0 1"},
    {"POOL_ND", "T[1,2,5] l=3 false l=2 l=1 l=1,0 0 0 > T l"},
    {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "T[1,3,4,2] 5 2 false false true"},
    {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "T[1,2,3,4] 1.5 0.5 true"},
    {"RESIZE_ND", "T[3,4] f- f=2,0.5 l- l- 2 0 0 0 -0.75f 0f true true"},
    {"RESIZE_ND", "T[3,4] f=0,1 f- l=5 l=1 1 6 0 1 -0.75f 0f false false"},
    {"GRID_SAMPLE", "T[1,3,4,5] T[1,2,6,2] 1 2 false"},
    {"DFT", "T[3,4,2] l=5 l=1 false false"},
    {"FULLY_CONNECTED", "T[2,3] T[4,3] B[4] 0"},
    {"HYBRID_FULLY_CONNECTED", "f[2,3] w[4,3] f[4] 0 true > f"},
    {"BLOCK_FULLY_CONNECTED", "f[2,20] p[3,16] f[3,2] p[3,2] f[3] 4 16 false > f"},
    {"BLOCK_FULLY_CONNECTED", "f[2,16] p[3,16] f[3,1] f- f- 8 16 false > f"},
    {"ROTARY_EMBEDDING", "f[1,2,3,4] i[1,2]=2,0 f[3,2] f[3,2] 2 false > f"},
    {"ATTENTION",
     "f[1,2,4,3] f[1,2,2,3]*2 f[1,2,3,3]*2 i=4 i=4 i=2 f[1,1,2,4] f[4] 0.5f 0.0f true 0 > f*3"},
    {"BATCH_MATMUL", "T[2,3,4] T[2,5,4] false true"},
    {"MAT_MUL", "T[2,3,4] T[4,5]"},
    {"MAT_MUL_INTEGER", "T[2,3] T[3,4] T[2] T[4] > i"},

    {"LOG_SOFTMAX SOFTMAX", "T[2,3] 0.5 0"},
    {"LOCAL_RESPONSE_NORMALIZATION", "T[2,5] 1 1.0 2.0 0.5 1"},
    {"INSTANCE_NORMALIZATION", "T[2,3,4,5] 1.0 0.0 0.01 false"},
    {"LAYER_NORM", "T[2,3] T[3]*2 1 0.01f"},
    {"RMS_NORM", "T[2,3] T[3] 1 0.01f"},

    {"RNN", "T[2,3] T[4,3] T[4,4] T[4] T[2,4] 1 > T T"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", "T[5,2,3] T[4,3] T[4,4] T[4] T[2,4] 1 1 > T T"},
    {"BIDIRECTIONAL_SEQUENCE_RNN",
     "T[5,2,3] T[4,3] T[4,4] T[4] T[2,4] T[6,3] T[6,6] T[6] T[2,6] T[5,2,1] T[4,1] T[6,1] 1 true "
     "true > T*3"},
    {"SVDF", "T[2,3] T[4,3] T[4,5] T[2] T[2,20] 2 0 > T T"},
    {"LSTM", "T[2,3] T[4,3]*4 T[4,5]*4 T[4]*7 T[5,4] T[5] T[2,5] T[2,4] 4 1.0 1.0 T[4]*4 > T*4"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM",
     "T[2,5,3] T- T[4,3]*3 T- T[4,4]*3 T-*4 T[4]*3 T-*2 T[2,4]*2 4 0.0 0.0 false T-*4 > T*3"},
    {"BIDIRECTIONAL_SEQUENCE_LSTM",
     "T[5,2,3] T[4,3]*4 T[4,4]*4 T[4]*7 T-*2 T[6,1]*4 T[6,6]*4 T[6]*7 T-*2 T[2,4]*2 T[2,6]*2 "
     "T[5,2,1] T-*8 4 0.0 0.0 false true T-*8 > T*6"},
    {"QUANTIZED_16BIT_LSTM", "u[2,3] u[4,3]*4 u[4,4]*4 B[4]*4 h[2,4] T[2,4] > h u"},
    {"QUANTIZED_LSTM",
     "T[2,3] w[4,3]*4 w[4,5]*4 h[4]*3 i[4]*4 w[5,4] i[5] T[2,5] h[2,4] h[4]*4 1f*2 0.001f*4 0 "
     "0.01f > T h T"},
    {"INTEGER_SEQUENCE_LSTM",
     "T[5,2,3] w[4,3]*4 w[4,4]*4 h-*3 i[4]*4 w- i- T[2,4] h[2,4] h-*4 0f*6 0 0.01f true > T h T"},
    {"SEQUENCE_RNN", "T[5,2,3] T[1,4,3] T[1,4,4] T[1,8] i=5,2 T[1,2,4] 1 0f i=1 f[2] false > T T"},
    {"SEQUENCE_GRU",
     "T[5,2,3] T[1,12,3] T[1,12,4] T[1,24] i=5,2 T[1,2,4] 0 0f i=0,1 f[4] true > T T"},
    {"SEQUENCE_LSTM",
     "T[5,1,3] T[2,16,3] T[2,16,4] T[2,32] i=4 T[2,1,4] 2 1f i=0,1,1,0,1,1 f[12] false T[2,1,4] "
     "T[2,12] > T*3"},

    {"ROI_ALIGN", "T[2,4,5,3] C[1,4]=0,1,6,7 i=1 2 3 2.0 2.0 0 2 false"},
    {"ROI_POOLING", "T[2,3,4,5] C[1,4]=0,1,6,7 i=1 2 3 2.0 2.0 true"},
    {"HEATMAP_MAX_KEYPOINT", "T[1,3,3,2] C[1,4] false > T C"},
    {"AXIS_ALIGNED_BBOX_TRANSFORM", "C[1,4] T[1,8] i=1 C[3,2] > C"},
    {"BOX_WITH_NMS_LIMIT", "T[3,2] C[3,8]=0,1,6,7 i=0,0,1 -1.0 -1 1 0.4 1.0 0.0 > T C i i"},
    {"GENERATE_PROPOSALS",
     "T[1,3,5,2] T[1,3,5,8] A[2,4]=0,1,6,7 C[1,2]=20 2.0*2 9 4 0.5 0.0 false > T C i"},
    {"DETECTION_POSTPROCESSING",
     "T[2,5,3] T[2,5,6] T[5,4] 9.0*4 false 3 2 1 0.0 0.5 true > T T i i"},
    {"DETECTION_POSTPROCESSING",
     "T[2,5,3] T[2,5,4] T[5,4] 9.0*4 true 3 1 2 0.0 0.5 true > T T i i"},
    {"NON_MAX_SUPPRESSION", "f[1,3,4] f[1,2,3] l=2 f=0.5 f=0 false > l"},
};

std::vector<std::string> Words(std::string_view text, char separator) {
  std::istringstream stream{std::string(text)};
  std::vector<std::string> words;
  for (std::string word; std::getline(stream, word, separator);) words.push_back(word);
  return words;
}

std::vector<double> NumberList(std::string_view text) {
  std::vector<double> numbers;
  for (const std::string& word : Words(text, ',')) numbers.push_back(std::stod(word));
  return numbers;
}

Operand Typed(OperandType type) {
  switch (type) {
    case kTensorQuant8Asymm: return OutputOf(type, {1.0F / 128, 128});
    case kTensorQuant8AsymmSigned:
    case kTensorQuant8Symm: return OutputOf(type, {1.0F / 128});
    case kTensorQuant16Symm: return OutputOf(type, {1.0F / 2048});
    case kTensorQuant16Asymm: return OutputOf(type, {0.125F});
    default: return OutputOf(type);
  }
}

Operand TypeOfLetter(char letter, OperandType main) {
  const bool real = kFloatTensors.contains(main);
  const float scale = Typed(main).quantization.scale;
  switch (letter) {
    case 'B': return real ? Typed(main) : OutputOf(kTensorInt32, {scale * scale});  // A bias.
    case 'C': return Typed(CoordinateTypeFor(main));
    case 'A': return Typed(real ? main : kTensorQuant16Symm);  // Anchors.
    case 'f': return Typed(kTensorFloat32);
    case 'i': return Typed(kTensorInt32);
    case 'l': return Typed(kTensorInt64);
    case 'b': return Typed(kTensorBool8);
    case 'u': return Typed(kTensorQuant8Asymm);
    case 'p': return OutputOf(kTensorQuant8Asymm, {1});  // Plain bytes.
    case 'w': return Typed(kTensorQuant8Symm);
    case 'h': return Typed(kTensorQuant16Symm);
    default: return Typed(main);
  }
}

Operand ParseOperand(const std::string& word, OperandType main) {
  if (word == "true" || word == "false") return BoolScalar(word == "true");
  if (word[0] < 'A') {
    if (word.back() == 'f') return FloatScalar(std::stof(word));
    const bool whole = word.find('.') == std::string::npos;
    return Stored(whole ? kInt32 : RealScalarFor(main), {}, {std::stod(word)});
  }
  const Operand like = TypeOfLetter(word[0], main);
  if (word.size() == 1) return like;
  if (word[1] == '-') return {like.type, like.shape, like.quantization, Lifetime::kOmitted};
  const size_t equals = word.find('=');
  const std::vector<double> pattern =
      NumberList(equals == std::string::npos ? "1,2,3,5,4,1,6" : word.substr(equals + 1));
  Shape shape{std::ssize(pattern)};
  if (word[1] == '[') {
    shape = {};
    for (const double dim : NumberList(word.substr(2, word.find(']') - 2))) {
      shape.Append(static_cast<int64_t>(dim));
    }
  }
  return Repeating(like, shape, pattern);
}

}  // namespace

Example ParseExample(OpType type, std::string_view operands, OperandType main) {
  Example example{type};
  Operands* side = &example.inputs;
  for (const std::string& word : Words(operands, ' ')) {
    if (word == ">") {
      side = &example.outputs;
      continue;
    }
    const std::vector<std::string> parts = Words(word, '*');
    side->insert(side->end(), parts.size() > 1 ? std::stoi(parts[1]) : 1,
                 ParseOperand(parts[0], main));
  }
  if (example.outputs.empty()) example.outputs.push_back(Typed(main));
  for (Operand& output : example.outputs) output = OutputOf(output.type, output.quantization);
  return example;
}

TestTensor Repeating(const Operand& like, const Shape& shape, const std::vector<double>& pattern) {
  const std::vector<double> period = pattern.empty() ? std::vector<double>{0} : pattern;
  TestTensor tensor = Stored(like.type, {std::ssize(period)}, period, like.quantization);
  std::vector<std::byte> bytes(SizeBytes(like.type, shape));
  size_t filled = std::min(bytes.size(), tensor.value.size());
  std::copy_n(tensor.value.data(), filled, bytes.data());
  for (; filled < bytes.size(); filled *= 2) {
    std::copy_n(bytes.data(), std::min(filled, bytes.size() - filled), &bytes[filled]);
  }
  tensor.shape = shape;
  tensor.value = Bytes::Copy(bytes);
  return tensor;
}

std::vector<OpType> OperationsWithKernels() {
  std::vector<OpType> types;
  for (const OpSpec& spec : AllOps()) {
    if (!IsControlFlow(spec.type)) types.push_back(spec.type);
  }
  return types;
}

std::vector<Example> ExamplesOf(OpType type) {
  std::vector<Example> examples;
  for (const Form& form : kForms) {
    if (std::ranges::count(Words(form.operations, ' '), Name(type)) == 0) continue;
    const size_t before = examples.size();
    Status status;
    for (const OperandType main : kUniformTensors.members()) {
      Example example = ParseExample(type, form.operands, main);
      const Status outcome = RunOperation(type, example.inputs, example.outputs).status();
      if (outcome.ok()) examples.push_back(std::move(example));
      if (status.ok()) status = outcome;
    }
    if (examples.size() == before) ADD_FAILURE() << form.operands << " never runs: " << status;
  }
  return examples;
}

}  // namespace nnd
