// Reference kernels: plain arithmetic that every other device is compared with.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/memory/buffer.h"
#include "core/ops/op_table.h"

namespace nnd {

/// What a kernel needs of whoever runs it.
class KernelHost {
 public:
  virtual ~KernelHost() = default;
  /// Gives output `index` zeroed storage for the shape that it now has.
  virtual Status AllocateOutput(size_t index) = 0;
  /// Zeroed memory that lasts until the kernel returns, charged to the caller's account.
  virtual Result<std::byte*> AllocateScratch(uint64_t size_bytes) = 0;
  /// See Request::Checkpoint.
  virtual Status Checkpoint() = 0;
};

/// An operation whose shapes have been inferred from these very inputs, which nobody else can write
/// to. Outputs have storage that overlaps no input and may hold anything, unless their shapes
/// depend on data. A kernel is not called if all its outputs are empty.
class KernelContext : public OpContext {
 public:
  KernelContext(const OpContext& op, KernelHost& host) : OpContext(op), host_(&host) {}

  /// For OpSpec::shapes_depend_on_data: sets an output's shape and gives it storage.
  Status AllocateOutput(size_t index, const Shape& shape) const {
    NND_TRY(SetOutputShape(index, shape));
    return host_->AllocateOutput(index);
  }

  /// Zeroed working memory. Use it for anything that can be larger than the operands.
  template <typename T>
  Result<std::span<T>> Scratch(int64_t count) const {
    if (count < 0 || count > kMaxElements) return BadData("its working memory would overflow");
    NND_ASSIGN(std::byte* const bytes,
               host_->AllocateScratch(static_cast<uint64_t>(count) * sizeof(T)));
    return std::span<T>(reinterpret_cast<T*>(bytes), static_cast<size_t>(count));
  }

  /// Work that can far exceed the size of its operands calls this now and then.
  Status Checkpoint() const { return host_->Checkpoint(); }

  KernelHost& host() const { return *host_; }

 private:
  KernelHost* host_;
};

struct Kernel {
  OpType type{};
  Status (*run)(const KernelContext&) = nullptr;
  /// If set, `run` sees every float16 operand as float32, and the results are rounded afterwards.
  bool widens_float16 = false;
};

/// Calls `kernel.run`, widening float16 if it asks for that.
Status RunKernel(const Kernel& kernel, const KernelContext& op);

/// Finds kernels by operation. A driver can extend a copy of the standard table.
class KernelTable {
 public:
  /// Every standard operation but IF and WHILE, which the interpreter runs itself.
  static const KernelTable& Standard();

  /// Adds or replaces a kernel. With an `extension`, `kernel.type` is the code within it, and the
  /// kernel checks its own operands and calls KernelContext::AllocateOutput.
  void Add(Kernel kernel, std::string extension = {});

  /// Null if there is none.
  const Kernel* Find(const Graph& graph, OpType type) const;

 private:
  struct Entry {
    std::string extension;
    Kernel kernel;
  };
  std::vector<Entry> entries_;  // Ordered by type.
};

}  // namespace nnd
