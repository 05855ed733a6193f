// Data movement of every kind, as strided copies.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cpu_backend/shapes/size.h"
#include "cpu_backend/tuned/kernels/vector_kernels.h"

namespace nnd::tuned {

/// A number for each axis.
using AxisSizes = std::array<Size, kMaxRank>;

/// Requires: `dims` are not empty.
AxisSizes DenseStrides(const Dims& dims);

/// Strides and offsets count elements.
struct Loop {
  Size size = 1;
  Size from_stride = 0;
  Size to_stride = 0;

  bool operator==(const Loop&) const = default;
};

/// Nested loops, outermost first, that copy from one input of a node to its output.
struct Region {
  uint32_t input = 0;
  Size from = 0;
  Size to = 0;
  std::vector<Loop> loops;

  Size elements() const;
  /// Whether it is one block at both ends. Requires: it is simplified.
  bool contiguous() const {
    return loops.empty() ||
           (loops.size() == 1 && loops[0].from_stride == 1 && loops[0].to_stride == 1);
  }
  /// Orders the loops as the output is laid out, and joins those that continue each other.
  void Simplify();

  bool operator==(const Region&) const = default;
};

/// The inputs and the one output have elements of one size. Regions are simplified, are not empty,
/// and write each element once.
struct Rearrangement {
  std::vector<Region> regions;

  /// Copies `elements` from the start of input 0.
  static Rearrangement Identity(Size elements);
  /// Whether the output is one block of an input.
  bool is_view() const { return regions.size() == 1 && regions[0].contiguous(); }
  /// Returns those of `inputs` that a region reads, and renumbers the regions to match.
  std::vector<uint32_t> TakeInputs(std::span<const uint32_t> inputs);
};

/// Copies a box of `size`, with one stride for each axis at either end.
Region BoxRegion(const Dims& size, const AxisSizes& from_strides, const AxisSizes& to_strides);

/// Reads an input of shape `from` as NumPy broadcasts it to `to`.
Region BroadcastRegion(const Dims& from, const Dims& to);

/// A region made ready to run: one kernel call for each turn of the outer loops. It fixes the
/// region's sizes.
struct PlannedRegion {
  PlannedRegion(const Region& region, size_t element_bytes, const VectorKernels& kernels);

  /// Runs items [begin, end) of the outermost level, given the tensors' first bytes.
  void Copy(const std::byte* from, std::byte* to, int64_t begin, int64_t end) const;
  void Copy(const std::byte* from, std::byte* to) const { Copy(from, to, 0, items); }

  uint32_t input = 0;
  int64_t items = 1;
  double item_ns = 0;  ///< A rough time.

 private:
  struct Level {
    int64_t size = 1;
    int64_t from_stride = 0;
    int64_t to_stride = 0;
  };

  /// With no outer loops, the items are strips of the plane.
  bool cuts_rows() const { return plane_.rows >= plane_.columns || plane_.rows >= 256; }
  void CopyLevel(size_t level, const std::byte* from, std::byte* to) const;

  int64_t element_bytes_;
  int64_t from_bytes_;
  int64_t to_bytes_;
  std::vector<Level> outer_;  // With strides in bytes.
  Plane plane_;
  PlaneKernel kernel_;
};

/// Numbers the elements of several tensors from 0, one tensor after the other. Moving such numbers
/// instead of values shows what any data movement does.
class ElementNumbering {
 public:
  /// Returns the first number of the next input. Requires: the total fits.
  int32_t Add(int64_t elements);

  /// Finds regions that give an output whose elements are `numbers`, unless it takes thousands.
  std::optional<Rearrangement> Describe(std::span<const int32_t> numbers) const;

 private:
  std::vector<int64_t> starts_{0};
};

}  // namespace nnd::tuned
