/* The types and constants of the Android Neural Networks API, feature level 8. */
#ifndef ANDROID_NEURAL_NETWORKS_TYPES_H_
#define ANDROID_NEURAL_NETWORKS_TYPES_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The types of operands. Tensors are dense and row-major. */
typedef enum {
  ANEURALNETWORKS_FLOAT32 = 0,
  ANEURALNETWORKS_INT32 = 1,
  ANEURALNETWORKS_UINT32 = 2,
  ANEURALNETWORKS_TENSOR_FLOAT32 = 3,
  ANEURALNETWORKS_TENSOR_INT32 = 4,
  ANEURALNETWORKS_TENSOR_QUANT8_ASYMM = 5, /**< uint8; real = scale * (stored - zeroPoint) */
  ANEURALNETWORKS_BOOL = 6,                /**< One byte */
  ANEURALNETWORKS_TENSOR_QUANT16_SYMM = 7, /**< int16; zeroPoint is 0 */
  ANEURALNETWORKS_TENSOR_FLOAT16 = 8,
  ANEURALNETWORKS_TENSOR_BOOL8 = 9,
  ANEURALNETWORKS_FLOAT16 = 10,
  ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL = 11, /**< int8; a scale for each channel */
  ANEURALNETWORKS_TENSOR_QUANT16_ASYMM = 12,           /**< uint16 */
  ANEURALNETWORKS_TENSOR_QUANT8_SYMM = 13,             /**< int8; zeroPoint is 0 */
  ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED = 14,     /**< int8 */
  ANEURALNETWORKS_MODEL = 15,                          /**< Refers to another model */
} OperandCode;

/**
 * The operations, each with its inputs in order, then "->" and its outputs where there are
 * several or they need a word. `x?` may be omitted; `[x]` may be left off the end of the list.
 * Images are NHWC unless `nchw` is true. `activation` is a FuseCode, except in the LSTMs.
 *
 * PADDING is a PaddingCode, or four amounts: left, right, top, bottom. LSTM WEIGHTS are 4 input and
 * 4 recurrent matrices, 3 peephole vectors?, 4 biases, a projection matrix? and its bias?, with the
 * gates in the order input?, forget, cell, output.
 */
typedef enum {
  ANEURALNETWORKS_ADD = 0, /**< a, b, activation -> a + b, broadcast */
  /** x, PADDING, stride w, stride h, filter w, filter h, activation, [nchw] */
  ANEURALNETWORKS_AVERAGE_POOL_2D = 1,
  ANEURALNETWORKS_CONCATENATION = 2, /**< x..., axis */
  /** x, filter OHWI, bias, PADDING, stride w, stride h, activation, [nchw, [dilation w,
   * dilation h]] */
  ANEURALNETWORKS_CONV_2D = 3,
  /** x, filter 1HWO, bias, PADDING, stride w, stride h, multiplier, activation, [nchw,
   * [dilation w, dilation h]] */
  ANEURALNETWORKS_DEPTHWISE_CONV_2D = 4,
  ANEURALNETWORKS_DEPTH_TO_SPACE = 5,   /**< x, block size, [nchw] */
  ANEURALNETWORKS_DEQUANTIZE = 6,       /**< x -> floats */
  ANEURALNETWORKS_EMBEDDING_LOOKUP = 7, /**< indices, table -> rows */
  ANEURALNETWORKS_FLOOR = 8,            /**< x */
  /** x, weights [units, depth], bias, activation -> [batches, units] */
  ANEURALNETWORKS_FULLY_CONNECTED = 9,
  ANEURALNETWORKS_HASHTABLE_LOOKUP = 10, /**< lookups, sorted keys, values -> rows, hits */
  ANEURALNETWORKS_L2_NORMALIZATION = 11, /**< x, [axis] */
  ANEURALNETWORKS_L2_POOL_2D = 12,       /**< as AVERAGE_POOL_2D */
  ANEURALNETWORKS_LOCAL_RESPONSE_NORMALIZATION = 13, /**< x, radius, bias, alpha, beta, [axis] */
  ANEURALNETWORKS_LOGISTIC = 14,                     /**< x */
  ANEURALNETWORKS_LSH_PROJECTION = 15,               /**< hash seeds, x, weights?, kind */
  /** x, LSTM WEIGHTS, output state, cell state, activation, cell clip, projection clip, [4
   * layer norm weights] -> scratch, output state, cell state, y */
  ANEURALNETWORKS_LSTM = 16,
  ANEURALNETWORKS_MAX_POOL_2D = 17, /**< as AVERAGE_POOL_2D */
  ANEURALNETWORKS_MUL = 18,         /**< a, b, activation -> a * b, broadcast */
  ANEURALNETWORKS_RELU = 19,        /**< x -> max(x, 0) */
  ANEURALNETWORKS_RELU1 = 20,       /**< x -> x clamped to -1..1 */
  ANEURALNETWORKS_RELU6 = 21,       /**< x -> x clamped to 0..6 */
  ANEURALNETWORKS_RESHAPE = 22,     /**< x, shape (one entry may be -1) */
  /** x, width, height (sizes, or float scales), [nchw, [align corners, half pixel centres]] */
  ANEURALNETWORKS_RESIZE_BILINEAR = 23,
  /** x, weights, recurrent weights, bias, state, activation -> state, y */
  ANEURALNETWORKS_RNN = 24,
  ANEURALNETWORKS_SOFTMAX = 25,        /**< x, beta, [axis] */
  ANEURALNETWORKS_SPACE_TO_DEPTH = 26, /**< x, block size, [nchw] */
  /** x, feature weights, time weights, bias?, state, rank, activation -> state, y */
  ANEURALNETWORKS_SVDF = 27,
  ANEURALNETWORKS_TANH = 28,              /**< x */
  ANEURALNETWORKS_BATCH_TO_SPACE_ND = 29, /**< x, block shape, [nchw] */
  /** a, b, activation -> a / b, broadcast; integers round down */
  ANEURALNETWORKS_DIV = 30,
  ANEURALNETWORKS_MEAN = 31,              /**< x, axes, keep dimensions (INT32) */
  ANEURALNETWORKS_PAD = 32,               /**< x, paddings [rank, 2] */
  ANEURALNETWORKS_SPACE_TO_BATCH_ND = 33, /**< x, block shape, paddings, [nchw] */
  ANEURALNETWORKS_SQUEEZE = 34,           /**< x, axes? */
  /** x, begin, end, strides, begin mask, end mask, shrink mask */
  ANEURALNETWORKS_STRIDED_SLICE = 35,
  ANEURALNETWORKS_SUB = 36,       /**< a, b, activation -> a - b, broadcast */
  ANEURALNETWORKS_TRANSPOSE = 37, /**< x, permutation? */
  ANEURALNETWORKS_ABS = 38,       /**< x */
  ANEURALNETWORKS_ARGMAX = 39,    /**< x, axis */
  ANEURALNETWORKS_ARGMIN = 40,    /**< x, axis */
  ANEURALNETWORKS_AXIS_ALIGNED_BBOX_TRANSFORM =
      41, /**< boxes, deltas, batch indices, image sizes */
  /** x, forward and backward LSTM WEIGHTS, 4 states, auxiliary x?, 8 auxiliary weights?,
   * activation, cell clip, projection clip, merge outputs, time major, 8 layer norm weights?
   * -> forward y, backward y unless merged, [4 states] */
  ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_LSTM = 42,
  /** x, forward and backward (weights, recurrent weights, bias, state), auxiliary x?, 2
   * auxiliary weights?, activation, time major, merge outputs -> forward y, backward y unless
   * merged, [2 states] */
  ANEURALNETWORKS_BIDIRECTIONAL_SEQUENCE_RNN = 43,
  /** scores, boxes, batch indices, score threshold, most detections, kernel, IoU threshold,
   * sigma, NMS score threshold -> scores, boxes, classes, batch indices */
  ANEURALNETWORKS_BOX_WITH_NMS_LIMIT = 44,
  ANEURALNETWORKS_CAST = 45,            /**< x -> x in the output's type, ignoring scales */
  ANEURALNETWORKS_CHANNEL_SHUFFLE = 46, /**< x, groups, axis */
  /** scores, deltas, anchors, scales y, x, h, w, regular NMS, most detections, most classes per
   * detection, most detections per class, score threshold, IoU threshold, background in label
   * -> scores, boxes, classes, counts */
  ANEURALNETWORKS_DETECTION_POSTPROCESSING = 47,
  ANEURALNETWORKS_EQUAL = 48,       /**< a, b, broadcast */
  ANEURALNETWORKS_EXP = 49,         /**< x */
  ANEURALNETWORKS_EXPAND_DIMS = 50, /**< x, axis */
  ANEURALNETWORKS_GATHER = 51,      /**< x, axis, indices */
  /** scores, deltas, anchors, image sizes, stride h, stride w, most before NMS, most after, IoU
   * threshold, least size, nchw -> scores, boxes, batch indices */
  ANEURALNETWORKS_GENERATE_PROPOSALS = 52,
  ANEURALNETWORKS_GREATER = 53,       /**< a, b, broadcast */
  ANEURALNETWORKS_GREATER_EQUAL = 54, /**< a, b, broadcast */
  /** x, filter, bias, PADDING, stride w, stride h, groups, activation, nchw */
  ANEURALNETWORKS_GROUPED_CONV_2D = 55,
  ANEURALNETWORKS_HEATMAP_MAX_KEYPOINT = 56,   /**< heatmaps, boxes, nchw -> scores, keypoints */
  ANEURALNETWORKS_INSTANCE_NORMALIZATION = 57, /**< x, gamma, beta, epsilon, nchw */
  ANEURALNETWORKS_LESS = 58,                   /**< a, b, broadcast */
  ANEURALNETWORKS_LESS_EQUAL = 59,             /**< a, b, broadcast */
  ANEURALNETWORKS_LOG = 60,                    /**< x */
  ANEURALNETWORKS_LOGICAL_AND = 61,            /**< a, b, broadcast */
  ANEURALNETWORKS_LOGICAL_NOT = 62,            /**< x */
  ANEURALNETWORKS_LOGICAL_OR = 63,             /**< a, b, broadcast */
  ANEURALNETWORKS_LOG_SOFTMAX = 64,            /**< x, beta, axis */
  ANEURALNETWORKS_MAXIMUM = 65,                /**< a, b, broadcast */
  ANEURALNETWORKS_MINIMUM = 66,                /**< a, b, broadcast */
  ANEURALNETWORKS_NEG = 67,                    /**< x */
  ANEURALNETWORKS_NOT_EQUAL = 68,              /**< a, b, broadcast */
  ANEURALNETWORKS_PAD_V2 = 69,                 /**< x, paddings [rank, 2], value */
  ANEURALNETWORKS_POW = 70,                    /**< base, exponent, broadcast */
  ANEURALNETWORKS_PRELU = 71,                  /**< x, alpha, broadcast */
  ANEURALNETWORKS_QUANTIZE = 72,               /**< x -> x with the output's scale and zero point */
  /** x, 4 input weights, 4 recurrent weights, 4 biases, cell state, output state -> cell state,
   * y */
  ANEURALNETWORKS_QUANTIZED_16BIT_LSTM = 73,
  ANEURALNETWORKS_RANDOM_MULTINOMIAL = 74, /**< logits, sample count, 2 seeds -> class indices */
  ANEURALNETWORKS_REDUCE_ALL = 75,         /**< x, axes, keep dimensions (BOOL) */
  ANEURALNETWORKS_REDUCE_ANY = 76,         /**< as REDUCE_ALL */
  ANEURALNETWORKS_REDUCE_MAX = 77,         /**< as REDUCE_ALL */
  ANEURALNETWORKS_REDUCE_MIN = 78,         /**< as REDUCE_ALL */
  ANEURALNETWORKS_REDUCE_PROD = 79,        /**< as REDUCE_ALL */
  ANEURALNETWORKS_REDUCE_SUM = 80,         /**< as REDUCE_ALL */
  /** x, boxes, batch indices, output h, output w, ratio h, ratio w, samples h, samples w, nchw */
  ANEURALNETWORKS_ROI_ALIGN = 81,
  /** x, boxes, batch indices, output h, output w, ratio h, ratio w, nchw */
  ANEURALNETWORKS_ROI_POOLING = 82,
  ANEURALNETWORKS_RSQRT = 83,   /**< x */
  ANEURALNETWORKS_SELECT = 84,  /**< condition, a, b */
  ANEURALNETWORKS_SIN = 85,     /**< x */
  ANEURALNETWORKS_SLICE = 86,   /**< x, begin, size */
  ANEURALNETWORKS_SPLIT = 87,   /**< x, axis, count -> equal parts */
  ANEURALNETWORKS_SQRT = 88,    /**< x */
  ANEURALNETWORKS_TILE = 89,    /**< x, multiples */
  ANEURALNETWORKS_TOPK_V2 = 90, /**< x, k -> values, indices, along the last axis */
  /** x, filter OHWI, bias, (4 paddings, or output shape and a PaddingCode), stride w, stride h,
   * activation, nchw */
  ANEURALNETWORKS_TRANSPOSE_CONV_2D = 91,
  /** x, LSTM WEIGHTS, output state, cell state, activation, cell clip, projection clip, time
   * major, 4 layer norm weights? -> y, [output state, cell state] */
  ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_LSTM = 92,
  /** x, weights, recurrent weights, bias, state, activation, time major -> y, [state] */
  ANEURALNETWORKS_UNIDIRECTIONAL_SEQUENCE_RNN = 93,
  /** x, width, height (sizes, or float scales), nchw, [align corners, half pixel centres] */
  ANEURALNETWORKS_RESIZE_NEAREST_NEIGHBOR = 94,
  /** x, LSTM WEIGHTS, output state, cell state, 4 layer norm weights?, cell clip, projection
   * clip, 4 gate scales, hidden zero point, hidden scale -> output state, cell state, y */
  ANEURALNETWORKS_QUANTIZED_LSTM = 95,
  /** condition, then model, else model, inputs... -> the branch's outputs */
  ANEURALNETWORKS_IF = 96,
  /** condition model, body model, input-outputs..., state..., inputs... -> the input-outputs */
  ANEURALNETWORKS_WHILE = 97,
  ANEURALNETWORKS_ELU = 98,           /**< x, alpha */
  ANEURALNETWORKS_HARD_SWISH = 99,    /**< x */
  ANEURALNETWORKS_FILL = 100,         /**< shape, value */
  ANEURALNETWORKS_RANK = 101,         /**< x -> INT32 */
  ANEURALNETWORKS_BATCH_MATMUL = 102, /**< a, b, transpose a, transpose b */
  ANEURALNETWORKS_PACK = 103,         /**< axis, x... */
  /** x, paddings [rank, 2], mode (0 reflect, 1 symmetric) */
  ANEURALNETWORKS_MIRROR_PAD = 104,
  ANEURALNETWORKS_REVERSE = 105, /**< x, axis */
} OperationCode;

/** An activation applied to an operation's result. */
typedef enum {
  ANEURALNETWORKS_FUSED_NONE = 0,
  ANEURALNETWORKS_FUSED_RELU = 1,
  ANEURALNETWORKS_FUSED_RELU1 = 2,
  ANEURALNETWORKS_FUSED_RELU6 = 3,
} FuseCode;

/** Implicit padding. SAME gives ceil(size / stride) outputs, and pads the end more. */
typedef enum {
  ANEURALNETWORKS_PADDING_SAME = 1,
  ANEURALNETWORKS_PADDING_VALID = 2,
} PaddingCode;

/** What a compilation is tuned for. */
typedef enum {
  ANEURALNETWORKS_PREFER_LOW_POWER = 0,
  ANEURALNETWORKS_PREFER_FAST_SINGLE_ANSWER = 1,
  ANEURALNETWORKS_PREFER_SUSTAINED_SPEED = 2,
} PreferenceCode;

/** The kinds of devices. */
typedef enum {
  ANEURALNETWORKS_DEVICE_UNKNOWN = 0,
  ANEURALNETWORKS_DEVICE_OTHER = 1,
  ANEURALNETWORKS_DEVICE_CPU = 2,
  ANEURALNETWORKS_DEVICE_GPU = 3,
  ANEURALNETWORKS_DEVICE_ACCELERATOR = 4,
} DeviceTypeCode;

/** Versions of NNAPI; a later one has a larger value. */
typedef enum {
  ANEURALNETWORKS_FEATURE_LEVEL_1 = 27,
  ANEURALNETWORKS_FEATURE_LEVEL_2 = 28,
  ANEURALNETWORKS_FEATURE_LEVEL_3 = 29,
  ANEURALNETWORKS_FEATURE_LEVEL_4 = 30,
  ANEURALNETWORKS_FEATURE_LEVEL_5 = 31,
  ANEURALNETWORKS_FEATURE_LEVEL_6 = 1000006,
  ANEURALNETWORKS_FEATURE_LEVEL_7 = 1000007,
  ANEURALNETWORKS_FEATURE_LEVEL_8 = 1000008,
} FeatureLevelCode;

/** What functions return. */
typedef enum {
  ANEURALNETWORKS_NO_ERROR = 0,
  ANEURALNETWORKS_OUT_OF_MEMORY = 1,
  ANEURALNETWORKS_INCOMPLETE = 2,
  ANEURALNETWORKS_UNEXPECTED_NULL = 3,
  ANEURALNETWORKS_BAD_DATA = 4,  /**< An argument or the model is invalid */
  ANEURALNETWORKS_OP_FAILED = 5, /**< The computation failed */
  ANEURALNETWORKS_BAD_STATE = 6, /**< The call came too early or too late */
  ANEURALNETWORKS_UNMAPPABLE = 7,
  ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE = 8,
  ANEURALNETWORKS_UNAVAILABLE_DEVICE = 9,         /**< A device, or the daemon, is out of reach */
  ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT = 10, /**< Transient: a retry may succeed */
  ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT = 11,
  ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT = 12,
  ANEURALNETWORKS_RESOURCE_EXHAUSTED_PERSISTENT = 13,
  ANEURALNETWORKS_DEAD_OBJECT = 14, /**< The daemon or a driver died during the call */
} ResultCode;

/** Times of an execution. Fenced ones count from when its dependencies were met. */
typedef enum {
  ANEURALNETWORKS_DURATION_ON_HARDWARE = 0,
  ANEURALNETWORKS_DURATION_IN_DRIVER = 1,
  ANEURALNETWORKS_FENCED_DURATION_ON_HARDWARE = 2,
  ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER = 3,
} DurationCode;

/** Orders executions that wait for one device. */
typedef enum {
  ANEURALNETWORKS_PRIORITY_LOW = 90,
  ANEURALNETWORKS_PRIORITY_MEDIUM = 100,
  ANEURALNETWORKS_PRIORITY_HIGH = 110,
  ANEURALNETWORKS_PRIORITY_DEFAULT = ANEURALNETWORKS_PRIORITY_MEDIUM,
} PriorityCode;

/** Constants up to this many bytes are copied when they are set. */
enum { ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES = 128 };

enum { ANEURALNETWORKS_BYTE_SIZE_OF_CACHE_TOKEN = 32 };

/** Operand and operation types whose meaning a driver decides. Extensions supersede them. */
enum {
  ANEURALNETWORKS_OEM_SCALAR = 10000,
  ANEURALNETWORKS_TENSOR_OEM_BYTE = 10001,
  ANEURALNETWORKS_OEM_OPERATION = 10000,
};

typedef struct ANeuralNetworksMemory ANeuralNetworksMemory;
typedef struct ANeuralNetworksModel ANeuralNetworksModel;
typedef struct ANeuralNetworksCompilation ANeuralNetworksCompilation;
typedef struct ANeuralNetworksExecution ANeuralNetworksExecution;
typedef struct ANeuralNetworksBurst ANeuralNetworksBurst;
typedef struct ANeuralNetworksEvent ANeuralNetworksEvent;
typedef struct ANeuralNetworksDevice ANeuralNetworksDevice;
typedef struct ANeuralNetworksMemoryDesc ANeuralNetworksMemoryDesc;
/** Android's; there are none on Linux. */
typedef struct AHardwareBuffer AHardwareBuffer;

/** An OperationCode, or an extension's operation. */
typedef int32_t ANeuralNetworksOperationType;

/** real = scales[c] * stored, where c is the index along channelDim. */
typedef struct ANeuralNetworksSymmPerChannelQuantParams {
  uint32_t channelDim;
  uint32_t scaleCount;
  const float* scales;
} ANeuralNetworksSymmPerChannelQuantParams;

typedef struct ANeuralNetworksOperandType {
  int32_t type; /**< An OperandCode, or an extension's operand type. */
  /** At most 10. It is 0 for a scalar, and for a tensor of unknown rank. */
  uint32_t dimensionCount;
  /** NULL if there are none. A dimension of 0 is unknown. */
  const uint32_t* dimensions;
  /** These two are 0 unless the type is quantized. A bias in TENSOR_INT32 also has a scale. */
  float scale;
  int32_t zeroPoint;
} ANeuralNetworksOperandType;

#endif /* ANDROID_NEURAL_NETWORKS_TYPES_H_ */
