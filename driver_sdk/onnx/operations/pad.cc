// Operations that add margins to a tensor.
#include "core/ops/pad.h"

#include <algorithm>

#include "driver_sdk/onnx/op_writer.h"

namespace nnd::onnx_writer {
namespace {

using enum OpType;

/// Longer lists of positions are not worth their memory.
constexpr int64_t kMostGatheredPositions = 1 << 20;

/// The element that position `at` repeats, of an axis of `size` that begins at position 0.
int64_t RepeatedPosition(PadMode mode, int64_t at, int64_t size) {
  if (mode == PadMode::kEdge || size == 1) return std::clamp<int64_t>(at, 0, size - 1);
  const int64_t period =
      mode == PadMode::kWrap ? size : 2 * size - (mode == PadMode::kReflect ? 2 : 0);
  const int64_t phase = (at % period + period) % period;
  return phase < size ? phase : period - phase - (mode == PadMode::kSymmetric ? 1 : 0);
}

/// Whether Pad would crop in another order, lacks the mode, or would have to repeat the input.
bool NeedsGathering(const Margins& margins) {
  if (margins.mode == PadMode::kConstant) return false;
  for (size_t axis = 0; axis < margins.padded.rank(); ++axis) {
    const auto [least, most] = std::minmax(margins.before[axis], margins.after[axis]);
    if (least < 0 || (most > 0 && most >= margins.kept(axis))) return true;
  }
  return margins.mode == PadMode::kSymmetric;
}

Status WriteGatheredPad(const OpWriter& op, Draft& draft, const Margins& margins) {
  Value x = op.Real(0);
  for (size_t axis = 0; axis < margins.padded.rank(); ++axis) {
    const int64_t before = margins.before[axis];
    if (before == 0 && margins.after[axis] == 0) continue;
    if (margins.padded[axis] > kMostGatheredPositions) {
      return Unsupported("ONNX lacks this mode, and axis {} is too long to list", axis);
    }
    Longs positions;
    for (int64_t at = 0; at < margins.padded[axis]; ++at) {
      positions.push_back(
          std::max<int64_t>(-before, 0) +
          RepeatedPosition(margins.mode, at - std::max<int64_t>(before, 0), margins.kept(axis)));
    }
    x = op.Moved(draft.Emit("Gather", {x, draft.Vector(positions)}, {{"axis", axis}}));
  }
  return op.Set(x);
}

Result<std::string_view> PadModeName(const OpWriter& op) {
  if (op.type() == kPad || op.type() == kPadV2) return "constant";
  constexpr std::string_view kNames[] = {"constant", "reflect", "", "edge", "wrap"};
  const bool mirror = op.type() == kMirrorPad;
  NND_ASSIGN(const int64_t code, mirror ? op.IntInRange(2, 0, 1) : op.IntInRange(3, 0, 4));
  const std::string_view name = kNames[mirror ? code + 1 : code];
  if (name.empty()) return op.RequireSized();
  return name;
}

/// All that goes before, then all that goes after.
Result<Value> PadList(const OpWriter& op, Draft& draft, Layout layout, bool may_crop) {
  if (!op.constant(1)) return draft.Reshape(draft.Emit("Transpose", {op.Indices(1)}), Longs{-1});
  NND_ASSIGN(const size_t rank, op.Rank());
  const auto count = static_cast<int64_t>(rank);
  NND_TRY(op.ExpectShape(1, {count, 2}));
  NND_ASSIGN(const Longs pairs, op.Ints(1));
  Longs pads(pairs.size());
  for (int64_t at = 0; at < std::ssize(pairs); ++at) {
    if (pairs[at] < (may_crop ? -kMaxDim : 0) || pairs[at] > kMaxDim) return op.RequireSized();
    pads[at % 2 * count + AxisIn(layout, at / 2)] = pairs[at];
  }
  return draft.Vector(pads);
}

Status WritePad(const OpWriter& op, Draft& draft) {
  if (!op.has_input(1)) return BadData("input 1 is omitted, but is required");
  if (op.sized()) {
    if (op.output(0).shape == op.input(0).shape && op.type() != kPadMode) return op.Set(op.Real(0));
    NND_ASSIGN(const Margins margins, ParsePad(op));
    if (NeedsGathering(margins)) return WriteGatheredPad(op, draft, margins);
  }
  NND_ASSIGN(const std::string_view mode, PadModeName(op));
  // Margins that are not known might crop, or repeat the input.
  if (op.type() == kPadMode && mode != "constant" && !op.constant(1)) return op.RequireSized();
  const Layout layout = op.constant(1) ? op.CommonLayout(1) : Layout::kDeclared;
  NND_ASSIGN(const Value pads,
             PadList(op, draft, layout, op.type() == kPadMode && mode == "constant"));
  Value filler;
  if (mode == "constant" && op.has_input(2)) {
    NND_ASSIGN(filler, op.Filler(2));
  } else if (mode == "constant") {
    filler = op.QuantizedZero();
  }
  return op.Set(draft.Emit("Pad", {op.Real(0, layout), pads, filler}, {{"mode", mode}}), layout);
}

constexpr Writer kPadWriters[] = {
    {kPad, WritePad},
    {kPadV2, WritePad},
    {kMirrorPad, WritePad},
    {kPadMode, WritePad},
};

}  // namespace

std::span<const Writer> PadWriters() { return kPadWriters; }

}  // namespace nnd::onnx_writer
