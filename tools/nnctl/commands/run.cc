#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/base/errors.h"
#include "tools/conform/verify.h"
#include "tools/nnctl/files/labels.h"
#include "tools/nnctl/files/npy.h"
#include "tools/nnctl/model_flags.h"
#include "tools/nnctl/report.h"

namespace nnd::nnctl {
namespace {

constexpr size_t kValuesShown = 6;

struct Class {
  size_t index;
  std::string label;
  double score;
};

/// The best `count` classes of the first output that has one score for each label.
Result<std::vector<Class>> TopClasses(const Runner& runner, const std::vector<std::string>& labels,
                                      size_t count) {
  const std::span<const Port> ports = runner.model().outputs();
  for (size_t output = 0; output < ports.size(); ++output) {
    const ArrayView scores = runner.outputs()[output];
    if (scores.size() != labels.size()) continue;
    std::vector<Class> classes;
    for (size_t i = 0; i < labels.size(); ++i) {
      classes.push_back({i, labels[i], ports[output].Dequantize(scores[i])});
    }
    std::ranges::stable_sort(classes, std::greater<>(), [](const Class& entry) {
      return std::isnan(entry.score) ? -INFINITY : entry.score;
    });
    classes.resize(std::min(count, classes.size()));
    return classes;
  }
  std::string shapes;
  for (size_t i = 0; i < ports.size(); ++i) {
    shapes += (i == 0 ? "" : ", ") + ToString(runner.outputs()[i].shape);
  }
  return BadData("there are {} labels, but no output has as many scores: the outputs are {}",
                 labels.size(), shapes);
}

Result<std::vector<std::string>> WriteOutputs(const Runner& runner, const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return OpFailed("cannot create {}: {}", folder, error.message());
  std::vector<std::string> paths;
  for (size_t i = 0; i < runner.model().outputs().size(); ++i) {
    paths.push_back(std::filesystem::path(folder) / fmt::format("output_{}.npy", i));
    NND_TRY(WriteNpy(paths.back(), runner.outputs()[i]));
  }
  return paths;
}

std::string FirstValues(const ArrayView& array) {
  std::string text;
  for (size_t i = 0; i < std::min(array.size(), kValuesShown); ++i) {
    text += Kind(array.type) == 'f' ? fmt::format("{:.5g} ", array[i])
                                    : fmt::format("{:.0f} ", array[i]);
  }
  return array.size() > kValuesShown ? text + "..." : text;
}

void PrintOutputs(const Runner& runner, const std::vector<std::string>& files) {
  const std::span<const Port> ports = runner.model().outputs();
  Table table({"OUTPUT", "NAME", "TYPE", "SHAPE", files.empty() ? "VALUES" : "FILE"});
  for (size_t i = 0; i < ports.size(); ++i) {
    const ArrayView array = runner.outputs()[i];
    table.AddRow({std::to_string(i), ports[i].name, std::string(Name(array.type)),
                  ToString(array.shape), files.empty() ? FirstValues(array) : files[i]});
  }
  table.Print();
}

void PrintClasses(const std::vector<Class>& classes) {
  Table table;
  for (const Class& entry : classes) {
    table.AddRow({entry.label, fmt::format("{:.4f}", entry.score)});
  }
  table.Print();
}

Json RunJson(const Runner& runner, const std::vector<std::string>& files,
             const std::vector<Class>& classes) {
  const std::span<const Port> ports = runner.model().outputs();
  Json outputs = Json::List();
  for (size_t i = 0; i < ports.size(); ++i) {
    outputs.Append(Json::Object({{"name", ports[i].name},
                                 {"type", Name(ports[i].type)},
                                 {"shape", runner.outputs()[i].shape},
                                 {"file", files.empty() ? Json() : Json(files[i])}}));
  }
  Json top = Json::List();
  for (const Class& entry : classes) {
    top.Append(
        Json::Object({{"index", entry.index}, {"label", entry.label}, {"score", entry.score}}));
  }
  return Json::Object({{"outputs", outputs}, {"classes", top}});
}

/// A model with state is checked from its initial state.
Result<conform::Verification> Verify(const LoadedModel& model, const std::vector<Array>& inputs) {
  GraphCase whole{model.compilation().model().graph()};
  for (const Array& input : inputs) whole.inputs.push_back({input.shape, input.bytes});
  for (const Bytes& state : model.initial_state()) {
    whole.inputs.push_back({whole.graph.main().input(whole.inputs.size()).shape, state});
  }
  return conform::Verify(whole, model.compilation().options());
}

Json VerificationJson(const conform::Verification& verification) {
  const auto& divergence = verification.divergence;
  Json devices = Json::List();
  for (const conform::DeviceCount& device : verification.devices) {
    devices.Append(
        Json::Object({{"name", device.name}, {"operations_compared", device.operations_compared}}));
  }
  return Json::Object(
      {{"operations", verification.operations},
       {"operations_compared", verification.operations_compared},
       {"devices", devices},
       {"divergence", divergence ? Json::Object({{"operation", divergence->operation},
                                                 {"description", divergence->description}})
                                 : Json()}});
}

/// Fails unless every named device ran something, and all agreed with the reference.
Status Conclude(const conform::Verification& verification) {
  if (verification.divergence) {
    return OpFailed("the first to differ from nnapi-reference is {}",
                    verification.divergence->description);
  }
  for (const conform::DeviceCount& device : verification.devices) {
    if (device.operations_compared == 0) {
      return OpFailed("{} supports none of the model's {} operations, so it was not verified",
                      device.name, verification.operations);
    }
    PrintNote(fmt::format("{} ran {} of {} operations", device.name, device.operations_compared,
                          verification.operations));
  }
  PrintNote(fmt::format("{} operations and the whole model agree with nnapi-reference",
                        verification.operations_compared));
  return {};
}

class RunModel final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    model_.Declare(arguments);
    inputs_.Declare(arguments);
    arguments.Text("--labels", "FILE", labels_path_,
                   "Print the top classes, named by this file: one label a line");
    arguments.Integer("--top", 1, INT32_MAX, top_, "How many classes to print");
    arguments.Text("--output-dir", "DIR", output_dir_, "Write each output to DIR/output_N.npy");
    arguments.Flag("--verify", verify_,
                   "Name the first operation that differs from nnapi-reference");
  }

  Status Run(Format format) override {
    std::vector<std::string> labels;
    if (!labels_path_.empty()) {
      NND_ASSIGN(labels, ReadLabels(labels_path_));
    }
    NND_ASSIGN(const auto model, model_.Load());
    NND_ASSIGN(const std::vector<Array> inputs, inputs_.Read(model.inputs()));
    Runner runner(model);
    NND_TRY(SetInputs(runner, inputs));
    NND_TRY(runner.Run());

    std::vector<std::string> files;
    if (!output_dir_.empty()) {
      NND_ASSIGN(files, WriteOutputs(runner, output_dir_));
    }
    std::vector<Class> classes;
    if (!labels.empty()) {
      NND_ASSIGN(classes, TopClasses(runner, labels, top_));
    }
    conform::Verification verification;
    if (verify_) {
      NND_ASSIGN(verification, Verify(model, inputs));
    }
    if (format == Format::kJson) {
      Json report = RunJson(runner, files, classes);
      if (verify_) report.Set("verification", VerificationJson(verification));
      report.Print();
    } else if (classes.empty()) {
      PrintOutputs(runner, files);
    } else {
      PrintClasses(classes);
    }
    return verify_ ? Conclude(verification) : Status();
  }

 private:
  ModelFlags model_;
  InputFlags inputs_;
  std::string labels_path_;
  std::string output_dir_;
  int64_t top_ = 5;
  bool verify_ = false;
};

}  // namespace

CommandSpec RunCommand() {
  return {
      "run", "Run a model once",
      "Pictures are cropped and resized to the input, and sound is cut or padded to it. A .npy\n"
      "file must have the input's type and shape, which 'nnctl inspect' shows.\n\n"
      "Example: nnctl run mobilenet.tflite cat.jpg --labels imagenet.txt",
      std::make_unique<RunModel>()};
}

}  // namespace nnd::nnctl
