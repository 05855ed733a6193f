// HTTP's compression of bodies.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "nnd/status.h"

namespace nnd::serve {

/// In the order in which they are chosen, where a caller likes them equally.
enum class Coding : uint8_t { kGzip, kBrotli, kDeflate, kIdentity };

/// As HTTP spells it.
std::string_view CodingName(Coding coding);
/// Reads a Content-Encoding, which may be empty.
std::optional<Coding> FindCoding(std::string_view name);

/// The best for a caller that sent this Accept-Encoding, which may be empty. Unless it `pays`, a
/// body is compressed only for a caller that refuses it plain.
Coding ChooseCoding(std::string_view accepted, bool pays);

/// Uses the coding's quickest setting. Requires: it is not kIdentity.
Result<std::string> Compress(Coding coding, std::string_view plain);
/// Stops once it has more than `max_bytes`. Requires: the coding is not kIdentity.
Result<std::string> Decompress(Coding coding, std::string_view packed, size_t max_bytes);

}  // namespace nnd::serve
