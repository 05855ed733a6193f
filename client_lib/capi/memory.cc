#include <sys/mman.h>

#include "client_lib/capi/boundary.h"
#include "client_lib/capi/handles.h"
#include "client_lib/capi/operand_type.h"
#include "core/base/errors.h"

using namespace nnd;
using namespace nnd::capi;

struct ANeuralNetworksMemoryDesc {
  MemoryDesc desc;
  bool finished = false;

  Status RequireUnfinished() const {
    return finished ? BadState("the memory descriptor is finished") : Status();
  }

  Status AddRole(const ANeuralNetworksCompilation& compilation, bool is_input, uint32_t index,
                 float frequency) {
    NND_TRY(RequireUnfinished());
    if (const Status state = compilation.RequireCompiled(); !state.ok()) {
      return BadData("{}", state.message());
    }
    return desc.AddRole({*compilation.compilation, is_input, index, frequency});
  }
};

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc) {
  return Create(__func__, {}, desc, [] { return Result<MemoryDesc>(MemoryDesc()); });
}

void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc) { delete desc; }

int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* desc,
                                           const ANeuralNetworksCompilation* compilation,
                                           uint32_t index, float frequency) {
  return Call(__func__, {desc, compilation},
              [&] { return desc->AddRole(*compilation, /*is_input=*/true, index, frequency); });
}

int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* desc,
                                            const ANeuralNetworksCompilation* compilation,
                                            uint32_t index, float frequency) {
  return Call(__func__, {desc, compilation},
              [&] { return desc->AddRole(*compilation, /*is_input=*/false, index, frequency); });
}

int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* desc, uint32_t rank,
                                            const uint32_t* dimensions) {
  return Call(__func__, {desc, UnlessEmpty(dimensions, rank)}, [&]() -> Status {
    NND_TRY(desc->RequireUnfinished());
    NND_ASSIGN(const Shape shape, ToShape({dimensions, rank}));
    return desc->desc.SetShape(shape);
  });
}

int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc) {
  return Call(__func__, {desc}, [&] {
    NND_TRY(desc->RequireUnfinished());
    if (desc->desc.roles().empty()) return BadData("the memory descriptor has no role");
    desc->finished = true;
    return Status();
  });
}

int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* desc,
                                         ANeuralNetworksMemory** memory) {
  return Create(__func__, {desc}, memory, [&]() -> Result<Memory> {
    if (!desc->finished) return BadState("the memory descriptor is not finished");
    return Memory::FromDesc(desc->desc);
  });
}

int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory) {
  return Create(__func__, {}, memory, [&]() -> Result<Memory> {
    return Memory::FromFd(
        fd, offset, size,
        (protect & PROT_WRITE) != 0 ? Protection::kReadWrite : Protection::kReadOnly);
  });
}

int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* ahwb,
                                                    ANeuralNetworksMemory** memory) {
  return Create(__func__, {ahwb}, memory, []() -> Result<Memory> {
    return BadData("Linux has no AHardwareBuffer; pass a dma-buf to createFromFd");
  });
}

int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* src, const ANeuralNetworksMemory* dst) {
  return Call(__func__, {src, dst}, [&] { return src->memory.CopyTo(dst->memory); });
}

void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory) { delete memory; }
