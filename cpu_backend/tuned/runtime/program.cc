#include "cpu_backend/tuned/runtime/program.h"

#include "core/ops/op_context.h"

namespace nnd::tuned {

Status Label::Blame(const Status& error) const { return InOperation(error, type, name, index); }

Status Program::Run(std::byte* arena, Team& team, ExecutionObserver* observer) const {
  auto* const bases = reinterpret_cast<uintptr_t*>(arena);
  bases[Place::kAbsolute] = 0;
  bases[Place::kArena] = reinterpret_cast<uintptr_t>(arena);
  const ThreadScratch thread_scratch{arena + arena_bytes - threads * thread_scratch_bytes,
                                     thread_scratch_bytes};
  for (const Entry& entry : entries) {
    NND_TRY(team.Checkpoint());
    team.set_max_threads(threads);
    const uint64_t start_ns = observer != nullptr ? NowNs() : 0;
    const Status status = entry.kernel->Run(
        Frame(bases, places.data() + entry.first_input, places.data() + entry.first_output,
              arena + entry.scratch_offset, team, thread_scratch));
    const Label& label = (*labels)[&entry - entries.data()];
    if (!status.ok()) return label.Blame(status);
    if (team.interrupted()) return team.Checkpoint();
    if (observer != nullptr) {
      observer->OnOperation(label.index, entry.kernel->name(), start_ns, NowNs());
    }
  }
  return {};
}

}  // namespace nnd::tuned
