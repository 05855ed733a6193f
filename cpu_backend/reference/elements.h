// Moves elements of any type as they are stored.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/ops/pad.h"
#include "core/ops/view.h"
#include "cpu_backend/reference/kernel.h"

namespace nnd {

/// Fills `target`, which is not empty, with what `view` picks from `source`.
void CopyView(const View& view, const std::byte* source, const Tensor& target);

/// The bits of the element that input `index` gives; see ExpectElement.
Result<int64_t> ReadElement(const OpContext& op, size_t index);

/// Sets `count` elements of `target`, from `first` on, to `bits`.
void FillElements(const Tensor& target, int64_t first, int64_t count, int64_t bits);

/// Fills `target`, of the shape `margins.padded`. Constant margins hold `bits`.
void CopyPadded(const Tensor& source, const Margins& margins, int64_t bits, const Tensor& target);

}  // namespace nnd
