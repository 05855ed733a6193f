// The conformance suite: seeded random graphs of what a device says it supports.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "nnd/device.h"
#include "tools/conform/failure.h"
#include "tools/random_graph/random_graph.h"

namespace nnd::conform {

/// A vendor's model with inputs, for what no random graph has: an extension's operations.
struct Example {
  std::string name;
  GraphCase model;
};

/// Cases are numbered. First come two for each form of operation that the device supports, then one
/// for each promise, one for each extension, those of the examples, and then, without end, graphs
/// of several operations. A case depends only on its number, the seed, the examples and what the
/// device supports.
class Suite {
 public:
  /// Finds out what the device supports. Fails if it cannot be used, or offers nothing.
  static Result<Suite> Create(const std::string& device, uint64_t seed,
                              std::vector<Example> examples);

  const DeviceInfo& device() const { return device_; }
  /// Without any, there are no cases but the fixed ones.
  const std::vector<OpForm>& forms() const { return forms_; }
  /// How many cases come before the graphs of several operations.
  size_t fixed_cases() const { return cases_.size(); }

  /// Whether a case is to run even when time is up.
  bool IsRequired(size_t number) const;
  std::string Title(size_t number) const;
  /// None if the device passes. Looks for a smaller failure for up to `shrink_ns`.
  std::optional<Failure> Run(size_t number, uint64_t shrink_ns) const;

 private:
  enum class Kind : uint8_t {
    kForm,
    kSizes,
    kPromise,
    kExtension,
    kExample,
    kExamplePromise,
    kGraph
  };
  struct Case {
    Kind kind = Kind::kGraph;
    size_t index = 0;  // Of the form, the extension or the example.
    size_t promise = 0;
  };

  Suite(DeviceInfo device, uint64_t seed, std::vector<Example> examples);
  void FindForms();
  void ListCases();
  Case At(size_t number) const { return number < cases_.size() ? cases_[number] : Case(); }
  RandomGraphOptions OptionsFor(const OpForm& form) const;
  RandomGraphOptions OptionsFor(size_t number) const;
  uint64_t SeedOf(size_t number) const;
  std::optional<Failure> RunGraph(size_t number, uint64_t shrink_ns) const;
  std::optional<Failure> RunExample(const Case& each) const;

  DeviceInfo device_;
  uint64_t seed_;
  std::vector<Example> examples_;
  RandomGraphOptions options_;  // With those of `forms_` that can be joined.
  std::vector<OpForm> forms_;
  std::vector<Case> cases_;
};

}  // namespace nnd::conform
