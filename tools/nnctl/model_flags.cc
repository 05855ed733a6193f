#include "tools/nnctl/model_flags.h"

#include <fmt/format.h>

#include <map>

#include "core/base/errors.h"
#include "tools/nnctl/files/input.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {

void FileFlags::Declare(Arguments& arguments) {
  arguments.Text("MODEL", "FILE", path, "A .tflite or .onnx file");
  arguments.Text("--signature", "NAME", options.signature,
                 "The TFLite signature to use (default: the first)");
}

void ModelFlags::Declare(Arguments& arguments) {
  file.Declare(arguments);
  arguments.List("--device", "NAME", devices,
                 "Use only this device, with no fallback; may be repeated");
  arguments.Integer("--threads", 1, 1024, threads, "Use at most this many CPU threads");
  arguments.Choice("--preference", {"fast", "sustained", "low-power"}, preference,
                   "What to optimize for");
  arguments.Choice("--priority", {"low", "medium", "high"}, priority,
                   "The priority among the daemon's work");
}

CompileOptions ModelFlags::compile_options() const {
  CompileOptions options{.devices = devices, .threads = static_cast<uint32_t>(threads)};
  if (preference == "sustained") options.preference = Preference::kSustainedSpeed;
  if (preference == "low-power") options.preference = Preference::kLowPower;
  if (priority == "low") options.priority = Priority::kLow;
  if (priority == "high") options.priority = Priority::kHigh;
  return options;
}

Result<std::shared_ptr<const LoadedModel>> ModelFlags::Load() const {
  return LoadedModel::Load(file.path, compile_options(), file.options);
}

void InputFlags::Declare(Arguments& arguments) {
  arguments.List("INPUT", "FILE", paths,
                 "One .npy, PNG, JPEG, BMP or WAV file per input, in order");
  arguments.List("--input", "NAME=FILE", named_paths,
                 "The file for one input, which INPUT then leaves out; may be repeated");
  arguments.Flag("--stretch", pictures.stretch,
                 "Stretch pictures to the input's proportions, instead of cropping them");
  arguments.Numbers("--mean", pictures.mean,
                    "Subtracted from pixels of 0 to 255: one value, or one per channel");
  arguments.Numbers("--std", pictures.deviation,
                    "Then divides them (default: 255 for a float input)");
}

Result<std::vector<Array>> InputFlags::Read(const std::vector<Port>& ports) const {
  const size_t count = paths.size() + named_paths.size();
  if (count != ports.size()) {
    std::vector<std::string> expected;
    for (const Port& port : ports) {
      expected.push_back(fmt::format("'{}' ({})", port.name, Describe(port.type, port.shape)));
    }
    return BadData("there are {} input files, expected {}: {}", count, ports.size(),
                   fmt::to_string(fmt::join(expected, ", ")));
  }
  std::map<size_t, std::string> named;
  for (const std::string& entry : named_paths) {
    const size_t equals = entry.find('=');
    if (equals == std::string::npos) return BadData("--input is '{}', expected NAME=FILE", entry);
    NND_ASSIGN(const size_t index, ModelPorts{.inputs = ports}.InputIndex(entry.substr(0, equals)));
    if (!named.emplace(index, entry.substr(equals + 1)).second) {
      return BadData("input '{}' is given twice", ports[index].name);
    }
  }
  std::vector<Array> arrays;
  std::vector<std::string> notes;
  auto next = paths.begin();
  for (size_t i = 0; i < ports.size(); ++i) {
    const std::string& path = named.contains(i) ? named[i] : *next++;
    NND_ASSIGN(arrays.emplace_back(), ReadInputFile(path, ports[i], pictures, notes));
  }
  for (const std::string& note : notes) PrintNote(note);
  return arrays;
}

Result<std::vector<Array>> InputFlags::ReadOrMakeUp(const std::vector<Port>& ports) const {
  if (!paths.empty() || !named_paths.empty()) return Read(ports);
  std::vector<Array> arrays;
  for (const Port& port : ports) {
    NND_ASSIGN(arrays.emplace_back(), MakeUpInput(port));
  }
  return arrays;
}

Status SetInputs(Runner& runner, const std::vector<Array>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) NND_TRY(runner.SetInput(i, inputs[i].view()));
  return {};
}

}  // namespace nnd::nnctl
