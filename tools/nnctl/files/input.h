// A model's input, from a file of any kind or made up.
#pragma once

#include <string>
#include <vector>

#include "client_lib/array/array.h"
#include "tools/nnctl/files/image.h"

namespace nnd::nnctl {

/// Reads a .npy, PNG, JPEG, BMP or WAV file, told apart by content. Errors begin with `path`.
/// What the user should know of a file that did not quite fit is added to `notes`.
Result<Array> ReadInputFile(const std::string& path, const Port& port,
                            const PictureOptions& options, std::vector<std::string>& notes);

/// The same values every time: noise for floats and 8-bit types, and 0 for the others, which may be
/// indices. Unknown dimensions become 1.
Result<Array> MakeUpInput(const Port& port);

}  // namespace nnd::nnctl
