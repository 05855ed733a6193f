#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <unordered_map>

#include "cpu_backend/tuned/passes/passes.h"

namespace nnd::tuned {
namespace {

constexpr size_t kEntries = 256;
/// The values of a tensor, which are floats or bytes, for each value of one byte.
using Entries = std::array<float, kEntries>;

uint8_t* AsBytes(Entries& entries) { return reinterpret_cast<uint8_t*>(entries.data()); }

/// Evaluates chains for every byte that their one source can hold.
class Tabulator {
 public:
  void Visit(const Rewriter& rewriter, Node& node) {
    const Network& network = rewriter.network();
    const Chain* const chain = node.as<Chain>();
    if (chain == nullptr || chain->columns != 0 || node.outputs.size() != 1) return;
    std::optional<TensorId> source;
    std::vector<Entries> values;
    for (const Term& term : chain->terms) {
      if (!term.load) {
        values.push_back(Evaluate(term, values, rewriter.target()));
        continue;
      }
      const TensorId input = node.inputs[term.load->input];
      if (network.constant(input) && AlwaysEqual(network.elements(input), 1)) {
        values.push_back(Repeated(network[input].value));
        continue;
      }
      const std::optional<Dependent> known = Find(rewriter, input);
      if (!known || !chain->loads_whole(term) || source.value_or(known->source) != known->source)
        return;
      source = known->source;
      values.push_back(known->entries);
    }
    if (!source) return;
    Entries& result = values[chain->results[0]];
    known_[node.outputs[0]] = {*source, result};
    if (ElementBytes(network[node.outputs[0]].type) != 1) return;
    Chain lookup{.elements = chain->elements};
    lookup.results = {lookup.Apply(Function::kLookUp, {lookup.Load(0)})};
    lookup.terms[0].load->period = lookup.elements;
    lookup.terms[1].table = Bytes::Copy(std::as_bytes(std::span(AsBytes(result), kEntries)));
    node.inputs = {*source};
    node.detail = std::move(lookup);
  }

 private:
  /// A tensor whose elements are each a function of that of `source`.
  struct Dependent {
    TensorId source = 0;
    Entries entries{};
  };

  /// Bytes that several nodes read are likely to be stored anyway, so they are a source themselves.
  std::optional<Dependent> Find(const Rewriter& rewriter, TensorId tensor) const {
    const bool bytes = ElementBytes(rewriter.network()[tensor].type) == 1;
    const auto found = known_.find(tensor);
    if (found != known_.end() && (!bytes || rewriter.readers(tensor) == 1)) return found->second;
    if (!bytes) return std::nullopt;
    Dependent itself{tensor};
    std::iota(AsBytes(itself.entries), AsBytes(itself.entries) + kEntries, 0);
    return itself;
  }

  static Entries Repeated(const Bytes& element) {
    Entries entries{};
    for (size_t i = 0; i < kEntries; ++i) {
      std::memcpy(AsBytes(entries) + i * element.size(), element.data(), element.size());
    }
    return entries;
  }

  static Entries Evaluate(Term term, const std::vector<Entries>& values, const Target& target) {
    Entries result{};
    term.arguments.resize(3);
    term.params.table = term.table.as<uint8_t>().data();
    VectorKernelsFor(target.isa)
        .span(term.function)(&values[term.arguments[0]], &values[term.arguments[1]],
                             &values[term.arguments[2]], &result, kEntries, term.params);
    return result;
  }

  std::unordered_map<TensorId, Dependent> known_;
};

}  // namespace

Status Tabulate(Network& network, const Target& target) {
  Tabulator tabulator;
  return Rewriter::Run(network, target, [&](Rewriter& rewriter, Node& node) {
    tabulator.Visit(rewriter, node);
    return false;
  });
}

}  // namespace nnd::tuned
