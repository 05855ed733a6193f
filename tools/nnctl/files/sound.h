// WAV files as a model's input.
#pragma once

#include <string>
#include <vector>

#include "client_lib/array/array.h"

namespace nnd::nnctl {

bool IsWav(std::span<const std::byte> file);

/// Mixes the channels into one, and cuts it or pads it with silence to fit `port`, whose samples
/// lie along its one dimension above 1, or else along its last unknown one. Real values are -1 to
/// 1; a plain integer input gets 16-bit samples. The sample rate is left as it is, so sound
/// of another length adds a line to `notes`.
Result<Array> ReadWav(const std::string& path, const Port& port, std::vector<std::string>& notes);

}  // namespace nnd::nnctl
