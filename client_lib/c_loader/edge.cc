#include "client_lib/c_loader/edge.h"

#include <algorithm>

#include "core/base/errors.h"

namespace nnd::c_loader {
namespace {

static_assert(NND_MAX_RANK == kMaxRank && NND_OPEN == kUnknownDim);
static_assert(NND_FLOAT64 == static_cast<int>(ElementType::kFloat64));
static_assert(NND_UNSUPPORTED == static_cast<int>(Code::kUnsupported));

/// For when not even an error can be allocated. Its message is short enough to need no memory.
nnd_error* LastResort() {
  static nnd_error error{Code::kOutOfMemory, "out of memory"};
  return &error;
}

}  // namespace

Status CheckPresent(std::initializer_list<Required> required) {
  for (const Required& argument : required) {
    if (!argument.present) return Fail(Code::kUnexpectedNull, "{} is null", argument.name);
  }
  return {};
}

nnd_error* NewError(Code code, std::string_view message) noexcept {
  try {
    return new nnd_error{code, std::string(message)};
  } catch (const std::bad_alloc&) {
    return LastResort();
  }
}

Result<Shape> FromC(const nnd_shape& shape) {
  if (shape.rank == NND_OPEN) return Shape::UnknownRank();
  if (shape.rank < 0 || shape.rank > NND_MAX_RANK) {
    return BadData("the rank is {}, expected 0 to {}, or NND_OPEN", shape.rank, kMaxRank);
  }
  return Shape::Checked({shape.dims, static_cast<size_t>(shape.rank)});
}

nnd_shape ToC(const Shape& shape) {
  nnd_shape converted{.rank = shape.has_rank() ? static_cast<int32_t>(shape.rank()) : NND_OPEN};
  std::ranges::copy(shape, converted.dims);
  return converted;
}

}  // namespace nnd::c_loader

int32_t nnd_error_code(const nnd_error* error) {
  return error != nullptr ? static_cast<int32_t>(error->code) : 0;
}

const char* nnd_error_message(const nnd_error* error) {
  return error != nullptr ? error->message.c_str() : "";
}

void nnd_error_free(nnd_error* error) {
  if (error != nnd::c_loader::LastResort()) delete error;
}

size_t nnd_element_bytes(int32_t type) {
  const bool valid = type >= NND_BOOL && type <= NND_FLOAT64;
  return valid ? nnd::ElementBytes(static_cast<nnd::ElementType>(type)) : 0;
}
