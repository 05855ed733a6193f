#include "model.h"

#include <algorithm>
#include <map>

#include "device_tensor.h"
#include "lowering.h"

namespace nnd::opencl {
namespace {

size_t SizeOf(const Operand& operand) { return SizeBytes(operand.type, operand.shape); }

DeviceTensor* TensorOf(const Argument& argument) {
  return static_cast<DeviceTensor*>(argument.device_buffer);
}

/// The time that the device spent on finished commands.
uint64_t BusyNs(const std::vector<OwnedEvent>& events) {
  uint64_t total = 0;
  for (const OwnedEvent& event : events) {
    cl_ulong start = 0;
    cl_ulong end = 0;
    if (clGetEventProfilingInfo(event.get(), CL_PROFILING_COMMAND_START, sizeof start, &start,
                                nullptr) != CL_SUCCESS ||
        clGetEventProfilingInfo(event.get(), CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr) !=
            CL_SUCCESS) {
      return kUnknownDuration;
    }
    total += end - start;
  }
  return total;
}

/// The commands of one execution.
struct Commands {
  std::vector<OwnedEvent> kernels;
  std::vector<OwnedEvent> transfers;
};

class Model final : public PreparedModel {
 public:
  Model(std::shared_ptr<Runtime> runtime, std::shared_ptr<const Graph> graph)
      : runtime_(std::move(runtime)), graph_(std::move(graph)), main_(graph_->main()) {}

  Status Compile() {
    for (const Operation& operation : main_.operations) {
      NND_ASSIGN(const std::vector<Launch> launches,
                 Lower(main_, operation, runtime_->max_allocation_bytes()));
      launches_.insert(launches_.end(), launches.begin(), launches.end());
    }
    NND_TRY(PlaceTensors());
    for (const Launch& launch : launches_) {
      OwnedKernel& kernel = kernels_[launch.kernel];
      if (kernel) continue;
      NND_ASSIGN(kernel, runtime_->CreateKernel(launch.kernel));
      // Some platforms finish compiling at the first launch, so make one that has nothing to do.
      NND_ASSIGN(const OwnedEvent event, Enqueue(launch, memory_, 0));
      NND_TRY(Await(event));
    }
    return {};
  }

  Status Execute(const Request& request, Outcome& outcome) const override {
    Commands commands;
    Status status = EnqueueAll(request, commands);
    // Even after an error, commands that touch the arguments must end before this returns.
    const cl_int finished = clFinish(runtime_->queue());
    NND_TRY(std::move(status));
    NND_TRY(Check(finished, "clFinish"));
    for (const OwnedEvent& event : commands.kernels) NND_TRY(Await(event));
    for (const OwnedEvent& event : commands.transfers) NND_TRY(Await(event));
    for (const Argument& output : request.outputs) {
      if (TensorOf(output) != nullptr) TensorOf(output)->MarkWritten();
    }
    if (request.measure_timing) outcome.timing.hardware_ns = BusyNs(commands.kernels);
    return {};
  }

 private:
  /// Temporaries of one size share memory when their lives do not overlap.
  Status PlaceTensors() {
    std::vector<size_t> last_use(main_.operands.size());
    for (size_t step = 0; step < launches_.size(); ++step) {
      for (const uint32_t index : launches_[step].buffers) last_use[index] = step;
    }
    struct Block {
      cl_mem memory;
      size_t busy_until;
    };
    std::map<size_t, std::vector<Block>> blocks_by_size;
    memory_.resize(main_.operands.size());
    for (size_t step = 0; step < launches_.size(); ++step) {
      for (const uint32_t index : launches_[step].buffers) {
        const Operand& operand = main_.operands[index];
        if (memory_[index] != nullptr) continue;
        if (operand.lifetime != Lifetime::kTemporary) {
          NND_ASSIGN(memory_[index], NewMemory(operand));
          continue;
        }
        std::vector<Block>& blocks = blocks_by_size[SizeOf(operand)];
        auto block =
            std::ranges::find_if(blocks, [&](Block& each) { return each.busy_until < step; });
        if (block == blocks.end()) {
          NND_ASSIGN(cl_mem memory, NewMemory(operand));
          block = blocks.insert(block, {memory, 0});
        }
        block->busy_until = last_use[index];
        memory_[index] = block->memory;
      }
    }
    return {};
  }

  Result<cl_mem> NewMemory(const Operand& operand) {
    NND_ASSIGN(OwnedMemory memory, runtime_->CreateMemory(SizeOf(operand), operand.value.data()));
    return owned_.emplace_back(std::move(memory)).get();
  }

  Result<OwnedEvent> Enqueue(const Launch& launch, const std::vector<cl_mem>& memory,
                             int64_t work_items) const {
    cl_kernel kernel = kernels_.at(launch.kernel).get();
    cl_uint position = 0;
    const auto pass = [&](size_t size_bytes, const void* value) {
      return Check(clSetKernelArg(kernel, position++, size_bytes, value), "clSetKernelArg");
    };
    for (const uint32_t index : launch.buffers) {
      NND_TRY(pass(sizeof(cl_mem), static_cast<const void*>(&memory[index])));
    }
    const Scalar count = work_items;
    NND_TRY(pass(sizeof count, &count));
    for (const Scalar& scalar : launch.scalars) NND_TRY(pass(sizeof scalar, &scalar));
    const size_t grid = (launch.work_items + kGroupSize - 1) / kGroupSize * kGroupSize;
    cl_event event = nullptr;
    NND_TRY(Check(clEnqueueNDRangeKernel(runtime_->queue(), kernel, 1, nullptr, &grid, &kGroupSize,
                                         0, nullptr, &event),
                  "clEnqueueNDRangeKernel"));
    return OwnedEvent(event);
  }

  /// Points `memory` at the request's device memory, and starts uploading the other inputs.
  Status Bind(const Request& request, std::vector<cl_mem>& memory, Commands& commands) const {
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      const Argument& input = request.inputs[i];
      cl_mem& place = memory[main_.inputs[i]];
      if (place == nullptr) continue;  // No kernel reads it.
      if (input.omitted) return {Code::kBadData, "input " + std::to_string(i) + " is omitted"};
      if (TensorOf(input) != nullptr) {
        NND_ASSIGN(place, TensorOf(input)->ForReading(SizeOf(main_.input(i))));
        continue;
      }
      cl_event event = nullptr;
      NND_TRY(Check(clEnqueueWriteBuffer(runtime_->queue(), place, CL_FALSE, 0,
                                         SizeOf(main_.input(i)), input.data, 0, nullptr, &event),
                    "clEnqueueWriteBuffer"));
      commands.transfers.emplace_back(event);
    }
    for (size_t i = 0; i < request.outputs.size(); ++i) {
      if (const DeviceTensor* tensor = TensorOf(request.outputs[i])) {
        NND_ASSIGN(memory[main_.outputs[i]], tensor->ForWriting(SizeOf(main_.output(i))));
      }
    }
    return {};
  }

  Status EnqueueAll(const Request& request, Commands& commands) const {
    // Commands cannot be taken back, so only this many are queued ahead of the next checkpoint.
    constexpr size_t kQueueDepth = 16;
    std::vector<cl_mem> memory = memory_;
    NND_TRY(Bind(request, memory, commands));
    std::vector<OwnedEvent>& events = commands.kernels;
    for (const Launch& launch : launches_) {
      if (events.size() >= kQueueDepth && events.size() % (kQueueDepth / 2) == 0) {
        NND_TRY(Await(events[events.size() - kQueueDepth / 2]));
      }
      NND_TRY(request.Checkpoint());
      NND_ASSIGN(OwnedEvent event, Enqueue(launch, memory, launch.work_items));
      events.push_back(std::move(event));
    }
    for (size_t i = 0; i < request.outputs.size(); ++i) {
      if (request.outputs[i].data == nullptr) continue;
      cl_event event = nullptr;
      NND_TRY(Check(
          clEnqueueReadBuffer(runtime_->queue(), memory[main_.outputs[i]], CL_FALSE, 0,
                              SizeOf(main_.output(i)), request.outputs[i].data, 0, nullptr, &event),
          "clEnqueueReadBuffer"));
      commands.transfers.emplace_back(event);
    }
    return {};
  }

  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<const Graph> graph_;
  const Subgraph& main_;
  std::vector<Launch> launches_;
  std::map<std::string_view, OwnedKernel> kernels_;
  std::vector<OwnedMemory> owned_;
  std::vector<cl_mem> memory_;  // By operand; null for those that no kernel touches.
};

}  // namespace

Result<std::shared_ptr<PreparedModel>> PrepareModel(std::shared_ptr<Runtime> runtime,
                                                    std::shared_ptr<const Graph> graph) {
  auto model = std::make_shared<Model>(std::move(runtime), std::move(graph));
  NND_TRY(model->Compile());
  return model;
}

}  // namespace nnd::opencl
