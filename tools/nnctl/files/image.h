// PNG, JPEG and BMP pictures as a model's input.
#pragma once

#include <vector>

#include "client_lib/array/array.h"

namespace nnd::nnctl {

struct PictureOptions {
  /// Whether a picture of other proportions than the input is distorted, instead of cropped.
  bool stretch = false;
  /// real = (pixel - mean) / deviation, for pixels of 0 to 255. Each list has one value, one for
  /// each channel, or none. With neither, a float input gets 0 to 1, an int8 one -128 to 127, and
  /// any other the pixels as they are.
  std::vector<double> mean;
  std::vector<double> deviation;
};

bool IsImage(std::span<const std::byte> file);

/// Resizes and scales a picture to `port`, which is [height, width], or has 1, 3 or 4 channels
/// before or after those, and perhaps a batch of one. Unknown sizes become the picture's.
Result<Array> DecodeImage(std::span<const std::byte> file, const Port& port,
                          const PictureOptions& options);

}  // namespace nnd::nnctl
