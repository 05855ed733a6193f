// Compiles as much of a subgraph as can be known from the shapes of its inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cpu_backend/tuned/options.h"
#include "cpu_backend/tuned/runtime/program.h"

namespace nnd::tuned {

/// Some operations of a subgraph, and the operands that they are given.
struct Part {
  uint32_t subgraph = 0;
  std::vector<uint32_t> operations;
  std::vector<uint32_t> inputs;

  static Part Whole(const Graph& graph, uint32_t subgraph);
  bool operator==(const Part&) const = default;
};

/// What is known of one input of a part.
struct KnownInput {
  Shape shape;
  bool omitted = false;
  /// If it is a constant. Its bytes then identify it.
  std::optional<Bytes> value;

  bool operator==(const KnownInput& other) const;
};

/// A part runs as `program`, then `interpreted` one operation at a time, then `rest`, which is
/// compiled in its turn for the shapes that those gave.
struct Segment {
  Program program;
  /// The operand of each output of the program. Those of the subgraph come first, in order.
  std::vector<uint32_t> outputs;
  std::vector<uint32_t> interpreted;
  Part rest;

  bool complete() const { return interpreted.empty(); }
};

/// An operation that is invalid for these shapes is left to the interpreter, and fails there.
/// Requires: `graph` is valid, and the shapes of `inputs` are known.
Result<Segment> Compile(const Graph& graph, const Part& part, std::span<const KnownInput> inputs,
                        const Target& target);

}  // namespace nnd::tuned
