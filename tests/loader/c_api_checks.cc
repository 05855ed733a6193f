// The working folder holds the models of tests/support/loader_models.py.
#include <gtest/gtest.h>
#include <nnd/c_api.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

namespace {

testing::AssertionResult Gives(nnd_error* error, int32_t code = 0, const char* text = "") {
  const std::string message = nnd_error_message(error);
  const int32_t found = nnd_error_code(error);
  nnd_error_free(error);
  if (found == code && message.find(text) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << found << ": " << message;
}

class CApi : public testing::Test {
 protected:
  void TearDown() override {
    nnd_model_free(model_);
    nnd_runner_free(runner_);
  }

  void Load(const char* path, const nnd_options* options = nullptr) {
    EXPECT_TRUE(Gives(nnd_model_load(path, options, &model_)));
    EXPECT_TRUE(Gives(nnd_runner_create(model_, &runner_)));
  }

  float First() {
    nnd_array output{};
    EXPECT_TRUE(Gives(nnd_runner_output(runner_, 0, &output)));
    return output.data != nullptr ? *static_cast<const float*>(output.data) : -1;
  }

  nnd_model* model_ = nullptr;
  nnd_runner* runner_ = nullptr;
};

TEST_F(CApi, ATiedPastGrowsAndIsCutBack) {
  nnd_options* options = nullptr;
  ASSERT_TRUE(Gives(nnd_options_create(&options)));
  EXPECT_TRUE(
      Gives(nnd_options_tie_state(options, "past", nullptr), NND_UNEXPECTED_NULL, "outputs"));
  EXPECT_TRUE(Gives(nnd_options_tie_state(options, nullptr, nullptr)));
  Load("talker.onnx", options);
  nnd_options_free(options);
  const auto say = [&](int64_t token) {
    const int64_t ones[] = {1, 1, 1};
    uint64_t length = 0;
    EXPECT_TRUE(Gives(nnd_runner_state_length(runner_, &length)));
    const nnd_array ids{NND_INT64, {2, {1, 1}}, &token, 8};
    const nnd_array mask{
        NND_INT64, {2, {1, static_cast<int64_t>(length) + 1}}, ones, 8 * (length + 1)};
    EXPECT_TRUE(Gives(nnd_runner_set_input(runner_, 0, &ids)));
    EXPECT_TRUE(Gives(nnd_runner_set_input(runner_, 1, &mask)));
    EXPECT_TRUE(Gives(nnd_runner_run(runner_, 0)));
    return First();
  };
  say(3);
  const float second = say(5);
  EXPECT_NE(say(5), second);
  EXPECT_TRUE(Gives(nnd_runner_truncate_state(runner_, 4), NND_BAD_DATA, "its length is 3"));
  EXPECT_TRUE(Gives(nnd_runner_truncate_state(runner_, 1)));
  EXPECT_EQ(say(5), second);
}

TEST_F(CApi, OptionsPortsMemoryAndFences) {
  nnd_options* options = nullptr;
  const nnd_shape open{1, {NND_OPEN}};
  const nnd_shape one{1, {1}};
  ASSERT_TRUE(Gives(nnd_options_create(&options)));
  EXPECT_TRUE(Gives(nnd_options_add_device(options, "nnapi-reference")));
  EXPECT_TRUE(Gives(nnd_options_set_threads(options, 1)));
  EXPECT_TRUE(Gives(nnd_options_set_priority(options, NND_PRIORITY_LOW)));
  EXPECT_TRUE(Gives(nnd_options_set_priority(options, 7), NND_BAD_DATA, "priority is 7"));
  EXPECT_TRUE(Gives(nnd_options_set_input_shape(options, "x", &open)));
  Load("doubler.onnx", options);
  nnd_model* other = nullptr;
  EXPECT_TRUE(Gives(nnd_options_set_signature(options, "encode")));
  EXPECT_TRUE(Gives(nnd_model_load("sum.tflite", options, &other), NND_BAD_DATA, "'encode'"));
  nnd_options_free(options);

  size_t negated = 0;
  nnd_port port{};
  ASSERT_TRUE(Gives(nnd_model_output_index(model_, "negated", &negated)));
  ASSERT_TRUE(Gives(nnd_model_output(model_, negated, &port)));
  EXPECT_STREQ(port.name, "negated");
  EXPECT_EQ(std::tuple(port.type, port.shape.rank, port.shape.dims[0]),
            std::tuple(NND_FLOAT32, 1, NND_OPEN));

  const int file = memfd_create("frame", MFD_ALLOW_SEALING);
  ASSERT_EQ(ftruncate(file, 4), 0);
  nnd_memory* input = nullptr;
  nnd_memory* output = nullptr;
  ASSERT_TRUE(Gives(nnd_memory_from_fd(file, 0, 4, 0, &input)));
  ASSERT_TRUE(Gives(nnd_memory_allocate(4, &output)));
  ASSERT_TRUE(Gives(nnd_runner_set_input_memory(runner_, 0, input, 0, 4, &one)));
  EXPECT_TRUE(Gives(nnd_runner_set_output_memory(runner_, 0, input, 0, 4), NND_BAD_DATA, "only"));
  ASSERT_TRUE(Gives(nnd_runner_set_output_memory(runner_, negated, output, 0, 4)));
  nnd_memory_free(input);
  const int fence = eventfd(0, 0);
  pollfd done{-1, POLLIN, 0};
  ASSERT_TRUE(Gives(nnd_runner_start(runner_, &fence, 1, 0, &done.fd)));
  const float value = 21;
  ASSERT_EQ(pwrite(file, &value, 4, 0), 4);
  eventfd_write(fence, 1);
  EXPECT_EQ(poll(&done, 1, 60'000), 1);
  EXPECT_TRUE(Gives(nnd_runner_wait(runner_)));
  EXPECT_EQ(First(), 42);
  EXPECT_EQ(*static_cast<float*>(nnd_memory_data(output)), -21);
  nnd_memory_free(output);
  for (const int fd : {file, fence, done.fd}) close(fd);
}

TEST_F(CApi, BytesMetadataAndState) {
  std::ifstream file("sum.tflite");
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  EXPECT_TRUE(Gives(nnd_model_from_bytes("hello", 5, nullptr, &model_), NND_BAD_DATA, "model"));
  ASSERT_TRUE(Gives(nnd_model_from_bytes(bytes.data(), bytes.size(), nullptr, &model_)));
  ASSERT_TRUE(Gives(nnd_runner_create(model_, &runner_)));
  const char* note = nullptr;
  size_t size = 0;
  EXPECT_TRUE(Gives(nnd_model_metadata(model_, "nope", &note, &size), NND_BAD_DATA, "'nope'"));
  ASSERT_TRUE(Gives(nnd_model_metadata(model_, "note", &note, &size)));
  EXPECT_EQ(std::string(note, size), std::string("\xff\0ok", 4));
  const float values[] = {3, 4};
  const nnd_array array{NND_FLOAT32, {NND_OPEN}, values, sizeof(values)};
  ASSERT_TRUE(Gives(nnd_runner_set_input(runner_, 0, &array)));
  for (const float expected : {3, 6, 3}) {
    ASSERT_TRUE(Gives(nnd_runner_run(runner_, 0)));
    EXPECT_EQ(First(), expected);
    EXPECT_TRUE(Gives(expected == 6 ? nnd_runner_reset_state(runner_) : nullptr));
  }
}

TEST_F(CApi, TimeoutsCancellationAndBadArgumentsLeaveTheRunnerUsable) {
  Load("loop.onnx");
  int64_t steps = int64_t{1} << 60;
  const nnd_array good{NND_INT64, {0}, &steps, 8};
  ASSERT_TRUE(Gives(nnd_runner_set_input(runner_, 0, &good)));
  EXPECT_TRUE(Gives(nnd_runner_run(runner_, 50'000'000), NND_MISSED_DEADLINE_TRANSIENT));
  ASSERT_TRUE(Gives(nnd_runner_start(runner_, nullptr, 0, 0, nullptr)));
  nnd_runner_cancel(runner_);
  EXPECT_TRUE(Gives(nnd_runner_wait(runner_), NND_CANCELLED));

  steps = 4;
  ASSERT_TRUE(Gives(nnd_runner_set_input(runner_, 0, &good)));
  const auto set = [&](const nnd_array& array) { return nnd_runner_set_input(runner_, 0, &array); };
  EXPECT_TRUE(Gives(set({99, {0}, &steps, 8}), NND_BAD_DATA, "99 is not an element type"));
  EXPECT_TRUE(Gives(set({NND_INT64, {11}, &steps, 8}), NND_BAD_DATA, "rank is 11"));
  EXPECT_TRUE(Gives(set({NND_INT64, {0}, &steps, 4}), NND_BAD_DATA, "has 4 bytes"));
  EXPECT_TRUE(Gives(set({NND_INT64, {0}, nullptr, 8}), NND_UNEXPECTED_NULL, "array->data"));
  EXPECT_TRUE(Gives(nnd_runner_set_input(runner_, 0, nullptr), NND_UNEXPECTED_NULL, "array"));
  EXPECT_TRUE(Gives(nnd_runner_run(nullptr, 0), NND_UNEXPECTED_NULL, "runner is null"));
  EXPECT_TRUE(Gives(nnd_runner_start(runner_, nullptr, 1, 0, nullptr), NND_UNEXPECTED_NULL));
  EXPECT_TRUE(Gives(nnd_model_load("loop.onnx", nullptr, nullptr), NND_UNEXPECTED_NULL, "model"));
  size_t index = 0;
  nnd_port port{};
  EXPECT_TRUE(Gives(nnd_model_input_index(model_, "y", &index), NND_BAD_DATA, "it has 'steps'"));
  EXPECT_TRUE(Gives(nnd_model_input(model_, 1, &port), NND_BAD_DATA, "no input 1"));
  nnd_runner_cancel(runner_);
  ASSERT_TRUE(Gives(nnd_runner_run(runner_, 0)));
  EXPECT_EQ(First(), 4);
}

}  // namespace
