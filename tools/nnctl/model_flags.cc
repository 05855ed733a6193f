#include "tools/nnctl/model_flags.h"

#include <fmt/format.h>

#include <charconv>
#include <map>

#include "client_lib/runner/imported_model.h"
#include "core/base/errors.h"
#include "tools/nnctl/files/input.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {
namespace {

Result<Shape> ParseDims(std::string_view text) {
  std::vector<int64_t> dims;
  for (size_t begin = 0; !text.empty() && begin <= text.size();) {
    const std::string_view word = text.substr(begin, text.find(',', begin) - begin);
    begin += word.size() + 1;
    int64_t& dim = dims.emplace_back(kUnknownDim);
    const auto [end, error] = std::from_chars(word.begin(), word.end(), dim);
    if (word != "?" && (error != std::errc() || end != word.end())) {
      return BadData("a dimension is '{}', expected a number, or -1 to leave it open", word);
    }
  }
  return Shape::Checked(dims);
}

}  // namespace

void FileFlags::Declare(Arguments& arguments) {
  arguments.Text("MODEL", "FILE", path, "A .tflite or .onnx file");
  arguments.Text("--signature", "NAME", signature,
                 "The TFLite signature to use (default: the first)");
  arguments.List("--shape", "[NAME=]DIMS", shapes,
                 "Give an input another shape, such as 4,224,224,3, with -1 for a dimension to "
                 "leave open; may be repeated");
}

Result<LoadOptions> FileFlags::load_options() const {
  LoadOptions options{.signature = signature};
  for (const std::string& entry : shapes) {
    const size_t equals = entry.rfind('=');
    const std::string name = equals == std::string::npos ? "" : entry.substr(0, equals);
    const Result<Shape> shape = ParseDims(std::string_view(entry).substr(equals + 1));
    if (!shape.ok()) return shape.status().Within(fmt::format("--shape '{}'", entry));
    if (!options.input_shapes.emplace(name, *shape).second) {
      return BadData("input '{}' is given two shapes", name);
    }
  }
  return options;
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

Result<LoadedModel> ModelFlags::Load() const {
  NND_ASSIGN(LoadOptions options, file.load_options());
  options.compile = compile_options();
  return LoadedModel::Load(file.path, options);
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

Result<std::vector<Array>> InputFlags::Read(std::span<const Port> ports) const {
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
    NND_ASSIGN(const size_t index, FindPort(ports, entry.substr(0, equals), "input"));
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

Result<std::vector<Array>> InputFlags::ReadOrMakeUp(std::span<const Port> ports) const {
  if (!paths.empty() || !named_paths.empty()) return Read(ports);
  std::vector<Array> arrays;
  for (const Port& port : ports) {
    NND_ASSIGN(arrays.emplace_back(), MakeUpInput(port));
  }
  return arrays;
}

std::vector<Shape> ShapesOf(const std::vector<Array>& arrays) {
  std::vector<Shape> shapes;
  for (const Array& array : arrays) shapes.push_back(array.shape);
  return shapes;
}

Status SetInputs(Runner& runner, const std::vector<Array>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) NND_TRY(runner.SetInput(i, inputs[i].view()));
  return {};
}

}  // namespace nnd::nnctl
