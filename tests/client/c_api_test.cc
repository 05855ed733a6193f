// What NNAPI adds to the rules of the C++ API.
#include <sys/eventfd.h>
#include <unistd.h>

#include <cstdlib>

#include "tests/client/c_model.h"
#include "tests/client/fixture.h"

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
