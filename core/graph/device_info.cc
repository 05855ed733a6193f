#include "core/graph/device_info.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <set>

#include "core/base/errors.h"

namespace nnd {
namespace {

constexpr size_t kMaxNameBytes = 64;
constexpr size_t kMaxTextBytes = 255;
constexpr size_t kMaxListLength = 256;
constexpr uint32_t kMaxCacheFiles = 32;
constexpr uint32_t kMaxConcurrency = 1024;
constexpr uint32_t kMaxAlignmentBytes = 65'536;
constexpr float kMaxFloat32Error = 0.05F;
constexpr uint32_t kMaxErrorSteps = 8;

bool IsAlphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool IsIdentifier(std::string_view text, size_t max_bytes) {
  return !text.empty() && text.size() <= max_bytes && IsAlphanumeric(text.front()) &&
         std::ranges::all_of(
             text, [](char c) { return IsAlphanumeric(c) || c == '.' || c == '_' || c == '-'; });
}

Status CheckRange(std::string_view what, int64_t value, int64_t min, int64_t max) {
  if (value >= min && value <= max) return {};
  return BadData("{} is {}, expected {} to {}", what, value, min, max);
}

Status CheckCapabilities(const Capabilities& declared) {
  NND_TRY(CheckRange("the number of types", std::ssize(declared.by_type), 0, kMaxListLength));
  std::vector<Performance> figures{declared.other_types, declared.relaxed_scalar,
                                   declared.relaxed_tensor, declared.if_operation,
                                   declared.while_operation};
  for (const TypePerformance& entry : declared.by_type) figures.push_back(entry.performance);
  for (const auto [exec_time, power] : figures) {
    if (!(exec_time > 0 && power > 0 && std::isfinite(exec_time) && std::isfinite(power))) {
      return BadData("it declares time {} and power {}, expected finite figures above 0", exec_time,
                     power);
    }
  }
  return {};
}

Status CheckExtensions(const std::vector<Extension>& extensions) {
  NND_TRY(CheckRange("the number of extensions", std::ssize(extensions), 0, kMaxListLength));
  std::set<std::string_view> names;
  for (const Extension& extension : extensions) {
    if (!IsIdentifier(extension.name, kMaxTextBytes) ||
        extension.name.find('.') == std::string::npos || !names.insert(extension.name).second) {
      return BadData("extension '{:.80}' is repeated, or is not a reversed domain name",
                     extension.name);
    }
    std::set<uint16_t> codes;
    for (const ExtensionOperandType& type : extension.operand_types) {
      if (type.element_bytes == 0 || !codes.insert(type.code).second) {
        return BadData("type {} of {} is repeated, or has no size", type.code, extension.name);
      }
    }
  }
  return {};
}

}  // namespace

Status ValidateDeviceName(std::string_view name) {
  if (IsIdentifier(name, kMaxNameBytes)) return {};
  return BadData(
      "the name '{:.80}' is not 1 to {} letters, digits, '.', '_' and '-', starting with a letter "
      "or a digit",
      name, kMaxNameBytes);
}

Status ValidateDeviceInfo(const DeviceInfo& info) {
  NND_TRY(ValidateDeviceName(info.name));
  NND_TRY(CheckRange("the length of the version", std::ssize(info.version), 0, kMaxTextBytes));
  if (std::ranges::any_of(info.version, [](unsigned char c) { return std::iscntrl(c) != 0; })) {
    return BadData("the version has a control character");
  }
  NND_TRY(CheckRange("the type", static_cast<int32_t>(info.type), 0,
                     static_cast<int32_t>(DeviceType::kAccelerator)));
  NND_TRY(CheckRange("the feature level", static_cast<int32_t>(info.feature_level), 1,
                     static_cast<int32_t>(kLatestFeatureLevel)));
  NND_TRY(CheckRange("model_cache_files", info.model_cache_files, 0, kMaxCacheFiles));
  NND_TRY(CheckRange("data_cache_files", info.data_cache_files, 0, kMaxCacheFiles));
  NND_TRY(CheckRange("max_concurrency", info.max_concurrency, 1, kMaxConcurrency));
  for (const uint32_t bytes : {info.alignment_bytes, info.padding_bytes}) {
    if (!std::has_single_bit(bytes) || bytes > kMaxAlignmentBytes) {
      return BadData("the alignment or padding is {}, expected a power of two up to {}", bytes,
                     kMaxAlignmentBytes);
    }
  }
  if (!(info.float32_error >= 0 && info.float32_error <= kMaxFloat32Error)) {
    return BadData("float32_error is {}, expected 0 to {}", info.float32_error, kMaxFloat32Error);
  }
  NND_TRY(CheckRange("quantized_error_steps", info.quantized_error_steps, 0, kMaxErrorSteps));
  NND_TRY(CheckCapabilities(info.capabilities));
  return CheckExtensions(info.extensions);
}

}  // namespace nnd
