#include "tools/nnctl/files/sound.h"

#include <sndfile.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <vector>

#include "core/base/errors.h"

namespace nnd::nnctl {
namespace {

constexpr int64_t kMaxSamples = int64_t{1} << 28;

Result<Shape> FitShape(const Port& port, int64_t samples) {
  Shape shape = port.shape.has_rank() ? port.shape : Shape{1, kUnknownDim};
  const auto long_axes = std::ranges::count_if(shape, [](int64_t dim) { return dim > 1; });
  bool placed = long_axes == 1;
  for (size_t axis = shape.rank(); axis-- > 0;) {
    if (shape[axis] == kUnknownDim) shape[axis] = std::exchange(placed, true) ? 1 : samples;
  }
  if (long_axes > 1 || !placed) {
    return BadData("a waveform does not fit input '{}', which is {}", port.name,
                   Describe(port.type, port.shape));
  }
  if (shape.elements() > kMaxSamples) return BadData("the limit is {} samples", kMaxSamples);
  return shape;
}

}  // namespace

bool IsWav(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  return text.size() >= 12 && text.substr(8, 4) == "WAVE";
}

Result<Array> ReadWav(const std::string& path, const Port& port, std::vector<std::string>& notes) {
  SF_INFO info{};
  const std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file(sf_open(path.c_str(), SFM_READ, &info),
                                                         sf_close);
  if (file == nullptr) return BadData("the sound cannot be decoded: {}", sf_strerror(nullptr));
  if (info.frames <= 0) return BadData("the sound has no samples");
  const std::string found = fmt::format("{} samples at {} Hz", info.frames, info.samplerate);
  const Result<Shape> fitted = FitShape(port, std::min<int64_t>(info.frames, kMaxSamples + 1));
  if (!fitted.ok()) return fitted.status().Within(found);
  const Shape& shape = *fitted;
  if (shape.elements() != info.frames) {
    notes.push_back(
        fmt::format("{} has {} and input '{}' takes {}, so it is {}; it is not resampled", path,
                    found, port.name, shape.elements(),
                    shape.elements() < info.frames ? "cut" : "padded with silence"));
  }

  const bool integer = Kind(port.type) != 'f' && !port.quantized();
  std::vector<double> values(shape.elements());
  std::vector<double> frame(info.channels);
  for (double& value : values) {
    if (sf_readf_double(file.get(), frame.data(), 1) != 1) std::ranges::fill(frame, 0);
    const double sample = std::accumulate(frame.begin(), frame.end(), 0.0) / info.channels;
    value = integer ? sample * 32768 : port.Quantize(sample);
  }
  return MakeArray(port.type, shape, values);
}

}  // namespace nnd::nnctl
