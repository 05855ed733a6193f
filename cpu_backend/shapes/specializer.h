// The walk behind specialize.h. specializer.cc has plain operations; control_flow.cc, IF and WHILE.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "cpu_backend/shapes/folder.h"
#include "cpu_backend/shapes/specialize.h"

namespace nnd {

class Specializer {
 public:
  /// What is known of an operand of the original graph.
  struct Fact {
    Operand operand;
    /// The operand that readers use. That of a constant is made for the first reader that stays.
    std::optional<uint32_t> read_as;
    /// The operand that an operation which stays writes, even if the value is also a constant.
    std::optional<uint32_t> written_as;
    /// If so, nothing is concluded that would be false if it were omitted.
    bool may_be_omitted = false;
  };
  using Facts = std::vector<Fact>;

  /// `graph` and `options` are borrowed.
  Specializer(const Graph& graph, const SpecializeOptions& options);

  /// `inputs` has a fact for each input of the main subgraph.
  Result<Specialized> Run(Facts inputs);

 private:
  /// A subgraph being written.
  struct Target {
    Subgraph subgraph;
    std::vector<uint32_t> origins;

    uint32_t Add(Operand operand, Lifetime lifetime);
    void DropDeadOperations();
  };

  /// An operation of the original, with what is known of its inputs.
  struct Site {
    const Subgraph& source;
    const Operation& operation;
    std::span<Fact* const> inputs;
    /// For each output, whether an operation has to write it.
    std::vector<bool> pinned;
    /// Whether a later operation could use an output as a constant.
    bool worth_folding = true;
    Target& target;
  };

  Result<Target> MakeSubgraph(uint32_t index, Facts inputs);
  /// Writes the operations of a subgraph to `target`, and returns the facts of its outputs.
  Result<Facts> Walk(uint32_t index, Facts inputs, const std::vector<bool>& pinned, Target& target,
                     bool inlined);
  Result<Facts> Visit(const Site& site);
  /// Returns whether the shapes could be inferred, and so the inputs were checked.
  Result<bool> InferAndFold(const Site& site, Facts& outputs);
  /// Writes the operation itself to the target.
  static void Keep(const Site& site, Facts& outputs);
  static void KeepAsReshape(const Site& site, Facts& outputs);

  Result<Facts> InlineIf(const Site& site, uint32_t branch);
  void VisitIf(const Site& site, Facts& outputs);
  void VisitWhile(const Site& site, Facts& outputs);
  /// Returns the index of the specialised subgraph in `result_`, if it can be made.
  std::optional<uint32_t> TryNested(uint32_t index, const Facts& inputs);
  /// The index in `result_` of an unspecialised copy that accepts the shapes of `inputs`.
  uint32_t CopyNested(uint32_t index, const Facts& inputs);
  bool Afford(uint32_t index);

  const Graph& graph_;
  const SpecializeOptions& options_;
  ConstantFolder folder_;
  /// Holds the nested subgraphs, including those of attempts that were given up.
  Graph result_;
  std::unordered_map<uint32_t, uint32_t> copies_;
  /// Subgraphs are specialised once for each reference, which could otherwise take exponential
  /// time.
  size_t visits_left_ = 0;
};

}  // namespace nnd
