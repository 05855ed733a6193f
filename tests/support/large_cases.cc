#include "tests/support/large_cases.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/ops/op_table.h"

namespace nnd {
namespace {

using enum OperandType;

// Most are one long row, which a kernel that stops only between rows does not get through.
constexpr LargeCase kLargeCases[] = {
    {"ABS ACOS ACOSH ASIN ASINH ATAN ATANH CEIL COS COSH ERF EXP FLOOR HARD_SWISH LOG LOGISTIC NEG "
     "RELU RELU1 RELU6 ROUND RSQRT SIGN SIN SINH SOFTPLUS SQRT TAN TANH L2_NORMALIZATION",
     "T[1,1000000]"},
    {"TANH L2_NORMALIZATION", "T[1,1000000]", kTensorFloat16},
    {"RELU", "T[1,2000000]", kTensorQuant8Asymm},
    {"LOGICAL_NOT", "T[8000000]", kTensorBool8},
    {"ELU SOFTMAX", "T[1,1000000] 0.5"},
    {"GELU", "T[1000000] true"},
    {"ADD DIV MUL SUB", "T[2000000] T[1] 0"},
    {"ADD", "T[2000000] T[1] 0", kTensorQuant8Asymm},
    {"ATAN2 MAXIMUM MINIMUM POW PRELU TRUNCATE_DIV", "T[1000000]*2"},
    {"BITWISE_AND BITWISE_OR BITWISE_XOR SHIFT_LEFT SHIFT_RIGHT", "T[1000000]*2", kTensorInt32},
    {"LOGICAL_AND LOGICAL_OR", "T[4000000]*2", kTensorBool8},
    {"MOD", "T[1000000] T[1] true"},
    {"EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL", "T[2000000] T[1] > b"},
    {"SELECT", "b[2000000] T[2000000]*2"},
    {"DEQUANTIZE", "T[2000000] > f", kTensorQuant8Asymm},
    {"QUANTIZE", "f[2000000]", kTensorQuant8Asymm},
    {"CAST", "f[4000000]", kTensorFloat16},
    {"CAST NON_ZERO SHAPE", "T[1000000] > l"},
    {"RANK", "T[2000000] > 0"},
    {"QUANTIZE_LINEAR", "f[1000000,2] f[2] T[2] 1 0", kTensorQuant8Asymm},
    {"DEQUANTIZE_LINEAR", "T[1000000,2] f[2] T[2] 1 0 > f", kTensorQuant8Asymm},
    {"DYNAMIC_QUANTIZE", "f[2000000] > p f p"},

    {"RESHAPE RESHAPE_INHERIT", "T[2,1000000] i=4,-1"},
    {"SQUEEZE SQUEEZE_AXES UNSQUEEZE REVERSE", "T[2,1,1000000] i=1"},
    {"EXPAND_DIMS", "T[2,1000000] 1"},
    {"TRANSPOSE", "T[2,1000,1000] i=2,0,1"},
    {"TILE", "T[1,2] i=2,1000000"},
    {"BROADCAST_TO", "T[1,1] i=2,2000000"},
    {"CHANNEL_SHUFFLE", "T[1,3000000] 3 1"},
    {"SPACE_TO_DEPTH DEPTH_TO_SPACE", "T[1,1000,500,4] 2 false"},
    {"SPACE_TO_BATCH_ND", "T[1,999,998,2] i=2,2 i[2,2]=1,0,0,2 false"},
    {"BATCH_TO_SPACE_ND", "T[4,500,500,2] i=2,2 false"},
    {"SLICE", "T[3,1000000] i=1,0 i=2,-1"},
    {"STRIDED_SLICE", "T[3,1000000] i=0,999999 i=3,0 i=2,-1 0 0 0"},
    {"SLICE_AXES", "T[3,1000000] l=0,999999 l=3,0 l=0,1 l=2,-1"},
    {"CONCATENATION", "T[1,2000000] T[1,1] 1"},
    {"PACK", "1 T[1000000]*2"},
    {"SPLIT", "T[1,2000000] 1 2 > T T"},
    {"SPLIT_SIZES", "T[1,2000000] 1 l=1,-1 > T T"},
    {"PAD", "T[2,3] i[2,2]=0,0,2000000,1"},
    {"PAD_V2", "T[2,3] i[2,2]=0,0,2000000,1 T[1]"},
    {"MIRROR_PAD", "T[1,1000000] i[2,2]=0,0,900000,1 0"},
    {"PAD_MODE", "T[2,3] l[2,2]=0,0,500000,0 T[1] 1"},
    {"FILL", "i=2,2000000 T[1]"},
    {"RANGE", "T=1 T=4000000 T=1"},
    {"ONE_HOT", "l[1000000]=0,2 i=3 T[1]*2 -1 true"},
    {"TRIANGLE", "T[1000,2000] l=1 true"},
    {"CUMULATIVE_SUM", "T[1,2000000] l=1 true false"},
    {"MEAN", "T[2000000,2] i=0 1"},
    {"MEAN", "T[1,1000000] i=0 1", kTensorInt32},
    {"REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_SUM", "T[1,2000000] i=1 false"},
    {"REDUCE_MAX", "T[8000000,2] i=0 false"},
    {"REDUCE_ALL REDUCE_ANY", "T[1,2000000] i=1 false", kTensorBool8},
    {"ARGMAX ARGMIN", "T[1,2000000] 1 > i"},
    {"TOPK_V2", "T[1,200000] 200000 > T i"},
    {"TOP_K_AXIS", "T[200000,1] l=200000 0 true > T l"},

    {"GATHER", "T[3,1] 0 i[2000000]=2,0"},
    {"GATHER", "T[1,2000000] 0 i=0,0"},
    {"TAKE", "T[1,3] l[1000000]=2,0,-1,1 1 0"},
    {"GATHER_ELEMENTS", "T[3,2] l[500000,2]=2,0 0"},
    {"GATHER_ND", "T[3,2] l[1000000,1]=2,0 0"},
    {"SCATTER_ELEMENTS", "T[3,2] l[500000,2]=2,0 T[500000,2] 0 1"},
    {"SCATTER_ND", "T[3,1000000] l[2,1]=2,0 T[2,1000000] 1"},
    {"REVERSE_SEQUENCE", "T[1,2000000] l=2000000 0 1"},
    {"EMBEDDING_LOOKUP", "i[1000000]=2,0 T[3,2]"},
    {"HASHTABLE_LOOKUP", "i[1000000]=2,7 i=1,2,3 T[3,2] > T p"},
    {"LSH_PROJECTION", "f[1,1] T[1000000,1] f[1000000] 3 > i"},
    {"RANDOM_MULTINOMIAL", "T[1,500000] 500000 i=1,2 > i"},

    {"CONV_2D", "T[1,66,66,64] T[64,3,3,64] B[64] 2 1 1 0"},
    {"DEPTHWISE_CONV_2D", "T[1,1000,1000,1] T[1,1000,1000,1] B[1] 2 1 1 1 0"},
    {"GROUPED_CONV_2D", "T[1,200,200,4] T[6,2,2,2] B[6] 1 1 2 2 0 false"},
    {"TRANSPOSE_CONV_2D", "T[1,200,200,2] T[5,2,2,2] B[5] 1 0 0 1 2 2 0 false"},
    {"AVERAGE_POOL_2D L2_POOL_2D MAX_POOL_2D", "T[1,1000,1000,1] 2 1 1 1000 1000 0"},
    {"MAX_POOL_2D", "T[1,1,8000,1] 2 1 1 2000 1 0"},
    {"CONV_ND", "T[1,64,500] T[64,64,500] T[64] l=1 l=1 l=0,0 0 1"},
    {"TRANSPOSE_CONV_ND", "T[1,4,100000] T[4,2,3] T[4] l=2 l=1 l=1,0 0 2 l=1 l=200000"},
    {"POOL_ND", "T[1,2,1000000] l=1000000 false l=2 l=1 l=0,0 0 0 > T l"},
    {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", "T[1,1,4,2] 400000 1 false false true"},
    {"RESIZE_ND", "T[500000,2] f- f=1,2 l- l- 2 0 0 0 -0.75f 0f true true"},
    {"GRID_SAMPLE", "T[1,500000,2,2] T[1,1,2,2] 1 2 false"},
    {"DFT", "T[1,4,2] l=131072 l=1 false false"},
    {"FULLY_CONNECTED", "T[64,8000] T[64,8000] B[64] 0"},
    {"HYBRID_FULLY_CONNECTED", "f[64,8000] w[64,8000] f[64] 0 true > f"},
    {"BLOCK_FULLY_CONNECTED", "f[64,8192] p[64,4096] f[64,256] f- f- 4 32 true > f"},
    {"ROTARY_EMBEDDING", "f[1,1000,32,64] i=1000 f[1000,32]*2 32 false > f"},
    {"ATTENTION", "f[1,400,2,32]*3 f-*2 i-*3 f-*2 0.5f 0.0f false 0 > f*3"},
    {"BATCH_MATMUL", "T[1,1,1000000]*2 false true"},
    {"MAT_MUL", "T[64,1000] T[1000,512]"},
    {"MAT_MUL", "T[1,2000000] T[2000000,1]", kTensorInt32},
    {"MAT_MUL_INTEGER", "T[64,1000] T[1000,512] T[1]*2 > i", kTensorQuant8Asymm},

    {"LOG_SOFTMAX", "T[1000000,1] 0.5 0"},
    {"LOCAL_RESPONSE_NORMALIZATION", "T[1,400000] 1 1.0 2.0 0.5 1"},
    {"INSTANCE_NORMALIZATION", "T[1,1000,1000,1] 1.0 0.0 0.01 false"},
    {"LAYER_NORM", "T[1,1000000] T[1000000]*2 1 0.01f"},
    {"RMS_NORM", "T[1,1000000] T[1000000] 1 0.01f"},

    {"RNN", "T[8,3] T[1500,3] T[1500,1500] T[1500] T[8,1500] 1 > T T"},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", "T[100000,1,3] T[4,3] T[4,4] T[4] T[1,4] 1 1 > T T"},
    {"BIDIRECTIONAL_SEQUENCE_RNN",
     "T[20000,2,3] T[4,3] T[4,4] T[4] T[2,4] T[6,3] T[6,6] T[6] T[2,6] T[20000,2,1] T[4,1] T[6,1] "
     "1 "
     "true true > T*3"},
    {"SVDF", "T[1,3] T[4,3] T[4,250000] T[2] T[1,1000000] 2 0 > T T"},
    {"LSTM",
     "T[1,3] T[50000,3]*4 T[50000,5]*4 T[50000]*7 T[5,50000] T[5] T[1,5] T[1,50000] 4 1.0 1.0 "
     "T[50000]*4 > T*4"},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM",
     "T[2,15000,3] T- T[4,3]*3 T- T[4,4]*3 T-*4 T[4]*3 T-*2 T[2,4]*2 4 0.0 0.0 false T-*4 > T*3"},
    {"BIDIRECTIONAL_SEQUENCE_LSTM",
     "T[8000,2,3] T[4,3]*4 T[4,4]*4 T[4]*7 T-*2 T[6,1]*4 T[6,6]*4 T[6]*7 T-*2 T[2,4]*2 T[2,6]*2 "
     "T[8000,2,1] T-*8 4 0.0 0.0 false true T-*8 > T*6"},
    {"QUANTIZED_16BIT_LSTM",
     "u[1,3] u[1500,3]*4 u[1500,1500]*4 B[1500]*4 h[1,1500] T[1,1500] > h u", kTensorQuant8Asymm},
    {"QUANTIZED_LSTM",
     "T[1,3] w[50000,3]*4 w[50000,5]*4 h[50000]*3 i[50000]*4 w[5,50000] i[5] T[1,5] h[1,50000] "
     "h[50000]*4 1f*2 0.001f*4 0 0.01f > T h T",
     kTensorQuant8AsymmSigned},
    {"INTEGER_SEQUENCE_LSTM",
     "T[5000,2,3] w[4,3]*4 w[4,4]*4 h-*3 i[4]*4 w- i- T[2,4] h[2,4] h-*4 0f*6 0 0.01f true > T h T",
     kTensorQuant8AsymmSigned},
    {"SEQUENCE_RNN",
     "T[1,1,3] T[1,2000,3] T[1,2000,2000] T[1,4000] i- T[1,1,2000] 1 0f i=1 f[2] false > T T"},
    {"SEQUENCE_GRU",
     "T[30000,2,3] T[1,12,3] T[1,12,4] T[1,24] i- T[1,2,4] 0 0f i=0,1 f[4] true > T T"},
    {"SEQUENCE_LSTM",
     "T[20000,1,3] T[2,16,3] T[2,16,4] T[2,32] i- T[2,1,4] 2 1f i=0,1,1,0,1,1 f[12] false T[2,1,4] "
     "T[2,12] > T*3"},

    {"ROI_ALIGN", "T[1,1000,1000,1] C[1,4]=0,0,1998,1998 i=0 1 1 2.0 2.0 0 0 false"},
    {"ROI_POOLING", "T[1,1000,1000,1] C[1,4]=0,0,1998,1998 i=0 1 1 2.0 2.0 false"},
    {"HEATMAP_MAX_KEYPOINT", "T[1,1500,1500,1] C[1,4] false > T C"},
    {"AXIS_ALIGNED_BBOX_TRANSFORM", "C[1,4] T[1,800000] i=1 C[3,2] > C"},
    {"BOX_WITH_NMS_LIMIT",
     "T[100000,2] C[100000,8]=0,1,6,7 i[100000]=0 -1.0 2 1 0.4 1.0 0.0 > T C i i"},
    {"GENERATE_PROPOSALS",
     "T[1,200,200,2] T[1,200,200,8] A[2,4]=0,1,6,7 C[1,2]=400 2.0*2 80000 4 0.5 0.0 false > T C i"},
    {"DETECTION_POSTPROCESSING",
     "T[1,100000,3] T[1,100000,4] T[100000,4] 9.0*4 true 3 1 2 0.0 0.5 true > T T i i"},
    {"NON_MAX_SUPPRESSION", "f[1,300000,4] f[1,1,300000] l=2 f=0.5 f=0 false > l"},
};

}  // namespace

std::vector<LargeCase> LargeCasesOf(OpType type) {
  std::vector<LargeCase> found;
  std::ranges::copy_if(kLargeCases, std::back_inserter(found), [&](const LargeCase& large) {
    return fmt::format(" {} ", large.operations).find(fmt::format(" {} ", Name(type))) !=
           std::string::npos;
  });
  return found;
}

Graph LargeGraphOf(const Example& example) {
  Graph graph = SingleOperation(example.type, example.inputs, example.outputs);
  Subgraph& main = graph.main();
  const auto large = std::ranges::find_if(
      example.inputs, [](const Operand& input) { return input.value.size() > 1000; });
  main.inputs = {main.operations[0]
                     .inputs[large == example.inputs.end() ? 0 : large - example.inputs.begin()]};
  return graph;
}

}  // namespace nnd
