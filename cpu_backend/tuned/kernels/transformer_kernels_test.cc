// Block products, rotary embedding and attention against the reference, at sizes around their
// tiles.
#include <random>

#include "tests/support/trial.h"

namespace nnd::tuned {
namespace {

class TransformerKernelsTest : public testing::TestWithParam<int> {
 protected:
  using enum OperandType;

  int32_t Pick(std::initializer_list<int32_t> choices) {
    return choices.begin()[engine_() % choices.size()];
  }
  bool Toss() { return Pick({0, 1}) == 1; }
  uint32_t Ints(const Shape& shape, const std::vector<int32_t>& values) {
    return trial_.InputOf(kTensorInt32, shape, Bytes::Of(values));
  }
  uint32_t FloatsIf(bool given, const Shape& shape) {
    return given ? trial_.RandomInput(shape) : trial_.Omitted(kTensorFloat32);
  }

  std::mt19937 engine_{static_cast<uint32_t>(GetParam())};
  Trial trial_;
};

TEST_P(TransformerKernelsTest, BlockProduct) {
  const int32_t bits = Pick({4, 8});
  const int32_t block_size = Pick({16, 32, 32, 64, 256});
  const int32_t depth = Pick({1, 16, 33, 96, 128, 200, 576});
  const int32_t units = Pick({1, 7, 32, 33, 70});
  const int32_t blocks = (depth + block_size - 1) / block_size;
  const Quantization plain{.scale = 1};
  const int32_t zeros = Pick({0, 1, 2});
  trial_.Run(
      OpType::kBlockFullyConnected,
      {trial_.RandomInput({Pick({1, 1, 2, 3, 4, 5, 13, 50}), depth}),
       trial_.RandomConstant({units, blocks * block_size * bits / 8}, kTensorQuant8Asymm, plain),
       trial_.RandomConstant({units, blocks}, kTensorFloat32, {}, 0.001F),
       zeros == 0 ? trial_.RandomConstant({units, blocks}, kTensorQuant8Asymm, plain)
                  : FloatsIf(zeros == 1, {units, blocks}),
       FloatsIf(Toss(), {units}), trial_.Int32(bits), trial_.Int32(block_size),
       trial_.Bool(Toss())},
      {{.type = kTensorFloat32}});
  EXPECT_TRUE(trial_.MatchesFast());
}

TEST_P(TransformerKernelsTest, RotaryEmbedding) {
  const int32_t pairs = Pick({1, 4, 17, 32});
  const uint32_t positions = Toss() ? Ints({2}, {3, 9}) : Ints({2, 3}, {8, 0, 1, 4, 4, 2});
  trial_.Run(OpType::kRotaryEmbedding,
             {trial_.RandomInput({2, 3, 5, 2 * pairs + Pick({0, 3})}), positions,
              trial_.RandomConstant({9, pairs}), trial_.RandomConstant({9, pairs}),
              trial_.Int32(Pick({2, 5})), trial_.Bool(Toss())},
             {{.type = kTensorFloat32}});
  EXPECT_TRUE(trial_.MatchesFast());
}

TEST_P(TransformerKernelsTest, Attention) {
  const int32_t tokens = Pick({1, 1, 2, 5, 40});
  const int32_t groups = Pick({1, 2});
  const int32_t heads = groups * Pick({1, 3, 5});
  const int32_t key_size = Pick({1, 8, 20, 64});
  const int32_t value_size = Pick({3, 16, 64});
  const bool appends = Pick({0, 1, 1}) == 1;
  const int32_t past = appends ? Pick({0, 1, 95, 200}) : Pick({40, 97});
  const int32_t total = past + (appends ? tokens : 0);
  const bool has_past = past > 0;
  const Operand result{.type = kTensorFloat32};
  trial_.Run(OpType::kAttention,
             {trial_.RandomInput({2, tokens, heads, key_size}),
              FloatsIf(appends, {2, tokens, groups, key_size}),
              FloatsIf(appends, {2, tokens, groups, value_size}),
              FloatsIf(has_past, {2, groups, past, key_size}),
              FloatsIf(has_past, {2, groups, past, value_size}),
              Toss() ? Ints({2}, {total / 2, total}) : trial_.Omitted(kTensorInt32),
              Toss() ? trial_.Int32Vector({total + Pick({0, 7})}) : trial_.Omitted(kTensorInt32),
              trial_.Omitted(kTensorInt32),
              FloatsIf(Toss(), {Pick({1, 2}), Pick({1, heads}), Pick({1, tokens}), total}),
              FloatsIf(Toss(), {heads}), trial_.Float32(0.2F), trial_.Float32(Toss() ? 0 : 1.5F),
              trial_.Bool(Toss()), trial_.Int32(Pick({0, 0, 1, 30}))},
             std::vector(appends ? 3 : 1, result));
  EXPECT_TRUE(trial_.MatchesFast());
}

TEST(TransformerKernels, AttentionResumesAfterEachStretchOfKeys) {
  for (const auto& [tokens, window] : {std::pair{1, 0}, {3, 0}, {3, 40}}) {
    Trial trial;
    const auto none = [&] { return trial.Omitted(Trial::kFloat); };
    const auto no_ints = [&] { return trial.Omitted(OperandType::kTensorInt32); };
    const Shape past{1, 1, 3000, 512};
    trial.Run(
        OpType::kAttention,
        {trial.RandomInput({1, tokens, 3, 512}), none(), none(), trial.RandomInput(past),
         trial.RandomInput(past), no_ints(), no_ints(), no_ints(), none(), trial.RandomInput({3}),
         trial.Float32(0.05F), trial.Float32(0), trial.Bool(true), trial.Int32(window)},
        {{.type = Trial::kFloat}});
    EXPECT_TRUE(trial.MatchesFast());
  }
}

INSTANTIATE_TEST_SUITE_P(Seeded, TransformerKernelsTest,
                         testing::Range(0, static_cast<int>(Seeds(60))));

}  // namespace
}  // namespace nnd::tuned
