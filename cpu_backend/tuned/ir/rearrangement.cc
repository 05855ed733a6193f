#include "cpu_backend/tuned/ir/rearrangement.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <utility>

namespace nnd::tuned {
namespace {

constexpr size_t kMaxRuns = 1 << 20;
constexpr size_t kMaxRegions = 2048;
/// The least that a plane is cut into. No kernel needs a longer side.
constexpr int64_t kStrip = 16;

auto Key(const Loop& loop) {
  return std::tuple(loop.size.Fix(), loop.from_stride.Fix(), loop.to_stride.Fix());
}

/// Turns each run of equal regions at equal distances into one with another loop. Returns whether
/// it found any.
bool RollUp(std::vector<Region>& regions) {
  std::stable_sort(regions.begin(), regions.end(), [](const Region& a, const Region& b) {
    if (a.input != b.input) return a.input < b.input;
    return std::lexicographical_compare(
        a.loops.begin(), a.loops.end(), b.loops.begin(), b.loops.end(),
        [](const Loop& x, const Loop& y) { return Key(x) < Key(y); });
  });
  std::vector<Region> rolled;
  for (size_t first = 0, next = 1; first < regions.size(); first = next++) {
    Loop loop;
    for (; next < regions.size() && regions[next].input == regions[first].input &&
           regions[next].loops == regions[first].loops;
         ++next) {
      const Loop longer{loop.size + 1, regions[next].from - regions[next - 1].from,
                        regions[next].to - regions[next - 1].to};
      if (loop.size > 1 &&
          (longer.from_stride != loop.from_stride || longer.to_stride != loop.to_stride)) {
        break;
      }
      loop = longer;
    }
    Region& region = rolled.emplace_back(std::move(regions[first]));
    if (loop.size > 1) region.loops.insert(region.loops.begin(), loop);
  }
  return std::exchange(regions, std::move(rolled)).size() != regions.size();
}

}  // namespace

AxisSizes DenseStrides(const Dims& dims) {
  AxisSizes strides{};
  for (size_t axis = 0; axis < dims.rank(); ++axis) {
    strides[axis] = dims.elements(axis + 1, dims.rank());
  }
  return strides;
}

Size Region::elements() const {
  Size count = 1;
  for (const Loop& loop : loops) count *= loop.size;
  return count;
}

void Region::Simplify() {
  std::erase_if(loops, [](const Loop& loop) { return loop.size == 1; });
  std::stable_sort(loops.begin(), loops.end(),
                   [](const Loop& a, const Loop& b) { return a.to_stride > b.to_stride; });
  std::vector<Loop> joined;
  for (const Loop& loop : loops) {
    if (!joined.empty() && AlwaysEqual(joined.back().from_stride, loop.size * loop.from_stride) &&
        AlwaysEqual(joined.back().to_stride, loop.size * loop.to_stride)) {
      joined.back() = {joined.back().size * loop.size, loop.from_stride, loop.to_stride};
    } else {
      joined.push_back(loop);
    }
  }
  loops = std::move(joined);
}

Rearrangement Rearrangement::Identity(Size elements) {
  Region region{.loops = {{elements, 1, 1}}};
  region.Simplify();
  return {{std::move(region)}};
}

std::vector<uint32_t> Rearrangement::TakeInputs(std::span<const uint32_t> inputs) {
  std::vector<uint32_t> used;
  std::unordered_map<uint32_t, uint32_t> places;
  for (Region& region : regions) {
    const auto [place, is_new] = places.try_emplace(inputs[region.input], used.size());
    if (is_new) used.push_back(place->first);
    region.input = place->second;
  }
  return used;
}

Region BoxRegion(const Dims& size, const AxisSizes& from_strides, const AxisSizes& to_strides) {
  Region region;
  for (size_t axis = 0; axis < size.rank(); ++axis) {
    region.loops.push_back({size[axis], from_strides[axis], to_strides[axis]});
  }
  region.Simplify();
  return region;
}

Region BroadcastRegion(const Dims& from, const Dims& to) {
  const AxisSizes dense = DenseStrides(from);
  AxisSizes strides{};
  for (size_t axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] != 1) strides[to.rank() - from.rank() + axis] = dense[axis];
  }
  return BoxRegion(to, strides, DenseStrides(to));
}

PlannedRegion::PlannedRegion(const Region& region, size_t element_bytes,
                             const VectorKernels& kernels)
    : input(region.input), element_bytes_(static_cast<int64_t>(element_bytes)) {
  const int64_t bytes = element_bytes_;
  from_bytes_ = region.from.Fix() * bytes;
  to_bytes_ = region.to.Fix() * bytes;
  outer_.reserve(region.loops.size());
  for (const Loop& loop : region.loops) {
    outer_.push_back({loop.size.Fix(), loop.from_stride.Fix(), loop.to_stride.Fix()});
  }
  const auto take = [&](std::vector<Level>::iterator loop) {
    const Level taken = *loop;
    outer_.erase(loop);
    return taken;
  };
  Level columns = outer_.empty() ? Level{1, 1, 1} : take(outer_.end() - 1);
  bool dense = columns.to_stride == 1 && (columns.from_stride == 0 || columns.from_stride == 1);
  // The rows are the loop along which the input is dense, if that makes a transposition.
  const auto across = std::find_if(outer_.begin(), outer_.end(), [&](const Level& loop) {
    return !dense && loop.from_stride == 1;
  });
  const auto weaves = [](const Level& few, int64_t stride, const Level& many) {
    return few.size <= 4 && stride == few.size && many.size >= 16;
  };
  const bool transposes = across != outer_.end() && columns.to_stride == 1 &&
                          (std::min(across->size, columns.size) * bytes >= 16 ||
                           weaves(columns, across->to_stride, *across) ||
                           weaves(*across, columns.from_stride, columns));
  Level rows = outer_.empty() ? Level{} : take(across != outer_.end() ? across : outer_.end() - 1);
  if (!transposes && columns.size <= (dense ? 2 : 7) && rows.size > columns.size) {
    std::swap(rows, columns);
    dense = false;
  }
  plane_ = {rows.size,           columns.size,   rows.from_stride,
            columns.from_stride, rows.to_stride, columns.to_stride};
  kernel_ = kernels.copy_plane(plane_, element_bytes);
  for (Level& loop : outer_) loop = {loop.size, loop.from_stride * bytes, loop.to_stride * bytes};

  items = !outer_.empty() ? outer_[0].size
                          : std::max<int64_t>((cuts_rows() ? rows : columns).size / kStrip, 1);
  const double element_ns = dense ? 0.02 * bytes : (transposes ? 0.05 * bytes : 0.4);
  const double plane_ns = 5 + rows.size * ((transposes ? 0 : 1) + columns.size * element_ns);
  const int64_t planes = region.elements().Fix() / (rows.size * columns.size);
  item_ns = plane_ns * static_cast<double>(planes) / static_cast<double>(items);
}

void PlannedRegion::Copy(const std::byte* from, std::byte* to, int64_t begin, int64_t end) const {
  from += from_bytes_;
  to += to_bytes_;
  if (outer_.empty()) {
    Plane part = plane_;
    const bool rows = cuts_rows();
    int64_t& side = rows ? part.rows : part.columns;
    side = (end == items ? side : end * kStrip) - begin * kStrip;
    const int64_t skipped = begin * kStrip * element_bytes_;
    return kernel_(part, from + skipped * (rows ? part.from_row_stride : part.from_column_stride),
                   to + skipped * (rows ? part.to_row_stride : part.to_column_stride));
  }
  for (int64_t i = begin; i < end; ++i) {
    CopyLevel(1, from + i * outer_[0].from_stride, to + i * outer_[0].to_stride);
  }
}

void PlannedRegion::CopyLevel(size_t level, const std::byte* from, std::byte* to) const {
  if (level == outer_.size()) return kernel_(plane_, from, to);
  const Level& loop = outer_[level];
  for (int64_t i = 0; i < loop.size; ++i) {
    CopyLevel(level + 1, from + i * loop.from_stride, to + i * loop.to_stride);
  }
}

int32_t ElementNumbering::Add(int64_t elements) {
  const int64_t first = starts_.back();
  starts_.push_back(first + elements);
  return static_cast<int32_t>(first);
}

std::optional<Rearrangement> ElementNumbering::Describe(std::span<const int32_t> numbers) const {
  // Each input's elements form runs of their own, however the inputs are interleaved.
  struct Run {
    int64_t from = 0;
    int64_t to = 0;
    int64_t size = 0;
    int64_t from_stride = 1;
    int64_t to_stride = 1;
  };
  std::vector<Run> runs(starts_.size() - 1);
  std::vector<Region> regions;
  const auto finish = [&](size_t input) {
    const Run& run = runs[input];
    if (run.size == 0) return;
    regions.push_back({static_cast<uint32_t>(input),
                       run.from - starts_[input],
                       run.to,
                       {{run.size, run.from_stride, run.to_stride}}});
  };
  size_t input = 0;
  for (int64_t to = 0; to < std::ssize(numbers); ++to) {
    const int64_t from = numbers[to];
    if (from < starts_[input] || from >= starts_[input + 1]) {
      input = std::upper_bound(starts_.begin(), starts_.end(), from) - starts_.begin() - 1;
    }
    Run& run = runs[input];
    if (run.size == 1) {
      run = {run.from, run.to, 2, from - run.from, to - run.to};
    } else if (run.size > 1 && from == run.from + run.size * run.from_stride &&
               to == run.to + run.size * run.to_stride) {
      ++run.size;
    } else {
      finish(input);
      if (regions.size() > kMaxRuns) return std::nullopt;
      run = {from, to, 1};
    }
  }
  for (input = 0; input < runs.size(); ++input) finish(input);
  while (RollUp(regions)) {
  }
  if (regions.size() > kMaxRegions) return std::nullopt;
  for (Region& region : regions) region.Simplify();
  return Rearrangement{std::move(regions)};
}

}  // namespace nnd::tuned
