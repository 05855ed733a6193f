#include "tools/nnctl/files/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <vector>

#include "core/base/errors.h"
#include "core/memory/buffer.h"

namespace nnd::nnctl {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;

std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string_view SkipSpaces(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
}

struct Header {
  ElementType type{};
  Shape shape;
  bool big_endian = false;
  bool fortran_order = false;
};

/// The text from the value of `key` on, in a Python dictionary.
Result<std::string_view> ValueOf(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  if (colon == std::string_view::npos) return BadData("the .npy header has no '{}'", key);
  return SkipSpaces(dictionary.substr(colon + 1));
}

Status ParseType(std::string_view text, Header& header) {
  if (!text.starts_with('\'') && !text.starts_with('"')) {
    return BadData("the array holds records, expected booleans, integers or floats");
  }
  const std::string_view descr = text.substr(1, text.find(text[0], 1) - 1);
  const std::string_view code =
      descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  const std::optional<ElementType> type =
      code.size() == 2 ? FindElementType(code[0], code[1] - '0') : std::nullopt;
  if (!type) {
    return BadData("the array holds '{}', expected booleans, integers or floats",
                   descr.substr(0, 20));
  }
  header.type = *type;
  header.big_endian = descr.starts_with('>');
  return {};
}

Result<Shape> ParseShape(std::string_view text) {
  std::vector<int64_t> dims;
  for (bool separated = text.starts_with('('); separated; separated = text.starts_with(',')) {
    text = SkipSpaces(text.substr(1));
    int64_t dim = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), dim);
    if (error != std::errc() || dim < 0) break;
    dims.push_back(dim);
    text.remove_prefix(end - text.data());
    if (text.starts_with('L')) text.remove_prefix(1);  // Written by Python 2.
    text = SkipSpaces(text);
  }
  if (!text.starts_with(')')) return BadData("the .npy header has a malformed shape");
  return Shape::Checked(dims);
}

Result<Header> ParseHeader(std::string_view dictionary) {
  Header header;
  NND_ASSIGN(const std::string_view descr, ValueOf(dictionary, "descr"));
  NND_TRY(ParseType(descr, header));
  NND_ASSIGN(const std::string_view order, ValueOf(dictionary, "fortran_order"));
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False")) {
    return BadData("the .npy header has a malformed fortran_order");
  }
  NND_ASSIGN(const std::string_view shape, ValueOf(dictionary, "shape"));
  NND_ASSIGN(header.shape, ParseShape(shape));
  return header;
}

/// The elements of `data` in C order and native byte order.
Bytes Rearrange(const Header& header, std::span<const std::byte> data) {
  const Shape& shape = header.shape;
  const size_t width = ElementBytes(header.type);
  std::array<int64_t, kMaxRank> strides{};
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    strides[axis] =
        header.fortran_order ? shape.elements(0, axis) : shape.elements(axis + 1, shape.rank());
  }
  std::vector<std::byte> result(data.size());
  for (size_t index = 0; index < data.size() / width; ++index) {
    size_t source = 0;
    for (size_t axis = shape.rank(), rest = index; axis-- > 0; rest /= shape[axis]) {
      source += rest % shape[axis] * strides[axis];
    }
    std::byte* const element = &result[index * width];
    std::memcpy(element, &data[source * width], width);
    if (header.big_endian) std::reverse(element, element + width);
  }
  return Bytes::Copy(result);
}

}  // namespace

bool IsNpy(std::span<const std::byte> file) { return AsText(file).starts_with(kMagic); }

Result<Array> ParseNpy(const Bytes& file) {
  const std::string_view text = AsText(file.view());
  if (!IsNpy(file.view())) return BadData("it is not a .npy file");
  if (text.size() < kLengthOffset + sizeof(uint32_t)) return BadData("the .npy file is truncated");
  const int version = static_cast<uint8_t>(text[kMagic.size()]);
  if (version < 1 || version > 3) return BadData("its .npy format is {}, expected 1 to 3", version);
  const size_t length_bytes = version == 1 ? 2 : 4;
  size_t header_bytes = 0;
  std::memcpy(&header_bytes, &text[kLengthOffset], length_bytes);
  const size_t data_offset = kLengthOffset + length_bytes + header_bytes;
  if (data_offset > text.size()) return BadData("the .npy file is truncated in its header");

  NND_ASSIGN(const Header header,
             ParseHeader(text.substr(kLengthOffset + length_bytes, header_bytes)));
  const std::span<const std::byte> data = file.view().subspan(data_offset);
  if (const uint64_t expected = ElementBytes(header.type) * header.shape.elements();
      data.size() != expected) {
    return BadData("it has {} bytes of data, expected {} for {}", data.size(), expected,
                   Describe(header.type, header.shape));
  }
  return Array{header.type, header.shape,
               header.big_endian || header.fortran_order
                   ? Rearrange(header, data)
                   : Bytes(data, std::make_shared<Bytes>(file))};
}

std::string NpyHeader(const ArrayView& array) {
  std::string dims;
  for (const int64_t dim : array.shape) dims += fmt::format("{}{}", dims.empty() ? "" : ", ", dim);
  const size_t width = ElementBytes(array.type);
  std::string dictionary = fmt::format(
      "{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}", width == 1 ? '|' : '<',
      Kind(array.type), width, dims, array.shape.rank() == 1 ? "," : "");
  const size_t prefix_bytes = kLengthOffset + 2;
  const size_t length = RoundUp(prefix_bytes + dictionary.size() + 1, 64) - prefix_bytes;
  dictionary.resize(length - 1, ' ');
  const char version_and_length[] = {1, 0, static_cast<char>(length),
                                     static_cast<char>(length >> 8)};
  return std::string(kMagic).append(version_and_length, 4) + dictionary + '\n';
}

Status WriteNpy(const std::string& path, const ArrayView& array) {
  std::FILE* const file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) return SystemError(Code::kOpFailed, "cannot create " + path);
  const auto write = [&](std::string_view bytes) {
    return bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file) == 1;
  };
  const bool written = write(NpyHeader(array)) && write(AsText(array.bytes));
  if (std::fclose(file) != 0 || !written)
    return SystemError(Code::kOpFailed, "cannot write " + path);
  return {};
}

}  // namespace nnd::nnctl
