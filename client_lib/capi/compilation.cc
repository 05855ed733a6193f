#include <algorithm>

#include "client_lib/capi/boundary.h"
#include "client_lib/capi/handles.h"
#include "core/base/errors.h"

using namespace nnd;
using namespace nnd::capi;

namespace {

/// Runs `change` on the options of an unfinished compilation.
template <typename Change>
int Configure(const char* function, Required required, ANeuralNetworksCompilation* compilation,
              Change change) {
  return Call(function, required, [&]() -> Status {
    if (compilation == nullptr) return UnexpectedNull();
    if (compilation->finished) return BadState("the compilation is finished");
    return change(compilation->options);
  });
}

int GetPreference(const char* function, const ANeuralNetworksCompilation* compilation,
                  std::span<const MemoryPreference> (Compilation::*side)() const, uint32_t index,
                  uint32_t MemoryPreference::* field, uint32_t* bytes) {
  return Call(function, {compilation, bytes}, [&] {
    NND_TRY(compilation->RequireCompiled());
    const std::span<const MemoryPreference> preferences = (*compilation->compilation.*side)();
    if (index >= preferences.size()) {
      return BadData("there is no argument {} of {}", index, preferences.size());
    }
    *bytes = preferences[index].*field;
    return Status();
  });
}

}  // namespace

Status ANeuralNetworksCompilation::RequireCompiled() const {
  if (compilation) return {};
  return BadState("the compilation {}", finished ? "failed" : "is not finished");
}

Status capi::RequireOneDevice(const CompileOptions& options, std::string_view what) {
  if (options.devices.size() == 1) return {};
  return BadData("{} needs a compilation made by createForDevices with one device", what);
}

Status capi::AddAttribute(std::vector<Attribute>& attributes, const char* extension, uint16_t code,
                          std::span<const std::byte> value) {
  for (const Attribute& other : attributes) {
    if (other.extension == extension && other.code == code) {
      return BadData("attribute {} of {} is set already", code, extension);
    }
  }
  const auto* const text = reinterpret_cast<const char*>(value.data());
  attributes.push_back({extension, code, std::string(text, text + value.size())});
  return {};
}

int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model,
                                      ANeuralNetworksCompilation** compilation) {
  return Create(__func__, {model}, compilation, [&] { return model->builder.model(); });
}

int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t numDevices,
                                                ANeuralNetworksCompilation** compilation) {
  return Create(__func__, {model, static_cast<const void*>(devices)}, compilation,
                [&]() -> Result<ANeuralNetworksCompilation> {
                  NND_ASSIGN(auto names, DeviceNames({devices, numDevices}));
                  NND_ASSIGN(Model finished, model->builder.model());
                  return ANeuralNetworksCompilation{std::move(finished),
                                                    {.devices = std::move(names)}};
                });
}

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation) {
  delete compilation;
}

int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation,
                                             int32_t preference) {
  return Configure(__func__, {}, compilation, [&](CompileOptions& options) {
    if (preference < ANEURALNETWORKS_PREFER_LOW_POWER ||
        preference > ANEURALNETWORKS_PREFER_SUSTAINED_SPEED) {
      return BadData("{} is not a PreferenceCode", preference);
    }
    options.preference = static_cast<Preference>(preference);
    return Status();
  });
}

int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority) {
  return Configure(__func__, {}, compilation, [&](CompileOptions& options) {
    if (priority != ANEURALNETWORKS_PRIORITY_LOW && priority != ANEURALNETWORKS_PRIORITY_MEDIUM &&
        priority != ANEURALNETWORKS_PRIORITY_HIGH) {
      return BadData("{} is not a PriorityCode", priority);
    }
    options.priority = static_cast<Priority>(priority);
    return Status();
  });
}

int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation,
                                          uint64_t duration) {
  return Configure(__func__, {}, compilation, [&](CompileOptions& options) {
    NND_TRY(RequireOneDevice(options, "a timeout"));
    options.timeout_ns = duration;
    return Status();
  });
}

int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation,
                                          const char* cacheDir, const uint8_t* token) {
  return Configure(__func__, {cacheDir, token}, compilation, [&](CompileOptions& options) {
    options.cache_dir = cacheDir;
    std::copy_n(token, options.cache_token.size(), options.cache_token.begin());
    return Status();
  });
}

int ANeuralNetworksCompilation_addExtensionAttribute(ANeuralNetworksCompilation* compilation,
                                                     const char* extensionName,
                                                     uint16_t attributeCodeWithinExtension,
                                                     const void* data, size_t length) {
  return Configure(__func__, {extensionName, UnlessEmpty(data, length)}, compilation,
                   [&](CompileOptions& options) {
                     NND_TRY(RequireOneDevice(options, "an attribute"));
                     return AddAttribute(options.attributes, extensionName,
                                         attributeCodeWithinExtension, AsBytes(data, length));
                   });
}

int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation) {
  return Configure(__func__, {}, compilation, [&](CompileOptions& options) -> Status {
    compilation->finished = true;
    NND_ASSIGN(compilation->compilation,
               Compilation::Create(compilation->model, std::move(options)));
    return {};
  });
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return GetPreference(__func__, compilation, &Compilation::input_preferences, index,
                       &MemoryPreference::alignment_bytes, alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return GetPreference(__func__, compilation, &Compilation::input_preferences, index,
                       &MemoryPreference::padding_bytes, padding);
}

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment) {
  return GetPreference(__func__, compilation, &Compilation::output_preferences, index,
                       &MemoryPreference::alignment_bytes, alignment);
}

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding) {
  return GetPreference(__func__, compilation, &Compilation::output_preferences, index,
                       &MemoryPreference::padding_bytes, padding);
}

int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation,
                                ANeuralNetworksBurst** burst) {
  return Create(__func__, {compilation}, burst, [&]() -> Result<ANeuralNetworksBurst> {
    NND_TRY(compilation->RequireCompiled());
    NND_ASSIGN(Burst created, Burst::Create(*compilation->compilation));
    return ANeuralNetworksBurst{*compilation->compilation, std::move(created)};
  });
}

void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst) { delete burst; }
