// Two models chained by a fence, with no copy: the first brightens a frame, the second averages it.
// Both are started before the frame exists; an eventfd stands in for the camera's fence.
//
//   c++ -std=c++20 pipeline.cc -lnnd
#include <nnd/nnd.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <iostream>

namespace {

using nnd::OperandType;

constexpr int64_t kPixels = 640 * 480;

nnd::Result<nnd::Compilation> Compile(nnd::GraphBuilder& graph) {
  NND_ASSIGN(const nnd::Model model, nnd::Model::Create(graph.Build()));
  return nnd::Compilation::Create(model);
}

nnd::Result<nnd::Compilation> CompileBrighten() {
  nnd::GraphBuilder graph;
  const uint32_t frame = graph.Input(OperandType::kTensorFloat32, {kPixels});
  const uint32_t gain =
      graph.Constant(OperandType::kTensorFloat32, {1}, nnd::Bytes::Of<float>({2}));
  graph.MarkOutput(graph.Apply(nnd::OpType::kMul, {frame, gain, graph.Int32(0)}, {kPixels}));
  return Compile(graph);
}

nnd::Result<nnd::Compilation> CompileAverage() {
  nnd::GraphBuilder graph;
  const uint32_t frame = graph.Input(OperandType::kTensorFloat32, {kPixels});
  const uint32_t axes = graph.Int32Vector({0});
  const uint32_t keep_dims = graph.Int32(1);
  graph.MarkOutput(graph.Apply(nnd::OpType::kMean, {frame, axes, keep_dims}, {1}));
  return Compile(graph);
}

nnd::Result<nnd::Execution> Connect(const nnd::Compilation& compilation, const nnd::Memory& from,
                                    const nnd::Memory& to) {
  nnd::Execution execution(compilation);
  NND_TRY(execution.SetInput(0, nnd::MemoryRegion::Whole(from)));
  NND_TRY(execution.SetOutput(0, nnd::MemoryRegion::Whole(to)));
  return execution;
}

nnd::Status Run() {
  NND_ASSIGN(const nnd::Compilation brighten, CompileBrighten());
  NND_ASSIGN(const nnd::Compilation average, CompileAverage());
  // A camera's dma-buf would come in through Memory::FromFd.
  NND_ASSIGN(const nnd::Memory frame, nnd::Memory::Allocate(kPixels * sizeof(float)));
  NND_ASSIGN(const nnd::Memory bright, nnd::Memory::Allocate(kPixels * sizeof(float)));
  NND_ASSIGN(const nnd::Memory mean, nnd::Memory::Allocate(sizeof(float)));
  NND_ASSIGN(nnd::Execution first, Connect(brighten, frame, bright));
  NND_ASSIGN(nnd::Execution second, Connect(average, bright, mean));

  for (const float level : {1.0F, 2.0F, 4.0F}) {
    const nnd::UniqueFd camera(eventfd(0, EFD_CLOEXEC));
    NND_ASSIGN(const nnd::Event captured, nnd::Event::FromFence(camera.get()));
    NND_ASSIGN(const nnd::Event brightened, first.StartAfter({&captured, 1}));
    NND_ASSIGN(const nnd::Event averaged, second.StartAfter({&brightened, 1}));

    std::ranges::fill(frame.as<float>(), level);
    eventfd_write(camera.get(), 1);

    NND_TRY(averaged.Wait());
    std::cout << "level " << level << " -> mean " << mean.as<float>()[0] << '\n';
  }
  return {};
}

}  // namespace

int main() {
  const nnd::Status status = Run();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
