// The families of operations. For NND_OP_FAMILY(Name), core/ops/name.cc defines NameOps() and
// cpu_backend/reference/name.cc defines NameKernels().
NND_OP_FAMILY(ControlFlow)
NND_OP_FAMILY(Convolution)
NND_OP_FAMILY(Pooling)
NND_OP_FAMILY(MatrixProduct)
NND_OP_FAMILY(Softmax)
NND_OP_FAMILY(Resize)
NND_OP_FAMILY(Arithmetic)
NND_OP_FAMILY(Comparison)
NND_OP_FAMILY(Conversion)
NND_OP_FAMILY(Reshape)
NND_OP_FAMILY(Unary)
