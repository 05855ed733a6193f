#pragma once

#include <fp16.h>

#include <cstdint>

namespace nnd {

/// An IEEE binary16 value in storage. Arithmetic happens in float.
struct Half {
  uint16_t bits = 0;

  Half() = default;
  explicit Half(float value) : bits(fp16_ieee_from_fp32_value(value)) {}
  explicit operator float() const { return fp16_ieee_to_fp32_value(bits); }
};

}  // namespace nnd
