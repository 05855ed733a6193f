#include "cpu_backend/reference/pacer.h"

namespace nnd {

void Pacer::PassCheckpoint() {
  steps_left = kStepsPerCheckpoint;
  if (innermost == nullptr) return;
  Status status = innermost->call_(innermost->checkpoint_);
  if (!status.ok()) throw Interruption{std::move(status)};
}

}  // namespace nnd
