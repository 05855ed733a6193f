// Rearrangements of more axes than NNAPI has, and of kinds that it lacks.
#include <algorithm>
#include <optional>

#include "core/ops/forms.h"
#include "daemon/lowering/site.h"

namespace nnd::daemon {
namespace {

/// A TRANSPOSE between two reshapes, on as few axes as it needs.
struct Permutation {
  uint32_t source = 0;
  Shape result;
  Shape shape;
  std::vector<int64_t> order;
};

bool OnlyReshapes(OpType type) {
  return type == OpType::kReshape || type == OpType::kSqueeze || type == OpType::kExpandDims;
}

/// Takes the reshapes on either side into the rewrite, since their ranks are as high.
std::optional<Permutation> FindPermutation(Site& site) {
  const Shape& shape = site.input(0).shape;
  if (!shape.known() || shape.elements() == 0 || !site.op().has_input(1) ||
      site.input(1).lifetime != Lifetime::kConstant) {
    return std::nullopt;
  }
  Result<std::vector<size_t>> axes = ReadDistinctAxes(site.op(), 1, shape.rank());
  if (!axes.ok() || axes->size() != shape.rank()) return std::nullopt;
  std::erase_if(*axes, [&](size_t axis) { return shape[axis] == 1; });
  // Axes that stay side by side move as one. Each run is known by its first.
  std::vector<std::pair<size_t, int64_t>> runs;
  for (size_t i = 0; i < axes->size(); ++i) {
    const size_t axis = (*axes)[i];
    if (i == 0 || (*axes)[i - 1] > axis || shape.elements((*axes)[i - 1] + 1, axis) != 1) {
      runs.emplace_back(axis, 1);
    }
    runs.back().second *= shape[axis];
  }
  Permutation found{site.operation.inputs[0], site.output().shape};
  std::vector<std::pair<size_t, int64_t>> sorted = runs;
  std::ranges::sort(sorted);
  for (const auto& run : sorted) found.shape.Append(run.second);
  for (const auto& run : runs)
    found.order.push_back(std::ranges::find(sorted, run) - sorted.begin());

  const std::vector<Operation>& all = site.subgraph.operations;
  std::vector<uint32_t>& replaced = site.rewrite().replaced;
  const uint32_t before = site.links.writer[found.source];
  if (before != Site::kNone && OnlyReshapes(all[before].type) &&
      site.links.sole_reader[found.source] != Site::kNone) {
    replaced.insert(replaced.begin(), before);
    found.source = all[before].inputs[0];
  }
  const uint32_t after = site.links.sole_reader[site.operation.outputs[0]];
  if (after != Site::kNone && OnlyReshapes(all[after].type) &&
      all[after].inputs[0] == site.operation.outputs[0]) {
    replaced.push_back(after);
    found.result = site.subgraph.operands[all[after].outputs[0]].shape;
  }
  return found.result.known() ? std::optional(found) : std::nullopt;
}

bool RewriteAsShuffle(Site& site) {
  const std::optional<Permutation> found = FindPermutation(site);
  if (!found || found->order.size() < 2) return false;
  // It swaps the two factors of one axis, and nothing else moves.
  const size_t first = found->order[0] == 0 ? 1 : 0;
  const Shape& shape = found->shape;
  const Shape whole = site.builder.operand(found->source).shape;
  for (size_t i = 0; i < found->order.size(); ++i) {
    const size_t swapped = i == first ? i + 1 : i == first + 1 ? first : i;
    if (found->order[i] != static_cast<int64_t>(swapped)) return false;
  }
  for (size_t axis = 0; axis < whole.rank() && whole == found->result; ++axis) {
    if (whole.elements(0, axis) != shape.elements(0, first) ||
        whole[axis] != shape.elements(first, first + 2)) {
      continue;
    }
    site.Apply(OpType::kChannelShuffle,
               {found->source, site.builder.Int32(static_cast<int32_t>(shape[first])),
                site.builder.Int32(static_cast<int32_t>(axis))});
    return true;
  }
  return false;
}

bool RewriteWithFewerAxes(Site& site) {
  const std::optional<Permutation> found = FindPermutation(site);
  if (!found) return false;
  uint32_t x = found->source;
  if (found->order.size() > 1) {
    Shape moved;
    for (const int64_t axis : found->order) moved.Append(found->shape[axis]);
    x = site.Reshape(x, found->shape);
    x = site.Emit(OpType::kTranspose, {x, site.Int32Vector(found->order)}, site.input(0), moved);
  }
  return site.Reshape(x, found->result) != found->source;
}

bool RewriteBroadcast(Site& site) {
  const Shape& from = site.input(0).shape;
  const Shape& to = site.output().shape;
  if (!from.known() || !to.known() || to.elements() == 0 || from.rank() > to.rank()) return false;
  Shape aligned;
  std::vector<int64_t> multiples;
  for (size_t axis = 0; axis < to.rank(); ++axis) {
    aligned.Append(axis + from.rank() < to.rank() ? 1 : from[axis + from.rank() - to.rank()]);
    multiples.push_back(to[axis] / aligned.back());
  }
  site.Emit(OpType::kTile,
            {site.Reshape(site.operation.inputs[0], aligned), site.Int32Vector(multiples)},
            site.input(0), to);
  return true;
}

constexpr RuleFor kMovementRules[] = {
    {OpType::kBroadcastTo, RewriteBroadcast},
    {OpType::kTranspose, RewriteAsShuffle},
    {OpType::kTranspose, RewriteWithFewerAxes},
};

}  // namespace

std::span<const RuleFor> MovementRules() { return kMovementRules; }

}  // namespace nnd::daemon
