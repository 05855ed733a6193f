// What NNAPI adds to the rules of the C++ API.
#include <android/NeuralNetworksOEM.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "tests/support/c_model.h"
#include "tests/support/client_fixture.h"

namespace nnd {
namespace {

constexpr int kOk = ANEURALNETWORKS_NO_ERROR;
constexpr int kBadData = ANEURALNETWORKS_BAD_DATA;
constexpr int kBadState = ANEURALNETWORKS_BAD_STATE;
constexpr int kNull = ANEURALNETWORKS_UNEXPECTED_NULL;

class CApiTest : public ClientTest {
 protected:
  CApiTest() { setenv("NND_QUIET", "1", 1); }

  Four input_ = {1, 2, 3, 4};
  Four output_ = {};
};

TEST_F(CApiTest, TheReasonGoesToStderrUnlessSilenced) {
  for (const bool quiet : {true, false}) {
    if (!quiet) unsetenv("NND_QUIET");
    testing::internal::CaptureStderr();
    EXPECT_EQ(ANeuralNetworksModel_finish(nullptr), kNull);
    EXPECT_EQ(
        testing::internal::GetCapturedStderr(),
        quiet ? "" : "ANeuralNetworksModel_finish: UNEXPECTED_NULL: a required pointer is NULL\n");
  }
}

TEST_F(CApiTest, OnlyNnapisOwnGraphIsAccepted) {
  CModel model;
  const uint32_t dims[] = {1U << 16, 1U << 16};
  const ANeuralNetworksOperandType refused[] = {
      {static_cast<int32_t>(OperandType::kTensorInt64), 1, dims},
      {ANEURALNETWORKS_TENSOR_FLOAT32, 2, dims},
      {ANEURALNETWORKS_TENSOR_FLOAT32, 1, nullptr},
      {ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, 1, dims, 1, 256},
      {ANEURALNETWORKS_INT32, 1, dims},
      {0x7fff0000, 1, dims}};
  for (const ANeuralNetworksOperandType& type : refused) {
    EXPECT_EQ(ANeuralNetworksModel_addOperand(model.get(), &type), kBadData) << type.type;
  }
  const uint32_t x = model.Floats({4});
  const uint32_t y = model.Floats({4});
  EXPECT_EQ(model.Operation(static_cast<int32_t>(OpType::kErf), {x}, y), kBadData);
  EXPECT_EQ(model.Operation(ANEURALNETWORKS_ABS, {x, x}, y), kBadData);
  EXPECT_EQ(model.Operation(ANEURALNETWORKS_ABS, {x}, y), kOk);
  EXPECT_EQ(model.Finish({x}, x), kBadData);
  EXPECT_EQ(model.Finish({x}, y), kOk);
  EXPECT_EQ(model.Operation(ANEURALNETWORKS_ABS, {x}, y), kBadState);
}

TEST_F(CApiTest, AnActivationComputesWithTheQuantizationDeclared) {
  const std::pair<int32_t, double (*)(double)> activations[] = {
      {ANEURALNETWORKS_TANH, [](double x) { return std::tanh(x); }},
      {ANEURALNETWORKS_LOGISTIC, [](double x) { return 1 / (1 + std::exp(-x)); }},
      {ANEURALNETWORKS_L2_NORMALIZATION, [](double x) { return x / std::sqrt(6); }},
      {ANEURALNETWORKS_SOFTMAX,
       [](double x) { return std::exp(x) / (std::exp(-1) + 1 + std::exp(1) + std::exp(2)); }}};
  for (const auto& [type, function] : activations) {
    CModel model;
    std::vector<uint32_t> inputs{model.Operand(ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1, 4}, 1, 1)};
    const uint32_t y = model.Operand(ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1, 4}, 0.02F, 60);
    const float beta = 1;
    if (type == ANEURALNETWORKS_SOFTMAX) {
      inputs.push_back(model.Operand(ANEURALNETWORKS_FLOAT32));
      Check(ANeuralNetworksModel_setOperandValue(model.get(), inputs[1], &beta, sizeof(beta)));
    }
    ASSERT_EQ(model.Operation(type, inputs, y), kOk) << type;
    ASSERT_EQ(model.Finish({inputs[0]}, y), kOk);
    for (const char* device : {"nnd-cpu", "nnapi-reference"}) {
      const auto execution = Make<ANeuralNetworksExecution>(ANeuralNetworksExecution_create,
                                                            model.Compile(device).get());
      const uint8_t in[] = {0, 1, 2, 3};
      uint8_t out[4] = {};
      Check(ANeuralNetworksExecution_setInput(execution.get(), 0, nullptr, in, 4));
      Check(ANeuralNetworksExecution_setOutput(execution.get(), 0, nullptr, out, 4));
      ASSERT_EQ(ANeuralNetworksExecution_compute(execution.get()), kOk);
      for (const uint8_t i : in) {
        EXPECT_NEAR(out[i], 60 + function(i - 1) / 0.02, 1) << type << " on " << device;
      }
    }
  }
}

TEST_F(CApiTest, BoxesMayHaveAnyQuantization) {
  CModel model;
  const auto boxes = [&] {
    return model.Operand(ANEURALNETWORKS_TENSOR_QUANT16_ASYMM, {1, 4}, 0.5F);
  };
  const std::vector<uint32_t> inputs{
      boxes(), model.Operand(ANEURALNETWORKS_TENSOR_QUANT8_ASYMM, {1, 4}, 1),
      model.Int32(0, ANEURALNETWORKS_TENSOR_INT32),
      model.Operand(ANEURALNETWORKS_TENSOR_QUANT16_ASYMM, {1, 2}, 2)};
  const uint32_t y = model.Operand(ANEURALNETWORKS_TENSOR_QUANT16_ASYMM, {1, 4}, 0.25F);
  ASSERT_EQ(model.Operation(ANEURALNETWORKS_AXIS_ALIGNED_BBOX_TRANSFORM, inputs, y), kOk);
  ASSERT_EQ(model.Finish({inputs[0], inputs[1], inputs[3]}, y), kOk);
  const auto execution =
      Make<ANeuralNetworksExecution>(ANeuralNetworksExecution_create, model.Compile().get());
  const uint16_t box[] = {2, 4, 40, 12};
  const uint8_t deltas[4] = {};
  const uint16_t image[] = {5, 5};
  std::array<uint16_t, 4> out{};
  Check(ANeuralNetworksExecution_setInput(execution.get(), 0, nullptr, box, sizeof(box)));
  Check(ANeuralNetworksExecution_setInput(execution.get(), 1, nullptr, deltas, sizeof(deltas)));
  Check(ANeuralNetworksExecution_setInput(execution.get(), 2, nullptr, image, sizeof(image)));
  Check(ANeuralNetworksExecution_setOutput(execution.get(), 0, nullptr, out.data(), sizeof(out)));
  ASSERT_EQ(ANeuralNetworksExecution_compute(execution.get()), kOk);
  EXPECT_EQ(out, (std::array<uint16_t, 4>{4, 8, 40, 24}));
}

TEST_F(CApiTest, RanksThatCannotBeAreRefused) {
  CModel model;
  const uint32_t axis = model.Int32(0);
  const uint32_t axes = model.Int32(0, ANEURALNETWORKS_TENSOR_INT32);
  const uint32_t open = model.Floats({});
  const uint32_t row = model.Floats({2});
  const uint32_t square = model.Floats({2, 2});
  EXPECT_EQ(model.Operation(ANEURALNETWORKS_PACK, {axis, row, row}, row), kBadData);
  EXPECT_EQ(model.Operation(ANEURALNETWORKS_PACK, {axis, open, row, square}, open), kBadData);
  EXPECT_EQ(model.Operation(ANEURALNETWORKS_PACK, {axis, open, row}, square), kOk);
  EXPECT_EQ(model.Operation(ANEURALNETWORKS_REVERSE, {row, axes}, square), kBadData);
  EXPECT_EQ(model.Operation(ANEURALNETWORKS_REVERSE, {row, axes}, open), kOk);
}

TEST_F(CApiTest, WhatIsFoundOnlyWhileRunningIsOpFailed) {
  CModel model;
  const auto list = [&](int32_t value) { return model.Int32(value, ANEURALNETWORKS_TENSOR_INT32); };
  const uint32_t x = model.Floats({4});
  const uint32_t stride = model.Operand(ANEURALNETWORKS_TENSOR_INT32, {1});
  const uint32_t y = model.Floats({1});
  const uint32_t none = model.Int32(0);
  const uint32_t drop = model.Int32(1);
  Check(model.Operation(ANEURALNETWORKS_STRIDED_SLICE,
                        {x, list(1), list(0), stride, none, none, drop}, y));
  Check(model.Finish({x, stride}, y));
  const auto compilation = model.Compile();
  const auto burst = Make<ANeuralNetworksBurst>(ANeuralNetworksBurst_create, compilation.get());
  const auto execution =
      Make<ANeuralNetworksExecution>(ANeuralNetworksExecution_create, compilation.get());
  const int32_t backwards = -1;
  Check(ANeuralNetworksExecution_setReusable(execution.get(), true));
  Check(ANeuralNetworksExecution_setInput(execution.get(), 0, nullptr, input_.data(), 16));
  Check(ANeuralNetworksExecution_setInput(execution.get(), 1, nullptr, &backwards, 4));
  Check(ANeuralNetworksExecution_setOutput(execution.get(), 0, nullptr, output_.data(), 4));
  EXPECT_EQ(ANeuralNetworksExecution_compute(execution.get()), ANEURALNETWORKS_OP_FAILED);
  EXPECT_EQ(ANeuralNetworksExecution_burstCompute(execution.get(), burst.get()),
            ANEURALNETWORKS_OP_FAILED);
  const auto event =
      Make<ANeuralNetworksEvent>(ANeuralNetworksExecution_startCompute, execution.get());
  EXPECT_EQ(ANeuralNetworksEvent_wait(event.get()), ANEURALNETWORKS_OP_FAILED);
}

TEST_F(CApiTest, AFailedFinishIsFinal) {
  CModel cycle;
  const uint32_t x = cycle.Floats({4});
  const uint32_t y = cycle.Floats({4});
  ASSERT_EQ(cycle.Operation(ANEURALNETWORKS_MAXIMUM, {x, y}, y), kOk);
  EXPECT_EQ(cycle.Finish({x}, y), kBadData);
  EXPECT_EQ(ANeuralNetworksModel_finish(cycle.get()), kBadState);

  const auto late = CModel::Sum().Compilation("nnd-cpu");
  ASSERT_EQ(ANeuralNetworksCompilation_setTimeout(late.get(), 1), kOk);
  EXPECT_EQ(ANeuralNetworksCompilation_finish(late.get()),
            ANEURALNETWORKS_MISSED_DEADLINE_PERSISTENT);
  EXPECT_EQ(ANeuralNetworksCompilation_finish(late.get()), kBadState);
  ANeuralNetworksExecution* execution = nullptr;
  EXPECT_EQ(ANeuralNetworksExecution_create(late.get(), &execution), kBadState);
}

TEST_F(CApiTest, SupportComesBackInTheOrderOfAdding) {
  CModel model;
  const uint32_t x = model.Floats({4});
  const uint32_t y = model.Floats({4});
  const uint32_t z = model.Floats({4});
  int32_t custom = 0;
  ASSERT_EQ(
      ANeuralNetworksModel_getExtensionOperationType(model.get(), "com.example.none", 7, &custom),
      kOk);
  ASSERT_EQ(model.Operation(custom, {y}, z), kOk);
  ASSERT_EQ(model.Operation(ANEURALNETWORKS_ABS, {x}, y), kOk);
  ASSERT_EQ(model.Finish({x}, z), kOk);
  const ANeuralNetworksDevice* const devices[] = {FindDevice("nnd-cpu"), FindDevice("nnd-cpu")};
  std::array<bool, 2> supported = {true, false};
  const auto ask = [&](uint32_t count) {
    return ANeuralNetworksModel_getSupportedOperationsForDevices(model.get(), devices, count,
                                                                 supported.data());
  };
  EXPECT_EQ(ask(0), kBadData);
  EXPECT_EQ(ask(2), kBadData);
  EXPECT_EQ(ask(1), kOk);
  EXPECT_EQ(supported, (std::array{false, true}));
  EXPECT_EQ(ANeuralNetworksCompilation_finish(model.Compilation().get()), kBadData);
}

TEST_F(CApiTest, SomeSettingsNeedOneNamedDevice) {
  const CModel model = CModel::Sum();
  for (const char* device : {"nnd-cpu", static_cast<const char*>(nullptr)}) {
    const int expected = device != nullptr ? kOk : kBadData;
    const auto compilation = model.Compile(device);
    const auto execution = BindSum(compilation.get(), input_, output_);
    const auto add_attribute = [&] {
      return ANeuralNetworksExecution_addExtensionAttribute(execution.get(), "com.example.a", 1,
                                                            "x", 1);
    };
    EXPECT_EQ(ANeuralNetworksExecution_setMeasureTiming(execution.get(), true), expected);
    EXPECT_EQ(ANeuralNetworksExecution_setTimeout(execution.get(), 0), expected);
    EXPECT_EQ(add_attribute(), expected);
    EXPECT_EQ(add_attribute(), kBadData);
    ASSERT_EQ(ANeuralNetworksExecution_compute(execution.get()), kOk);
    uint64_t duration = 0;
    EXPECT_EQ(ANeuralNetworksExecution_getDuration(execution.get(),
                                                   ANEURALNETWORKS_DURATION_IN_DRIVER, &duration),
              device != nullptr ? kOk : kBadState);
    EXPECT_EQ(duration == UINT64_MAX, device == nullptr);
  }
}

TEST_F(CApiTest, ArgumentsBindOnceAndAnUnboundOneSpendsTheExecution) {
  const auto compilation = CModel::Sum().Compile();
  const auto execution =
      Make<ANeuralNetworksExecution>(ANeuralNetworksExecution_create, compilation.get());
  const auto bind = [&](int32_t index, const void* buffer, size_t length) {
    return ANeuralNetworksExecution_setInput(execution.get(), index, nullptr, buffer, length);
  };
  EXPECT_EQ(bind(0, nullptr, 16), kNull);
  EXPECT_EQ(bind(0, &input_, 0), kBadData);
  EXPECT_EQ(bind(0, &input_, 12), kBadData);
  EXPECT_EQ(bind(-1, &input_, 16), kBadData);
  EXPECT_EQ(bind(0, &input_, 16), kOk);
  EXPECT_EQ(bind(0, &input_, 16), kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_enableInputAndOutputPadding(execution.get(), true), kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_compute(execution.get()), kBadData);
  EXPECT_EQ(bind(1, &input_, 16), kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_compute(execution.get()), kBadState);
}

TEST_F(CApiTest, AShortOutputReportsTheShapeItNeeds) {
  const auto compilation = CModel::Sum({0}).Compile();
  const auto owned =
      Make<ANeuralNetworksExecution>(ANeuralNetworksExecution_create, compilation.get());
  ANeuralNetworksExecution* const execution = owned.get();
  for (const int32_t index : {0, 1}) {
    ASSERT_EQ(ANeuralNetworksExecution_setInput(execution, index, nullptr, &input_, 16), kOk);
  }
  ASSERT_EQ(ANeuralNetworksExecution_setOutput(execution, 0, nullptr, &output_, 4), kOk);
  uint32_t dimension = 0;
  EXPECT_EQ(ANeuralNetworksExecution_getOutputOperandDimensions(execution, 0, &dimension),
            kBadState);
  EXPECT_EQ(ANeuralNetworksExecution_compute(execution), ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE);
  EXPECT_EQ(ANeuralNetworksExecution_getOutputOperandDimensions(execution, 0, &dimension),
            ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE);
  EXPECT_EQ(dimension, 4);
}

TEST_F(CApiTest, ARunOutlivesEveryHandleButItsEvent) {
  const UniqueFd gate(eventfd(0, EFD_CLOEXEC));
  const auto opened =
      Make<ANeuralNetworksEvent>(ANeuralNetworksEvent_createFromSyncFenceFd, gate.get());
  const ANeuralNetworksEvent* const dependency = opened.get();
  auto execution = BindSum(CModel::Sum().Compile().get(), input_, output_);
  auto event = Make<ANeuralNetworksEvent>(ANeuralNetworksExecution_startComputeWithDependencies,
                                          execution.get(), &dependency, 1, 0);
  execution.reset();
  eventfd_write(gate.get(), 1);
  event.reset();  // Waits.
  EXPECT_EQ(output_, kDoubled);
}

TEST_F(CApiTest, DevicesBurstsAndReusableExecutionsOutliveARestart) {
  const ANeuralNetworksDevice* const device = FindDevice("nnd-cpu");
  const auto compilation = CModel::Sum().Compile("nnd-cpu");
  const auto burst = Make<ANeuralNetworksBurst>(ANeuralNetworksBurst_create, compilation.get());
  const auto execution = BindSum(compilation.get(), input_, output_);
  ASSERT_EQ(ANeuralNetworksExecution_setReusable(execution.get(), true), kOk);
  ASSERT_EQ(ANeuralNetworksExecution_burstCompute(execution.get(), burst.get()), kOk);
  daemon_.Kill();
  EXPECT_EQ(FindDevice("nnd-cpu"), device);
  EXPECT_EQ(ANeuralNetworksDevice_wait(device), ANEURALNETWORKS_UNAVAILABLE_DEVICE);
  daemon_.Start();
  input_[0] = 5;
  EXPECT_EQ(ANeuralNetworksExecution_burstCompute(execution.get(), burst.get()), kOk);
  EXPECT_EQ(output_[0], 10);
  EXPECT_EQ(FindDevice("nnd-cpu"), device);
  EXPECT_EQ(ANeuralNetworksExecution_burstCompute(
                BindSum(CModel::Sum().Compile().get(), input_, output_).get(), burst.get()),
            kBadData);
}

}  // namespace
}  // namespace nnd
