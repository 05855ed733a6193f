// The families of operations. For NND_OP_FAMILY(Name), core/ops/name.cc defines NameOps() and
// cpu_backend/reference/name.cc defines NameKernels().
NND_OP_FAMILY(ControlFlow)
