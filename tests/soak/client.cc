#include "tests/soak/client.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "core/base/errors.h"
#include "nnd/nnd.h"
#include "tests/support/run_graph.h"

namespace nnd {
namespace {

using enum OperandType;

/// All values are small whole numbers, so every device must give exactly the reference's answer.
class Client {
 public:
  Client(Scoreboard& board, size_t seat, uint64_t seed)
      : board_(board), seat_(seat), random_(seed) {}

  Status UseOneModel() {
    const size_t kind = Below(6);
    const int64_t columns = kind == 3 ? 1 : std::array{4, 16, 64}[Below(3)];
    const int64_t fixed_rows = kind == 3 ? 1 : std::array{1, 9, 300}[Below(3)];
    const bool open = kind > 3;
    const bool dynamic = open || (kind != 3 && Below(3) == 0);
    const Shape declared{dynamic ? kUnknownDim : fixed_rows, columns};
    const Graph graph = open        ? OpenShapes(kind == 5)
                        : kind == 3 ? Loop()
                                    : Chain(declared, kind == 2);
    CompileOptions options{
        .priority = std::array{Priority::kLow, Priority::kMedium, Priority::kHigh}[Below(3)]};
    const bool names_drivers = kind < 2 && Below(3) == 0;
    if (names_drivers) options.devices = {"npu", "dsp"};
    NND_ASSIGN(const Model model, Model::Create(graph));
    const Result<Compilation> compilation = Compilation::Create(model, options);
    if (!compilation.ok()) return Excuse(compilation.status().Within("compiling"), names_drivers);

    for (size_t runs = 1 + Below(40); runs > 0 && !board_.stop; --runs) {
      const auto up_to = [&](size_t most) { return 1 + static_cast<int64_t>(Below(most)); };
      const Shape shape{dynamic ? up_to(Below(4) == 0 ? 400 : 20) : fixed_rows,
                        open ? up_to(100) : columns};
      std::vector<float> values = Values(shape.elements());
      if (open) values[0] = 1;
      const TestTensor input = Floats(shape, values);
      NND_ASSIGN(const std::vector<TestTensor> expected, RunGraph(graph, {input}));
      const uint64_t timeout_ns = Below(8) == 0 ? 1 + Below(50'000'000) : 0;
      const Result<Bytes> answer = Run(*compilation, input, expected[0], timeout_ns);
      board_.last_progress_ns[seat_] = NowNs();
      if (!answer.ok()) {
        const Code code = answer.status().code();
        // Nothing may fall back into memory that a hung driver could still write to.
        const bool held = answer.status().message().find("can still write") != std::string::npos;
        const bool timed_out = (timeout_ns != 0 || kind == 3) && IsMissedDeadline(code);
        NND_TRY(
            Excuse(answer.status().Within(fmt::format("kind {}, timeout {} ns", kind, timeout_ns)),
                   names_drivers || timed_out || held));
      } else if (std::ranges::equal(answer->as<float>(), expected[0].value.as<float>())) {
        ++board_.answers;
      } else {
        return OpFailed("a wrong answer, from a model of kind {} and shape {}", kind,
                        ToString(shape));
      }
    }
    return {};
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }

  std::vector<float> Values(int64_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(Below(7)) - 3;
    return values;
  }

  Status Excuse(const Status& error, bool allowed) {
    board_.last_progress_ns[seat_] = NowNs();
    if (!allowed) return error;
    ++board_.excused;
    usleep(10'000);
    return {};
  }

  /// Sums and products in turn, which the two drivers share, and perhaps a layer for the CPU.
  Graph Chain(const Shape& shape, bool with_layer) {
    GraphBuilder graph;
    const auto constant = [&](const Shape& of) {
      return graph.Constant(kTensorFloat32, of, Bytes::Of(Values(of.elements())));
    };
    uint32_t x = graph.Input(kTensorFloat32, shape);
    const uint32_t none = graph.Int32(0);
    const int64_t columns = shape.back();
    for (size_t i = 0, length = 1 + Below(5); i < length; ++i) {
      x = graph.Apply(i % 2 == 0 ? OpType::kAdd : OpType::kMul, {x, constant({columns}), none},
                      shape);
      if (i != 0 || !with_layer) continue;
      x = graph.Apply(OpType::kFullyConnected,
                      {x, constant({columns, columns}), constant({columns}), none}, shape);
    }
    graph.MarkOutput(x);
    return graph.Build();
  }

  /// Of a matrix of any size. With `by_data`, it goes on with only the values that are not 0.
  static Graph OpenShapes(bool by_data) {
    GraphBuilder graph;
    Shape shape{kUnknownDim, kUnknownDim};
    uint32_t x = graph.Input(kTensorFloat32, shape);
    const uint32_t none = graph.Int32(0);
    x = graph.Apply(OpType::kAdd, {x, x, none}, shape);
    x = graph.Apply(OpType::kTranspose, {x, graph.Int32Vector({1, 0})}, shape);
    if (by_data) {
      const uint32_t flat =
          graph.Apply(OpType::kReshape, {x, graph.Int32Vector({-1})}, {kUnknownDim});
      shape = {1, kUnknownDim};
      const uint32_t places = graph.Temporary(kTensorInt64, shape);
      graph.AddOperation(OpType::kNonZero, {flat}, {places});
      x = graph.Apply(OpType::kTake, {flat, places, none, none}, shape);
    }
    graph.MarkOutput(graph.Apply(OpType::kMul, {x, x, none}, shape));
    return graph.Build();
  }

  /// Adds 3 until the value reaches 10.
  static Graph Loop() {
    const Shape shape{1, 1};
    GraphBuilder condition;
    const uint32_t value =
        condition.Apply(OpType::kReshape,
                        {condition.Input(kTensorFloat32, shape), condition.Int32Vector({1})}, {1});
    const uint32_t limit = condition.Constant(kTensorFloat32, {1}, Bytes::Of<float>({10}));
    const uint32_t more = condition.Temporary(kTensorBool8, {1});
    condition.AddOperation(OpType::kLess, {value, limit}, {more});
    condition.MarkOutput(more);
    GraphBuilder body;
    const uint32_t state = body.Input(kTensorFloat32, shape);
    const uint32_t step = body.Constant(kTensorFloat32, {1}, Bytes::Of<float>({3}));
    body.MarkOutput(body.Apply(OpType::kAdd, {state, step, body.Int32(0)}, shape));
    GraphBuilder main;
    const uint32_t input = main.Input(kTensorFloat32, shape);
    const uint32_t output = main.Temporary(kTensorFloat32, shape);
    main.AddOperation(OpType::kWhile, {main.SubgraphReference(1), main.SubgraphReference(2), input},
                      {output});
    main.MarkOutput(output);
    return {.subgraphs = {main.subgraph(), condition.subgraph(), body.subgraph()}};
  }

  Status Compute(const Compilation& compilation, Execution& execution) {
    const size_t mode = Below(4);
    if (mode == 0) return execution.Compute();
    if (mode == 1) {
      NND_ASSIGN(Burst burst, Burst::Create(compilation));
      return execution.Compute(burst);
    }
    const UniqueFd fence(eventfd(0, EFD_CLOEXEC));
    NND_ASSIGN(const Event dependency, Event::FromFence(fence.get()));
    NND_ASSIGN(const Event done,
               mode == 2 ? execution.Start() : execution.StartAfter({&dependency, 1}));
    eventfd_write(fence.get(), 1);
    return done.Wait();
  }

  Result<Bytes> Run(const Compilation& compilation, const TestTensor& input,
                    const TestTensor& expected, uint64_t timeout_ns) {
    Execution execution(compilation, {.timeout_ns = timeout_ns});
    const size_t size = input.value.size();
    const size_t output_size = expected.value.size();
    if (Below(2) == 0) {
      std::vector<std::byte> output(output_size, std::byte{0xa5});
      NND_TRY(execution.SetInput(0, input.value.view(), input.shape));
      NND_TRY(execution.SetOutput(0, output, expected.shape));
      NND_TRY(Compute(compilation, execution));
      return Bytes::Copy(output);
    }
    NND_ASSIGN(const Memory memory, Memory::Allocate(size + output_size));
    std::ranges::copy(input.value.view(), memory.bytes().begin());
    NND_TRY(execution.SetInput(0, {memory, 0, size}, input.shape));
    NND_TRY(execution.SetOutput(0, {memory, size, output_size}, expected.shape));
    NND_TRY(Compute(compilation, execution));
    return Bytes::Copy(memory.bytes().subspan(size));
  }

  Scoreboard& board_;
  const size_t seat_;
  std::mt19937_64 random_;
};

}  // namespace

int RunSoakClient(Scoreboard& board, size_t seat, uint64_t seed) {
  Client client(board, seat, seed);
  while (!board.stop) {
    if (const Status status = client.UseOneModel(); !status.ok()) {
      fmt::print(stderr, "client of seed {}: {}: {}\n", seed, Name(status.code()),
                 status.message());
      ++board.faults;
      return 1;
    }
  }
  return 0;
}

}  // namespace nnd
