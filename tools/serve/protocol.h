// The Open Inference Protocol's terms, apart from either transport.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "client_lib/array/array.h"
#include "core/base/errors.h"
#include "nnd/deadline.h"
#include "nnd/device.h"

namespace nnd::serve {

inline constexpr const char* kServerName = "nnd-serve";
/// A file is its model's only version.
inline constexpr const char* kModelVersion = "1";
inline constexpr std::array kExtensions = {"binary_tensor_data", "model_configuration",
                                           "schedule_policy"};
/// No status of the runtime's has this meaning, so it is kept for a model that is not served.
inline constexpr Code kNotFound = Code::kUnexpectedNull;
/// Longer errors would not fit the trailers that gRPC's clients accept.
inline constexpr size_t kMaxMessageBytes = 2000;

/// Such as "FP32".
std::string_view DatatypeName(ElementType type);

/// A port's dimensions, with -1 for an unknown one. An unknown rank is given as [-1].
std::vector<int64_t> Dimensions(const Shape& shape);

struct InferInput {
  std::string name;
  Array array;  ///< May borrow from the transport's request.

  /// Leaves the bytes empty.
  static Result<InferInput> Declare(std::string name, std::string_view datatype,
                                    std::span<const int64_t> dims);
  /// Fails if the shape holds fewer elements, so that no memory is spent on them.
  Status CheckRoomFor(size_t elements) const;
};

struct InferRequest {
  std::string model;
  std::string version;
  std::vector<InferInput> inputs;
  std::vector<std::string> outputs;  ///< With none, all.
  /// As Triton counts: 1 is the highest, and 0 is the default, which is 2.
  uint64_t priority = 0;
  Deadline deadline;
  /// Whether the caller has stopped waiting.
  std::function<bool()> abandoned;

  /// Fails once an answer would be of no use.
  Status Checkpoint() const;
};

Priority PriorityOf(uint64_t level);
/// For the parameter "timeout", in which 0 is none.
Deadline DeadlineOfTimeout(uint64_t timeout_us);

/// Fails for an input's or output's parameter that asks for something that nnd-serve does not do.
Status CheckTensorParameter(std::string_view name);

/// Collects the numbers of a tensor that did not arrive as raw bytes.
class TensorPacker {
 public:
  /// Requires: Add is then called `elements` times, unless it fails.
  TensorPacker(ElementType type, size_t elements);

  /// Fail unless the type holds the value: exactly, if it is an integer type.
  Status Add(int64_t value);
  Status Add(uint64_t value);
  Status Add(double value);

  Bytes bytes() const { return {{storage_.get(), next_}, storage_}; }

 private:
  template <typename Number>
  Status AddNumber(Number value);

  ElementType type_;
  std::shared_ptr<std::byte[]> storage_;
  std::byte* next_;
};

}  // namespace nnd::serve
