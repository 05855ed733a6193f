#pragma once

#include <cstddef>
#include <string_view>

#include "client_lib/importers/tflite/model.h"

namespace nnd::delegate {

/// Reads the C structure into which LiteRT parsed the options of the operator `name`. Those of
/// control flow and variables are not read. `data` may be null.
tflite::Options ReadBuiltinOptions(std::string_view name, const std::byte* data);

}  // namespace nnd::delegate
