#include "provider.h"

#include <algorithm>
#include <cctype>
#include <set>

namespace nnd::ort {
namespace {

/// "QNNExecutionProvider" gives "qnn".
std::string ShortName(std::string name) {
  constexpr std::string_view kSuffix = "executionprovider";
  for (char& letter : name)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
  return name;
}

std::map<std::string, std::string> DefaultOptions(const std::string& short_name) {
  // It would leave the quantizing of inputs and outputs to the CPU.
  if (short_name == "qnn") return {{"offload_graph_io_quantization", "0"}};
  // It would multiply float32 with 10 bits of mantissa.
  if (short_name == "cuda") return {{"use_tf32", "0"}};
  // It would close the device, and forget its shaders, whenever no model is loaded. And its NHWC
  // convolution is wrong for 6, 9, 15 and other such numbers of input channels.
  if (short_name == "webgpu") return {{"preserveDevice", "1"}, {"preferredLayout", "NCHW"}};
  return {};
}

const std::map<std::string, std::string> kSessionSettings = {
    // It would round once, on a scale of its own, where the graph rounds twice.
    {"session.disable_double_qdq_remover", "1"},
    // The client needs the cores as soon as a run ends.
    {"session.force_spinning_stop", "1"},
};

std::string Describe(const ProviderDevice& device) {
  std::string kind = "CPU";
  if (device.type != OrtHardwareDeviceType_CPU)
    kind = device.type == OrtHardwareDeviceType_GPU ? "GPU" : "NPU";
  return "on the " + kind + ", by " + device.vendor +
         (device.version.empty() ? "" : ", version " + device.version);
}

/// CUDA and TensorRT take their options in an object of their own.
template <typename T, typename Update, typename Append>
Status AppendWithObject(const Runtime& runtime, OrtSessionOptions* session,
                        const std::vector<const char*>& keys,
                        const std::vector<const char*>& values, OrtStatus* (*create)(T**),
                        void (*release)(T*), Update update, Append append) {
  T* object = nullptr;
  NND_TRY(runtime.Check(create(&object)));
  const Owned<T> owned(object, release);
  NND_TRY(runtime.Check(update(object, keys.data(), values.data(), keys.size())));
  return runtime.Check(append(session, object));
}

}  // namespace

std::string ListProviders(const Runtime& runtime) {
  std::string text = "ONNX Runtime " + runtime.version() + "\n";
  for (const std::string& name : runtime.built_in()) text += name + ": built in\n";
  std::map<std::string, int> counts;
  for (const ProviderDevice& device : runtime.devices()) {
    if (!device.from_plugin) continue;
    text += device.provider + ": plugin, device " + std::to_string(counts[device.provider]++) +
            ", " + Describe(device) + "\n";
  }
  return text;
}

Result<std::shared_ptr<const Provider>> Provider::Choose(Runtime runtime, const Options& options) {
  const std::shared_ptr<Provider> provider(new Provider(std::move(runtime)));
  NND_TRY(provider->Find(options));
  provider->options_ = DefaultOptions(ShortName(provider->name_));
  provider->session_settings_ = kSessionSettings;
  for (const std::string& option : options.options) {
    const size_t equals = option.find('=');
    if (equals == 0 || equals == std::string::npos) {
      return Status(Code::kBadData, "--option is '" + option + "', expected KEY=VALUE");
    }
    const bool of_session = option.starts_with("session.") || option.starts_with("optimization.");
    if (!of_session && provider->is_cpu()) {
      return Status(Code::kBadData,
                    "--option is '" + option + "', but the CPU provider has no options");
    }
    (of_session ? provider->session_settings_ : provider->options_)[option.substr(0, equals)] =
        option.substr(equals + 1);
  }
  provider->threads_ = options.threads;
  NND_TRY(provider->MakeSessionOptions(0).status().Within("cannot start " + provider->name_));
  return provider;
}

Status Provider::Find(const Options& options) {
  const std::string wanted = ShortName(options.name);
  std::vector<ProviderDevice> matches;
  std::set<std::string> names(runtime_.built_in().begin(), runtime_.built_in().end());
  for (const ProviderDevice& device : runtime_.devices()) {
    if (!device.from_plugin) continue;
    names.insert(device.provider);
    if (wanted.empty() || ShortName(device.provider) == wanted) matches.push_back(device);
  }
  if (options.device < matches.size()) {
    device_ = matches[options.device];
    name_ = device_->provider;
    return {};
  }
  if (!matches.empty()) {
    return {Code::kUnavailableDevice, matches[0].provider + " has no device " +
                                          std::to_string(options.device) + "; it has " +
                                          std::to_string(matches.size())};
  }
  std::string known;
  for (const std::string& name : names) {
    if (ShortName(name) == (wanted.empty() ? "cpu" : wanted)) name_ = name;
    known += (known.empty() ? "" : ", ") + name;
  }
  if (name_.empty()) {
    return {Code::kUnavailableDevice, "ONNX Runtime " + runtime_.version() + " has no provider '" +
                                          options.name + "'; it has " + known +
                                          ". One that is a plugin needs --plugin"};
  }
  if (options.device == 0) return {};
  return {Code::kBadData, name_ + " is built in, so its own options choose the device"};
}

DeviceType Provider::type() const {
  const std::string name = ShortName(name_);
  const bool on_gpu = device_ && device_->type == OrtHardwareDeviceType_GPU;
  if (on_gpu || name == "cuda" || name == "tensorrt" || name == "migraphx") return DeviceType::kGpu;
  if (is_cpu()) return DeviceType::kCpu;
  // A simulator attaches to the CPU, and a built-in provider does not say where it runs.
  return device_ && device_->type == OrtHardwareDeviceType_NPU ? DeviceType::kAccelerator
                                                               : DeviceType::kOther;
}

// WebGPU has none to give, and aborts in a session that only compiles.
bool Provider::may_compile() const { return !is_cpu() && ShortName(name_) != "webgpu"; }

std::vector<std::string> Provider::KnownFaults() const {
  if (ShortName(name_) == "webgpu") return {"POW:TENSOR_FLOAT16"};
  if (ShortName(name_) != "qnn") return {};
  return {"AVERAGE_POOL_2D:TENSOR_FLOAT16",
          "AVERAGE_POOL_2D:TENSOR_FLOAT32",
          "MAX_POOL_2D:TENSOR_FLOAT16",
          "MAX_POOL_2D:TENSOR_FLOAT32",
          "PAD:TENSOR_QUANT8_ASYMM_SIGNED",
          "PAD_V2",
          "PAD_MODE",
          "MIRROR_PAD",
          "GATHER",
          "TAKE",
          "RESIZE_NEAREST_NEIGHBOR:TENSOR_QUANT8_ASYMM",
          "RESIZE_NEAREST_NEIGHBOR:TENSOR_QUANT8_ASYMM_SIGNED",
          "SPACE_TO_BATCH_ND",
          "L2_POOL_2D",
          "LSTM",
          "DEPTHWISE_CONV_2D:TENSOR_FLOAT16",
          "SPACE_TO_DEPTH:TENSOR_FLOAT32"};
}

std::string Provider::Identity() const {
  std::string text = runtime_.version() + " " + name_ + " " + std::to_string(threads_);
  if (device_) text += " " + Describe(*device_);
  for (const auto* settings : {&options_, &session_settings_}) {
    for (const auto& [key, value] : *settings) text += " " + key + "=" + value;
  }
  return text;
}

Result<Owned<OrtSessionOptions>> Provider::MakeSessionOptions(uint32_t threads) const {
  const OrtApi& api = runtime_.api();
  OrtSessionOptions* options = nullptr;
  NND_TRY(runtime_.Check(api.CreateSessionOptions(&options)));
  Owned<OrtSessionOptions> owned(options, api.ReleaseSessionOptions);
  if (threads == 0 || (threads_ != 0 && threads_ < threads)) threads = threads_;
  NND_TRY(
      runtime_.Check(api.SetIntraOpNumThreads(options, is_cpu() ? static_cast<int>(threads) : 1)));
  for (const auto& [key, value] : session_settings_) {
    NND_TRY(runtime_.Check(api.AddSessionConfigEntry(options, key.c_str(), value.c_str())));
  }
  NND_TRY(Append(options));
  return owned;
}

Status Provider::Append(OrtSessionOptions* session) const {
  if (is_cpu()) return {};
  const OrtApi& api = runtime_.api();
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options_) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  if (device_) {
    return runtime_.Check(api.SessionOptionsAppendExecutionProvider_V2(
        session, runtime_.env(), &device_->handle, 1, keys.data(), values.data(), keys.size()));
  }
  if (ShortName(name_) == "cuda") {
    return AppendWithObject(runtime_, session, keys, values, api.CreateCUDAProviderOptions,
                            api.ReleaseCUDAProviderOptions, api.UpdateCUDAProviderOptions,
                            api.SessionOptionsAppendExecutionProvider_CUDA_V2);
  }
  if (ShortName(name_) == "tensorrt") {
    return AppendWithObject(runtime_, session, keys, values, api.CreateTensorRTProviderOptions,
                            api.ReleaseTensorRTProviderOptions, api.UpdateTensorRTProviderOptions,
                            api.SessionOptionsAppendExecutionProvider_TensorRT_V2);
  }
  return runtime_.Check(api.SessionOptionsAppendExecutionProvider(
      session, name_.c_str(), keys.data(), values.data(), keys.size()));
}

std::unique_lock<std::mutex> Provider::Lock() const {
  return ShortName(name_) == "webgpu" ? std::unique_lock(mutex_) : std::unique_lock<std::mutex>();
}

}  // namespace nnd::ort
