#include "tools/nnctl/files/image.h"

#include <libexif/exif-data.h>
#include <stb_image.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <memory>
#include <numeric>

#include "core/base/errors.h"

namespace nnd::nnctl {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 28;
// How files begin.
constexpr std::string_view kPng = "\x89PNG";
constexpr std::string_view kJpeg = "\xFF\xD8\xFF";
constexpr std::string_view kBmp = "BM";

struct Layout {
  Shape shape;
  int height = 0;
  int width = 0;
  int channels = 1;
  bool channels_first = false;
};

bool IsChannelCount(int64_t dim) { return dim == 1 || dim == 3 || dim == 4; }

Result<Layout> FindLayout(const Port& port, int picture_height, int picture_width) {
  Shape shape = port.shape.has_rank() ? port.shape : Shape{1, kUnknownDim, kUnknownDim, 3};
  const size_t rank = shape.rank();
  const auto unfit = [&] {
    return BadData("a picture does not fit input '{}', which is {}", port.name,
                   Describe(port.type, port.shape));
  };
  if (rank < 2 || rank > 4) return unfit();
  if (rank == 4 && std::abs(std::exchange(shape[0], 1)) != 1) return unfit();

  Layout layout;
  size_t height_axis = 0;
  if (rank > 2) {
    layout.channels_first = !IsChannelCount(shape.back());
    int64_t& channels = shape[layout.channels_first ? rank - 3 : rank - 1];
    // At rank 3, an unknown first dimension is the batch of a grey picture.
    if (channels == kUnknownDim) channels = rank == 3 ? 1 : 3;
    if (!IsChannelCount(channels)) return unfit();
    layout.channels = static_cast<int>(channels);
    height_axis = layout.channels_first ? rank - 2 : rank - 3;
  }
  if (shape[height_axis] == kUnknownDim) shape[height_axis] = picture_height;
  if (shape[height_axis + 1] == kUnknownDim) shape[height_axis + 1] = picture_width;
  layout.shape = shape;
  layout.height = static_cast<int>(shape[height_axis]);
  layout.width = static_cast<int>(shape[height_axis + 1]);
  const int64_t pixels = int64_t{layout.height} * layout.width;
  if (pixels == 0 || pixels > kMaxPixels) return unfit();
  return layout;
}

Result<std::vector<double>> PerChannel(std::string_view flag, const std::vector<double>& values,
                                       double if_empty, size_t channels) {
  if (!std::ranges::all_of(values, [](double value) { return std::isfinite(value); })) {
    return BadData("{} is not finite", flag);
  }
  if (values.size() <= 1) return std::vector(channels, values.empty() ? if_empty : values[0]);
  if (values.size() == channels) return values;
  return BadData("{} has {} values, expected 1 or {}", flag, values.size(), channels);
}

/// Resamples the rows of `from`, and returns them as columns, so that two passes resize a picture.
/// New pixels lie `step` apart, around the middle of the row, and backwards if it is negative. The
/// filter is a triangle, widened when shrinking so that every pixel counts.
///
/// stb's resizer, as of 0.97, aborts on some ordinary crops, and treats edges unlike Pillow.
template <typename T>
std::vector<float> ResizeAndTranspose(const T* from, int64_t rows, int64_t length,
                                      int64_t new_length, double step, int64_t channels) {
  const double radius = std::max(std::abs(step), 1.0);
  std::vector<float> to(new_length * rows * channels);
  std::vector<float> weights;
  for (int64_t i = 0; i < new_length; ++i) {
    const double center = (length - 1) / 2.0 + (i - (new_length - 1) / 2.0) * step;
    const int64_t first = std::max<int64_t>(std::ceil(center - radius), 0);
    weights.clear();
    for (int64_t at = first; at < length && at < center + radius; ++at) {
      weights.push_back(1 - std::abs(at - center) / radius);
    }
    const float total = std::accumulate(weights.begin(), weights.end(), 0.F);
    for (int64_t lane = 0; lane < rows * channels; ++lane) {
      const T* const pixel = from + (lane / channels * length + first) * channels + lane % channels;
      float sum = 0;
      for (size_t k = 0; k < weights.size(); ++k) sum += weights[k] * pixel[k * channels];
      to[i * rows * channels + lane] = sum / total;
    }
  }
  return to;
}

/// Drops the last channel of `count` pixels, an alpha, as if they lay on white.
void Flatten(uint8_t* pixels, int64_t count, int channels) {
  for (int64_t i = 0; i < count; ++i) {
    const uint8_t* const from = pixels + i * (channels + 1);
    const int alpha = from[channels];
    for (int channel = 0; channel < channels; ++channel) {
      pixels[i * channels + channel] = 255 - ((255 - from[channel]) * alpha + 127) / 255;
    }
  }
}

/// How a camera's stored pixels become the picture: mirrored first, then transposed.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool transpose = false;
};

/// A PNG's eXIf chunk, behind the header by which libexif knows it. Empty if there is none.
std::string ExifOfPng(std::string_view file) {
  constexpr std::string_view kHeader("Exif\0\0", 6);
  constexpr size_t kMaxExifBytes = 1 << 16;
  // After the signature, each chunk is a length, a type, the data and a checksum.
  for (size_t at = 8; at + 12 <= file.size();) {
    const auto* const chunk = reinterpret_cast<const uint8_t*>(file.data()) + at;
    const size_t length = exif_get_long(chunk, EXIF_BYTE_ORDER_MOTOROLA);
    if (file.substr(at + 4, 4) == "eXIf") {
      const std::string_view data = file.substr(at + 8, std::min(length, kMaxExifBytes));
      return std::string(data.starts_with(kHeader) ? "" : kHeader).append(data);
    }
    at += 12 + length;
  }
  return "";
}

Orientation ReadOrientation(std::string_view file) {
  const std::string chunk = file.starts_with(kPng) ? ExifOfPng(file) : "";
  const std::string_view source = file.starts_with(kJpeg) ? file : chunk;
  const std::unique_ptr<ExifData, void (*)(ExifData*)> exif(
      exif_data_new_from_data(reinterpret_cast<const uint8_t*>(source.data()), source.size()),
      exif_data_unref);
  const ExifEntry* const entry =
      exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->size < sizeof(ExifShort)) return {};
  const int code = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
  return {.mirror_x = code == 2 || code == 3 || code == 7 || code == 8,
          .mirror_y = code == 3 || code == 4 || code == 6 || code == 7,
          .transpose = code >= 5 && code <= 8};
}

std::vector<float> Resize(const uint8_t* stored, int height, int width, Orientation orientation,
                          const Layout& layout, bool stretch) {
  const int channels = layout.channels;
  const int new_height = orientation.transpose ? layout.width : layout.height;
  const int new_width = orientation.transpose ? layout.height : layout.width;
  double step_x = static_cast<double>(width) / new_width;
  double step_y = static_cast<double>(height) / new_height;
  if (!stretch) step_x = step_y = std::min(step_x, step_y);
  if (orientation.mirror_x) step_x = -step_x;
  if (orientation.mirror_y) step_y = -step_y;
  std::vector<float> pixels =
      ResizeAndTranspose(stored, height, width, new_width, step_x, channels);
  pixels = ResizeAndTranspose(pixels.data(), new_width, height, new_height, step_y, channels);
  if (!orientation.transpose) return pixels;
  return ResizeAndTranspose(pixels.data(), new_height, new_width, new_width, 1, channels);
}

Result<Array> Scale(const std::vector<float>& pixels, const Layout& layout, const Port& port,
                    const PictureOptions& options) {
  const bool by_default = options.mean.empty() && options.deviation.empty();
  const size_t channels = layout.channels;
  const double default_mean = by_default && port.type == ElementType::kInt8 ? 128 : 0;
  const double default_deviation = by_default && Kind(port.type) == 'f' ? 255 : 1;
  NND_ASSIGN(const auto mean, PerChannel("--mean", options.mean, default_mean, channels));
  NND_ASSIGN(const auto deviation,
             PerChannel("--std", options.deviation, default_deviation, channels));
  if (std::ranges::count(deviation, 0) != 0) return BadData("--std is 0");

  std::vector<double> values(pixels.size());
  const size_t plane = pixels.size() / channels;
  for (size_t i = 0; i < pixels.size(); ++i) {
    const size_t channel = i % channels;
    const double value = (pixels[i] - mean[channel]) / deviation[channel];
    values[layout.channels_first ? channel * plane + i / channels : i] =
        by_default ? value : port.Quantize(value);
  }
  return MakeArray(port.type, layout.shape, values);
}

/// stb would take a BMP's missing rows for black. Requires: stb accepts its header.
Status CheckBmpIsWhole(const uint8_t* file, uint64_t size_bytes, int width, int height) {
  constexpr uint64_t kLeastBytes = 30;
  constexpr uint32_t kOldHeaderBytes = 12;
  uint64_t needed = kLeastBytes;
  if (size_bytes >= kLeastBytes) {
    const bool old = exif_get_long(file + 14, EXIF_BYTE_ORDER_INTEL) == kOldHeaderBytes;
    const uint64_t bits = exif_get_short(file + (old ? 24 : 28), EXIF_BYTE_ORDER_INTEL);
    const uint64_t row_bytes = (width * bits + 31) / 32 * 4;
    needed = exif_get_long(file + 10, EXIF_BYTE_ORDER_INTEL) + row_bytes * height;
  }
  if (size_bytes >= needed) return {};
  return BadData("the picture is truncated: it has {} bytes, expected {}", size_bytes, needed);
}

Status Undecodable() {
  const char* const reason = stbi_failure_reason();
  return BadData("the picture cannot be decoded: {}", reason == nullptr ? "damaged" : reason);
}

}  // namespace

bool IsImage(std::span<const std::byte> file) {
  const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
  return text.starts_with(kPng) || text.starts_with(kJpeg) || text.starts_with(kBmp);
}

Result<Array> DecodeImage(std::span<const std::byte> file, const Port& port,
                          const PictureOptions& options) {
  const auto* const data = reinterpret_cast<const stbi_uc*>(file.data());
  const int size = static_cast<int>(std::min<size_t>(file.size(), INT_MAX));
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  int width = 0;
  int height = 0;
  if (stbi_info_from_memory(data, size, &width, &height, nullptr) == 0) return Undecodable();
  // A BMP that is stored from the top down has a negative height.
  const int64_t rows = std::abs(int64_t{height});
  if (width < 1 || rows < 1 || width * rows > kMaxPixels) {
    return BadData("the picture is {} by {}; the limit is {} pixels", width, rows, kMaxPixels);
  }
  height = static_cast<int>(rows);
  if (text.starts_with(kBmp)) NND_TRY(CheckBmpIsWhole(data, size, width, height));
  const Orientation orientation = ReadOrientation(text);
  NND_ASSIGN(const Layout layout, orientation.transpose ? FindLayout(port, width, height)
                                                        : FindLayout(port, height, width));
  if (int64_t{height} * (orientation.transpose ? layout.height : layout.width) > kMaxPixels) {
    return BadData("resizing the picture passes the limit of {} pixels", kMaxPixels);
  }
  const bool flatten = layout.channels != 4;
  const std::unique_ptr<stbi_uc, void (*)(void*)> decoded(
      stbi_load_from_memory(data, size, &width, &height, nullptr, layout.channels + flatten),
      stbi_image_free);
  if (decoded == nullptr) return Undecodable();
  if (flatten) Flatten(decoded.get(), int64_t{width} * height, layout.channels);
  return Scale(Resize(decoded.get(), height, width, orientation, layout, options.stretch), layout,
               port, options);
}

}  // namespace nnd::nnctl
