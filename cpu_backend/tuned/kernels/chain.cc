#include "cpu_backend/tuned/kernels/chain.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "cpu_backend/tuned/kernels/uncached.h"

namespace nnd::tuned {
namespace {

constexpr int64_t kTileElements = 1024;

/// A Broadcast, in plain numbers.
struct InputPattern {
  uint32_t input = 0;
  int64_t repeat = 1;
  int64_t period = 0;
};

/// A term made ready to run. Its values are in an output, in a buffer of the thread's scratch, or
/// still in the input that it loads.
struct Instruction {
  SpanKernel kernel = nullptr;
  std::array<int, 3> arguments{};
  SpanParams params;
  std::optional<InputPattern> load;
  bool per_row = false;      // Where its values are.
  bool counts_rows = false;  // What its kernel is given the number of.
  // Whether its buffer holds the input several times over, so that any tile finds its values there.
  bool unrolled = false;
  int output = -1;
  int64_t value_bytes = 0;
  uint64_t slot_offset = 0;
};

double ElementNs(Function function) {
  using enum Function;
  return (function >= kExp && function <= kElu) || function >= kSoftmax ? 0.2 : 0.05;
}

class TiledChain final : public ChainKernel {
 public:
  TiledChain(const KernelRequest& request, const Chain& chain)
      : elements_(chain.elements.Fix()),
        columns_(std::max<int64_t>(chain.columns.Fix(), 1)),
        threads_(request.target.threads),
        kernels_(request.kernels()) {
    // Rows that fill whole vectors keep every tile aligned.
    int64_t rows = std::max<int64_t>(kTileElements / columns_, 1);
    if (rows > kernels_.lanes) rows -= rows % kernels_.lanes;
    tile_ = std::min(rows * columns_, elements_);
    program_.reserve(chain.terms.size());
    for (const Term& term : chain.terms) Add(request, chain, term);
    for (size_t i = 0; i < chain.results.size(); ++i) program_[chain.results[i]].output = i;
    AssignBuffers(chain);
  }

  std::string_view name() const override { return columns_ > 1 ? "rows" : "elementwise"; }
  uint64_t scratch_bytes() const override { return threads_ * thread_bytes_; }

  Status Run(const Frame& frame) const override {
    const int64_t tiles = (elements_ + tile_ - 1) / tile_;
    frame.team().For(tiles, StreamingItemNs(tiles, element_ns_ * tile_),
                     [&](int64_t begin, int64_t end, int thread) {
                       RunTiles(frame, frame.scratch() + thread * thread_bytes_, begin * tile_,
                                std::min(end * tile_, elements_), 0);
                     });
    return {};
  }

  void RunPart(const Frame& frame, int64_t begin, int64_t end) const override {
    RunTiles(frame, frame.scratch(), begin, end, begin);
  }

 private:
  void Add(const KernelRequest& request, const Chain& chain, const Term& term) {
    Instruction& instruction = program_.emplace_back();
    instruction.per_row = term.per_row;
    if (term.load) {
      instruction.load = {term.load->input, term.load->repeat.Fix(), term.load->period.Fix()};
      instruction.value_bytes = ElementBytes(request.input(term.load->input).type);
      instruction.unrolled = term.load->repeat == 1 && !chain.loads_whole(term) &&
                             term.load->period < TileValues(instruction);
      return;
    }
    instruction.kernel = kernels_.span(term.function);
    std::ranges::copy(term.arguments, instruction.arguments.begin());
    instruction.params = term.params;
    instruction.params.columns = columns_;
    if (term.averages) instruction.params.scale = 1.0F / static_cast<float>(columns_);
    if (term.is(Function::kLookUp)) {
      instruction.params.table = tables_.emplace_back(term.table).as<uint8_t>().data();
    }
    instruction.counts_rows = term.per_row || term.function >= Function::kRepeat;
    instruction.value_bytes = ResultBytes(term.function);
    element_ns_ += ElementNs(term.function);
  }

  int64_t TileValues(const Instruction& instruction) const {
    return instruction.per_row ? tile_ / columns_ : tile_;
  }

  /// Terms take turns in buffers. The scratch begins with a pointer to each term's values.
  void AssignBuffers(const Chain& chain) {
    std::vector<size_t> last_use(program_.size());
    for (size_t index = 0; index < program_.size(); ++index) {
      for (const int argument : chain.terms[index].arguments) last_use[argument] = index;
    }
    thread_bytes_ = RoundUp(program_.size() * sizeof(void*), kTensorAlignment);
    const auto allocate = [&](int64_t values) {
      const uint64_t bytes = RoundUp(values * sizeof(float), kTensorAlignment) + kTensorTailBytes;
      return std::exchange(thread_bytes_, thread_bytes_ + bytes);
    };
    std::vector<uint64_t> free_buffers;
    std::vector<bool> holds_slot(program_.size());
    for (size_t index = 0; index < program_.size(); ++index) {
      Instruction& instruction = program_[index];
      if (instruction.unrolled) {
        instruction.slot_offset = allocate(2 * tile_);
      } else if (instruction.output < 0 && !chain.loads_whole(chain.terms[index])) {
        if (free_buffers.empty()) free_buffers.push_back(allocate(tile_));
        instruction.slot_offset = free_buffers.back();
        free_buffers.pop_back();
        holds_slot[index] = true;
      }
      for (const int argument : chain.terms[index].arguments) {
        if (last_use[argument] != index || !holds_slot[argument]) continue;
        holds_slot[argument] = false;
        free_buffers.push_back(program_[argument].slot_offset);
      }
    }
  }

  void Unroll(const Instruction& instruction, const std::byte* input, std::byte* buffer) const {
    const int64_t period = instruction.load->period;
    const int64_t bytes = (period + TileValues(instruction)) * instruction.value_bytes;
    int64_t done = period * instruction.value_bytes;
    std::memcpy(buffer, input, done);
    for (; done < bytes; done *= 2)
      std::memcpy(buffer + done, buffer, std::min(done, bytes - done));
  }

  /// Returns where `count` values of a load are, from value `first` on.
  const std::byte* Load(const Instruction& instruction, const std::byte* input, std::byte* buffer,
                        int64_t first, int64_t count) const {
    const auto [index, repeat, period] = *instruction.load;
    const int64_t size = instruction.value_bytes;
    if (repeat == 1) {
      const int64_t at = first < period ? first : first % period;
      if (instruction.unrolled) return buffer + at * size;
      if (at + count <= period) return input + at * size;
      std::memcpy(buffer, input + at * size, (period - at) * size);
      std::memcpy(buffer + (period - at) * size, input, (at + count - period) * size);
      return buffer;
    }
    // A part of a run, then whole runs up to the end of the input, and so on.
    for (int64_t done = 0; done < count;) {
      const int64_t at = (first + done) / repeat % period;
      const int64_t length = std::min(repeat - (first + done) % repeat, count - done);
      const int64_t runs = length < repeat ? 1 : std::min((count - done) / repeat, period - at);
      const Plane plane{runs, length, 1, 0, length, 1};
      kernels_.copy_plane(plane, size)(plane, input + at * size, buffer + done * size);
      done += runs * length;
    }
    return buffer;
  }

  /// Input 0 and the outputs start at element `origin`.
  void RunTiles(const Frame& frame, std::byte* scratch, int64_t begin, int64_t end,
                int64_t origin) const {
    auto** const values = reinterpret_cast<const std::byte**>(scratch);
    const int64_t tile_rows = tile_ / columns_;
    const int64_t end_row = end / columns_;
    for (int64_t element = begin, row = begin / columns_; element < end;
         element += tile_, row += tile_rows) {
      const int64_t elements = std::min(tile_, end - element);
      const int64_t rows = std::min(tile_rows, end_row - row);
      const std::byte** value = values;
      for (const Instruction& instruction : program_) {
        const int64_t first = instruction.per_row ? row : element;
        std::byte* place = scratch + instruction.slot_offset;
        if (instruction.load) {
          const std::byte* const input = frame.input(instruction.load->input);
          if (instruction.unrolled && element == begin) Unroll(instruction, input, place);
          *value++ =
              Load(instruction, input, place, instruction.load->input == 0 ? first - origin : first,
                   instruction.per_row ? rows : elements);
          continue;
        }
        if (instruction.output >= 0) {
          place = frame.output(instruction.output) + (first - origin) * instruction.value_bytes;
        }
        const auto& [a, b, c] = instruction.arguments;
        instruction.kernel(values[a], values[b], values[c], place,
                           instruction.counts_rows ? rows : elements, instruction.params);
        *value++ = place;
      }
    }
  }

  const int64_t elements_;
  const int64_t columns_;
  const int threads_;
  const VectorKernels& kernels_;
  int64_t tile_ = 0;
  double element_ns_ = 0;
  std::vector<Instruction> program_;
  std::vector<Bytes> tables_;
  uint64_t thread_bytes_ = 0;
};

}  // namespace

std::unique_ptr<ChainKernel> ChainKernel::Make(const KernelRequest& request, const Chain& chain) {
  return std::make_unique<TiledChain>(request, chain);
}

MadeKernel MakeChainKernel(const KernelRequest& request) {
  const auto* chain = request.node.as<Chain>();
  if (chain == nullptr) return nullptr;
  return ChainKernel::Make(request, *chain);
}

}  // namespace nnd::tuned
