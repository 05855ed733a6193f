// Files that nobody can change, so that one can stand in for another with the same contents.
#pragma once

#include <cstdint>

#include "core/memory/pool.h"

namespace nnd {

/// Compares the first `size_bytes`. Unlike reading a mapping, it allocates none of a sparse file.
bool HaveEqualContents(int first, int second, uint64_t size_bytes);

/// Moves a frozen pool onto `file`, and lets go of its own file. The pool keeps its addresses and
/// its descriptor's number, so other threads may use it, or fork, meanwhile. Fails, and changes
/// nothing, unless `file` is frozen too and holds exactly what the pool does.
Status MoveOntoEqualFile(const Pool& pool, UniqueFd file);

}  // namespace nnd
