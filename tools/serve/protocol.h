// The Open Inference Protocol's terms, apart from either transport.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "client_lib/array/array.h"
#include "core/base/errors.h"

namespace nnd::serve {

inline constexpr const char* kServerName = "nnd-serve";
/// A file is its model's only version.
inline constexpr const char* kModelVersion = "1";
inline constexpr std::array kExtensions = {"binary_tensor_data", "model_configuration",
                                           "schedule_policy"};
/// No status of the runtime's has this meaning, so it is kept for a model that is not served.
inline constexpr Code kNotFound = Code::kUnexpectedNull;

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
};

struct InferRequest {
  std::string model;
  std::string version;
  std::vector<InferInput> inputs;
  std::vector<std::string> outputs;  ///< With none, all.
  /// As Triton counts: 1 is the highest, and 0 is the default, which is 2.
  uint64_t priority = 0;
  uint64_t timeout_us = 0;  ///< 0 is none.
};

/// Fails for an input's or output's parameter that asks for something that nnd-serve does not do.
Status CheckTensorParameter(std::string_view name);

/// Collects the numbers of a tensor that did not arrive as raw bytes.
class TensorPacker {
 public:
  explicit TensorPacker(ElementType type) : type_(type) {}

  /// Fail unless the type holds the value: exactly, if it is an integer type.
  Status Add(int64_t value);
  Status Add(uint64_t value);
  Status Add(double value);

  Bytes Finish() const { return Bytes::Copy(bytes_); }

 private:
  template <typename Number>
  Status AddNumber(Number value);

  ElementType type_;
  std::vector<std::byte> bytes_;
};

}  // namespace nnd::serve
