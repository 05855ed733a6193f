#pragma once

#include "client_lib/importers/tflite/model.h"

namespace nnd::tflite {
namespace schema {
struct Operator;
}  // namespace schema

/// The defaults, where `table` has no options that nnd knows. Requires: the file is verified.
Options ReadOptions(const schema::Operator& table);

}  // namespace nnd::tflite
