// The one walk that infers shapes and folds constants, behind specialize.h and outline.h.
// specializer.cc has plain operations; control_flow.cc, IF and WHILE; outline.cc, what only an
// outline does.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "cpu_backend/shapes/folder.h"
#include "cpu_backend/shapes/outline.h"

namespace nnd {

class Specializer {
 public:
  /// What is known of an operand of the original graph.
  struct Fact {
    OpenOperand operand;
    /// The operand that readers use. That of a constant is made for the first reader that stays.
    std::optional<uint32_t> read_as;
    /// The operand that an operation which stays writes, even if the value is also a constant.
    std::optional<uint32_t> written_as;
    /// If so, nothing is concluded that would be false if it were omitted.
    bool may_be_omitted = false;
    /// In an outline: whether it comes from Stage::kAlone or later.
    bool late = false;
    /// In an outline: the input of the graph that it is.
    std::optional<uint32_t> sample;
  };
  using Facts = std::vector<Fact>;

  /// All are borrowed. With `formulas`, it makes an outline for `samples`.
  Specializer(const Graph& graph, const SpecializeOptions& options, Formulas* formulas = nullptr,
              std::span<const Tensor> samples = {});

  /// `inputs` has a fact for each input of the main subgraph.
  Result<Outline> Run(Facts inputs);

 private:
  /// An operation of the original, with what is known of its inputs.
  struct Site {
    const Subgraph& source;
    const Operation& operation;
    std::span<Fact* const> inputs;
    /// For each output, whether an operation has to write it.
    std::vector<bool> pinned;
    /// Whether a later operation could use an output as a constant.
    bool worth_folding = true;
    OpenSubgraph& target;
  };

  Result<OpenSubgraph> MakeSubgraph(uint32_t index, Facts inputs);
  /// Writes the operations of a subgraph to `target`, and returns the facts of its outputs.
  Result<Facts> Walk(uint32_t index, Facts inputs, const std::vector<bool>& pinned,
                     OpenSubgraph& target, bool inlined);
  Result<Facts> Visit(const Site& site);
  /// Returns whether the shapes could be inferred, and so the inputs were checked.
  Result<bool> InferAndFold(const Site& site, Facts& outputs);
  /// Writes the operation itself to the target.
  static void Keep(const Site& site, Facts& outputs, Stage stage = Stage::kKnown);
  static void KeepAsReshape(const Site& site, Facts& outputs);

  /// The branch that an IF is sure to take, if it is to be inlined.
  Result<std::optional<uint32_t>> ChooseBranch(const Site& site);
  Result<Facts> InlineIf(const Site& site, uint32_t branch);
  void VisitIf(const Site& site, Facts& outputs);
  void VisitWhile(const Site& site, Facts& outputs);
  /// Keeps an IF or a WHILE that refers to `subgraphs` of `nested_`.
  static void KeepWith(const std::array<uint32_t, 2>& subgraphs, const Site& site, Facts& outputs,
                       Stage stage = Stage::kKnown);
  /// Returns the index of the specialised subgraph in `nested_`, if it can be made.
  std::optional<uint32_t> TryNested(uint32_t index, const Facts& inputs);
  /// The index in `nested_` of an unspecialised copy that accepts the shapes of `inputs`.
  uint32_t CopyNested(uint32_t index, const Facts& inputs);
  bool Afford(uint32_t index);

  Status OutlineOperation(const Site& site, Facts& outputs);
  /// InferAndFold, where an input is open.
  Result<bool> InferOpen(const Site& site, Facts& outputs);
  /// Takes the values of as few inputs of the graph as let the shapes be inferred, if any do.
  bool TakeParameters(const Site& site, const Facts& outputs);
  void TakeValue(Fact& input);
  bool HasSampleValue(const Fact& fact) const;
  /// Keeps an IF or a WHILE, if all its shapes are known and each branch or turn agrees on them.
  bool OutlineControlFlow(const Site& site, Facts& outputs);
  /// Keeps an operation whose shapes cannot be known yet.
  void KeepLate(const Site& site, Facts& outputs);

  const Graph& graph_;
  const SpecializeOptions& options_;
  Formulas* const formulas_;
  /// Private copies of the small samples.
  std::unordered_map<uint32_t, Bytes> sample_values_;
  ConstantFolder folder_;
  /// Including those of attempts that were given up.
  std::vector<OpenSubgraph> nested_;
  std::unordered_map<uint32_t, uint32_t> copies_;
  /// Subgraphs are specialised once for each reference, which could otherwise take exponential
  /// time.
  size_t visits_left_ = 0;
};

}  // namespace nnd
