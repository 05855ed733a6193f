#include "cpu_backend/reference/elements.h"

namespace nnd {
namespace {

using enum OpType;

Status Pad(const KernelContext& op) {
  NND_ASSIGN(const Margins margins, ParsePad(op));
  int64_t bits = op.input(0).zero_point();
  if (margins.mode == PadMode::kConstant && op.has_input(2)) {
    NND_ASSIGN(bits, ReadElement(op, 2));
  }
  CopyPadded(op.input(0), margins, bits, op.output(0));
  return {};
}

constexpr Kernel kPadKernels[] = {{kPad, Pad}, {kPadV2, Pad}, {kMirrorPad, Pad}, {kPadMode, Pad}};

}  // namespace

std::span<const Kernel> PadKernels() { return kPadKernels; }

}  // namespace nnd
