#include "client_lib/c_loader/edge.h"
#include "core/base/errors.h"
#include "core/ipc/caller/fork.h"

namespace nnd::c_loader {
namespace {

/// A cancellation counts only for the run that it meets.
RunOptions NextRun(nnd_runner& runner, uint64_t timeout_ns) {
  const std::scoped_lock lock(ipc::ProcessMutex());
  if (runner.stop.stop_requested()) runner.stop = {};
  return {timeout_ns, runner.stop.get_token()};
}

}  // namespace

extern "C" {

nnd_error* nnd_memory_allocate(uint64_t size_bytes, nnd_memory** memory) {
  return Create({NND_REQUIRED(memory)}, memory, [&] { return Memory::Allocate(size_bytes); });
}

nnd_error* nnd_memory_from_fd(int fd, uint64_t offset, uint64_t size_bytes, int writable,
                              nnd_memory** memory) {
  return Create({NND_REQUIRED(memory)}, memory, [&] {
    return Memory::FromFd(fd, offset, size_bytes,
                          writable != 0 ? Protection::kReadWrite : Protection::kReadOnly);
  });
}

void* nnd_memory_data(const nnd_memory* memory) {
  return memory != nullptr ? memory->value.bytes().data() : nullptr;
}

void nnd_memory_free(nnd_memory* memory) { delete memory; }

nnd_error* nnd_runner_create(const nnd_model* model, nnd_runner** runner) {
  return Create({NND_REQUIRED(model), NND_REQUIRED(runner)}, runner,
                [&] { return Result<Runner>(Runner(model->value)); });
}

nnd_error* nnd_runner_set_input(nnd_runner* runner, size_t index, const nnd_array* array) {
  return Call({NND_REQUIRED(runner), NND_REQUIRED(array)}, [&]() -> Status {
    if (array->size_bytes != 0) NND_TRY(CheckPresent({NND_REQUIRED(array->data)}));
    if (nnd_element_bytes(array->type) == 0) {
      return BadData("{} is not an element type", array->type);
    }
    NND_ASSIGN(const Shape shape, FromC(array->shape));
    const std::span bytes(static_cast<const std::byte*>(array->data), array->size_bytes);
    return runner->value.SetInput(index,
                                  ArrayView{static_cast<ElementType>(array->type), shape, bytes});
  });
}

nnd_error* nnd_runner_set_input_memory(nnd_runner* runner, size_t index, const nnd_memory* memory,
                                       uint64_t offset, uint64_t size_bytes,
                                       const nnd_shape* shape) {
  return Call({NND_REQUIRED(runner), NND_REQUIRED(memory)}, [&]() -> Status {
    NND_ASSIGN(const Shape given, FromC(shape != nullptr ? *shape : nnd_shape{NND_OPEN}));
    return runner->value.SetInput(index, MemoryRegion{memory->value, offset, size_bytes}, given);
  });
}

nnd_error* nnd_runner_set_output_memory(nnd_runner* runner, size_t index, const nnd_memory* memory,
                                        uint64_t offset, uint64_t size_bytes) {
  return Call({NND_REQUIRED(runner)}, [&] {
    if (memory == nullptr) return runner->value.UnsetOutput(index);
    return runner->value.SetOutput(index, {memory->value, offset, size_bytes});
  });
}

nnd_error* nnd_runner_run(nnd_runner* runner, uint64_t timeout_ns) {
  return Call({NND_REQUIRED(runner)},
              [&] { return runner->value.Run(NextRun(*runner, timeout_ns)); });
}

nnd_error* nnd_runner_start(nnd_runner* runner, const int* fences, size_t fence_count,
                            uint64_t timeout_ns, int* done) {
  if (done != nullptr) *done = -1;
  return Call({NND_REQUIRED(runner)}, [&]() -> Status {
    if (fence_count != 0) NND_TRY(CheckPresent({NND_REQUIRED(fences)}));
    std::vector<Event> dependencies;
    for (const int fence : std::span(fences, fence_count)) {
      NND_ASSIGN(Event dependency, Event::FromFence(fence));
      dependencies.push_back(std::move(dependency));
    }
    NND_ASSIGN(const Event event, runner->value.Start(dependencies, NextRun(*runner, timeout_ns)));
    if (done == nullptr) return {};
    Result<UniqueFd> fence = event.DuplicateFence();
    if (fence.ok()) {
      *done = fence->Release();
      return {};
    }
    // The caller will take it that nothing is running.
    nnd_runner_cancel(runner);
    std::ignore = runner->value.Wait();
    return fence.status();
  });
}

nnd_error* nnd_runner_wait(nnd_runner* runner) {
  return Call({NND_REQUIRED(runner)}, [&] { return runner->value.Wait(); });
}

void nnd_runner_cancel(nnd_runner* runner) {
  if (runner == nullptr) return;
  const std::scoped_lock lock(ipc::ProcessMutex());
  runner->stop.request_stop();
}

nnd_error* nnd_runner_output(const nnd_runner* runner, size_t index, nnd_array* array) {
  return Call({NND_REQUIRED(runner), NND_REQUIRED(array)}, [&]() -> Status {
    NND_ASSIGN(const ArrayView output, runner->value.Output(index));
    *array = {static_cast<int32_t>(output.type), ToC(output.shape), output.bytes.data(),
              output.bytes.size()};
    return {};
  });
}

nnd_error* nnd_runner_reset_state(nnd_runner* runner) {
  return Call({NND_REQUIRED(runner)}, [&] { return runner->value.ResetState(); });
}

nnd_error* nnd_runner_state_length(const nnd_runner* runner, uint64_t* length) {
  return Call({NND_REQUIRED(runner), NND_REQUIRED(length)}, [&]() -> Status {
    NND_ASSIGN(*length, runner->value.StateLength());
    return {};
  });
}

nnd_error* nnd_runner_truncate_state(nnd_runner* runner, uint64_t length) {
  return Call({NND_REQUIRED(runner)}, [&] { return runner->value.TruncateState(length); });
}

void nnd_runner_free(nnd_runner* runner) { delete runner; }

}  // extern "C"
}  // namespace nnd::c_loader
