// Runs both products of Attention, and the chain between them, on one band of rows after another.
#include <algorithm>
#include <array>
#include <tuple>

#include "cpu_backend/tuned/gemm/gemm.h"
#include "cpu_backend/tuned/kernels/chain.h"

namespace nnd::tuned {
namespace {

/// The inputs of the node.
constexpr size_t kQueries = 0;
constexpr size_t kKeys = 1;
constexpr size_t kValues = 2;

/// A kernel for `rows` of one matrix of a product.
MadeKernel MakeBandProduct(const MatMulParams& p, int64_t rows, const ProductEncodings& encodings,
                           const Target& target) {
  std::unique_ptr<PreparedKernel> kernel = MakeMatMul(
      {.rows = rows, .depth = p.depth, .columns = p.columns, .transpose_b = p.transpose_b},
      encodings, target);
  if (kernel == nullptr) return OpFailed("there is no kernel for its products");
  return kernel;
}

/// A thread's scratch holds the addresses of a part's tensors, the band's scores and weights, and
/// the scratch of the part.
class AttentionKernel final : public PreparedKernel {
 public:
  AttentionKernel(const KernelRequest& request, const Attention& attention)
      : scores_(attention.scores),
        mixture_(attention.mixture),
        element_bytes_(ElementBytes(request.input(kQueries).type)),
        input_count_(request.node.inputs.size()),
        threads_(request.target.threads) {
    // Each band packs the keys and values again, which a few rows would not repay.
    constexpr int64_t kMinBandRows = 96;
    constexpr int64_t kBandBytes = 1 << 17;
    const int64_t most_rows = std::max(kMinBandRows, kBandBytes / element_bytes_ / scores_.columns);
    bands_ = (scores_.rows + most_rows - 1) / most_rows;
    if (scores_.batches.elements() * bands_ < threads_)
      bands_ = std::min<int64_t>(threads_, scores_.rows);
    for (uint32_t index = 0; index < input_count_; ++index) places_.push_back({index});
    header_bytes_ = RoundUp(places_.size() * sizeof(uintptr_t), kTensorAlignment);
    band_bytes_ =
        RoundUp((scores_.rows / bands_ + 1) * scores_.columns * element_bytes_, kTensorAlignment);
  }

  Status MakeParts(const KernelRequest& request, const Attention& attention) {
    Target target = request.target;
    target.threads = 1;
    Node node{{request.node.type, request.node.inputs, request.node.outputs}};
    node.inputs.erase(node.inputs.begin(), node.inputs.begin() + kValues);
    chain_ = ChainKernel::Make({request.network, node, target}, attention.weights);
    uint64_t part_bytes = chain_->scratch_bytes();
    for (size_t extra = 0; extra <= (scores_.rows % bands_ != 0 ? 1 : 0); ++extra) {
      const int64_t rows = scores_.rows / bands_ + static_cast<int64_t>(extra);
      Products& products = products_[extra];
      NND_ASSIGN(products.scores, MakeBandProduct(scores_, rows,
                                                  {request.input(kQueries), request.input(kKeys),
                                                   attention.scores_encoding},
                                                  target));
      NND_ASSIGN(products.mixture, MakeBandProduct(mixture_, rows,
                                                   {attention.weights_encoding,
                                                    request.input(kValues), request.output(0)},
                                                   target));
      part_bytes = std::max(
          {part_bytes, products.scores->scratch_bytes(), products.mixture->scratch_bytes()});
    }
    thread_bytes_ = header_bytes_ + 2 * band_bytes_ + RoundUp(part_bytes, kTensorAlignment);
    return {};
  }

  std::string_view name() const override { return "attention"; }
  uint64_t scratch_bytes() const override { return threads_ * thread_bytes_; }

  Status Run(const Frame& frame) const override {
    const double score_ns = 0.3 + 0.01 * (scores_.depth + mixture_.columns);
    frame.team().For(
        scores_.batches.elements() * bands_, score_ns * scores_.rows * scores_.columns / bands_,
        [&](int64_t begin, int64_t end, int thread) {
          for (int64_t item = begin; item < end; ++item) {
            RunBand(frame, item / bands_, item % bands_, frame.scratch() + thread * thread_bytes_);
          }
        });
    return {};
  }

 private:
  struct Products {
    std::unique_ptr<PreparedKernel> scores;
    std::unique_ptr<PreparedKernel> mixture;
  };

  void RunBand(const Frame& frame, int64_t batch, int64_t band, std::byte* scratch) const {
    const int64_t first = scores_.rows * band / bands_;
    const int64_t rows = scores_.rows * (band + 1) / bands_ - first;
    const Products& products = products_[rows - scores_.rows / bands_];
    std::byte* const scores = scratch + header_bytes_;
    std::byte* const weights = scores + band_bytes_;

    // A part's output is at the last address.
    auto* const addresses = reinterpret_cast<uintptr_t*>(scratch);
    const auto bind = [&](size_t index, const void* tensor) {
      addresses[index] = reinterpret_cast<uintptr_t>(tensor);
    };
    const Request unlimited;
    Team alone(unlimited, 1);
    const Frame part(addresses, places_.data(), &places_.back(), weights + band_bytes_, alone);
    const auto multiply = [&](const PreparedKernel& kernel, const MatMulParams& p, const void* left,
                              size_t right, void* output) {
      bind(0, left);
      bind(1, frame.input(right) +
                  p.SourceBatch(p.b_batches, batch) * p.depth * p.columns * element_bytes_);
      bind(input_count_ - 1, output);
      std::ignore = kernel.Run(part);  // Only a checkpoint could fail it.
    };

    const int64_t query = scores_.SourceBatch(scores_.a_batches, batch) * scores_.rows + first;
    multiply(*products.scores, scores_,
             frame.input(kQueries) + query * scores_.depth * element_bytes_, kKeys, scores);
    bind(0, scores);
    for (size_t i = kValues + 1; i < input_count_; ++i) bind(i - kValues, frame.input(i));
    bind(input_count_ - 1, weights);
    const int64_t row = batch * scores_.rows + first;
    chain_->RunPart(part, row * scores_.columns, (row + rows) * scores_.columns);
    multiply(*products.mixture, mixture_, weights, kValues,
             frame.output(0) + row * mixture_.columns * element_bytes_);
  }

  const MatMulParams scores_;
  const MatMulParams mixture_;
  const int64_t element_bytes_;
  const size_t input_count_;
  const int threads_;
  int64_t bands_ = 0;  // In each matrix.
  std::vector<Place> places_;
  uint64_t header_bytes_ = 0;
  uint64_t band_bytes_ = 0;
  uint64_t thread_bytes_ = 0;
  std::unique_ptr<ChainKernel> chain_;
  std::array<Products, 2> products_;  // For the shorter bands, and for those with one more row.
};

}  // namespace

MadeKernel MakeAttentionKernel(const KernelRequest& request) {
  const auto* attention = request.node.as<Attention>();
  if (attention == nullptr) return nullptr;
  auto kernel = std::make_unique<AttentionKernel>(request, *attention);
  NND_TRY(kernel->MakeParts(request, *attention));
  return kernel;
}

}  // namespace nnd::tuned
