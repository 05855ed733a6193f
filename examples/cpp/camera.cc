// Keeps two frames in flight, with no copy: while the model reads one buffer, the camera fills the
// other. The model is examples/digits/digits.tflite, and the camera sees ones and sevens in turn.
//
// A real camera's buffers are dma-bufs, which Memory::FromFd takes, and it may give a sync_file for
// each frame, which Event::FromFence takes as it does the eventfd here.
#include <nnd/nnd.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <iostream>
#include <vector>

namespace {

constexpr size_t kSide = 8;
constexpr size_t kFrames = 6;
constexpr size_t kInFlight = 2;
constexpr uint64_t kFrameTimeoutNs = 10'000'000'000;

void Expose(size_t frame, std::span<float> pixels) {
  constexpr uint8_t kRows[][kSide] = {{0x18, 0x18, 0x38, 0x18, 0x18, 0x18, 0x18, 0x18},
                                      {0x3e, 0x06, 0x04, 0x3e, 0x3c, 0x10, 0x10, 0x20}};
  for (size_t i = 0; i < pixels.size(); ++i) {
    const bool ink = (kRows[frame % 2][i / kSide] & (0x80 >> i % kSide)) != 0;
    pixels[i] = ink ? 0 : 1;
  }
}

struct Buffer {
  nnd::Memory pixels;
  nnd::Runner runner;
};

/// The run is queued first, and begins when the camera says that the frame is whole.
nnd::Status Capture(size_t frame, Buffer& buffer) {
  const nnd::UniqueFd fence(eventfd(0, EFD_CLOEXEC));
  NND_ASSIGN(const nnd::Event exposed, nnd::Event::FromFence(fence.get()));
  NND_TRY(buffer.runner.Start({&exposed, 1}, {.timeout_ns = kFrameTimeoutNs}).status());
  Expose(frame, buffer.pixels.as<float>());
  eventfd_write(fence.get(), 1);
  return {};
}

nnd::Status Show(size_t frame, Buffer& buffer) {
  NND_TRY(buffer.runner.Wait());
  const std::span<const float> scores = buffer.runner.outputs()[0].as<float>();
  std::cout << "frame " << frame << ": " << std::ranges::max_element(scores) - scores.begin()
            << '\n';
  return {};
}

nnd::Status Watch(const char* path) {
  NND_ASSIGN(const nnd::LoadedModel model, nnd::LoadedModel::Load(path));
  std::vector<Buffer> buffers;
  while (buffers.size() < kInFlight) {
    NND_ASSIGN(const nnd::Memory pixels, nnd::Memory::Allocate(kSide * kSide * sizeof(float)));
    buffers.push_back({pixels, nnd::Runner(model)});
    NND_TRY(
        buffers.back().runner.SetInput(0, nnd::MemoryRegion::Whole(pixels), {1, kSide, kSide, 1}));
  }
  for (size_t frame = 0; frame < kFrames + kInFlight; ++frame) {
    Buffer& buffer = buffers[frame % kInFlight];
    if (frame >= kInFlight) NND_TRY(Show(frame - kInFlight, buffer));
    if (frame < kFrames) NND_TRY(Capture(frame, buffer));
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: " << argv[0] << " digits.tflite\n";
    return 2;
  }
  const nnd::Status status = Watch(argv[1]);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
