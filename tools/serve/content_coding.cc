#include "tools/serve/content_coding.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <brotli/encode.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <memory>

#include "core/base/errors.h"

namespace nnd::serve {
namespace {

constexpr std::array<std::string_view, 4> kCodingNames = {"gzip", "br", "deflate", "identity"};

/// What zlib adds to a window's size, to write gzip's wrapper, and to read either wrapper.
constexpr int kWriteGzip = 16;
constexpr int kReadEither = 32;
constexpr int kZlibMemoryLevel = 8;
constexpr int kBrotliQuality = 1;

using Piece = std::array<char, 32 << 10>;

/// Lower case, without spaces.
std::string Folded(std::string_view text) {
  std::string folded;
  for (const unsigned char c : text) {
    if (std::isblank(c) == 0) folded += static_cast<char>(std::tolower(c));
  }
  return folded;
}

/// Of an item such as "gzip;q=0.5". One that cannot be read counts as a refusal.
double WeightOf(std::string_view item) {
  constexpr std::string_view kMark = ";q=";
  const size_t mark = item.find(kMark);
  if (mark == std::string_view::npos) return 1;
  double weight = 0;
  std::from_chars(item.data() + mark + kMark.size(), item.data() + item.size(), weight);
  return weight > 0 ? weight : 0;
}

Status Corrupt(Coding coding) {
  return BadData("the body is cut short, or is not in the encoding '{}'", CodingName(coding));
}

Result<std::string> Deflate(Coding coding, std::string_view plain) {
  z_stream stream{};
  const int window = MAX_WBITS + (coding == Coding::kGzip ? kWriteGzip : 0);
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, window, kZlibMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return Fail(Code::kOutOfMemory, "cannot compress the reply");
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> end(&stream, deflateEnd);
  std::string packed;
  Piece piece;
  for (int result = Z_OK; result != Z_STREAM_END;) {
    const std::string_view next = plain.substr(stream.total_in, UINT32_MAX);
    stream.next_in = reinterpret_cast<const Bytef*>(next.data());
    stream.avail_in = static_cast<uInt>(next.size());
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    result = deflate(&stream, next.end() == plain.end() ? Z_FINISH : Z_NO_FLUSH);
    if (result < 0) return OpFailed("cannot compress the reply");
    packed.append(piece.data(), piece.size() - stream.avail_out);
  }
  return packed;
}

Result<std::string> Inflate(Coding coding, std::string_view packed, size_t max_bytes) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size())};
  if (inflateInit2(&stream, MAX_WBITS + kReadEither) != Z_OK) {
    return Fail(Code::kOutOfMemory, "cannot decompress the body");
  }
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> end(&stream, inflateEnd);
  std::string plain;
  Piece piece;
  while (plain.size() <= max_bytes) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END) return Corrupt(coding);
    plain.append(piece.data(), piece.size() - stream.avail_out);
    if (result != Z_STREAM_END) continue;
    if (stream.avail_in == 0) break;
    inflateReset(&stream);  // One gzip file may follow another.
  }
  return plain;
}

Result<std::string> EncodeBrotli(std::string_view plain) {
  size_t size = BrotliEncoderMaxCompressedSize(plain.size());
  std::string packed(size, '\0');
  if (!BrotliEncoderCompress(kBrotliQuality, BROTLI_DEFAULT_WINDOW, BROTLI_MODE_GENERIC,
                             plain.size(), reinterpret_cast<const uint8_t*>(plain.data()), &size,
                             reinterpret_cast<uint8_t*>(packed.data()))) {
    return OpFailed("cannot compress the reply");
  }
  return packed.substr(0, size);
}

Result<std::string> DecodeBrotli(std::string_view packed, size_t max_bytes) {
  const std::unique_ptr<BrotliDecoderState, decltype(&BrotliDecoderDestroyInstance)> state(
      BrotliDecoderCreateInstance(nullptr, nullptr, nullptr), BrotliDecoderDestroyInstance);
  if (!state) return Fail(Code::kOutOfMemory, "cannot decompress the body");
  const auto* next = reinterpret_cast<const uint8_t*>(packed.data());
  size_t left = packed.size();
  std::string plain;
  Piece piece;
  while (plain.size() <= max_bytes) {
    auto* out = reinterpret_cast<uint8_t*>(piece.data());
    size_t room = piece.size();
    const auto result =
        BrotliDecoderDecompressStream(state.get(), &left, &next, &room, &out, nullptr);
    plain.append(piece.data(), piece.size() - room);
    if (result == BROTLI_DECODER_RESULT_SUCCESS && left == 0) break;
    if (result != BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT) return Corrupt(Coding::kBrotli);
  }
  return plain;
}

}  // namespace

std::string_view CodingName(Coding coding) { return kCodingNames[static_cast<size_t>(coding)]; }

std::optional<Coding> FindCoding(std::string_view name) {
  const std::string folded = Folded(name);
  if (folded.empty()) return Coding::kIdentity;
  if (folded == "x-gzip") return Coding::kGzip;
  const auto* const found = std::ranges::find(kCodingNames, folded);
  if (found == kCodingNames.end()) return std::nullopt;
  return static_cast<Coding>(found - kCodingNames.begin());
}

Coding ChooseCoding(std::string_view accepted, bool pays) {
  std::array<std::optional<double>, kCodingNames.size()> weights;
  std::optional<double> of_the_rest;
  const std::string folded = Folded(accepted);
  for (std::string_view rest = folded; !rest.empty();) {
    const std::string_view item = rest.substr(0, rest.find(','));
    rest.remove_prefix(std::min(rest.size(), item.size() + 1));
    const std::string_view name = item.substr(0, item.find(';'));
    if (name == "*") {
      of_the_rest = WeightOf(item);
    } else if (const auto coding = FindCoding(name); coding && !name.empty()) {
      weights[static_cast<size_t>(*coding)] = WeightOf(item);
    }
  }
  for (std::optional<double>& weight : weights) {
    if (!weight) weight = of_the_rest;
  }
  // A plain body is acceptable unless it is refused, and is the last resort even then.
  const bool plain_is_refused = weights.back() == 0.0;
  const auto* const best = std::ranges::max_element(weights);
  if (best->value_or(0) == 0 || (!pays && !plain_is_refused)) return Coding::kIdentity;
  return static_cast<Coding>(best - weights.begin());
}

Result<std::string> Compress(Coding coding, std::string_view plain) {
  return coding == Coding::kBrotli ? EncodeBrotli(plain) : Deflate(coding, plain);
}

Result<std::string> Decompress(Coding coding, std::string_view packed, size_t max_bytes) {
  return coding == Coding::kBrotli ? DecodeBrotli(packed, max_bytes)
                                   : Inflate(coding, packed, max_bytes);
}

}  // namespace nnd::serve
