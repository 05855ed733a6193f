// Runs a .tflite or .onnx file on zeros, and prints each output's name and shape.
//
//   c++ -std=c++20 run_model.cc $(pkg-config --cflags --libs nnd) && ./a.out model.onnx
#include <nnd/nnd.h>

#include <algorithm>
#include <iostream>

namespace {

nnd::Status RunModel(const char* path) {
  NND_ASSIGN(const nnd::LoadedModel model, nnd::LoadedModel::Load(path));
  nnd::Runner runner(model);
  for (size_t i = 0; i < model.inputs().size(); ++i) {
    nnd::Shape shape;
    for (const int64_t dim : model.inputs()[i].shape)
      shape.Append(dim == nnd::kUnknownDim ? 1 : dim);
    NND_ASSIGN(const std::span<std::byte> bytes, runner.InputBytes(i, shape));
    std::ranges::fill(bytes, std::byte{0});
  }
  NND_TRY(runner.Run());
  for (size_t i = 0; i < model.outputs().size(); ++i) {
    std::cout << model.outputs()[i].name << ' ' << ToString(runner.outputs()[i].shape) << '\n';
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " MODEL\n";
    return 2;
  }
  const nnd::Status status = RunModel(argv[1]);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
