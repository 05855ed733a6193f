// NumPy's .npy files.
#pragma once

#include <string>

#include "client_lib/array/array.h"

namespace nnd::nnctl {

bool IsNpy(std::span<const std::byte> file);

/// Reads booleans, integers and floats in format 1.0 to 3.0, in either byte order and in C or
/// Fortran order. The result is native and in C order, and may view `file`.
Result<Array> ParseNpy(const Bytes& file);

/// What precedes the array's bytes in a file of format 1.0.
std::string NpyHeader(const ArrayView& array);
Status WriteNpy(const std::string& path, const ArrayView& array);

}  // namespace nnd::nnctl
