#include "client_lib/c_loader/edge.h"
#include "core/base/errors.h"

// Functions with C linkage are the same in whichever namespace they are defined.
namespace nnd::c_loader {
namespace {

nnd_port DescribePort(const Port& port) {
  return {port.name.c_str(), static_cast<int32_t>(port.type), ToC(port.shape),
          port.quantized() ? port.quantization.scale : 0, port.quantization.zero_point};
}

LoadOptions OrDefaults(const nnd_options* options) {
  return options != nullptr ? options->value : LoadOptions();
}

}  // namespace

extern "C" {

nnd_error* nnd_options_create(nnd_options** options) {
  return Create({NND_REQUIRED(options)}, options,
                [] { return Result<LoadOptions>(LoadOptions()); });
}

nnd_error* nnd_options_add_device(nnd_options* options, const char* name) {
  return Call({NND_REQUIRED(options), NND_REQUIRED(name)}, [&] {
    options->value.compile.devices.emplace_back(name);
    return Status();
  });
}

nnd_error* nnd_options_set_threads(nnd_options* options, uint32_t threads) {
  return Call({NND_REQUIRED(options)}, [&] {
    options->value.compile.threads = threads;
    return Status();
  });
}

nnd_error* nnd_options_set_priority(nnd_options* options, int32_t priority) {
  return Call({NND_REQUIRED(options)}, [&] {
    if (priority != NND_PRIORITY_LOW && priority != NND_PRIORITY_MEDIUM &&
        priority != NND_PRIORITY_HIGH) {
      return BadData("the priority is {}, expected NND_PRIORITY_LOW, _MEDIUM or _HIGH", priority);
    }
    options->value.compile.priority = static_cast<Priority>(priority);
    return Status();
  });
}

nnd_error* nnd_options_set_signature(nnd_options* options, const char* name) {
  return Call({NND_REQUIRED(options), NND_REQUIRED(name)}, [&] {
    options->value.signature = name;
    return Status();
  });
}

nnd_error* nnd_options_set_input_shape(nnd_options* options, const char* name,
                                       const nnd_shape* shape) {
  return Call({NND_REQUIRED(options), NND_REQUIRED(name), NND_REQUIRED(shape)}, [&]() -> Status {
    NND_ASSIGN(const Shape checked, FromC(*shape));
    options->value.input_shapes[name] = checked;
    return {};
  });
}

nnd_error* nnd_options_tie_state(nnd_options* options, const char* inputs, const char* outputs) {
  return Call({NND_REQUIRED(options)}, [&]() -> Status {
    const bool usual = inputs == nullptr && outputs == nullptr;
    if (!usual) NND_TRY(CheckPresent({NND_REQUIRED(inputs), NND_REQUIRED(outputs)}));
    options->value.state_ties.push_back(usual ? StateTie() : StateTie{inputs, outputs});
    return {};
  });
}

void nnd_options_free(nnd_options* options) { delete options; }

nnd_error* nnd_model_load(const char* path, const nnd_options* options, nnd_model** model) {
  return Create({NND_REQUIRED(path), NND_REQUIRED(model)}, model,
                [&] { return LoadedModel::Load(path, OrDefaults(options)); });
}

nnd_error* nnd_model_from_bytes(const void* data, size_t size_bytes, const nnd_options* options,
                                nnd_model** model) {
  return Create({NND_REQUIRED(data), NND_REQUIRED(model)}, model, [&] {
    return LoadedModel::FromBytes({static_cast<const std::byte*>(data), size_bytes},
                                  OrDefaults(options));
  });
}

size_t nnd_model_input_count(const nnd_model* model) {
  return model != nullptr ? model->value.inputs().size() : 0;
}

size_t nnd_model_output_count(const nnd_model* model) {
  return model != nullptr ? model->value.outputs().size() : 0;
}

nnd_error* nnd_model_input(const nnd_model* model, size_t index, nnd_port* port) {
  return Call({NND_REQUIRED(model), NND_REQUIRED(port)}, [&]() -> Status {
    NND_TRY(model->value.InputIndex(index).status());
    *port = DescribePort(model->value.inputs()[index]);
    return {};
  });
}

nnd_error* nnd_model_output(const nnd_model* model, size_t index, nnd_port* port) {
  return Call({NND_REQUIRED(model), NND_REQUIRED(port)}, [&]() -> Status {
    NND_TRY(model->value.OutputIndex(index).status());
    *port = DescribePort(model->value.outputs()[index]);
    return {};
  });
}

nnd_error* nnd_model_input_index(const nnd_model* model, const char* name, size_t* index) {
  return Call({NND_REQUIRED(model), NND_REQUIRED(name), NND_REQUIRED(index)}, [&]() -> Status {
    NND_ASSIGN(*index, model->value.InputIndex(name));
    return {};
  });
}

nnd_error* nnd_model_output_index(const nnd_model* model, const char* name, size_t* index) {
  return Call({NND_REQUIRED(model), NND_REQUIRED(name), NND_REQUIRED(index)}, [&]() -> Status {
    NND_ASSIGN(*index, model->value.OutputIndex(name));
    return {};
  });
}

nnd_error* nnd_model_metadata(const nnd_model* model, const char* key, const char** value,
                              size_t* size_bytes) {
  const auto find = [&]() -> Status {
    const auto& metadata = model->value.metadata();
    const auto found = metadata.find(key);
    if (found == metadata.end()) return BadData("the model has no metadata '{}'", key);
    *value = found->second.c_str();
    *size_bytes = found->second.size();
    return {};
  };
  return Call(
      {NND_REQUIRED(model), NND_REQUIRED(key), NND_REQUIRED(value), NND_REQUIRED(size_bytes)},
      find);
}

void nnd_model_free(nnd_model* model) { delete model; }

}  // extern "C"
}  // namespace nnd::c_loader
