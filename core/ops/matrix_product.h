// FULLY_CONNECTED, BATCH_MATMUL, and the products beyond NNAPI:
//
//   MAT_MUL(a, b): NumPy's, of floats, int32, int64 or quantized tensors. Integers wrap.
//   MAT_MUL_INTEGER(a, b, a_zero_point?, b_zero_point?): the same of stored 8-bit values, to int32.
//     A zero point has its matrix's type, and one element, or one for each row of a or column of b.
//   HYBRID_FULLY_CONNECTED(float x, int8 weights [out, in], float bias?, INT32 activation,
//     BOOL asymmetric_inputs): each row of x is quantized to 8 bits on its own range first.
//
// Beyond NNAPI, FULLY_CONNECTED takes an input of any rank and the types in weights.h, and
// BATCH_MATMUL broadcasts its batches and takes the types of MAT_MUL.
#pragma once

#include "core/ops/activation.h"
#include "core/ops/op_context.h"

namespace nnd {

/// Also for HYBRID_FULLY_CONNECTED. Requires: the operation is valid and its inputs' shapes are
/// known.
Result<FullyConnectedParams> ParseFullyConnected(const OpContext& op);

/// For BATCH_MATMUL, MAT_MUL and MAT_MUL_INTEGER. Requires: as above.
Result<MatMulParams> ParseMatMul(const OpContext& op);

}  // namespace nnd
