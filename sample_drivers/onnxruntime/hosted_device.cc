#include "hosted_device.h"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "claims.h"
#include "exclusions.h"
#include "model.h"
#include "traits.h"

namespace nnd::ort {
namespace {

/// A file that cannot be written is left empty, and is then a miss.
void SaveContext(int file, std::string_view context) {
  for (size_t done = 0; done < context.size();) {
    const ssize_t count =
        pwrite(file, context.data() + done, context.size() - done, static_cast<off_t>(done));
    if (count <= 0) {
      std::ignore = ftruncate(file, 0);
      return;
    }
    done += count;
  }
}

Result<std::string> ReadContext(int file) {
  const Status missing(Code::kOpFailed, "the cache holds no compiled context");
  struct stat about{};
  if (fstat(file, &about) != 0 || about.st_size <= 0 || about.st_size > INT32_MAX) return missing;
  std::string context(about.st_size, '\0');
  for (size_t done = 0; done < context.size();) {
    const ssize_t count =
        pread(file, context.data() + done, context.size() - done, static_cast<off_t>(done));
    if (count <= 0) return missing;
    done += count;
  }
  return context;
}

/// For a vendor's tools, or a bug report. Equal models get equal names.
Status SaveModel(const std::string& folder, const Graph& graph, OnnxOptions options) {
  options.external_bytes = SIZE_MAX;
  NND_ASSIGN(const OnnxModel model, WriteOnnx(graph, options));
  const std::string path =
      folder + "/" + std::to_string(std::hash<std::string>()(model.proto)) + ".onnx";
  std::ofstream file(path, std::ios::binary);
  return file << model.proto << std::flush ? Status()
                                           : Status(Code::kOpFailed, "cannot write " + path);
}

std::string VersionOf(const Provider& provider, const Traits& traits) {
  std::ostringstream version;
  version << provider.name() << ' ' << provider.runtime().version() << ' ' << std::hex
          << (std::hash<std::string>()(provider.Identity()) ^ traits.writer_hash);
  return version.str();
}

class HostedDevice final : public Device {
 public:
  HostedDevice(std::shared_ptr<const Provider> provider, const Traits& traits,
               Exclusions exclusions, DeviceOptions options)
      : provider_(std::move(provider)),
        traits_(traits),
        exclusions_(std::move(exclusions)),
        options_(std::move(options)),
        claims_(provider_, traits, VersionOf(*provider_, traits)) {}

  DeviceInfo Describe() const override {
    return {.name = "onnxruntime",
            .version = VersionOf(*provider_, traits_),
            .type = provider_->type(),
            .feature_level = FeatureLevel::k10,
            .capabilities = Capabilities::Uniform({options_.exec_time, options_.exec_time}),
            .model_cache_files = traits_.saves_context ? 1U : 0U,
            .max_concurrency = options_.concurrency,
            .takes_open_shapes = traits_.takes_open_shapes,
            .float32_error = traits_.float32_error};
  }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    std::vector<Support> answers = GetOnnxSupport(graph);
    exclusions_.Apply(graph, answers);
    claims_.Narrow(graph, answers);
    return answers;
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    NND_ASSIGN(const OnnxModel model, WriteOnnx(*graph, traits_.writer));
    if (!options_.save_folder.empty())
      NND_TRY(SaveModel(options_.save_folder, *graph, traits_.writer));
    if (!options.cache.model.empty()) {
      if (Result<std::string> context = Session::Compile(*provider_, model); context.ok()) {
        const OnnxModel compiled{*std::move(context), model.inputs, model.outputs};
        if (auto prepared = LoadModel(provider_, graph, compiled, options); prepared.ok()) {
          SaveContext(options.cache.model[0], compiled.proto);
          return prepared;
        }
      }
    }
    return LoadModel(provider_, std::move(graph), model, options);
  }

  Result<std::shared_ptr<PreparedModel>> PrepareFromCache(std::shared_ptr<const Graph> graph,
                                                          const PrepareOptions& options) override {
    NND_ASSIGN(std::string context, ReadContext(options.cache.model.at(0)));
    NND_ASSIGN(const OnnxModel model, WriteOnnx(*graph, traits_.writer));
    return LoadModel(provider_, std::move(graph), {std::move(context), model.inputs, model.outputs},
                     options);
  }

 private:
  const std::shared_ptr<const Provider> provider_;
  const Traits traits_;
  const Exclusions exclusions_;
  const DeviceOptions options_;
  Claims claims_;
};

}  // namespace

Result<std::shared_ptr<Device>> CreateHostedDevice(std::shared_ptr<const Provider> provider,
                                                   const DeviceOptions& options) {
  Exclusions exclusions;
  for (const std::string& text : options.excluded)
    NND_TRY(exclusions.Add(text, "--exclude leaves it out"));
  for (const std::string& text : provider->KnownFaults()) {
    NND_TRY(exclusions.Add(text, provider->name() + " is known to get it wrong"));
  }
  NND_ASSIGN(const Traits traits, FindTraits(provider));
  return std::make_shared<HostedDevice>(std::move(provider), traits, std::move(exclusions),
                                        options);
}

}  // namespace nnd::ort
