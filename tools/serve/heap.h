// Has the C library give the memory of requests back to the system once they are over.
#pragma once

namespace nnd::serve {

/// For the start of the process, before it has threads.
void ConfigureHeap();
/// To be called now and then.
void TrimHeap();

}  // namespace nnd::serve
