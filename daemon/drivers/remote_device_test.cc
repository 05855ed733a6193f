// The proxy against a driver that lies and stalls, over real sockets.
#include "daemon/drivers/remote_device.h"

#include <atomic>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <latch>

#include "core/ipc/server/endpoint.h"
#include "daemon/devices/device_manager.h"
#include "daemon/drivers/driver_watcher.h"
#include "daemon/drivers/remote_model.h"
#include "nnd/graph_builder.h"
#include "nnd/op_type.h"
#include "tests/support/expect.h"
#include "tests/support/processes.h"

namespace nnd::daemon {
namespace {

using Behaviour = std::function<Status(const Request&, Outcome&)>;

struct ScriptedModel final : PreparedModel {
  explicit ScriptedModel(const Behaviour& given) : behaviour(given) {}
  Status Execute(const Request& request, Outcome& outcome) const override {
    return behaviour(request, outcome);
  }
  const Behaviour& behaviour;
};

Status Double(const Request& request, Outcome& outcome) {
  for (int i = 0; i < 4; ++i)
    request.outputs[0].as<float>()[i] = 2 * request.inputs[0].as<float>()[i];
  outcome.output_shapes[0].shape = {4};
  return {};
}

std::shared_ptr<const Graph> SumGraph() {
  GraphBuilder builder;
  const uint32_t x = builder.Input(OperandType::kTensorFloat32, {4});
  builder.MarkOutput(builder.Apply(OpType::kAdd, {x, x, builder.Int32(0)}, Shape::UnknownDims(1)));
  return std::make_shared<const Graph>(builder.Build());
}

class RemoteDeviceTest : public testing::Test {
 protected:
  void StartDriver() {
    std::filesystem::create_directories(directory_.path() / "drivers");
    driver_.emplace(ipc::EndpointOptions{.base = directory_.path() / "drivers/npu"});
    driver_->Handle(ipc::kDescribe, [this](ipc::Call&, ipc::Empty&) {
      ++descriptions_;
      return info_;
    });
    driver_->Handle(ipc::kWaitUntilReady,
                    [](ipc::Call&, ipc::ReadyRequest&) { return ipc::Empty{}; });
    driver_->Handle(ipc::kDriverSupport, [this](ipc::Call&, ipc::SupportRequest&) {
      return ipc::SupportReply{answers_};
    });
    driver_->Handle(ipc::kPrepare, [this](ipc::Call& call, ipc::PrepareRequest& request) {
      ++preparations_;
      std::this_thread::sleep_for(prepare_time_);
      const uint64_t id = *call.session().Add(std::make_shared<ipc::ServedModel>(
          ipc::ServedModel{.graph = std::make_shared<Graph>(request.graph),
                           .prepared = std::make_shared<ScriptedModel>(behaviour_)}));
      return ipc::PrepareReply{id + id_offset_};
    });
    ASSERT_OK(driver_->Start());
  }

  void Watch(uint64_t timeout_ns = 60'000'000'000) {
    const KeeperSettings settings{.proxy = {timeout_ns, quarantine_, &Device::Prepare},
                                  .admit = [this](const ipc::Peer&) { return admission_; },
                                  .report =
                                      [this](std::shared_ptr<Device> device, DeviceState state) {
                                        if (!device_) device_ = std::move(device);
                                        state_ = state;
                                        return Status();
                                      }};
    ASSERT_ASSIGN(watcher_, DriverWatcher::Start(directory_.path() / "drivers", settings));
  }

  void StartAndPrepare(uint64_t timeout_ns = 60'000'000'000) {
    Watch(timeout_ns);
    StartDriver();
    ASSERT_TRUE(Becomes(DeviceState::kReady));
    ASSERT_ASSIGN(model_, device_->Prepare(SumGraph(), {}));
  }

  bool Becomes(DeviceState state) {
    return WaitUntil([&] { return state_ == state; });
  }

  /// The input is private. The output is too, unless `shared`.
  Status Execute(bool shared = false, Deadline deadline = {}) {
    std::array<float, 4> x{1, 2, 3, 4};
    const Argument input{reinterpret_cast<std::byte*>(x.data()), sizeof x, {4}};
    output_ = {.data = pool_->data(),
               .size_bytes = 16,
               .shape = Shape::UnknownDims(1),
               .pool = shared ? pool_.get() : nullptr};
    shape_ = {output_.shape};
    outcome_ = {.output_shapes = {&shape_, 1}};
    return model_->Execute({{&input, 1}, {&output_, 1}, deadline}, outcome_);
  }

  /// Makes executions ignore cancellation until `release_` opens.
  void Stall() {
    behaviour_ = [this](const Request& request, Outcome& outcome) {
      stalled_ = true;
      release_.wait();
      return Double(request, outcome);
    };
  }

  TempDirectory directory_;
  DeviceInfo info_{.name = "npu"};
  std::vector<Support> answers_{{true}};
  Behaviour behaviour_ = Double;
  uint64_t id_offset_ = 0;
  std::chrono::milliseconds prepare_time_{0};
  Status admission_;
  std::atomic<int> descriptions_ = 0;
  std::atomic<int> preparations_ = 0;
  std::atomic<bool> stalled_ = false;
  std::latch release_{1};
  std::optional<ipc::Endpoint> driver_;

  std::shared_ptr<Quarantine> quarantine_ = std::make_shared<Quarantine>();
  std::shared_ptr<Device> device_;
  std::atomic<DeviceState> state_ = DeviceState::kGone;
  std::unique_ptr<DriverWatcher> watcher_;
  std::shared_ptr<PreparedModel> model_;
  std::shared_ptr<Pool> pool_ = *Pool::Create("test", 16);
  Argument output_;
  OutputShape shape_;
  Outcome outcome_;
};

TEST_F(RemoteDeviceTest, StagesPrivateArguments) {
  ASSERT_NO_FATAL_FAILURE(StartAndPrepare());
  ASSERT_OK(Execute());
  EXPECT_EQ(output_.as<float>()[3], 8);
  EXPECT_EQ(shape_.shape, Shape{4});
}

TEST_F(RemoteDeviceTest, IgnoresADriverWithABadDescription) {
  const std::function<void(DeviceInfo&)> lies[] = {
      [](DeviceInfo& info) { info.name = "another"; },
      [](DeviceInfo& info) { info.version = "1\nforged line"; },
      [](DeviceInfo& info) { info.feature_level = FeatureLevel{77}; },
      [](DeviceInfo& info) { info.capabilities.other_types.exec_time = NAN; },
      [](DeviceInfo& info) { info.max_concurrency = 0; },
      [](DeviceInfo& info) { info.alignment_bytes = 48; },
      [](DeviceInfo& info) { info.model_cache_files = 1000; },
      [](DeviceInfo& info) { info.extensions = {{"com.example"}, {"com.example"}}; },
  };
  Watch();
  for (const auto& lie : lies) {
    lie(info_ = {.name = "npu"});
    descriptions_ = 0;
    StartDriver();
    // Asking again shows that the first answer was refused.
    EXPECT_TRUE(WaitUntil([&] { return descriptions_ >= 2; }));
    driver_.reset();
    ASSERT_EQ(device_, nullptr);
  }
}

TEST_F(RemoteDeviceTest, SaysNothingToADriverThatIsNotAdmitted) {
  admission_ = {Code::kPermissionDenied, "no"};
  StartDriver();
  Watch();
  watcher_.reset();
  EXPECT_EQ(descriptions_, 0);
}

TEST_F(RemoteDeviceTest, ForgetsNamesThatNeverBecameDrivers) {
  const auto stale = [&](size_t i) {
    return directory_.path() / "drivers" / (std::to_string(i) + ".sock");
  };
  std::filesystem::create_directory(directory_.path() / "drivers");
  for (size_t i = 0; i < DeviceManager::kMaxDrivers; ++i) std::ofstream(stale(i)).close();
  Watch();
  for (size_t i = 0; i < DeviceManager::kMaxDrivers; ++i) std::filesystem::remove(stale(i));
  StartDriver();
  EXPECT_TRUE(Becomes(DeviceState::kReady));
}

TEST_F(RemoteDeviceTest, RefusesRepliesThatDoNotFit) {
  ASSERT_NO_FATAL_FAILURE(StartAndPrepare());
  answers_.resize(2);
  EXPECT_ERROR(device_->GetSupportedOperations(*SumGraph()), Code::kOpFailed, "for 2 operations");
  id_offset_ = 1;
  EXPECT_ERROR(device_->Prepare(SumGraph(), {}), Code::kOpFailed, "expected an even id");
  behaviour_ = [](const Request&, Outcome& outcome) {
    outcome.output_shapes[0] = {{2, 2}};
    return Status();
  };
  EXPECT_ERROR(Execute(), Code::kOpFailed, "the shape [2, 2]");
  behaviour_ = [](const Request&, Outcome& outcome) {
    outcome.output_shapes[0] = {{3}, false};
    return Status(Code::kOutputInsufficientSize, "");
  };
  EXPECT_ERROR(Execute(), Code::kOpFailed, "does not fit 16 bytes");
}

TEST(OutputShapesTest, AShapeLargerThanItsArgumentCannotBeSufficient) {
  const Argument output{.size_bytes = 16};
  const OutputShape claimed{{5}};
  EXPECT_ERROR(CheckOutputShapes(*SumGraph(), {}, {&output, 1}, {&claimed, 1}), Code::kOpFailed,
               "fits 16 bytes");
}

TEST_F(RemoteDeviceTest, KeepsOutputsFromUseUntilALateDriverAnswers) {
  ASSERT_NO_FATAL_FAILURE(StartAndPrepare());
  Stall();
  // On a busy machine, the first deadlines may pass before the driver has begun.
  while (!stalled_) {
    EXPECT_TRUE(IsMissedDeadline(Execute(true, Deadline::After(50'000'000)).code()));
  }
  EXPECT_TRUE(outcome_.outputs_abandoned);
  Request reuse{.outputs = {&output_, 1}, .deadline = Deadline::After(20'000'000)};
  EXPECT_EQ(quarantine_->AwaitRelease(reuse).code(), Code::kMissedDeadlineTransient);
  release_.count_down();
  reuse.deadline = {};
  EXPECT_OK(quarantine_->AwaitRelease(reuse));
  EXPECT_EQ(output_.as<float>()[3], 8);
  EXPECT_EQ(state_, DeviceState::kReady);
}

TEST_F(RemoteDeviceTest, SetsAHungDriverAsideUntilItAnswers) {
  ASSERT_NO_FATAL_FAILURE(StartAndPrepare(1'500'000'000));
  Stall();
  EXPECT_ERROR(Execute(), Code::kUnavailableDevice, "within the timeout of 1500 ms");
  EXPECT_FALSE(outcome_.outputs_abandoned);
  EXPECT_TRUE(Becomes(DeviceState::kSetAside));
  EXPECT_ERROR(Execute(), Code::kUnavailableDevice, "has hung");
  release_.count_down();
  EXPECT_TRUE(Becomes(DeviceState::kReady));
  EXPECT_EQ(output_.as<float>()[3], 0) << "the late answer went to memory that was given up";
  EXPECT_OK(Execute());
}

TEST_F(RemoteDeviceTest, PreparesAgainOnceEvenUnderShortDeadlines) {
  ASSERT_NO_FATAL_FAILURE(StartAndPrepare());
  driver_.reset();
  ASSERT_TRUE(Becomes(DeviceState::kGone));
  EXPECT_ERROR(Execute(), Code::kDeadObject, "is gone");
  prepare_time_ = std::chrono::milliseconds(200);
  StartDriver();
  ASSERT_TRUE(Becomes(DeviceState::kReady));
  EXPECT_TRUE(WaitUntil([&] { return Execute(false, Deadline::After(50'000'000)).ok(); }));
  EXPECT_EQ(preparations_, 2);
}

TEST_F(RemoteDeviceTest, ShowsAReturningDriverOnlyWhatItStillSupports) {
  ASSERT_NO_FATAL_FAILURE(StartAndPrepare());
  driver_.reset();
  ASSERT_TRUE(Becomes(DeviceState::kGone));
  std::filesystem::remove(directory_.path() / "drivers");
  answers_ = {{false, "too hard"}};
  StartDriver();
  ASSERT_TRUE(Becomes(DeviceState::kReady));
  EXPECT_ERROR(Execute(), Code::kUnavailableDevice, "no longer supports the model: too hard");
  EXPECT_EQ(preparations_, 1);
}

TEST(BackoffTest, PausesDoubleUpToALimitUntilASuccess) {
  Backoff backoff;
  uint64_t now_ns = 1;
  for (uint32_t i = 1; i < Backoff::kFaultsInARow; ++i) EXPECT_FALSE(backoff.Failed(now_ns));
  for (const uint64_t seconds : {1, 2, 4, 8, 16, 32, 64, 64}) {
    EXPECT_TRUE(backoff.Failed(now_ns));
    EXPECT_FALSE(backoff.Failed(now_ns + 1));
    EXPECT_EQ(backoff.pause_end().ns, now_ns += seconds * 1'000'000'000);
  }
  EXPECT_TRUE(backoff.Succeeded(1000, now_ns));
  EXPECT_FALSE(backoff.Failed(now_ns));
}

TEST(BackoffTest, OneUsersErrorsCountOnlyIfNobodyElseIsBeingServed) {
  const auto pauses = [](Backoff& backoff, uint32_t uid, uint64_t now_ns) {
    bool paused = false;
    for (uint32_t i = 0; i < Backoff::kFaultsInARow; ++i) paused |= backoff.FailedFor(uid, now_ns);
    return paused;
  };
  Backoff shared;
  shared.Succeeded(1000, 1);
  shared.Succeeded(1001, 1);
  EXPECT_FALSE(pauses(shared, 1001, 2));
  EXPECT_TRUE(pauses(shared, 1000, 2));
  Backoff deserted;
  deserted.Succeeded(1000, 1);
  EXPECT_TRUE(pauses(deserted, 1001, 1 + Backoff::kLongestPauseNs));
}

}  // namespace
}  // namespace nnd::daemon
