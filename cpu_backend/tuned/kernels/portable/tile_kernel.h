// The kernel of every Product. See vector.h for the rules of this file.
#pragma once

#include "cpu_backend/tuned/kernels/portable/lanes.h"

namespace nnd::tuned::gemm {
namespace {

/// Adding this rounds a small float to an integer, which is then the low bits of the sum.
inline constexpr float kRounder = 0x1.8p23F;

/// The sums of kRows pixels by kVectors vectors. Everything is unrolled, so they stay in registers.
template <Arithmetic kArithmetic, int kRows, int kVectors>
class Tile {
 public:
  static constexpr bool kInteger = kArithmetic >= Arithmetic::kPairs;
  static constexpr bool kReal =
      kArithmetic == Arithmetic::kFloats || kArithmetic == Arithmetic::kGapped;
  static constexpr int64_t kPanelRowBytes = kVectors * kVectorBytes;

  /// Computes `tiles` of them, from point `first` on. Each word fetches the line at `ahead`.
  [[gnu::noinline]] static void Run(const Product& p, int64_t first, int64_t tiles,
                                    const std::byte* ahead, int64_t ahead_step) {
    for (; tiles > 0; --tiles, first += kRows) {
      Tile tile;
      tile.Start(p, first);
      tile.Accumulate(p, p.points + first, ahead, ahead_step);
      if constexpr (kArithmetic == Arithmetic::kFloats) {
        if (p.has_gaps && __builtin_expect(tile.HoldsNan(), 0)) {
          Tile<Arithmetic::kGapped, 1, kVectors>::Run(p, first, kRows, ahead, 0);
          continue;
        }
      }
      tile.Write(p, [points = p.points + first](int row) -> int64_t { return points[row].pixel; });
    }
  }

  /// For a product of one point and one run. That waits for its weights, which memory brings faster
  /// as several streams, and for each sum, which has no others to take turns with.
  [[gnu::noinline]] static void RunAlone(const Product& p) {
    constexpr int kStreams = 4;
    constexpr bool kInOrder = kPrefersOneStream;
    constexpr int64_t kAheadBytes = 4096;
    constexpr int64_t kBlockWords = 256;
    const std::byte* const window = p.input + p.points[0].window_bytes + p.runs[0];
    const std::byte* const rows = p.panel + kPanelHeaderRows * kPanelRowBytes;
    const int64_t words = p.run_bytes / kWordBytes;
    const int64_t part = words / kStreams;
    Tile total;
    total.Start(p, 0);
    for (int64_t begin = 0; begin < part; begin += kBlockWords) {
      Tile streams[kStreams] = {};
      for (int64_t word = begin; word < Min(begin + kBlockWords, part); ++word) {
        NND_UNROLL for (int s = 0; s < kStreams; ++s) {
          const int64_t at = kInOrder ? word * kStreams + s : s * part + word;
          NND_UNROLL for (int v = 0; v < (kInOrder ? kVectors : 0); ++v) {
            __builtin_prefetch(rows + at * kPanelRowBytes + v * kVectorBytes + kAheadBytes);
          }
          streams[s].AddWord(&window, at * kWordBytes, rows + at * kPanelRowBytes);
        }
      }
      NND_UNROLL for (const Tile& stream : streams) total.AddTotals(stream.sums_[0]);
    }
    for (int64_t at = kStreams * part; at < words; ++at) {
      total.AddWord(&window, at * kWordBytes, rows + at * kPanelRowBytes);
    }
    total.Write(p, [&](int) -> int64_t { return p.points[0].pixel; });
  }

  NND_INLINE void Start(const Product& p, int64_t first) {
    NND_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats bias = Load(p.panel + v * kVectorBytes);
      NND_UNROLL for (auto& row : sums_) row[v] = bias;
    }
    if (kArithmetic != Arithmetic::kQuads || p.point_terms == nullptr) return;
    NND_UNROLL for (int r = 0; r < kRows; ++r) {
      const auto term = Bits<Words>(SplatInt(p.point_terms[first + r]));
      NND_UNROLL for (Floats& sum : sums_[r]) sum = Bits<Floats>(Bits<Words>(sum) + term);
    }
  }

  NND_INLINE void Add(int row, int vector, Floats input, Floats weights) {
    Floats& sum = sums_[row][vector];
    if constexpr (kInteger) {
      AddProduct<kArithmetic>(sum, input, weights);
    } else if constexpr (kArithmetic == Arithmetic::kGapped) {
      sum = MultiplyAdd(Bits<Ints>(weights) == 0 ? Floats{} : input, weights, sum);
    } else {
      sum = MultiplyAdd(input, weights, sum);
    }
  }

  /// `pixel(row)` is as in a OutputPoint.
  NND_INLINE void Write(const Product& p, const auto& pixel) {
    const Element element = p.finish->element;
    if (kReal || (!kInteger && element == Element::kWord)) {
      FinishFloats(p, pixel);
      return StoreAll<4>(p, pixel);
    }
    if constexpr (kInteger && kOwnLoop) {
      if (element == Element::kLevel && p.residual == nullptr && p.finish->zero == 0) {
        RoundToLevels(p);
        return StoreAll<4>(p, pixel);
      }
    }
    // With a return of its own for int32 sums, GCC 12 spills the sums in the loop above.
    if (element != Element::kWord) Requantize(p, pixel);
    if (element == Element::kByte) return StoreAll<1>(p, pixel);
    if (kArithmetic != Arithmetic::kQuads && element == Element::kShort) {
      return StoreAll<2>(p, pixel);
    }
    if (element != Element::kWord) {
      NND_UNROLL for (auto& row : sums_) { NND_UNROLL for (Floats& sum : row) sum -= kRounder; }
    }
    StoreAll<4>(p, pixel);
  }

 private:
  static constexpr bool kOwnLoop = HasOwnLoop(kArithmetic);
  using Adder = RunAdder<kArithmetic, kRows, kVectors>;
  static constexpr int HeldRows() {
    if constexpr (kOwnLoop) return Adder::kHeldRows;
    return kRows;
  }

  NND_INLINE void AddWord(const std::byte* const* windows, int64_t at, const std::byte* row) {
    Floats weights[kVectors];
    NND_UNROLL for (int v = 0; v < kVectors; ++v) weights[v] = Load(row + v * kVectorBytes);
    NND_UNROLL for (int r = 0; r < kRows; ++r) {
      NND_UNROLL for (int v = 0; v < kVectors; ++v) {
        Add(r, v,
            kArithmetic == Arithmetic::kLanes ? Load(windows[r] + at + v * kVectorBytes)
            : kInteger ? Bits<Floats>(SplatInt(Load<int32_t>(windows[r] + at)))
                       : Splat(Load<float>(windows[r] + at)),
            weights[v]);
      }
    }
  }

  NND_INLINE void AddRun(const std::byte* const* windows, int64_t at, int64_t end,
                         const std::byte*& row, const std::byte*& ahead, int64_t ahead_step) {
    if constexpr (kOwnLoop) {
      Adder::Add(sums_, windows, at, end, row);
    } else {
      do {
        AddWord(windows, at, row);
        if constexpr (kArithmetic != Arithmetic::kLanes && kRows > 1 && kVectors > 1) {
          __builtin_prefetch(ahead, 0, 2);
          ahead += ahead_step;
        }
        row += kPanelRowBytes;
        at += kWordBytes;
      } while (kArithmetic != Arithmetic::kLanes && at != end);
    }
  }

  NND_INLINE void Accumulate(const Product& p, const OutputPoint* points, const std::byte*& ahead,
                             int64_t ahead_step) {
    const std::byte* windows[kRows];
    NND_UNROLL for (int r = 0; r < kRows; ++r) {
      windows[r] = p.input + points[r].window_bytes;
      asm("" : "+r"(windows[r]));  // Keeps one index for all rows.
    }
    const std::byte* row = p.panel + kPanelHeaderRows * kPanelRowBytes;
    // The rounding error of a float sum grows with its length, so a long one is made in blocks.
    constexpr int64_t kBlockBytes = 256 * kWordBytes;
    Floats totals[kRows * kVectors];
    bool has_totals = false;
    int64_t room = kBlockBytes;
    const uint32_t* run = p.runs;
    const uint32_t* const last_run = run + p.run_count;
    if constexpr (kOwnLoop) Adder::Reorder(sums_);
    do {
      if (kArithmetic != Arithmetic::kLanes && p.run_rows != nullptr) {
        row = p.panel + (kPanelHeaderRows + p.run_rows[run - p.runs]) * kPanelRowBytes;
      }
      int64_t at = *run;
      const int64_t run_end = at + p.run_bytes;
      do {
        int64_t end = run_end;
        if constexpr (kReal) {
          if (__builtin_expect(room == 0, 0)) {
            if (has_totals) AddTotals(totals);
            MoveToTotals(totals);
            has_totals = true;
            room = kBlockBytes;
          }
          end = Min(end, at + room);
          room -= end - at;
        }
        AddRun(windows, at, end, row, ahead, ahead_step);
        at = end;
      } while (kReal && at != run_end);
    } while (++run != last_run);
    if constexpr (kOwnLoop) Adder::Reorder(sums_);
    if (has_totals) AddTotals(totals);
  }

  /// Or infinities of both signs.
  NND_INLINE bool HoldsNan() const {
    Floats total = -Floats{};
    NND_UNROLL for (int v = 0; v < kVectors; ++v) {
      Floats column = sums_[0][v];
      NND_UNROLL for (int r = 1; r < kRows; ++r) column += sums_[r][v];
      total += column;
    }
    return Any(IsNan(total));
  }

  NND_INLINE void AddTotals(const Floats* totals) {
    NND_UNROLL for (auto& row : sums_) { NND_UNROLL for (Floats& sum : row) sum += *totals++; }
  }

  NND_INLINE void MoveToTotals(Floats* totals) {
    asm("" : "+r"(totals));  // They stay in memory.
    NND_UNROLL for (auto& row : sums_) {
      NND_UNROLL for (Floats& sum : row) {
        *totals++ = sum;
        sum = Floats{};
      }
    }
  }

  NND_INLINE void ClampAll(Bounds bounds) {
    NND_UNROLL for (auto& row : sums_) {
      NND_UNROLL for (Floats& sum : row) sum = Clamped(sum, bounds);
    }
  }

  NND_INLINE void FinishFloats(const Product& p, const auto& pixel) {
    ClampAll(p.finish->bounds);
    if (p.residual == nullptr) return;
    NND_UNROLL for (int v = 0; v < kVectors; ++v) {
      if (v * kLanes >= p.residual_columns) continue;
      const Ints present = LanesBelow(p.residual_columns - v * kLanes);
      NND_UNROLL for (int r = 0; r < kRows; ++r) {
        const std::byte* residual = p.residual + pixel(r) * p.residual_pixel_bytes;
        sums_[r][v] += Bits<Floats>(Load<Ints>(residual + v * kVectorBytes) & present);
      }
    }
    ClampAll(p.finish->sum_bounds);
  }

  /// Of values that kRounder was added to. Those in range are ordered as their bits are.
  NND_INLINE void ClampRounded(Bounds bounds) {
    const auto min = Bits<Ints>(Splat(bounds.min + kRounder));
    const auto max = Bits<Ints>(Splat(bounds.max + kRounder));
    NND_UNROLL for (auto& row : sums_) {
      NND_UNROLL for (Floats& sum : row) sum = Bits<Floats>(Clamp(Bits<Ints>(sum), min, max));
    }
  }

  NND_INLINE void RoundToLevels(const Product& p) {
    NND_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats scale = Load(p.panel + kPanelRowBytes + v * kVectorBytes);
      NND_UNROLL for (auto& row : sums_) row[v] = RoundEven(ToFloats(Bits<Ints>(row[v])) * scale);
    }
    ClampAll(p.finish->bounds);
  }

  /// Leaves the stored values plus kRounder.
  NND_INLINE void Requantize(const Product& p, const auto& pixel) {
    const Finish& finish = *p.finish;
    const Floats zero = Splat(finish.zero + kRounder);
    NND_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Floats scale = Load(p.panel + kPanelRowBytes + v * kVectorBytes);
      NND_UNROLL for (auto& row : sums_) {
        if constexpr (kInteger && kOwnLoop) {
          // Where a fused form overwrites the addend, it would need a copy and a register.
          row[v] = ToFloats(Bits<Ints>(row[v])) * scale;
          KeepInRegister(row[v]);
          row[v] += zero;
        } else {
          row[v] = MultiplyAdd(kInteger ? ToFloats(Bits<Ints>(row[v])) : row[v], scale, zero);
        }
      }
    }
    ClampRounded(finish.bounds);
    if (kArithmetic == Arithmetic::kLanes || p.residual == nullptr) return;
    NND_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Ints present = LanesBelow(p.residual_columns - v * kLanes);
      const int64_t column = v * kLanes < p.residual_columns ? v * kLanes : 0;
      const Ints flip = (present & finish.residual_flip) | (~present & finish.residual_zero);
      NND_UNROLL for (int r = 0; r < kRows; ++r) {
        const Ints bytes = LoadBytes(p.residual + pixel(r) * p.residual_pixel_bytes + column);
        const Floats other =
            ToFloats((bytes & present) ^ flip) * finish.residual_scale + finish.offset;
        sums_[r][v] =
            MultiplyAdd(sums_[r][v] - kRounder, Splat(finish.own_scale), other) + kRounder;
      }
    }
    ClampRounded(finish.sum_bounds);
  }

  template <int kSize>
  NND_INLINE void StoreAll(const Product& p, const auto& pixel) const {
    std::byte* const output = p.output;
    const int64_t pixel_bytes = p.output_pixel_bytes;
    const FirstLanes last(p.columns - (kVectors - 1) * kLanes);
    NND_UNROLL for (int r = 0; r < kRows; ++r) {
      StoreRow<kSize>(sums_[r], output + pixel(r) * pixel_bytes, last);
    }
  }

  Floats sums_[HeldRows()][kVectors];  // The bits of int32, if kInteger.
};

template <Arithmetic kArithmetic, int kVectors>
void MultiplyPanel(const Product& p) {
  constexpr int kRows = TileRows(kVectors);
  constexpr int kFewRows = 3;
  constexpr int64_t kLineBytes = 64;
  if constexpr (kArithmetic == Arithmetic::kFloats) {
    constexpr int64_t kMinAloneBytes = 32 * kWordBytes;
    if (p.point_count == 1 && p.run_count == 1 && p.run_bytes >= kMinAloneBytes && !p.has_gaps &&
        p.run_rows == nullptr) {
      return Tile<kArithmetic, 1, kVectors>::RunAlone(p);
    }
  }
  // Tiles of kRows, with as many of them one row short as avoids a slow remainder.
  const int64_t tiles = (p.point_count + kRows - 1) / kRows;
  int64_t short_tiles = tiles * kRows - p.point_count;
  int64_t full_tiles = tiles - short_tiles;
  if (full_tiles < 0) {
    short_tiles = 0;
    full_tiles = tiles - 1;
  }
  const std::byte* ahead = p.next_panel != nullptr ? p.next_panel : p.panel;
  const int64_t step =
      p.next_panel != nullptr ? Min(kLineBytes, (kVectors * kVectorBytes + tiles - 1) / tiles) : 0;
  int64_t done = 0;
  const auto run = [&]<int kCount>(int64_t count) {
    if (count == 0) return;
    Tile<kArithmetic, kCount, kVectors>::Run(p, done, count, ahead, step);
    done += count * kCount;
    ahead += count * step * p.run_count * (p.run_bytes / kWordBytes);
  };
  run.template operator()<kRows>(full_tiles);
  run.template operator()<kRows - 1>(short_tiles);
  run.template operator()<kFewRows>((p.point_count - done) / kFewRows);
  run.template operator()<1>(p.point_count - done);
}

template <Arithmetic kArithmetic, int kVectors = kMaxPanelVectors>
void Multiply(const Product& product) {
  if constexpr (kVectors > 1) {
    if (product.columns <= (kVectors - 1) * kLanes) {
      return Multiply<kArithmetic, kVectors - 1>(product);
    }
  }
  MultiplyPanel<kArithmetic, kVectors>(product);
}

}  // namespace
}  // namespace nnd::tuned::gemm
