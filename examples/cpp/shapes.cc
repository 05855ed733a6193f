// One compilation serves inputs of any length, and reports the shape of each output.
//
//   c++ -std=c++20 shapes.cc -lnnd
#include <nnd/nnd.h>

#include <iostream>
#include <vector>

namespace {

nnd::Status Run() {
  nnd::GraphBuilder graph;
  const uint32_t x = graph.Input(nnd::OperandType::kTensorFloat32, {nnd::kUnknownDim});
  const uint32_t no_activation = graph.Int32(0);
  graph.MarkOutput(graph.Apply(nnd::OpType::kMul, {x, x, no_activation}));
  NND_ASSIGN(const nnd::Model model, nnd::Model::Create(graph.Build()));
  NND_ASSIGN(const nnd::Compilation compilation, nnd::Compilation::Create(model));

  nnd::Execution execution(compilation);
  std::vector<float> output(8);
  NND_TRY(execution.SetOutput(0, std::as_writable_bytes(std::span(output))));
  for (const std::vector<float>& input : {std::vector<float>{1, 2}, {3, 4, 5}}) {
    NND_TRY(execution.SetInput(0, std::as_bytes(std::span(input)), {std::ssize(input)}));
    NND_TRY(execution.Compute());
    const nnd::Shape& shape = execution.output_shapes()[0].shape;
    std::cout << ToString(shape);
    for (const float value : std::span(output).first(shape.elements())) std::cout << ' ' << value;
    std::cout << '\n';
  }
  return {};
}

}  // namespace

int main() {
  const nnd::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
