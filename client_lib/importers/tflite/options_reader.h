#pragma once

#include <flatbuffers/flatbuffers.h>

#include "client_lib/importers/tflite/model.h"

namespace nnd::tflite {

/// The format has two unions of options. The kinds of the second are numbered from here.
inline constexpr int kMoreOptions = 256;

/// Verifies and reads the fields of `table`, whose own layout `verifier` has already checked.
/// Returns false if one lies outside the file. An unknown `kind` leaves `options` as they are.
bool ReadOptions(const flatbuffers::Table& table, int kind, const flatbuffers::Verifier& verifier,
                 Options& options);

}  // namespace nnd::tflite
