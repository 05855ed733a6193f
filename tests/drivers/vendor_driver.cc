// A driver like one for an NPU, of the SDK's public headers alone. It runs only precompiled
// EPContext nodes, and reaches memory only by importing descriptors.
//
// Its program is a float for each element: y = x * program * gain + shift. Float16 is only copied.
#include <linux/dma-buf.h>
#include <nnd/driver.h>
#include <nnd/driver_memory.h>
#include <nnd/operation_view.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <cstring>
#include <fstream>
#include <thread>

namespace nnd {
namespace {

struct Unmap {
  size_t length;
  void operator()(std::byte* pages) const { munmap(pages, length); }
};
using Import = std::unique_ptr<std::byte, Unmap>;

Result<Import> MapRegion(const MemoryLocation& location) {
  const size_t length = location.region_offset + location.region_bytes;
  // Old kernels do not share a file that is sealed against writing.
  const bool shared = location.writable || location.kind == MemoryKind::kDmaBuf;
  void* const pages = mmap(nullptr, length, PROT_READ | (location.writable ? PROT_WRITE : 0),
                           shared ? MAP_SHARED : MAP_PRIVATE, location.fd, 0);
  if (pages == MAP_FAILED) return Status(Code::kUnmappable, "cannot import the memory");
  return Import(static_cast<std::byte*>(pages), {length});
}

Result<std::byte*> Reach(ImportCache<Import>& imports, const MemoryLocation& location) {
  NND_ASSIGN(const Import* import, imports.Get(location, MapRegion));
  return import->get() + location.offset;
}

void SyncIfDmaBuf(const MemoryLocation& location, uint64_t half) {
  dma_buf_sync sync{half | DMA_BUF_SYNC_RW};
  if (location.kind == MemoryKind::kDmaBuf) ioctl(location.fd, DMA_BUF_IOCTL_SYNC, &sync);
}

struct Program {
  Bytes factors;
  float gain = 1;
  int64_t shift = 0;
};

Result<Program> ReadProgram(const Subgraph& main, const Operation& operation) {
  NND_ASSIGN(const OperationView op, OperationView::Of(main, operation));
  NND_ASSIGN(const OnnxNodeParams node, op.OnnxNode());
  const auto find = [&](std::string_view name) {
    const auto found = node.attributes.find(name);
    return found == node.attributes.end() ? op.input_count() : found->second;
  };
  const size_t source = find("source");
  if (!op.has_input(source) || std::string_view(op.input(source).value.as<char>().data(),
                                                op.input(source).value.size()) != "TestNpu") {
    return Status(Code::kUnsupported, "it was compiled for another device");
  }
  const size_t context = find("ep_cache_context");
  if (node.input_count != 1 || operation.outputs.size() != 1 || !op.has_input(context)) {
    return Status(Code::kUnsupported, "it takes one tensor and a context");
  }
  const Operand& x = op.input(0);
  Program program{op.input(context).value};
  if (x.lifetime > Lifetime::kOutput || !x.shape.known() ||
      (x.type != OperandType::kTensorFloat32 && x.type != OperandType::kTensorFloat16) ||
      x.type != op.output(0).type || x.shape != op.output(0).shape ||
      program.factors.size() != x.shape.elements() * sizeof(float)) {
    return Status(Code::kUnsupported, "the context is not for these tensors");
  }
  if (op.has_input(find("embed_mode"))) {
    NND_ASSIGN(const int64_t embedded, op.Int(find("embed_mode")));
    if (embedded != 1) return Status(Code::kUnsupported, "the context names a file");
  }
  if (op.has_input(find("gain"))) {
    NND_ASSIGN(program.gain, op.Float(find("gain")));
  }
  if (op.has_input(find("shift"))) {
    NND_ASSIGN(program.shift, op.Int(find("shift")));
  }
  return program;
}

class VendorModel final : public PreparedModel {
 public:
  VendorModel(ImportCache<Import>& imports, Program program, const std::byte* factors,
              OperandType type)
      : imports_(imports), program_(std::move(program)), factors_(factors), type_(type) {}

  Status Execute(const Request& request, Outcome& /*outcome*/) const override {
    if (request.outputs[0].omitted) return {};
    const MemoryLocation sides[] = {LocationOf(request.inputs[0]), LocationOf(request.outputs[0])};
    NND_ASSIGN(const std::byte* x, Reach(imports_, sides[0]));
    NND_ASSIGN(std::byte* const y, Reach(imports_, sides[1]));
    for (const MemoryLocation& side : sides) SyncIfDmaBuf(side, DMA_BUF_SYNC_START);
    Compute(x, y);
    for (const MemoryLocation& side : sides) SyncIfDmaBuf(side, DMA_BUF_SYNC_END);
    return {};
  }

 private:
  void Compute(const std::byte* x, std::byte* y) const {
    if (type_ == OperandType::kTensorFloat16) {
      std::memmove(y, x, program_.factors.size() / 2);
      return;
    }
    for (size_t at = 0; at < program_.factors.size(); at += sizeof(float)) {
      float value = 0;
      float factor = 0;
      std::memcpy(&value, x + at, sizeof value);
      std::memcpy(&factor, factors_ + at, sizeof factor);
      value = value * factor * program_.gain + static_cast<float>(program_.shift);
      std::memcpy(y + at, &value, sizeof value);
    }
  }

  ImportCache<Import>& imports_;
  const Program program_;
  const std::byte* const factors_;
  const OperandType type_;
};

class VendorDevice final : public Device {
 public:
  explicit VendorDevice(std::string stall_path) : stall_path_(std::move(stall_path)) {}

  DeviceInfo Describe() const override {
    return {.name = "vendor",
            .extensions = {{"onnx.com.microsoft.epcontext"}},
            .imports_dma_bufs = true};
  }

  Result<std::vector<Support>> GetSupportedOperations(const Graph& graph) override {
    std::vector<Support> answers;
    for (const Operation& operation : graph.main().operations) {
      const Result<Program> program = ReadProgram(graph.main(), operation);
      answers.push_back({program.ok(), std::string(program.status().message())});
    }
    return answers;
  }

  Result<std::shared_ptr<PreparedModel>> Prepare(std::shared_ptr<const Graph> graph,
                                                 const PrepareOptions& options) override {
    if (!stall_path_.empty()) return Stall(options);
    const Subgraph& main = graph->main();
    if (main.operations.size() != 1)
      return Status(Code::kUnsupported, "it runs one node at a time");
    NND_ASSIGN(Program program, ReadProgram(main, main.operations[0]));
    const std::byte* factors = program.factors.data();
    constexpr size_t kMaxBytesWithoutDescriptor = 128;
    if (program.factors.size() > kMaxBytesWithoutDescriptor) {
      NND_ASSIGN(factors, Reach(imports_, LocationOf(program.factors)));
    }
    return std::make_shared<VendorModel>(imports_, std::move(program), factors, main.input(0).type);
  }

 private:
  Status Stall(const PrepareOptions& options) const {
    std::ofstream(stall_path_) << "preparing";
    Status status;
    while (status.ok()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      if (options.control != nullptr) status = options.control->Checkpoint();
    }
    std::ofstream(stall_path_) << "cancelled";
    return status;
  }

  const std::string stall_path_;
  ImportCache<Import> imports_;
};

}  // namespace
}  // namespace nnd

int main(int argc, char** argv) {
  std::string stall_path;
  return nnd::DriverMain(
      argc, argv, [&] { return std::make_shared<nnd::VendorDevice>(stall_path); },
      {{"--stall", "Prepare until cancelled, and say so in this file", &stall_path}});
}
